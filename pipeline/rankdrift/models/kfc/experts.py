"""KFC's options, and the experts that they leave to the tuner."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr

from rankdrift.models.arguments import is_number
from rankdrift.models.arrays import Floats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc.steps import FITTED_EXPERTS
from rankdrift.models.kfc.voting import BUDGET, COUNT, FRACTION, FULL_WEIGHT, Memories, weigh

RULES = {"fraction": FRACTION, "count": COUNT, "budget": BUDGET}
# The tuner's grid. There is an expert for each ρ with each fraction, or with each count or budget.
RHOS = (0.9, 0.95, 0.98, 0.99, 0.995, 1.0)
FRACTIONS = (0.002, 0.015, 0.05, 0.15, 0.4)
COUNTS = (3.0, 10.0, 25.0, 70.0, 200.0)

_MOST_LABELS = 10_000  # With more, 16-bit votes would be too coarse.
_LARGEST_WINDOW = 100_000  # With more, the weighted sums of votes could pass 64 bits.


Rule = Literal["fraction", "count", "budget"]
Scale = Literal["standard", "none"]


class Options(Struct, frozen=True, kw_only=True):
    """The arguments of `KFC`, checked. A snapshot stores them by name."""

    forgetting: str | float = "auto"
    rule: Rule = "fraction"
    size: float | None = None
    scale: Scale = "standard"
    window: int = 1400
    max_labels: int = 100
    relevance: bool = True
    max_features: int = 1024

    def __post_init__(self) -> None:
        rule, size = self.rule, self.size
        if rule not in RULES:
            raise ValueError(f"rule must be fraction, count or budget, not {rule!r}")
        most = 1 if rule == "fraction" else 1e9
        if size is not None and not (is_number(size) and 0 < size <= most):
            raise ValueError(f"size must be above 0, and at most 1 as a fraction, not {size!r}")
        if self.scale not in ("standard", "none"):
            raise ValueError(f"scale must be standard or none, not {self.scale!r}")
        limits = {"window": _LARGEST_WINDOW, "max_labels": _MOST_LABELS, "max_features": 10**9}
        for name, most in limits.items():
            if not (is_number(value := getattr(self, name)) and 1 <= value <= most):
                raise ValueError(f"{name} must be from 1 to {most:,}, not {value!r}")
            force_setattr(self, name, int(value))
        # A snapshot can hold only plain values, and these may be NumPy's.
        force_setattr(self, "size", size and float(size))
        force_setattr(self, "relevance", bool(self.relevance))
        force_setattr(self, "forgetting", self.memory.rho or self.forgetting)

    @property
    def memory(self) -> Forgetting:
        return Forgetting.parse(self.forgetting)

    @property
    def learns_relevance(self) -> bool:
        """False too if the user has chosen the neighbours, by `size` or by keeping the units."""
        return self.relevance and self.size is None and self.scale == "standard"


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
        sizes = sizes / heaviest if rule == BUDGET else sizes
        return Memories(rule, *weigh(weights[None] / heaviest), sizes, steps)

    @property
    def collapse(self) -> bool:
        """Whether even the smallest budget fits a whole window."""
        rule, _, masses, sizes, _ = self.memories
        return rule == BUDGET and bool((masses[:, -1] <= sizes[:, 0]).all())


@lru_cache(maxsize=32)
def experts_for(options: Options) -> Experts:
    """Cached, so that streams with equal settings share the tables."""
    forgetting, rule, size, window = options.memory, options.rule, options.size, options.window
    rhos = np.array(RHOS if forgetting.auto else [forgetting.rho or 1.0])
    factors = np.repeat(rhos[:, None], window, axis=1)
    factors[:, 0] = 1
    choices = (FRACTIONS if rule == "fraction" else COUNTS) if size is None else (float(size),)
    sizes = np.tile(choices, (len(rhos), 1))
    if rule == "budget":  # In the paper the newest example weighs ρ, and here it weighs 1.
        sizes *= FULL_WEIGHT / np.maximum(rhos[:, None], 1e-100)
    steps = np.array([[*rhos, 1.0], np.ones(len(rhos) + 1)])
    fitted = rhos[-1:].repeat(FITTED_EXPERTS * options.learns_relevance)
    return Experts(
        rhos=np.concatenate([fitted, rhos.repeat(len(choices)), rhos if size is None else []]),
        memories=Memories(RULES[rule], *weigh(factors.cumprod(axis=1)), sizes, steps),
    )
