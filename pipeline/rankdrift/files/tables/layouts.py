"""The four ways in which a table holds rankings, and how each turns rows into a ranking."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from rankdrift.files.events import wire_ranking
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import BadRowError, Problems, quoted
from rankdrift.files.tables.numbers import to_rank
from rankdrift.files.tables.table import Row, words
from rankdrift.messages.inputs import WireRanking

DEFAULT_MISSING = "NA,N/A,n/a,#N/A,NaN,nan,NULL,null,-,–,—"
_TIE = re.compile(r"(tied?|drawn?|equal|same|both|neither)( .*)?")
# A column of integer ids with a gap in it comes out of pandas as floats.
_FLOAT_ID = re.compile(r"[0-9]+\.0")


class Cells:
    """Reads items and ranks, and says once which cells were taken for no answer."""

    def __init__(self, options: FileOptions, problems: Problems) -> None:
        markers = DEFAULT_MISSING if options.missing is None else options.missing
        self.missing = {"", *(marker.strip() for marker in markers.split(","))}
        self._told = options.missing is not None
        self._zero_based = options.zero_based
        self._problems = problems

    def item(self, cell: str, line: int) -> str | None:
        if cell not in self.missing:
            return cell[:-2] if cell.endswith(".0") and _FLOAT_ID.fullmatch(cell) else cell
        if cell and not self._told:
            self._problems.once(
                "missing",
                f"cells such as {quoted(cell)} (line {line}) are read as empty (see --missing)",
            )
        return None

    def rank(self, cell: str, line: int) -> float | None:
        if cell in self.missing:
            return None
        rank = to_rank(cell)
        if rank == 0 and not self._zero_based:
            raise BadRowError("rank 0", "pass --zero-based if it is the best, or --missing 0")
        if rank is None or rank < 0:
            self._problems.once(
                "unclassified",
                f"items with a rank such as {quoted(cell)} (line {line}) are not classified, "
                "and are left out of their ballot",
            )
            return None
        return rank


@dataclass(frozen=True)
class Orderings:
    """Columns are positions, best first, and cells hold items."""

    columns: list[int]
    item_separator: str | None = None

    def ranking(self, rows: list[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        texts = [cells[column] for column in self.columns]
        if self.item_separator:
            texts = [part.strip() for text in texts for part in text.split(self.item_separator)]
        if read.missing.isdisjoint(texts) and ".0" not in "".join(texts):
            return [*texts]  # the common case, kept cheap
        return [item for text in texts if (item := read.item(text, line))]


@dataclass(frozen=True)
class Ranks:
    """Columns are items, and cells hold ranks. Equal ranks are a tie."""

    columns: list[int]
    items: list[str]
    worst: float = float("inf")

    def ranking(self, rows: list[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        ranks = [read.rank(cells[column], line) for column in self.columns]
        if (rank := max(filter(None, ranks), default=0)) > self.worst:
            raise BadRowError("rank out of range", f"{rank:g} among {len(self.items)} items")
        return _by_rank(zip(ranks, self.items, strict=True))


@dataclass(frozen=True)
class Long:
    """One row per ballot and item. Rows that agree in the `ballot` columns are one ballot."""

    ballot: list[int]
    item: int
    rank: int

    @property
    def columns(self) -> list[int]:
        return [*self.ballot, self.item, self.rank]

    def entry(self, row: Row, read: Cells) -> tuple[float | None, str]:
        line, cells = row
        item = read.item(cells[self.item], line)
        if item is None:
            raise BadRowError("no item")
        return read.rank(cells[self.rank], line), item

    def ranking(self, rows: list[Row], read: Cells) -> WireRanking:
        return _by_rank(self.entry(row, read) for row in rows)


@dataclass(frozen=True)
class Pairs:
    """Two items and a winner, who is named, or else pointed at by one of the `sides` words."""

    left: int
    right: int
    winner: int
    sides: dict[str, int] = field(default_factory=dict)

    @property
    def columns(self) -> list[int]:
        return [self.left, self.right, self.winner]

    def ranking(self, rows: list[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        left, right, winner = (read.item(cells[column], line) for column in self.columns)
        if not (left and right and winner):
            raise BadRowError("an item or the winner is missing")
        side = (self.sides if self.sides else {right: 1, left: 0}).get(
            words(winner) if self.sides else winner
        )
        if side is not None:
            return [right, left] if side else [left, right]
        if is_tie(winner):
            return [[left, right]]
        raise BadRowError("unknown winner", f"{quoted(winner)} is neither item, nor a tie")


AnyLayout = Orderings | Ranks | Long | Pairs


def is_tie(winner: str) -> bool:
    return bool(_TIE.fullmatch(words(winner)))


def _by_rank(entries: Iterable[tuple[float | None, str]]) -> WireRanking:
    ranked = sorted((rank, item) for rank, item in entries if rank is not None)
    return wire_ranking(map(itemgetter(1), tie) for _, tie in groupby(ranked, itemgetter(0)))
