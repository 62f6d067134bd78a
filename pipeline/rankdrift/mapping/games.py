"""The ways in which a row holds the `sides` of a game or a choice, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass

from rankdrift.mapping.cells import Cells, Row, is_unfinished
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.layouts import by_rank, wire_ranking
from rankdrift.mapping.numbers import to_value
from rankdrift.mapping.text import split
from rankdrift.mapping.verdicts import TIE, Verdict, is_tie
from rankdrift.messages.inputs import WireRanking


@dataclass(frozen=True)
class Pairs:
    """Two items and a winner. The winner's cell may hold its id if `by_name`, or else its side.

    With `else_tie`, a cell that names neither is a draw.
    """

    sides: list[int]
    winner: int
    verdict: Verdict
    by_name: bool
    else_tie: bool = False

    @property
    def columns(self) -> list[int]:
        return [*self.sides, self.winner]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        left, right, winner = cells[self.sides[0]], cells[self.sides[1]], cells[self.winner]
        if left in read.missing or right in read.missing or ".0" in f"{left}{right}{winner}":
            left, right = items_of(self.sides, rows[0], read)
            winner = read.item(winner, line) or ""
        if self.by_name and winner in (left, right):
            return [left, right] if winner == left else [right, left]
        side = None if winner in read.missing else self.verdict(winner)
        if side is not None and side != TIE:
            return [right, left] if side else [left, right]
        if side == TIE or self.else_tie:
            return [[left, right]]
        if winner in read.missing:
            raise BadRowError("the winner is missing", column=self.winner)
        advice = "it must be one of the items, a side or a tie"
        raise BadRowError("unknown winner", quoted(winner), self.winner, advice=advice)


@dataclass(frozen=True)
class WinnerLoser:
    """The winner's column, and then the loser's."""

    sides: list[int]

    @property
    def columns(self) -> list[int]:
        return self.sides

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        return [*items_of(self.sides, rows[0], read)]


@dataclass(frozen=True)
class BestWorst:
    """The best and the worst of the items shown. The rest tie between them.

    Either is given `by_name`, or else as its place among the items, from 1. A single column of
    `sides` holds all the items, as a list or with a `separator` between them.
    """

    sides: list[int]
    winner: int | None
    loser: int | None
    by_name: bool = True
    separator: str | None = None

    @property
    def columns(self) -> list[int]:
        return [*self.sides, *(c for c in (self.winner, self.loser) if c is not None)]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        texts = [cells[side] for side in self.sides]
        texts = split(texts[0], self.separator) if len(texts) == 1 else texts
        shown = [read.item(text, line) for text in texts]
        items = [*filter(None, shown)]
        best, worst = (self._chosen(shown, rows[0], c, read) for c in (self.winner, self.loser))
        if best == worst and not (self.winner is not None and is_tie(cells[self.winner])):
            cause = "the best is also the worst" if best else "the winner is missing"
            raise BadRowError(cause, column=self.columns[len(self.sides)])
        return wire_ranking([best, (item for item in items if item not in best + worst), worst])

    def _chosen(
        self, shown: list[str | None], row: Row, column: int | None, read: Cells
    ) -> list[str]:
        if column is None or (cell := read.item(row[1][column], row[0])) is None:
            return []
        if self.by_name and cell in shown:
            return [cell]
        if not self.by_name and (item := dict(enumerate(shown, 1)).get(place_of(cell))):
            return [item]
        if is_tie(cell):
            return []
        raise BadRowError("not one of the items shown", quoted(cell), column)


@dataclass(frozen=True)
class Scores:
    """Items and their scores, of which the highest wins unless the cells' `best` says otherwise.

    One-hot columns are scores too. They are `decisive`: level ones mean that there is no result.
    """

    sides: list[int]
    scores: list[int]
    decisive: bool = False

    @property
    def columns(self) -> list[int]:
        return [*self.sides, *self.scores]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        entries: list[tuple[float | None, str]] = []
        for side, column in zip(self.sides, self.scores, strict=True):
            if (item := read.item(cells[side], line)) is None:
                continue  # A game of four may have had three players.
            if (score := to_value(cells[column], read.decimal)) is not None:
                entries.append((score if read.best == "lowest" else -score, item))
            elif is_unfinished(cells[column]):
                entries.append((read.unfinished_rank, item))
            else:
                raise BadRowError("not a score", quoted(cells[column]), column)
        if len(entries) < 2:
            items_of(self.sides, rows[0], read)
        ranking = by_rank(entries)
        if self.decisive and len(ranking) == 1:
            advice = "neither a winner nor a tie is marked"
            raise BadRowError("no result", column=self.scores[0], advice=advice)
        return ranking


@dataclass(frozen=True)
class WinCounts:
    """Two items, and how often the left won, the right won, and perhaps they drew."""

    sides: list[int]
    wins: list[int]

    @property
    def columns(self) -> list[int]:
        return [*self.sides, *self.wins]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        """That of a game that the left won."""
        return [*items_of(self.sides, rows[0], read)]


def items_of(sides: list[int], row: Row, read: Cells) -> list[str]:
    """Raises `BadRowError` unless every side has its item."""
    items = [read.item(row[1][side], row[0]) or "" for side in sides]
    if not all(items):
        raise BadRowError("an item is missing", column=sides[items.index("")])
    return items


def place_of(cell: str) -> int:
    """`3`, `C` and `Item 3` are all 3. It is 0 if the cell names no place."""
    last = cell.lower().replace("_", " ").rpartition(" ")[2]
    if len(last) == 1 and "a" <= last <= "z":
        return ord(last) - ord("a") + 1
    digits = last.lstrip("abcdefghijklmnopqrstuvwxyz")
    return int(digits) if digits.isdecimal() and len(digits) < 6 else 0
