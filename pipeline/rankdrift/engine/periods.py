"""Periods of event time. One ends when a ballot of a later one comes, so no clock is needed."""

from msgspec import Struct

from rankdrift.messages.times import EARLIEST_MS, LATEST_MS
from rankdrift.models.runs import NO_TIME

_MOST_SUPPORT = 8


class Periods(Struct, array_like=True, gc=False):
    """`end` is that of the open period, and `ended` that of the one before it.

    A late ballot counts in the open period. But a wild time must not stall history, so a period
    is given up once earlier ballots outnumber its own, which are its `support`.
    """

    end: int | None = None
    ended: int = EARLIEST_MS
    support: int = 0

    def follow(self, times: list[int], length: int) -> list[tuple[int, int]]:
        """The end of each period that these ballots close, after the index of the one that does."""
        if self.end is not None and self.end - length <= min(times) and max(times) < self.end:
            self.support = min(self.support + len(times), _MOST_SUPPORT)
            return []
        closed = []
        for index, time in enumerate(times):
            if time == NO_TIME:
                continue
            if self.end is None or time >= self.end:
                if self.end is not None:
                    self.ended = self.end
                    closed.append((index, self.end))
                self.end, self.support = _end_of(time, length), 1
            elif time >= self.end - length:
                self.support = min(self.support + 1, _MOST_SUPPORT)
            elif self.support:
                self.support -= 1
            else:
                self.end = _end_of(max(time, self.ended), length)
        return closed


def _end_of(time: int, length: int) -> int:
    return min((time // length + 1) * length, LATEST_MS + 1)
