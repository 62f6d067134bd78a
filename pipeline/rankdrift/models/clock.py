"""A stream's event time under a half-life, from its ballots' timestamps alone."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rankdrift.models.compiling import routine, short_kernel
from rankdrift.models.runs import NO_TIME, Record, Records

TRUSTED_HALF_LIVES = 4
"""A timestamp further than this from the clock needs other ballots to bear it out."""
FAR_MS = 180 * 86_400_000
WITNESSES = 20
"""A leap that is far is more often a wrong date than a gap, and needs this many in a row."""

STEP = np.dtype(
    [
        ("gap", "f8"),  # half-lives that, as this ballot confirms, passed before those `held`
        ("held", "i8"),
        ("elapsed", "f8"),  # half-lives that pass with this ballot
        ("discount", "f8"),  # the factor on its weight
    ]
)

_HANDS = np.dtype([(name, "i8") for name in ("now", "support", "ahead", "behind", "held")])
_FAR_HALF_LIVES = 64
_LONGEST_STEP = 200.0  # half-lives; nothing is left by then, and ages keep their precision
_LEAST_DISCOUNT = 2.0**-100
_MOST_SUPPORT = 1000


class Clock(Struct, array_like=True, gc=False):
    """The time that the memory has decayed to.

    `support` counts the ballots that have agreed with `now` since it last jumped. `ahead` is the
    time of the previous ballot if that was too far ahead. `held` and `behind` count the ballots
    in a row that were too far ahead, and too far behind.
    """

    now: int | None = None
    support: int = 0
    ahead: int | None = None
    behind: int = 0
    held: int = 0

    def follow(self, times: NDArray[np.int64], half_life: float) -> Records:
        """Move through these ballots' times, and return a STEP for each."""
        now, ahead = (NO_TIME if time is None else time for time in (self.now, self.ahead))
        held = self.held or self.ahead is not None  # format 1 held one at most
        hands = np.array([(now, self.support, ahead, self.behind, held)], _HANDS)
        steps = np.empty(len(times), STEP)
        _follow(hands, np.ascontiguousarray(times), half_life, steps)
        now, self.support, ahead, self.behind, self.held = hands.item(0)
        self.now, self.ahead = (None if time == NO_TIME else time for time in (now, ahead))
        return steps


@short_kernel
def _follow(hands: Records, times: NDArray[np.int64], half_life: float, steps: Records) -> None:
    for index, step in enumerate(steps):
        step.gap, step.held = _confirm_jump(hands[0], times[index], half_life)
        step.elapsed, step.discount = _advance(hands[0], times[index], half_life)


@routine
def _confirm_jump(clock: Record, ts: int, half_life: float) -> tuple[float, int]:
    """Jump if enough ballots in a row are ahead. Returns the half-lives, and the ballots held."""
    ahead, clock.ahead = clock.ahead, NO_TIME
    time, held = min(ahead, ts), clock.held
    elapsed = (float(time) - clock.now) / half_life
    if ahead == NO_TIME or elapsed <= TRUSTED_HALF_LIVES:
        clock.held = 0
        return 0.0, 0
    far = elapsed > _FAR_HALF_LIVES or time - clock.now > FAR_MS
    if far and held < min(clock.support, WITNESSES - 1):
        return 0.0, 0
    clock.now, clock.support, clock.held = time, 1, 0
    return float(min(elapsed, _LONGEST_STEP)), int(held)


@routine
def _advance(clock: Record, ts: int, half_life: float) -> tuple[float, float]:
    now = ts if clock.now == NO_TIME else clock.now
    step = (float(ts) - now) / half_life
    if step < -TRUSTED_HALF_LIVES:
        clock.behind += 1
        if clock.behind <= clock.support:
            return 0.0, max(2.0**step, _LEAST_DISCOUNT)
        # More ballots contradict the clock than ever agreed with it: the clock is wrong.
        clock.now, clock.support, clock.behind = ts, 1, 0
        return 0.0, 1.0
    clock.behind = 0
    if step > TRUSTED_HALF_LIVES:
        if clock.support > 1:
            clock.ahead, clock.held = ts, clock.held + 1
            return 0.0, 1.0
        clock.support = 0  # only one ballot is at stake, as is usual in a sparse stream
    clock.now, clock.support = max(now, ts), min(clock.support + 1, _MOST_SUPPORT)
    return (min(step, _LONGEST_STEP), 1.0) if step >= 0 else (0.0, 2.0**step)
