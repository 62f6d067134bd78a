"""A mapping: a layout, and the other columns' roles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from rankdrift.mapping.cells import Cells, Row
from rankdrift.mapping.dates import to_time
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.games import BestWorst, Pairs, Scores, WinCounts, WinnerLoser, items_of
from rankdrift.mapping.layouts import CastVotes, Lists, Orderings, Ranks, decode_list
from rankdrift.mapping.long import Long
from rankdrift.mapping.numbers import MARKS, is_number, to_number, to_score, to_value
from rankdrift.mapping.teams import Teams
from rankdrift.mapping.text import cell_of, listed_values
from rankdrift.mapping.verdicts import marks_a_draw
from rankdrift.messages.inputs import (
    BallotMessage,
    ExampleMessage,
    RetractionMessage,
    Unranked,
    WireFeatures,
    WireRanking,
)
from rankdrift.messages.rejections import Reason

Game = Pairs | WinnerLoser | Scores | WinCounts | BestWorst
Layout = Orderings | Lists | CastVotes | Ranks | Long | Game
Message = BallotMessage | ExampleMessage

# A row's wins, losses and draws take turns in this many rounds. All the wins and then all the
# losses would look like a change of form.
_ROUNDS = 32
_BOOLEANS = {"true": True, "false": False}
_decode_features = msgspec.json.Decoder(dict[str, float | bool | str | None]).decode

Template = list[str | int]
"""A stream's name, as its fixed parts and the columns between them."""


@dataclass
class Mapping:
    """How a record's cells become a message.

    `roles` holds the column of any of time, weight, count, id, voter, home, neutral, tie,
    replaces, retract and deleted, and of teams and covariates that are objects as on the wire.
    Otherwise `covariates` has, by name, a column for each of the `sides`.

    `names` are the columns', for messages. One column of `features` may hold a list or an
    object of them. Features are `named`, or else a list. Those of `categories` are text even where
    they look like numbers; if that is None, each cell decides.
    """

    names: list[str]
    layout: Layout
    roles: dict[str, int] = field(default_factory=dict)
    streams: list[Template] = field(default_factory=list)
    features: list[int] = field(default_factory=list)
    unranked: Unranked | None = None
    read: Cells = field(default_factory=Cells)
    teams: Teams | None = None
    covariates: dict[str, list[int]] = field(default_factory=dict)
    time_format: str | None = None
    is_draw: Callable[[str], bool] = marks_a_draw
    named: bool = True
    categories: set[int] | None = None

    @property
    def stream_columns(self) -> list[int]:
        return [part for template in self.streams for part in template if isinstance(part, int)]

    @property
    def columns(self) -> set[int]:
        """All that it reads."""
        members = self.teams.members.values() if self.teams else ()
        others = chain(*members, *self.covariates.values(), self.roles.values())
        return {*self.layout.columns, *self.features, *self.stream_columns, *others}

    @cached_property
    def sides(self) -> list[int]:
        """The columns that each hold one item or team, if the layout has such columns."""
        if isinstance(self.layout, Orderings | CastVotes):
            return self.layout.columns
        sides = self.layout.sides if isinstance(self.layout, Game) else []
        return sides if len(sides) > 1 else []

    @property
    def is_counted(self) -> bool:
        return "count" in self.roles or isinstance(self.layout, WinCounts)

    def ranking(self, rows: Sequence[Row]) -> WireRanking:
        """A team is the JSON list of its members here. Raises `BadRowError`."""
        return self._ranking(self._prepared(rows))

    def message(self, rows: Sequence[Row]) -> Message:
        """The message of one row, or of a ballot's rows in the long layout.

        Raises `BadRowError`."""
        rows = self._prepared(rows)
        ranking, roles = self._ranking(rows), self.roles
        line, cells = rows[0]
        message: Message
        if self.features:
            message = ExampleMessage(None, self._features(cells), ranking or None)
        elif ranking:
            message = BallotMessage(ranking, self.unranked)
        else:
            raise BadRowError("empty ballot", "", self.layout.columns[0], Reason.EMPTY_RANKING)
        for role, column in roles.items():
            if not (cell := cells[column]):
                continue
            if role == "time":
                message.ts = self._time(cell, column)
            elif role == "id":
                message.id = cell
            elif not isinstance(message, BallotMessage):
                continue
            elif role == "weight":
                message.weight = self.number(cell, column, Reason.BAD_WEIGHT)
            elif role == "voter" and cell not in self.read.missing:
                message.voter = cell
            elif role == "replaces":
                message.replaces = self.cell(role, cells) or None
            elif role in ("retract", "deleted") and self.retraction(cells):
                raise BadRowError("it takes back a ballot", column=column)
            elif role == "home" and not self._neutral(cells):
                message.home = self.read.item(cell, line)
            elif role in ("teams", "covariates"):
                setattr(message, role, _wire_field(role, cell, column))
        if isinstance(message, BallotMessage):
            if self.covariates:
                message.covariates = self._covariates(rows, ranking) or None
            if self.teams:
                self.teams.name_sides(message)
        return message

    def counted(self, rows: Sequence[Row]) -> list[tuple[Message, int]]:
        """The messages that the rows stand for, each with its copies. Raises `BadRowError`."""
        message, cells = self.message(rows), rows[0][1]
        copies = self._count(cells, self.roles["count"]) if "count" in self.roles else 1
        if not isinstance(self.layout, WinCounts):
            return [(message, copies)]
        wins = self.layout.wins
        counts = [0 if cells[c] in self.read.missing else self._count(cells, c) for c in wins]
        sides: Any = message.ranking
        games = [replace(message, ranking=ranking) for ranking in (sides, sides[::-1], [sides])]
        rounds = min(_ROUNDS, max(counts))
        return [
            (game, copies * share)
            for n in range(rounds)
            for game, count in zip(games, counts, strict=False)
            if (share := round(count * (n + 1) / rounds) - round(count * n / rounds))
        ]

    def cell(self, role: str, cells: list[str]) -> str:
        """Empty if no column has this role, or if its value is missing."""
        column = self.roles.get(role)
        return "" if column is None or cells[column] in self.read.missing else cells[column]

    def is_deleted(self, cells: list[str]) -> bool:
        """The mark is a truth value, or a time such as `deleted_at`. Raises `BadRowError`."""
        if not (mark := self.cell("deleted", cells)):
            return False
        for value in MARKS.get(mark.lower()), to_score(mark), to_time(mark, None):
            if value is not None:
                return bool(value)
        raise BadRowError("not true, false or a time", quoted(mark), self.roles["deleted"])

    def corrects_another(self, cells: list[str]) -> bool:
        return bool(self.cell("replaces", cells) or self.cell("retract", cells))

    def retraction(self, cells: list[str]) -> RetractionMessage | None:
        """The message of a record that takes back a ballot, if it does. Raises `BadRowError`."""
        if ballot_id := self.cell("retract", cells):
            return RetractionMessage(ballot_id)
        if not self.is_deleted(cells):
            return None
        if ballot_id := self.cell("replaces", cells) or self.cell("id", cells):
            return RetractionMessage(ballot_id)
        raise BadRowError("a deletion has no id", column=self.roles.get("id"))

    def stream_names(self, cells: list[str]) -> list[str]:
        """The streams whose fields the record fills in. Raises `BadRowError` if there is none."""
        names, empty = [], None
        for template in self.streams:
            name = ""
            for part in template:
                if isinstance(part, str):
                    name += part
                elif cells[part]:
                    name += cells[part]
                else:
                    empty = part
                    break
            else:
                if name not in names:
                    names.append(name)
        if not names:
            raise BadRowError("no stream", "", empty, Reason.NO_KEY, advice="its name is missing")
        return names

    def number(self, cell: str, column: int, reason: Reason = Reason.BAD_FIELD) -> float:
        number = to_number(cell, self.read.decimal)
        if number is None:
            hint = f", with a decimal {self.read.decimal} (see --decimal)" * is_number(cell)
            detail = f"{quoted(cell)} in column {quoted(self.names[column])}{hint}"
            raise BadRowError("not a number", detail, column, reason)
        return number

    def _prepared(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The rows as the layout takes them."""
        if isinstance(self.layout, Long) and not self.layout.ballot:
            return _row_per_element(rows[0], self.layout.item)
        return [self.teams.joined(rows[0], self.read)] if self.teams and self.sides else rows

    def _ranking(self, rows: Sequence[Row]) -> WireRanking:
        cells, read = rows[0][1], self.read
        for side in self.sides if read.byes else ():
            if cells[side] in read.byes:
                raise BadRowError("a bye is no game", column=side)
        if "tie" in self.roles and self.is_draw(cells[self.roles["tie"]]):
            sides = [side for n, side in enumerate(self.sides) if n < 2 or cells[side]]
            return [[*items_of(sides, rows[0], read)]]
        return self.layout.ranking(rows, read)

    def _covariates(self, rows: Sequence[Row], ranking: WireRanking) -> dict[str, Any]:
        if isinstance(self.layout, Long):
            sides = self.layout.ranked_sides(rows, self.read)
            places = [(side, row[1], 0) for _, side, row in sides]
        else:
            line, cells = rows[0]
            items = (self.read.item(cells[side], line) or "" for side in self.sides)
            places = [(item, cells, place) for place, item in enumerate(items)]
        ranked = {side for tie in ranking for side in (tie if isinstance(tie, list) else [tie])}
        covariates: dict[str, dict[str, Any]] = {}
        for name, columns in self.covariates.items():
            for side, cells, place in places:
                cell = cells[column := columns[place]]
                if side in ranked and cell not in self.read.missing:
                    value = to_value(cell, self.read.decimal)
                    value = self.number(cell, column) if value is None else value
                    covariates.setdefault(name, {})[side] = value
        return covariates

    def _count(self, cells: list[str], column: int) -> int:
        count = self.number(cells[column], column)
        if not count.is_integer() or not 0 <= count < 2**53:
            raise BadRowError("not a count", quoted(cells[column]), column)
        return int(count)

    def _features(self, cells: list[str]) -> WireFeatures:
        first, *others = self.features
        if not others and cells[first].startswith("["):
            listed = map(cell_of, decode_list(cells, first))
            return [self.number(text, first, Reason.BAD_FEATURE) for text in listed]
        if not others and cells[first].startswith("{"):
            try:
                return _decode_features(cells[first])
            except ValueError as error:
                raise BadRowError("not features", str(error), first, Reason.BAD_FEATURE) from None
        values: list[Any] = [self._feature(cells[column], column) for column in self.features]
        if self.named:
            return dict(zip((self.names[column] for column in self.features), values, strict=True))
        # A list cannot have gaps, so a row with one names its features by their positions.
        return {str(n): value for n, value in enumerate(values)} if None in values else values

    def _feature(self, cell: str, column: int) -> float | bool | str | None:
        if cell in self.read.missing:
            return None
        if self.categories is not None and column not in self.categories:
            return self.number(cell, column, Reason.BAD_FEATURE)
        number = to_number(cell, self.read.decimal) if self.categories is None else None
        return _BOOLEANS.get(cell.lower(), cell) if number is None else number

    def _time(self, cell: str, column: int) -> int:
        time = to_time(cell, self.time_format)
        if time is None:
            advice = "see --time-format, or a source's time_format"
            raise BadRowError("not a date", quoted(cell), column, Reason.BAD_TIME, advice=advice)
        return time

    def _neutral(self, cells: list[str]) -> bool:
        column = self.roles.get("neutral")
        return column is not None and bool(to_score(cells[column]))


def _row_per_element(row: Row, item: int) -> list[Row]:
    """A record whose fields hold a list each, as a row for each item. Other fields repeat."""
    line, cells = row
    lists = {n: values for n, cell in enumerate(cells) if (values := listed_values(cell))}
    if item not in lists:
        raise BadRowError("not a list of items", column=item)
    for column, values in lists.items():
        if len(values) != len(lists[item]):
            raise BadRowError("not one value for each item", column=column)
    return [
        (line, [cell_of(lists[c][n]) if c in lists else cell for c, cell in enumerate(cells)])
        for n in range(len(lists[item]))
    ]


def _wire_field(name: str, cell: str, column: int) -> Any:
    try:
        return msgspec.json.decode(cell, type=BallotMessage.__annotations__[name])
    except ValueError:
        raise BadRowError(f"not an object of {name}", quoted(cell), column) from None
