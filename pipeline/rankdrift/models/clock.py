"""A stream's event time under a half-life, from its ballots' timestamps alone."""

from msgspec import Struct

TRUSTED_HALF_LIVES = 4
"""A timestamp further than this from the clock needs other ballots to bear it out."""

_LONGEST_STEP = 200.0  # half-lives; nothing is left by then, and ages keep their precision
_LEAST_DISCOUNT = 2.0**-100
_MOST_SUPPORT = 1000


class Clock(Struct, array_like=True, gc=False):
    """The time that the memory has decayed to.

    `support` counts the ballots that have agreed with `now` since it last jumped. `ahead` is the
    time of the previous ballot if that was too far ahead. `behind` counts the ballots in a row
    that were too far behind.
    """

    now: int | None = None
    support: int = 0
    ahead: int | None = None
    behind: int = 0

    def confirm_jump(self, ts: int, half_life: float) -> float:
        """Jump if this ballot is the second in a row far ahead. Returns the half-lives passed."""
        ahead, self.ahead = self.ahead, None
        if ahead is None or self.now is None:
            return 0.0
        time = min(ahead, ts)
        elapsed = (time - self.now) / half_life
        if elapsed <= TRUSTED_HALF_LIVES:
            return 0.0
        self.now, self.support = time, 1
        return min(elapsed, _LONGEST_STEP)

    def advance(self, ts: int, half_life: float) -> tuple[float, float]:
        """Return the half-lives that pass with this ballot, and the factor on its weight."""
        now = ts if self.now is None else self.now
        step = (ts - now) / half_life
        if step < -TRUSTED_HALF_LIVES:
            self.behind += 1
            if self.behind <= self.support:
                return 0.0, max(2.0**step, _LEAST_DISCOUNT)
            # More ballots contradict the clock than ever agreed with it: the clock is wrong.
            self.now, self.support, self.behind = ts, 1, 0
            return 0.0, 1.0
        self.behind = 0
        if step > TRUSTED_HALF_LIVES:
            if self.support > 1:
                self.ahead = ts
                return 0.0, 1.0
            self.support = 0  # only one ballot is at stake, as is usual in a sparse stream
        self.now, self.support = max(now, ts), min(self.support + 1, _MOST_SUPPORT)
        return (min(step, _LONGEST_STEP), 1.0) if step >= 0 else (0.0, 2.0**step)
