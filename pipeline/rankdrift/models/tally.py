"""How models report their test-then-train errors."""

from typing import NamedTuple

RECENT_WEIGHT = 0.01
"""`recent` moves by max(RECENT_WEIGHT, 1 / scored) of the gap to each new error."""


class Tally(NamedTuple):
    """The sum of `scored` errors, and their mean over about the last hundred."""

    total: float
    scored: int
    recent: float

    @property
    def mean(self) -> float | None:
        return self.total / self.scored if self.scored else None
