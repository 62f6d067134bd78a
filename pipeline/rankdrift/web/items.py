"""Every item of a stream as of one offset, in columns that are quick to search and to page."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import chain, compress, count
from typing import Any, Self

import numpy as np
from msgspec import Struct, to_builtins
from numpy.typing import NDArray

from rankdrift.messages.outputs import ITEM_STATUSES, ItemStatus, Standings
from rankdrift.messages.spreadsheet import csv_text
from rankdrift.messages.standings import PageCollector, elo_rating
from rankdrift.messages.times import to_datetime
from rankdrift.model_names import ModelName
from rankdrift.models.pairing import Contenders, PairChooser
from rankdrift.web.names import ItemNames
from rankdrift.web.search import matches, search_text

_ROWS_A_PIECE = 250  # They take about 2 ms.
_NUMBERS = [
    *("score", "lower", "upper", "error", "confidence", "best_rank", "worst_rank", "last_seen_ms"),
    *("ballots", "wins", "ties", "losses", "group"),
]
# NaN stands for null. The integers are small enough to be exact.
_LINE = np.dtype([(name, "f8") for name in ("status", *_NUMBERS)])


class ItemRow(Struct, gc=False):
    """An item's standing. Its ranks are null unless it is ranked, and `rating` under `fborda`.

    Items of different groups are linked by no chain of ballots. `error` is the score's standard
    error within its group.
    """

    item: str
    rank: int | None
    status: ItemStatus
    score: float
    rating: float | None
    lower: float
    upper: float
    best_rank: int | None
    worst_rank: int | None
    ballots: int
    last_seen: datetime | None
    wins: int
    ties: int
    losses: int
    group: int
    error: float


class ItemPage(Struct):
    """One page of items, of the `total` that match, as they stood after so many `events`."""

    items: list[ItemRow]
    total: int
    events: int


def _hashes(items: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, items), np.int64, len(items))


@dataclass(frozen=True)
class ItemBoard:
    """The ranked items come first, so a ranked item's rank is its position plus one."""

    partition: int
    offset: int
    events: int
    model: ModelName
    items: list[str]
    lines: NDArray[Any]
    search_text: bytes
    hashes: NDArray[np.int64]

    @classmethod
    def of(cls, page: Standings) -> Self:
        columns = page.columns
        lines = np.empty(len(columns.item), _LINE)
        lines["status"] = [*map(ITEM_STATUSES.index, columns.status)]
        for name in _NUMBERS:
            lines[name] = np.array(getattr(columns, name), float)
        place, items = (page.partition, page.offset), columns.item
        return cls(
            *place, page.events, page.model, items, lines, search_text(items), _hashes(items)
        )

    @classmethod
    def joined(cls, pages: Sequence[Self]) -> Self:
        return replace(
            pages[0],
            items=[*chain.from_iterable(page.items for page in pages)],
            search_text=b"".join(page.search_text for page in pages),
            hashes=np.concatenate([page.hashes for page in pages]),
            # As plain floats they are copied in one piece, and not field by field.
            lines=np.concatenate([page.lines.view(float) for page in pages]).view(_LINE),
        )

    def under(self, names: ItemNames) -> Self:
        """With the renames since its offset, and without the items that are now hidden."""
        affected = names.mentioned.intersection(self.items) if names else set()
        present = names.of(affected, self.partition, self.offset)
        if all(present.get(item) == item for item in affected):
            return self
        items, kept = [*self.items], np.ones(len(self.items), bool)
        for position in compress(count(), map(affected.__contains__, self.items)):
            if (name := present.get(items[position])) is None:
                kept[position] = False
            else:
                items[position] = name
        lines = self.lines.copy()
        lines["confidence"][:-1][~kept[1:]] = math.nan  # It was that of a lead over a lost row.
        items = [*compress(items, kept.tolist())]
        text, hashes = search_text(items), _hashes(items)
        return replace(self, items=items, lines=lines[kept], search_text=text, hashes=hashes)

    @cached_property
    def pair_chooser(self) -> PairChooser:
        lines = self.lines
        contenders = Contenders(
            scores=lines["score"],
            lower=lines["lower"],
            upper=lines["upper"],
            groups=lines["group"].astype(np.int64),
            last_seen=np.nan_to_num(lines["last_seen_ms"]).astype(np.int64),
            provisional=lines["status"] == ITEM_STATUSES.index("provisional"),
            active=lines["status"] != ITEM_STATUSES.index("inactive"),
            logits=self.model == "pairwise",
        )
        return PairChooser(contenders)

    def position(self, item: str) -> int | None:
        """A dictionary would hold up a request for 20 ms, each time that 100,000 items come."""
        alike: list[int] = np.flatnonzero(self.hashes == hash(item)).tolist()
        return next((position for position in alike if self.items[position] == item), None)

    def search(self, text: str) -> Sequence[int]:
        """The positions of the items whose names hold this text."""
        return matches(self.search_text, text) if text else range(len(self.items))

    def rows(self, positions: Iterable[int]) -> list[ItemRow]:
        return [self.row(position) for position in positions]

    def csv(self, positions: Sequence[int]) -> Iterator[str]:
        """The header, and then a few rows at a time."""
        yield csv_text([ItemRow.__struct_fields__])
        for start in range(0, len(positions), _ROWS_A_PIECE):
            rows = to_builtins(self.rows(positions[start : start + _ROWS_A_PIECE]))
            yield csv_text(row.values() for row in rows)

    def row(self, position: int) -> ItemRow:
        status, score, lower, upper, error, _, *counts = self.lines.item(position)
        best, worst, last_seen = (None if math.isnan(n) else int(n) for n in counts[:3])
        ballots, wins, ties, losses, group = map(int, counts[3:])
        return ItemRow(
            item=self.items[position],
            rank=None if status else position + 1,
            status=ITEM_STATUSES[int(status)],
            score=score,
            rating=elo_rating(score) if self.model == "pairwise" else None,
            lower=lower,
            upper=upper,
            best_rank=best,
            worst_rank=worst,
            ballots=ballots,
            last_seen=to_datetime(last_seen),
            wins=wins,
            ties=ties,
            losses=losses,
            group=group,
            error=error,
        )


class PagedStandings:
    """The last whole set of a stream's pages, which is served while the next one comes."""

    def __init__(self) -> None:
        self._collector = PageCollector[ItemBoard]()
        self._board: ItemBoard | None = None
        self._named: tuple[ItemNames, ItemBoard] | None = None

    def add(self, page: Standings) -> None:
        if pages := self._collector.add(page, ItemBoard.of(page)):
            self._board, self._named = ItemBoard.joined(pages), None

    def since(self, epoch: int, names: ItemNames) -> ItemBoard | None:
        """None unless they are from this offset or later."""
        if self._board is None or self._board.offset < epoch:
            return None
        if self._named is None or self._named[0] is not names:
            self._named = names, self._board.under(names)
        return self._named[1]
