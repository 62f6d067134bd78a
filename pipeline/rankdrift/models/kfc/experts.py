"""The experts that a choice of forgetting, rule and size leaves to the tuner."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc.arrays import Floats
from rankdrift.models.kfc.voting import BUDGET, COUNT, FRACTION, FULL_WEIGHT, Memories, weigh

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
    the memories describe ρ = 1, and time does the forgetting.
    """

    rhos: Floats
    """Each expert's ρ."""
    memories: Memories

    def under_half_life(self, weights: Floats) -> Memories:
        """The one memory, given the weight that time has left to each example."""
        rule, _, _, sizes, steps = self.memories
        heaviest = weights.max()
        return Memories(
            rule,
            *weigh(weights[None] / heaviest),
            sizes / heaviest if rule == BUDGET else sizes,
            steps,
        )

    @property
    def collapse(self) -> bool:
        rule, _, masses, sizes, _ = self.memories
        return rule == BUDGET and bool((masses[:, -1] <= sizes[:, 0]).all())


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
    steps = np.array([[*rhos, 1.0], np.ones(len(rhos) + 1)])
    return Experts(
        rhos=np.concatenate([rhos.repeat(len(choices)), rhos if size is None else []]),
        memories=Memories(RULES[rule], *weigh(factors.cumprod(axis=1)), sizes, steps),
    )
