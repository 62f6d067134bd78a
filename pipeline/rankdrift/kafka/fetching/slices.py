"""Cuts fetched records into slices that each take a bounded time.

A fetch of one megabyte can hold a few milliseconds of work or, if it is compressed, an hour.
Outputs do not depend on where slices end, so a clock may decide that.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from operator import attrgetter
from time import perf_counter

from rankdrift.messages.records import InputKind, Record
from rankdrift.settings.load import Settings

# A record weighs 1, plus the square of its length in these units: a ballot's cost can grow with
# its pairs.
_UNIT_BYTES = 256
_FIRST_WEIGHT = 64
_KEPT_AFTER_TAIL = 0.9  # so that a live worker, which has only such slices, still adapts in seconds
# A clock cannot foresee a jump from cheap records to costly ones, so these cap what one can cost.
_MOST_BALLOT_WEIGHT = 12_000
_MOST_EXAMPLES_COMPARED = 3_000_000
# A stream's share of a slice costs as much as twenty ballots, however few it has. So with many
# streams, this many ballots of each may come on top of the cap, if they are short. On 10,000
# streams of complete ballots, longer runs were no quicker.
_BALLOTS_FOR_EACH_STREAM, _MOST_EXTRA_BALLOTS = 32, 80_000

_value = attrgetter("value")


def _weigh(records: Iterable[Record]) -> float:
    """The part of their weight that is due to length. No Python runs for each record."""
    return (math.hypot(*map(len, filter(None, map(_value, records)))) / _UNIT_BYTES) ** 2


class Bulky(list[Record]):
    """A chunk that ends its slice, because many bytes were unpacked to reach it."""


class Backlog:
    """Records that wait their turn. `chunks` is read at most one chunk ahead."""

    def __init__(self, chunks: Iterable[list[Record]]) -> None:
        self._chunks = filter(None, chunks)
        self._next: list[Record] | None = None
        self._returned: list[list[Record]] = []

    def __bool__(self) -> bool:
        return bool(self._peek())

    def __iter__(self) -> Iterator[Record]:
        while chunk := self._peek():
            self._next = None
            yield from chunk

    def take(
        self, limit: float, most: float = math.inf, extra: int = 0
    ) -> tuple[list[Record], float]:
        """The next records, at least one, that weigh up to `limit` together; and their weight.

        They also weigh up to `most`, when the first `extra` of them count only for their length.
        """
        taken: list[Record] = []
        total = 0.0
        while chunk := self._peek():
            weight = len(chunk) + _weigh(chunk)
            if total + weight > min(limit, most + min(len(taken), extra)):
                break
            taken += chunk
            total += weight
            self._next = None
            if type(chunk) is Bulky:
                break
        if chunk and not taken:
            totals = list(accumulate(1 + _weigh([record]) for record in chunk))
            count = max(bisect_right(totals, min(limit, most)), 1)
            taken, total = chunk[:count], totals[count - 1]
            self._next = type(chunk)(chunk[count:]) or None
        return taken, total

    def put_back(self, records: list[Record]) -> None:
        """Make these the next records again."""
        self._returned += filter(None, [self._next, records])
        self._next = None

    def _peek(self) -> list[Record]:
        if self._next is None:
            self._next = self._returned.pop() if self._returned else next(self._chunks, [])
        return self._next


class Slicer:
    """Sizes one partition's slices by what its last one cost."""

    def __init__(self, kind: InputKind, settings: Settings) -> None:
        self._most: float = _MOST_BALLOT_WEIGHT
        self._most_extra = _MOST_EXTRA_BALLOTS if kind == "rankings" else 0
        if kind == "examples":
            window = max(stream.kfc_window for stream in settings.streams.all)
            self._most = min(self._most, _MOST_EXAMPLES_COMPARED / window)
        self._weight_per_second: float | None = None

    @contextmanager
    def slice(self, backlog: Backlog, seconds: float, streams: int = 0) -> Iterator[list[Record]]:
        """As many records as the block, which is timed, should get through in `seconds`.

        If the block puts some back, it must also delete them from the list.
        """
        rate = self._weight_per_second
        limit = _FIRST_WEIGHT if rate is None else rate * seconds
        extra = min(streams * _BALLOTS_FOR_EACH_STREAM, self._most_extra)
        records, weight = backlog.take(limit, self._most, extra)
        started, taken = perf_counter(), len(records)
        yield records
        if records:
            took = max(perf_counter() - started, 1e-6)
            weight = weight if len(records) == taken else len(records) + _weigh(records)
            # A short slice at the end of a fetch is mostly fixed cost, and tells little.
            is_tail = took < seconds and not backlog
            least = _KEPT_AFTER_TAIL * rate if rate and is_tail else 0
            self._weight_per_second = max(weight / took, least)
