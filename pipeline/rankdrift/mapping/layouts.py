"""The ways in which a row holds a ranking. `games` has those that hold sides and a result."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import msgspec

from rankdrift.mapping.cells import Cells, Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.text import cell_of, words
from rankdrift.messages.inputs import ItemId, WireRanking

_MARK = re.compile(
    r"(under|over) ?voted?|skip(ped)?|blank|no (selection|vote|choice|preference)|unranked"
)
_Scalar = str | int | float | None
_decode_list = msgspec.json.Decoder(list[_Scalar | list[_Scalar]]).decode


@dataclass(frozen=True)
class Orderings:
    """Columns are positions, best first, and cells hold items."""

    columns: list[int]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        texts: WireRanking = []
        for column in self.columns:  # A comprehension costs twice as much for a pair.
            texts.append(cells[column])
        if read.missing.isdisjoint(texts) and ".0" not in "".join(cells):
            return texts  # This is the common case, which is kept cheap.
        return [item for column in self.columns if (item := read.item(cells[column], line))]


@dataclass(frozen=True)
class Lists:
    """A cell holds the items, best first: between separators, or else as a JSON list."""

    columns: list[int]
    separator: str | None = None

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        groups = (group for column in self.columns for group in self._groups(cells, column))
        return wire_ranking(
            [item for text in group if (item := read.item(text, line))] for group in groups
        )

    def _groups(self, cells: list[str], column: int) -> list[list[str]]:
        if self.separator is None:
            entries = decode_list(cells, column)
            return [[*map(cell_of, e)] if isinstance(e, list) else [cell_of(e)] for e in entries]
        parts = [part.strip() for part in cells[column].split(self.separator)]
        if len(parts) > 1 and all(part.startswith(f"{n}. ") for n, part in enumerate(parts, 1)):
            parts = [part.partition(" ")[2] for part in parts]
        tied = self.separator.strip() == ">"
        return [[*map(str.strip, part.split("="))] if tied else [part.strip()] for part in parts]


@dataclass(frozen=True)
class CastVotes:
    """An election's orderings. Marks such as `undervote` are no candidates, `Ash|Elm` is a tie,
    and a candidate's first mention counts.
    """

    columns: list[int]
    tie_mark: str | None = None

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        groups: list[list[str]] = []
        seen: set[str] = set()
        for column in self.columns:
            groups.append([])
            for text in cells[column].split(self.tie_mark) if self.tie_mark else [cells[column]]:
                item = read.item(text.strip(), line)
                if item and item not in seen and not is_mark(item):
                    seen.add(item)
                    groups[-1].append(item)
        return wire_ranking(groups)


@dataclass(frozen=True)
class Ranks:
    """Columns are items, and cells hold ranks or scores. Equal ones are a tie."""

    columns: list[int]
    items: list[str]
    worst: float = math.inf

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        ranks = [read.rank(cells[column], line) for column in self.columns]
        for rank in ranks:
            if rank and self.worst < rank < math.inf:
                raise BadRowError("rank out of range", f"{rank:g} among {len(self.items)} items")
        return by_rank(zip(ranks, self.items, strict=True))


def is_mark(cell: str) -> bool:
    return bool(_MARK.fullmatch(words(cell)))


def decode_list(cells: list[str], column: int) -> list[_Scalar | list[_Scalar]]:
    try:
        return _decode_list(cells[column] or "[]")
    except ValueError:
        raise BadRowError("not a list of plain values", quoted(cells[column]), column) from None


def wire_ranking(groups: Iterable[Iterable[str]]) -> WireRanking:
    """Groups of equals, best first, as messages hold them. Empty ones are dropped."""
    lists: Iterable[list[ItemId]] = (list(group) for group in groups)
    return [group[0] if len(group) == 1 else group for group in lists if group]


def by_rank(entries: Iterable[tuple[float | None, str]]) -> WireRanking:
    ranked = sorted((rank, item) for rank, item in entries if rank is not None)
    return wire_ranking(map(itemgetter(1), tie) for _, tie in groupby(ranked, itemgetter(0)))
