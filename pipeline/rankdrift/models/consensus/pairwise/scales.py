"""The scale of each covariate, by which its units do not matter and no value counts for too much.

A difference between two sides' values is measured in `unit`s: about the largest that is usual. A
refit takes that from its window, and until then it is the second largest of the first few.
"""

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.pairwise.solver import Design
from rankdrift.models.consensus.stats.records import integers, reals
from rankdrift.models.runs import Record, Records

_USUAL_QUANTILE = 0.9
FIRST_DIFFERENCES = 20  # The second largest of so many lies near that quantile.
_MOST_UNITS = 5.0  # for any one difference, which is 8 deviations if differences are normal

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
    return float(min(max(difference / scale.unit, -_MOST_UNITS), _MOST_UNITS))


def rescale(scales: Records, columns: Records, design: Design) -> None:
    """Measure each covariate in the unit that these games give it, and bound its differences.

    The covariates are the last of the `columns`.
    """
    if not scales["differences"].any():
        return
    first = len(columns) - len(scales)
    seats = np.flatnonzero(design.nodes % len(columns) >= first)
    numbers = design.nodes[seats] % len(columns) - first
    for number, column in enumerate(columns[first:]):
        differences = design.coefficients[its_seats := seats[numbers == number]]
        if len(differences) >= FIRST_DIFFERENCES:
            at = int(_USUAL_QUANTILE * len(differences))
            factor = float(np.partition(abs(differences), at)[at]) or 1.0
            differences /= factor
            scales["unit"][number] *= factor
            # What was learned in a very different unit was cut off or lost in the prior.
            factor *= 0.01 < factor < 100
            for name in "means", "summary_mean", "summary_errors":
                column[name] *= factor
            column["summary_variance"] *= factor * factor
        design.coefficients[its_seats] = differences.clip(-_MOST_UNITS, _MOST_UNITS)
