"""The mapping that a `[sources.NAME]` table states."""

import difflib
from collections.abc import Collection

from rankdrift.mapping.cells import Cells
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.games import BestWorst, Pairs, Scores, WinCounts
from rankdrift.mapping.layouts import Lists, Orderings, Ranks
from rankdrift.mapping.long import Long
from rankdrift.mapping.plan import Layout, Mapping
from rankdrift.mapping.teams import Teams
from rankdrift.mapping.text import cell_of
from rankdrift.mapping.verdicts import home_side, side_name, stated_verdict, tie_mark, usual_verdict
from rankdrift.settings.sources import TEMPLATE_FIELD, SourceSettings

_ROLES = ("time", "id", "voter", "weight", "home", "neutral", "replaces", "retract", "deleted")


class _Fields(list[str]):
    """The fields to read. Each gets its column when it is first asked for."""

    def column(self, field: str) -> int:
        if field not in self:
            self.append(field)
        return self.index(field)

    def optional(self, field: str | None) -> int | None:
        return None if field is None else self.column(field)

    def columns(self, fields: str | list[str] | None) -> list[int]:
        return [*map(self.column, [fields] if isinstance(fields, str) else fields or [])]


def mapping_of(name: str, source: SourceSettings) -> Mapping:
    """The mapping's `names` are the fields to read, in the order in which it takes their cells."""
    fields = _Fields()
    sides = fields.columns(source.side_fields)
    members = [[side] for side in sides]
    if isinstance(source.teams, list):
        members = [*map(fields.columns, source.teams)]
    names = source.pair or [side_name([fields[column] for column in team]) for team in members]
    layout = _layout(source, fields, sides, [*names])
    mapping = Mapping(fields, layout, unranked=source.unranked, time_format=source.time_format)
    mapping.features = fields.columns(source.features)
    mapping.read = Cells(best=source.best, unfinished=source.unfinished)

    roles = mapping.roles
    if len(sides) == 2 and not source.ranking:
        mapping.read.byes = frozenset(["BYE"])
        if (home := home_side(*names)) is not None or source.neutral:
            roles["home"] = sides[home or 0]
    roles |= {role: fields.column(field) for role in _ROLES if (field := getattr(source, role))}
    if source.tie:
        tie, mapping.is_draw = tie_mark(source.tie)
        roles["tie"] = fields.column(tie)
    if isinstance(source.covariates, dict):
        mapping.covariates = {key: fields.columns(of) for key, of in source.covariates.items()}
    elif source.covariates:
        roles["covariates"] = fields.column(source.covariates)
    if isinstance(source.teams, str) and not source.item:
        roles["teams"] = fields.column(source.teams)
    elif source.teams or source.team_separator:
        pointers = [None if source.winner_values else source.winner, source.loser, source.home]
        teams = dict(zip(sides, members, strict=True))
        pointing = tuple(fields.columns([*filter(None, pointers)]))
        mapping.teams = Teams(teams, source.team_separator, pointing)
    mapping.streams = [
        [fields.column(p) if n % 2 else p for n, p in enumerate(TEMPLATE_FIELD.split(text))]
        for text in source.streams or [name]
    ]
    return mapping


def _layout(source: SourceSettings, fields: _Fields, sides: list[int], names: list[str]) -> Layout:
    winner, loser = fields.optional(source.winner), fields.optional(source.loser)
    if source.item:
        team = fields.column(source.teams) if isinstance(source.teams, str) else None
        return Long(
            [], fields.column(source.item), fields.optional(source.rank), winner, loser, team
        )
    if source.ranks:
        items = [field.rpartition(".")[2] for field in source.ranks]
        return Ranks(fields.columns(source.ranks), items)
    if source.scores:
        return Scores(sides, fields.columns(source.scores))
    if source.wins:
        return WinCounts(sides, fields.columns(source.wins))
    if winner is not None and loser is None and len(sides) == 2:
        values = [*map(cell_of, source.winner_values or ())]
        verdict = (
            stated_verdict(values) if values else usual_verdict(names[0], names[1], fields[winner])
        )
        return Pairs(sides, winner, verdict, not values, source.no_winner == "tie")
    if winner is not None or loser is not None:
        return BestWorst(sides, winner, loser)
    return (
        Lists(fields.columns(source.ranking))
        if isinstance(source.ranking, str)
        else Orderings(sides)
    )


def optional_fields(mapping: Mapping) -> set[str]:
    """The fields that an event can lack and still count, with the right time."""
    needed = {*mapping.layout.columns, *mapping.features, mapping.roles.get("time")}
    # A misspelt member or tie would change results in silence.
    needed |= {mapping.roles.get("tie"), mapping.roles.get("teams")}
    needed = needed.union(*mapping.teams.members.values()) if mapping.teams else needed
    if len(mapping.streams) == 1:
        needed |= {part for part in mapping.streams[0] if isinstance(part, int)}
    return {name for column, name in enumerate(mapping.names) if column not in needed}


def no_such_field(field: str, present: Collection[str]) -> str:
    """Says that the records lack a field, and which of theirs is most like it."""
    nearest = difflib.get_close_matches(field, present, n=1, cutoff=0)
    hint = f"; the nearest is {quoted(nearest[0])}" if nearest else ""
    return f"no record has the field {quoted(field)}{hint}"
