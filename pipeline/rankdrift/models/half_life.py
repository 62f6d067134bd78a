"""How much a memory with a half-life fades with each record, by a clock that doubts wrong times."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.clock import FAR_MS, WITNESSES, Caution, Clock
from rankdrift.models.runs import Records

STEP = np.dtype(
    [
        ("gap", "f8"),  # the half-lives of a leap that this record confirms
        ("held", "i8"),  # the records just before this one that came after that leap
        ("elapsed", "f8"),  # the half-lives that pass with this record, beside any gap
        ("discount", "f8"),  # the factor on its weight, which is under 1 if it is late
    ]
)

# A wrong time within 4 half-lives leaves a sixteenth of the memory. One beyond 64 leaves nothing.
_TRUSTED_HALF_LIVES, _FAR_HALF_LIVES = 4, 64
_LONGEST_STEP = 200.0  # in half-lives: nothing is left by then, and ages keep their precision
_LATEST_STEP = 100.0  # likewise for a late record, whose weight must stay above 0


def steps_for(clock: Clock, times: NDArray[np.int64], half_life_ms: float) -> Records:
    """Move the clock through these records' times, and return a STEP for each."""
    caution, steps = _caution(half_life_ms), []
    for time in times.tolist():
        before, gap = clock.now, 0.0
        _, leap, held = clock.observe(time, caution)
        if leap and held:
            before, gap = leap.end, min((leap.end - leap.start) / half_life_ms, _LONGEST_STEP)
        now = clock.now
        assert now is not None
        elapsed = 0.0 if before is None or now < before else (now - before) / half_life_ms
        discount = 2.0 ** -min((now - time) / half_life_ms, _LATEST_STEP) if time < now else 1.0
        steps.append((gap, held, min(elapsed, _LONGEST_STEP), discount))
    return np.array(steps, STEP)


@cache
def _caution(half_life_ms: float) -> Caution:
    far_ms = min(_FAR_HALF_LIVES * half_life_ms, FAR_MS)

    def witnesses(leap_ms: int, support: int) -> int:
        if support <= 1:  # Only one record is at stake, as is usual in a sparse stream.
            return 1
        return min(support + 1, WITNESSES) if leap_ms > far_ms else 2

    return Caution(_TRUSTED_HALF_LIVES * half_life_ms, witnesses)
