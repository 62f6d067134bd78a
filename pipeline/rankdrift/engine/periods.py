"""Periods of event time. One ends when a ballot of a later one comes, so no wall clock is read."""

from functools import cache

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from rankdrift.messages.times import LATEST_MS
from rankdrift.models.clock import Caution, Clock
from rankdrift.models.runs import NO_TIME

# A few more than a late batch of ballots usually has, and few enough to lose little history.
_MOST_TO_UNDO = 8
_LONG_RUN = 64


class Periods(Struct, gc=False):
    """The open period is the one that holds the clock's time. A late ballot counts in it.

    `ended` is true if a wrong time has already ended that period, which then does not end again.
    `ballots` have come since a period last ended. The caller counts them.
    """

    clock: Clock = field(default_factory=Clock)
    ended: bool = False
    ballots: int = 0

    def follow(self, ts: NDArray[np.int64], length: int) -> list[tuple[int, int]]:
        """The end of each period that these ballots close, after the index of the one that does."""
        clock, count = self.clock, len(ts)
        # NumPy finds the extremes of a long run sooner, and Python those of a short one.
        span = [int(ts.min()), int(ts.max())] if count > _LONG_RUN else ts.tolist()
        earliest, latest = min(span), max(span)
        now = earliest if clock.now is None else clock.now
        if earliest != NO_TIME and earliest // length == latest // length == now // length:
            clock.agree(latest, count)
            return []
        end = None if clock.now is None else _end_of(clock.now, length)
        closed, caution = [], _caution(length)
        for index, time in enumerate(ts.tolist()):
            if time == NO_TIME:
                continue
            undone = clock.observe(time, caution).leap
            assert clock.now is not None
            previous, end = end, _end_of(clock.now, length)
            if previous is None or end == previous:
                continue
            if end > previous and not self.ended:
                closed.append((index, previous))
            if end < previous and undone and end <= _end_of(undone.start, length):
                clock.now, end, self.ended = undone.start, _end_of(undone.start, length), True
            else:
                self.ended = False
        return closed


@cache
def _caution(length: int) -> Caution:
    """Every leap is believed at once: a period that ends too early costs little."""
    return Caution(length, lambda leap_ms, support: 1, _MOST_TO_UNDO)


def _end_of(time: int, length: int) -> int:
    return min((time // length + 1) * length, LATEST_MS + 1)
