"""Cuts a window of ballots into blocks of time. A refit gives each column one strength in each."""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models.clock import Clock
from rankdrift.models.consensus.model import Floats, Rows
from rankdrift.models.consensus.pairwise import Pairwise
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.half_life import steps_for
from rankdrift.models.runs import Records, Run

# Each border adds a node for every column. So there are few for jumps, and only if the window has
# so many listings of each column for each.
_MOST_JUMP_BORDERS, _LISTINGS_PER_BORDER = 8, 16
_HALF_LIFE_BORDERS = 2.0 ** np.arange(-2, 5)  # Older ballots have no weight left to get right.


class Blocks(NamedTuple):
    """Each ballot's block and its discount for being late, and each block's mean age.

    `jumps` is the variance of each column's jump into each block, with one more row of zeros.
    """

    numbers: Rows
    discounts: Floats | float
    ages: Floats
    jumps: Floats


def in_usual_weights(run: Run, least_usual: float) -> Floats:
    """The ballots' weights over their geometric mean, or over `least_usual` if that is more."""
    weights = run.headers["weight"].copy()
    usual = weights[0] if (weights == weights[0]).all() else math.exp(np.log(weights).mean())
    return np.asarray(weights / max(usual, least_usual))


def cut(
    model: Pairwise, run: Run, columns: Records, forgetting: Forgetting, earlier: int, also: int
) -> Blocks:
    """Blocks halve towards the present, down to about one listing of each column.

    So many ballots came `earlier` than the run. A block also begins at index `also`, and wherever
    an item jumped.
    """
    ages, discounts = _ages(model, run, forgetting, earlier)
    count, listings = len(ages), (run.headers["stop"] - run.headers["start"]).sum() / len(columns)
    halvings = range(math.ceil(math.log2(max(listings, 2))))
    borders = {also, count, *(count - math.ceil(count / 2**level) for level in halvings)}
    jumped = np.flatnonzero((columns["jump_variance"] > 0) & (columns["jump_after"] >= earlier))
    onsets = np.minimum(columns["jump_after"][jumped] - earlier, count - 1)
    latest_first = sorted({*onsets.tolist()}, reverse=True)
    borders.update(latest_first[: min(_MOST_JUMP_BORDERS, int(listings / _LISTINGS_PER_BORDER))])
    if forgetting.half_life_ms is not None:
        borders.update(ages.searchsorted(ages[-1] - _HALF_LIFE_BORDERS).tolist())
    ordered = np.array(sorted(borders))
    starts, sizes = ordered[:-1], ordered[1:] - ordered[:-1]
    numbers, jumps = np.arange(len(sizes)).repeat(sizes), np.zeros((len(ordered), len(columns)))
    # A jump that lies within a block counts at both of its borders.
    for block in numbers[onsets], numbers[onsets] + (onsets > starts[numbers[onsets]]):
        jumps[block, jumped] = columns["jump_variance"][jumped]
    return Blocks(numbers, discounts, np.add.reduceat(ages, starts) / sizes, jumps)


def _ages(
    model: Pairwise, run: Run, forgetting: Forgetting, earlier: int
) -> tuple[Floats, Floats | float]:
    """Each ballot's age, and its discount."""
    now, count = model.totals["age"].item(), len(run.headers)
    if forgetting.half_life_ms is None:
        events, ages = zip(
            *sorted(model.marks.ravel().tolist()), (earlier + count, now), strict=True
        )
        return np.asarray(
            np.interp(np.arange(earlier + 1.0, earlier + count + 1), events, ages)
        ), 1.0
    # A pause can be many half-lives long, and must fall between the right two ballots.
    steps = steps_for(Clock(), run.headers["ts"], forgetting.half_life_ms)
    elapsed = steps["elapsed"].copy()
    np.add.at(elapsed, np.maximum(np.arange(count) - steps["held"], 0), steps["gap"])
    return elapsed.cumsum() - elapsed.sum() + now, steps["discount"]
