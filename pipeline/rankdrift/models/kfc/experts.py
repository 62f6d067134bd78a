"""The experts that a choice of forgetting, rule and size leaves to the tuner."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc.arrays import Floats, Weights
from rankdrift.models.kfc.voting import BUDGET, COUNT, FRACTION, FULL_WEIGHT, to_weights

RULES = {"fraction": FRACTION, "count": COUNT, "budget": BUDGET}
RHOS = (0.9, 0.95, 0.98, 0.99, 0.995, 1.0)
FRACTIONS = (0.002, 0.015, 0.05, 0.15, 0.4)
COUNTS = (3.0, 10.0, 25.0, 70.0, 200.0)

_MOST_LABELS = 10_000  # votes have 16 bits
_LARGEST_WINDOW = 100_000  # and their weighted sums 64


def check_settings(rule: str, size: float | None, scale: str, window: int, labels: int) -> None:
    if rule not in RULES:
        raise ValueError(f"rule must be fraction, count or budget, not {rule!r}")
    if size is not None and not 0 < size <= (1 if rule == "fraction" else 1e9):
        raise ValueError(f"size must be above 0, and at most 1 as a fraction, not {size!r}")
    if scale not in ("standard", "none"):
        raise ValueError(f"scale must be standard or none, not {scale!r}")
    if not 1 <= window <= _LARGEST_WINDOW:
        raise ValueError(f"window must be from 1 to {_LARGEST_WINDOW:,}, not {window!r}")
    if not 1 <= labels <= _MOST_LABELS:
        raise ValueError(f"max_labels must be from 1 to {_MOST_LABELS:,}, not {labels!r}")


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
    masses: Floats
    """The running sums of `weights`."""
    steps: Floats
    """The decay and the gain of `add_overall` for each memory, then for the constant ranking."""

    def limits(self, mass: Floats) -> Floats:
        """The sizes as `neighbourhoods` takes them, given a column of each memory's weight."""
        return self.sizes * mass if self.rule == FRACTION else self.sizes

    @cached_property
    def full_limits(self) -> Floats:
        return self.limits(self.masses[:, -1:])

    @property
    def collapse(self) -> bool:
        return self.rule == BUDGET and bool((self.masses[:, -1] <= self.sizes[:, 0]).all())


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
    weights = to_weights(factors.cumprod(axis=1))
    return Experts(
        rule=RULES[rule],
        rhos=np.concatenate([rhos.repeat(len(choices)), rhos if size is None else []]),
        weights=weights,
        masses=weights.cumsum(axis=1, dtype=np.float64),
        sizes=sizes,
        steps=np.array([[*rhos, 1.0], np.ones(len(rhos) + 1)]),
    )
