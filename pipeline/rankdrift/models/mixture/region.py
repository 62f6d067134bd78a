"""The bounds that either method puts around a precise fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rankdrift.models.arrays import Flags, Floats
from rankdrift.models.mixture.em import PreciseMixture
from rankdrift.models.mixture.table import BallotTable


@dataclass(frozen=True)
class Region:
    """Bounds around a point; along the first axis, the lower and then the upper.

    `preferred[camp, a, b]` asserts that the camp puts a before b. `membership` bounds the share
    of each camp in a table's only row; without it, the row's bounds are those of `weights`.
    """

    weights: Floats
    strengths: Floats
    preferred: Flags
    membership: Callable[[BallotTable], Floats] | None
    converged: bool
    note: str | None = None


def vacuous_region(point: PreciseMixture, converged: bool, note: str) -> Region:
    """The region that claims nothing."""
    camps, items = point.strengths.shape
    return Region(
        weights=np.array([np.full(camps, float(camps == 1)), np.ones(camps)]),
        strengths=np.array([np.zeros((camps, items)), np.ones((camps, items))]),
        preferred=np.zeros((camps, items, items), np.bool_),
        membership=None,
        converged=converged,
        note=note,
    )
