"""A stream's whole standings, which travel in its consensus if they fit and otherwise in pages."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from msgspec.structs import astuple, replace

from rankdrift.messages.outputs import (
    Consensus,
    InactiveItem,
    ItemColumns,
    ItemHistory,
    Standing,
    Standings,
)
from rankdrift.messages.times import to_milliseconds

T = TypeVar("T")

_COLUMNS = ItemColumns.__struct_fields__
# A page this long takes 2 or 3 ms to write or to read, so it holds up neither worker nor server.
_MOST_ROWS = 2000
_ROW_BYTES = 280  # This is the most that a row takes without its item.
_CHARACTER_BYTES = 6  # JSON writes a control character as \u0000.
_HEAD_BYTES = 2500  # This holds the fields that a page has once, with the stream's name.


def elo_rating(score: float) -> float:
    return 1500 + 400 * score / math.log(10)


def page_slices(count: int, items: Sequence[str], most_bytes: int) -> list[slice]:
    """Cuts so many rows of these items into one or more pages, each within `most_bytes`."""
    row_bytes = _ROW_BYTES + _CHARACTER_BYTES * max(map(len, items), default=0)
    rows = min(max((most_bytes - _HEAD_BYTES) // row_bytes, 1), _MOST_ROWS)
    return [slice(start, start + rows) for start in range(0, max(count, 1), rows)]


def history_pages(whole: ItemHistory, most_bytes: int) -> Iterator[ItemHistory]:
    slices = page_slices(len(whole.items), whole.items, most_bytes)
    for page, rows in enumerate(slices):
        items, scores, ranks = whole.items[rows], whole.scores[rows], whole.ranks[rows]
        yield replace(whole, page=page, pages=len(slices), items=items, scores=scores, ranks=ranks)


def page_key(stream: str, partition: int, page: int) -> bytes:
    """It names the input partition, so that a split or moved stream's pages stay apart."""
    return f"{stream}/{partition}/{page}".encode()


def parse_page_key(key: bytes | None) -> tuple[str, int, int] | None:
    try:
        stream, partition, page = (key or b"").decode().rsplit("/", 2)
        return stream, int(partition), int(page)
    except ValueError:
        return None


def standings_in(consensus: Consensus) -> Standings:
    """Those of the items that it lists, which are all the stream's if it is `complete`."""
    rows: list[tuple[object, ...]] = []
    sure = [*consensus.confidence, None]
    for rank, (line, confidence) in enumerate(zip(consensus.standings, sure, strict=False), 1):
        score, ranks = consensus.scores[line.item], (line.best_rank, line.worst_rank)
        rows.append(
            (
                line.item,
                "ranked",
                rank,
                score,
                line.lower,
                line.upper,
                *ranks,
                *_record(line),
                confidence,
            )
        )
    unranked = {"provisional": consensus.provisional_items, "inactive": consensus.inactive_items}
    for status, lines in unranked.items():
        scored = sorted((-s.score, s.item, s) for s in lines if s.score is not None)
        rows += [
            (item, status, None, s.score, s.lower, s.upper, None, None, *_record(s), None)
            for _, item, s in scored
        ]
    columns: list[Any] = [*map(list, zip(*rows, strict=True))] or [[] for _ in _COLUMNS]
    shared = "stream", "topic", "partition", "offset", "model", "events"
    fields = {name: getattr(consensus, name) for name in shared}
    return Standings(**fields, columns=ItemColumns(*columns))


def _record(line: Standing | InactiveItem) -> tuple[float | None, ...]:
    """Its columns from `ballots` to `error`."""
    last_seen = None if line.last_seen is None else to_milliseconds(line.last_seen)
    return line.ballots, last_seen, line.wins, line.ties, line.losses, line.group, line.error


def joined(pages: list[Standings]) -> Standings:
    columns = zip(*(astuple(page.columns) for page in pages), strict=True)
    whole = ItemColumns(*(list(chain(*pieces)) for pieces in columns))
    return replace(pages[0], pages=1, columns=whole)


class PageCollector(Generic[T]):
    """Waits until it has every page of one offset, as pages of different offsets do not join."""

    def __init__(self) -> None:
        self.offset = -1
        """Pages up to this offset are repeats, or out of date."""
        self._waiting: dict[int, tuple[int, T]] = {}

    def add(self, page: Standings, content: T) -> list[T] | None:
        """Returns the contents of all the pages, in order, if this one was the last to come."""
        if page.offset <= self.offset:
            return None
        if page.pages == 1:  # It may be from a consensus, so it must not disturb later pages.
            self.offset = page.offset
            return [content]
        waiting = self._waiting
        waiting[page.page] = page.offset, content
        if not all(n in waiting and waiting[n][0] == page.offset for n in range(page.pages)):
            return None
        self.offset, self._waiting = page.offset, {}
        return [waiting[n][1] for n in range(page.pages)]
