"""The window's weights under a half-life, by the same clock as the consensus."""

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.clock import Clock
from rankdrift.models.half_life import steps_for
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.voting import add_overall

# No weight becomes denormal or 0, so a window of only late examples can still predict.
_LEAST_WEIGHT = 1e-100


class HalfLife:
    """`weights` holds a weight for each point of the window, newest first."""

    def __init__(self, milliseconds: float) -> None:
        self.milliseconds = milliseconds
        self.clock = Clock()
        self.weights: Floats = np.zeros(0)

    def advance(self, ts: int, evidence: Evidence) -> Floats:
        """Age the evidence for a new example. Returns its steps for `add_overall`."""
        window = evidence.window
        step = steps_for(self.clock, np.array([ts]), self.milliseconds).item(0)
        gap, held, elapsed, weight = step
        if gap:
            # The newest points came after the gap, so only the others age by it.
            decay = 0.5**gap
            self.weights[held:] *= decay
            for age in range(min(held, window.count)):
                steps = np.array([[1.0 if age else decay, 1.0], [1 - decay, 0.0]])
                add_overall(evidence.overall, steps, window.votes, window.start + age)
        decay = 0.5**elapsed
        aged = self.weights[: window.longest - 1] * decay
        self.weights = np.maximum(np.concatenate([[weight], aged]), _LEAST_WEIGHT)
        return np.array([[decay, 1.0], [weight, 1.0]])
