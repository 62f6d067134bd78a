"""The one rule for wrong timestamps: a clock that follows records' times, and doubts the odd ones.

A time near the clock moves it at once. A leap forward is believed when enough records in a row show
it. The clock goes back when the records in a row that are behind it outnumber those that they
contradict, so it recovers once right times return.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

FAR_MS = 180 * 86_400_000
"""A leap of over half a year is more often a wrong date than a gap in the records."""
WITNESSES = 20
"""The records in a row that such a leap usually needs: more than a burst of bad ones brings."""

_MOST_SUPPORT = 1000  # which bounds how long any recovery takes
_MOST_LEAPS = 8


class Caution(NamedTuple):
    """How readily a clock moves, which depends on what a wrong move would cost.

    A time within `tolerance_ms` of the clock agrees with it. Given a leap's length and the clock's
    `support`, `witnesses` says how many records in a row must show that leap. Taking a leap back
    needs at most `most_to_undo` records in a row, and one more.
    """

    tolerance_ms: float
    witnesses: Callable[[int, int], int]
    most_to_undo: int = _MOST_SUPPORT


def guarding(age_ms: float, most: int = WITNESSES) -> Callable[[int, int], int]:
    """The witnesses for a clock by which things are dropped once they are `age_ms` old.

    A leap needs two. One that would drop everything needs as many as the clock's support, up
    to `most`, and a far one always needs `most`.
    """

    def witnesses(leap_ms: int, support: int) -> int:
        if leap_ms > FAR_MS:
            return most
        return min(max(support, 2), most) if leap_ms > age_ms else 2

    return witnesses


class Verdict(Enum):
    """What a clock made of a record's time."""

    AGREES = auto()
    AHEAD = auto()
    """It is too far ahead to be believed yet."""
    BEHIND = auto()
    UNDOES_LEAP = auto()
    """The clock went back to it, into the gap that a recent leap had crossed."""
    RESTARTS = auto()
    """The clock went back to it, against all the records that it knew of."""


class Leap(Struct, array_like=True, gc=False):
    """The clock jumped from `start`, where it had this `support`, to `end`."""

    start: int
    end: int
    support: int


class Reading(NamedTuple):
    """If a record confirmed a leap, `held` counts the records just before it that showed it too.

    `leap` is the one that they confirmed or, if the clock went back, the one that was undone.
    """

    verdict: Verdict
    leap: Leap | None = None
    held: int = 0


_AGREES, _AHEAD, _BEHIND = map(Reading, (Verdict.AGREES, Verdict.AHEAD, Verdict.BEHIND))


class Clock(Struct, array_like=True, gc=False):
    """`now` is the latest time that is believed, in epoch milliseconds.

    `support` counts the records that have agreed with it since it last leapt. `held` and `behind`
    count those in a row that were too far ahead and too far behind, and `ahead` is the time of the
    last that was held. `leaps` are its most notable recent leaps, oldest first.
    """

    now: int | None = None
    support: int = 0
    ahead: int | None = None
    behind: int = 0
    held: int = 0
    leaps: list[Leap] = []

    def observe(self, time: int, caution: Caution) -> Reading:
        """Take the next record's time."""
        leap, held = self._confirm_leap(time, caution)
        now = time if self.now is None else self.now
        if time < now - caution.tolerance_ms:
            return self._dissent(time, caution)
        self.behind, reading = 0, _AGREES
        if time <= now + caution.tolerance_ms:
            self.now, self.support = max(now, time), min(self.support + 1, _MOST_SUPPORT)
        elif caution.witnesses(time - now, self.support) <= 1:
            self._leap_to(time)
        else:
            self.ahead, self.held, reading = time, self.held + 1, _AHEAD
        return Reading(reading.verdict, leap, held) if leap else reading

    def agree(self, latest: int, count: int) -> None:
        """Take `count` times at once, all within the tolerance of `now` and of each other."""
        if self.now is None or latest > self.now:
            self.now = latest
        if self.support < _MOST_SUPPORT:
            self.support = min(self.support + count, _MOST_SUPPORT)
        self.ahead, self.held, self.behind = None, 0, 0

    def _confirm_leap(self, time: int, caution: Caution) -> tuple[Leap | None, int]:
        """Leap if this record completes a run of enough witnesses. Returns the records held."""
        ahead, self.ahead = self.ahead, None
        if ahead is None or self.now is None or time <= self.now + caution.tolerance_ms:
            self.held = 0
            return None, 0
        shown = min(ahead, time)
        if self.held + 1 < caution.witnesses(shown - self.now, self.support):
            return None, 0
        held, self.held = self.held, 0
        return self._leap_to(shown), held

    def _leap_to(self, time: int) -> Leap:
        assert self.now is not None
        leap, leaps = Leap(self.now, time, self.support), self.leaps
        self.now, self.support = time, 1
        leaps.append(leap)
        if len(leaps) > _MOST_LEAPS:
            # Wrong times most often begin with a long leap from a time that many records showed.
            worth = [(old.support, old.end - old.start) for old in leaps[:-1]]
            stale = sum(later.support for later in leaps[1:]) >= _MOST_SUPPORT
            dropped = leaps.pop(index := 0 if stale else worth.index(min(worth)))
            leaps[index].support = min(leaps[index].support + dropped.support, _MOST_SUPPORT)
        return leap

    def _dissent(self, time: int, caution: Caution) -> Reading:
        """Count a record that is behind, and go back to it if enough in a row have been."""
        self.behind += 1
        against, kept, earliest = self.support, len(self.leaps), time + caution.tolerance_ms
        while kept and earliest < self.leaps[kept - 1].start:
            against, kept = against + self.leaps[kept - 1].support, kept - 1
        undone = self.leaps[kept - 1] if kept and earliest < self.leaps[kept - 1].end else None
        if self.behind <= min(against, caution.most_to_undo if undone else _MOST_SUPPORT):
            return _BEHIND
        self.now, self.support, self.behind = time, undone.support if undone else 1, 0
        del self.leaps[kept - bool(undone) :]
        return Reading(Verdict.UNDOES_LEAP if undone else Verdict.RESTARTS, undone)
