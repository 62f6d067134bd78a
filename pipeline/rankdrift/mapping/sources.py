"""The mapping that a `[sources.NAME]` table states."""

import difflib
from collections.abc import Collection

from rankdrift.mapping.duels import Pairs, Scores, home_side, stated_verdict, usual_verdict
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.layouts import Lists, Orderings
from rankdrift.mapping.plan import Layout, Mapping, Template
from rankdrift.mapping.text import cell_of
from rankdrift.settings.sources import TEMPLATE_FIELD, SourceSettings

_ROLES = ("time", "id", "voter", "weight", "home", "neutral", "replaces", "retract", "deleted")


def mapping_of(name: str, source: SourceSettings) -> Mapping:
    """The mapping's `names` are the fields to read, in the order in which it takes their cells."""
    names: list[str] = []

    def column(field: str) -> int:
        if field not in names:
            names.append(field)
        return names.index(field)

    def columns(fields: str | list[str] | None) -> list[int]:
        return [*map(column, [fields] if isinstance(fields, str) else fields or [])]

    layout: Layout
    roles = {}
    if source.pair is None:
        layout = (Lists if isinstance(source.ranking, str) else Orderings)(columns(source.ranking))
    else:
        left, right = map(column, source.pair)
        if (home := home_side(*source.pair)) is not None or source.neutral:
            roles["home"] = right if home else left
        if source.scores:
            layout = Scores(left, right, (column(source.scores[0]), column(source.scores[1])))
        else:
            assert source.winner
            values = [*map(cell_of, source.winner_values or ())]
            verdict = (
                stated_verdict(values) if values else usual_verdict(*source.pair, source.winner)
            )
            layout = Pairs(left, right, column(source.winner), verdict, by_name=not values)
    features = columns(source.features)
    roles |= {role: column(field) for role in _ROLES if (field := getattr(source, role))}
    streams: list[Template] = [
        [column(part) if n % 2 else part for n, part in enumerate(TEMPLATE_FIELD.split(text))]
        for text in source.streams or [name]
    ]
    return Mapping(
        names, layout, roles, streams, features, source.unranked, time_format=source.time_format
    )


def optional_fields(mapping: Mapping) -> set[str]:
    """The fields that an event can lack and still count, with the right time."""
    needed = {*mapping.layout.columns, *mapping.features, mapping.roles.get("time")}
    if len(mapping.streams) == 1:
        needed |= {part for part in mapping.streams[0] if isinstance(part, int)}
    return {name for column, name in enumerate(mapping.names) if column not in needed}


def no_such_field(field: str, present: Collection[str]) -> str:
    """Says that the records lack a field, and which of theirs is most like it."""
    nearest = difflib.get_close_matches(field, present, n=1, cutoff=0)
    hint = f"; the nearest is {quoted(nearest[0])}" if nearest else ""
    return f"no record has the field {quoted(field)}{hint}"
