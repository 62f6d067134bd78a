"""The experts that a choice of forgetting, rule and size leaves to the tuner."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc.arrays import Floats, Weights
from rankdrift.models.kfc.voting import BUDGET, COUNT, FRACTION, FULL_WEIGHT, to_weights

RULES = {"fraction": FRACTION, "count": COUNT, "budget": BUDGET}
RHOS = (0.9, 0.95, 0.98, 0.99, 0.995, 1.0)
FRACTIONS = (0.002, 0.015, 0.05, 0.15, 0.4)
COUNTS = (3.0, 10.0, 25.0, 70.0, 200.0)


@dataclass(frozen=True)
class Experts:
    """An expert for each memory (a ρ, or the half-life) and each size of neighbourhood.

    When the size is tuned, one more expert for each memory ignores the features. Under a half-life
    the arrays describe ρ = 1, and time does the forgetting.
    """

    rule: int
    rhos: Floats
    """Each expert's ρ."""
    weights: Weights
    """By memory and age."""
    sizes: Floats
    """By memory, rising; a budget is in the units of `weights`."""
    steps: Floats
    """The decay and the gain of `add_overall` for each memory, then for the constant ranking."""

    @property
    def collapse(self) -> bool:
        return self.rule == BUDGET and bool((self.weights.sum(axis=1) <= self.sizes[:, 0]).all())


@lru_cache(maxsize=32)
def experts_for(forgetting: Forgetting, rule: str, size: float | None, window: int) -> Experts:
    """Cached, so that streams with equal settings share the tables."""
    rhos = np.array(RHOS if forgetting.auto else [forgetting.rho or 1.0])
    factors = np.repeat(rhos[:, None], window, axis=1)
    factors[:, 0] = 1
    choices = (FRACTIONS if rule == "fraction" else COUNTS) if size is None else (float(size),)
    sizes = np.tile(choices, (len(rhos), 1))
    if rule == "budget":  # the paper's newest point weighs ρ
        sizes *= FULL_WEIGHT / np.maximum(rhos[:, None], 1e-100)
    return Experts(
        rule=RULES[rule],
        rhos=np.concatenate([rhos.repeat(len(choices)), rhos if size is None else []]),
        weights=to_weights(factors.cumprod(axis=1)),
        sizes=sizes,
        steps=np.array([[*rhos, 1.0], np.ones(len(rhos) + 1)]),
    )
