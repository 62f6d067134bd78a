"""Periods of event time. One ends when a ballot of a later one comes, so no clock is needed."""

from msgspec import Struct

from rankdrift.messages.times import EARLIEST_MS, LATEST_MS
from rankdrift.models.clock import FAR_MS, WITNESSES
from rankdrift.models.runs import NO_TIME

_MOST_SUPPORT = 8


class Periods(Struct, array_like=True, gc=False):
    """`end` is that of the open period, and `ended` that of the last one beyond doubt.

    A late ballot counts in the open period. But a wild time must not stall history, so a period
    is given up once earlier ballots outnumber its own, which are its `support`. And after a far
    leap, `doubted` counts the periods that have ended, until they are too many to be wrong.
    """

    end: int | None = None
    ended: int = EARLIEST_MS
    support: int = 0
    doubted: int = 0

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
                    self._close(self.end, length)
                    closed.append((index, self.end))
                self.end, self.support = _end_of(time, length), 1
            elif time >= self.end - length:
                self.support = min(self.support + 1, _MOST_SUPPORT)
            elif self.support:
                self.support -= 1
            else:
                self.end, self.doubted = _end_of(max(time, self.ended), length), 0
        return closed

    def _close(self, end: int, length: int) -> None:
        self.doubted += 1
        if (
            self.ended == EARLIEST_MS
            or end - self.ended <= FAR_MS + length
            or self.doubted == WITNESSES
        ):
            self.ended, self.doubted = end, 0


def _end_of(time: int, length: int) -> int:
    return min((time // length + 1) * length, LATEST_MS + 1)
