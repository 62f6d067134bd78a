"""A mapping: a layout, and the other columns' roles."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from rankdrift.mapping.cells import Cells, Row
from rankdrift.mapping.dates import to_time
from rankdrift.mapping.duels import Pairs, Scores
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.layouts import CastVotes, Lists, Long, Orderings, Ranks, decode_list
from rankdrift.mapping.numbers import is_number, to_number, to_score
from rankdrift.mapping.text import cell_of
from rankdrift.messages.inputs import (
    BallotMessage,
    ExampleMessage,
    RetractionMessage,
    Unranked,
    WireFeatures,
)
from rankdrift.messages.rejections import Reason

Layout = Orderings | Lists | CastVotes | Ranks | Long | Pairs | Scores
Message = BallotMessage | ExampleMessage

_BOOLEANS = {"true": True, "false": False}
_INITIALS = {"t": 1, "y": 1, "f": 0, "n": 0}
_decode_features = msgspec.json.Decoder(dict[str, float | bool | str | None]).decode

Template = list[str | int]
"""A stream's name, as its fixed parts and the columns between them."""


@dataclass
class Mapping:
    """How a record's cells become a message.

    `roles` holds the column of any of time, weight, count, id, voter, home, neutral,
    replaces, retract and deleted.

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
    decimal: str = "point"
    time_format: str | None = None
    named: bool = True
    categories: set[int] | None = None

    @property
    def stream_columns(self) -> list[int]:
        return [part for template in self.streams for part in template if isinstance(part, int)]

    @property
    def columns(self) -> set[int]:
        """All that it reads."""
        return {*self.layout.columns, *self.features, *self.stream_columns, *self.roles.values()}

    def message(self, rows: Sequence[Row]) -> Message:
        """The message of one row, or of a ballot's rows in the long layout.

        Raises `BadRowError`."""
        ranking, roles = self.layout.ranking(rows, self.read), self.roles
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
        return message

    def cell(self, role: str, cells: list[str]) -> str:
        """Empty if no column has this role, or if its value is missing."""
        column = self.roles.get(role)
        return "" if column is None or cells[column] in self.read.missing else cells[column]

    def is_deleted(self, cells: list[str]) -> bool:
        """The mark is a truth value, or a time such as `deleted_at`. Raises `BadRowError`."""
        if not (mark := self.cell("deleted", cells)):
            return False
        for value in _INITIALS.get(mark.lower()), to_score(mark), to_time(mark, None):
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
        number = to_number(cell, self.decimal)
        if number is None:
            hint = f", with a decimal {self.decimal} (see --decimal)" if is_number(cell) else ""
            detail = f"{quoted(cell)} in column {quoted(self.names[column])}{hint}"
            raise BadRowError("not a number", detail, column, reason)
        return number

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
        number = to_number(cell, self.decimal) if self.categories is None else None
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
