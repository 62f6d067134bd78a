"""FBorda votes: over each neighbourhood of a query, and over the whole stream.

A *memory* is one way to weigh points by age. An example's row of votes has a cell for each label,
then a cell for each label that holds 1 if the example lists it. Weights and votes are integers:
their sums are exact, so equal scores stay equal, and they vectorise without fastmath.
"""

from array import array
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Indices, Votes, Weights, unsigned
from rankdrift.models.lanes import Lanes, load, longs, store, zeros

FRACTION, COUNT, BUDGET = range(3)

FULL_WEIGHT = 2**30
LEAST_WEIGHT = 1e-6
"""A point that weighs no more than this share of the heaviest is no neighbour."""

SHRINKAGE = 0.2
"""Each label gets this share of all weight as neutral votes, to steady a rarely listed one."""

FULL_VOTE = 32767
FULL_SCORE = FULL_VOTE / (1 + SHRINKAGE)

_MOST_LANES = 32


class Memories(NamedTuple):
    """The neighbourhoods to vote in: one for each memory and each size."""

    rule: int
    weights: Weights
    """By memory and age."""
    masses: Floats
    """The running sums of `weights`."""
    sizes: Floats
    """By memory, rising; a budget is in the units of `weights`."""
    steps: Floats
    """The decay and the gain of `add_overall` for each memory, then for the constant ranking."""


def empty_votes(examples: int, cells: int) -> Votes:
    """Zeros, with spare cells behind them, as the sums read whole lanes past the end of a row."""
    padded = np.zeros(examples * cells + _MOST_LANES, np.int16)
    return padded[:-_MOST_LANES].reshape(examples, cells)


def borda_votes(length: int, ties: list[int] | None) -> "array[int]":
    """For each place of a ranking, (labels below - labels above) / (length + 1), in 16 bits.

    Rankings of any length then vote on one scale, on which a label left out is neutral. This is
    the generalised Borda count of Cheng, Hühn and Hüllermeier (2009).

    >>> borda_votes(3, [1, 2]).tolist()
    [16382, -8191, -8191]
    """
    if ties is None:
        return _strict_votes(length)
    votes, unit = array("h"), FULL_VOTE // (length + 1)
    for size in ties:
        votes.fromlist([(length - 2 * len(votes) - size) * unit] * size)
    return votes


@lru_cache(maxsize=256)
def _strict_votes(length: int) -> "array[int]":
    return borda_votes(length, [1] * length)


@kernel
def weigh(shares: Floats) -> tuple[Weights, Floats]:
    """Shares of the heaviest point's weight as integers, and their running sums, by memory."""
    weights, masses = np.empty(shares.shape, np.int32), np.empty(shares.shape)
    for memory in range(len(shares)):
        mass = 0
        for age in range(shares.shape[1]):
            share = shares[memory, age]
            weight = np.int32(share * FULL_WEIGHT if share > LEAST_WEIGHT else 0.0)
            mass += int(weight)
            weights[memory, age], masses[memory, age] = weight, mass
    return weights, masses


@kernel
def expert_scores(
    order: Indices, memories: Memories, votes: Votes, partial: bool, overall: Floats, spare: int
) -> Floats:
    """Each label's mean vote: after `spare` columns, one for each neighbourhood and then for each
    column of `overall`.

    `order` holds ages, nearest first, and `votes` a row for each age. The cells that say where a
    label is listed are read only if some example is `partial`.
    """
    labels, local = votes.shape[1] // 2, memories.sizes.size
    cells = 2 * labels if partial else labels
    sums, masses = np.empty((local, cells + _MOST_LANES), np.int64), np.empty(local, np.int64)
    for first in range(0, cells, _MOST_LANES):
        block = order, memories, votes[:, first:], sums[:, first:], masses
        if cells - first <= 8:
            _sum_neighbours(*block, zeros(8, np.int64))
        elif cells - first <= 16:
            _sum_neighbours(*block, zeros(16, np.int64))
        else:
            _sum_neighbours(*block, zeros(_MOST_LANES, np.int64))

    scores = np.empty((labels, spare + local + overall.shape[1]))
    for label in range(labels):
        for expert in range(local):
            listed = sums[expert, labels + label] if partial else masses[expert]
            mass = listed + SHRINKAGE * masses[expert]
            scores[label, spare + expert] = sums[expert, label] / mass
        for column in range(overall.shape[1]):
            mass = overall[labels + label, column] + SHRINKAGE * overall[2 * labels, column]
            scores[label, spare + local + column] = overall[label, column] / mass if mass else 0.0
    return scores


@routine
def _sum_neighbours(
    order: Indices, memories: Memories, votes: Votes, sums: Integers, masses: Integers, zero: Lanes
) -> None:
    """Take points in `order` until the rule is met: each neighbourhood's Σ w·votes, and its Σ w."""
    rule, expert, points = memories.rule, 0, unsigned(len(order))
    for memory in range(len(memories.sizes)):
        weights = memories.weights[memory]
        taken, mass, count, total = unsigned(0), 0, 0, zero
        unit = memories.masses[memory, len(order) - 1] if rule == FRACTION else 1.0
        for size in memories.sizes[memory]:
            limit = min(size * unit, 2.0**62)
            enough = np.int64(np.floor(limit) if rule == BUDGET else np.ceil(limit))
            # The default rule has a loop of its own, which is twice as fast.
            while rule == FRACTION and taken < points and mass < enough:
                weight = weights[order[taken]]
                total += weight * longs(load(votes[order[taken]], total))
                mass, taken = mass + weight, taken + unsigned(1)
            while rule != FRACTION and taken < points:
                weight = weights[order[taken]]
                if count >= enough if rule == COUNT else mass and mass + weight > enough:
                    break
                total += weight * longs(load(votes[order[taken]], total))
                mass, count, taken = mass + weight, count + (weight > 0), taken + unsigned(1)
            store(sums[expert], total)
            masses[expert] = mass
            expert += 1


@kernel
def add_overall(overall: Floats, steps: Floats, votes: Votes, example: int) -> None:
    """Decay the stream's sums by `steps[0]` and add a row of votes with weight `steps[1]`.

    `overall` has a row for each cell of the votes, then the total weight; a column for each memory.
    """
    for row in range(len(overall)):
        vote = votes[example, row] if row < votes.shape[1] else 1
        for memory in range(overall.shape[1]):
            total = overall[row, memory] * steps[0, memory] + vote * steps[1, memory]
            overall[row, memory] = total if abs(total) > 1e-100 else 0.0  # no denormals
