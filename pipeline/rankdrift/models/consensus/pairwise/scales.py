"""The scale of each covariate, by which its units do not matter and no value counts for too much.

A difference between two sides' values is measured in `unit`s: about the largest that is usual. A
refit takes that from its window, and until then it is the second largest of the first few.
"""

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import integers, reals
from rankdrift.models.runs import Record

USUAL_QUANTILE = 0.9
FIRST_DIFFERENCES = 20  # The second largest of so many lies near that quantile.
MOST_UNITS = 5.0
"""No difference counts for more. That is 8 deviations if differences are normal."""

SCALE = np.dtype([*reals("unit", "largest"), *integers("differences", "last_event")])


@routine
def observe(scale: Record, difference: float) -> None:
    if scale.differences < FIRST_DIFFERENCES:
        size = abs(difference)
        second = min(size, scale.largest) if scale.differences else size
        scale.unit = max(scale.unit, second) if scale.differences > 1 else second
        scale.largest, scale.differences = max(scale.largest, size), scale.differences + 1


@routine
def in_units(scale: Record, difference: float) -> float:
    if not scale.unit:
        return 0.0
    return float(min(max(difference / scale.unit, -MOST_UNITS), MOST_UNITS))
