"""FBorda votes: over each neighbourhood of a query, and over the whole stream.

A *memory* is one way to weigh points by age. A matrix of votes has a row for each label, then a
row for each label that holds 1 where an example lists it. Weights and votes are integers: their
sums are exact, so equal scores stay equal, and they vectorise without fastmath.
"""

from functools import lru_cache

import numpy as np

from rankdrift.models._compile import kernel
from rankdrift.models.kfc.arrays import Floats, Indices, Integers, Votes, Weights, unsigned

FRACTION, COUNT, BUDGET = range(3)

FULL_WEIGHT = 2**30
LEAST_WEIGHT = 1e-6
"""A point that weighs no more than this share of the heaviest is no neighbour."""

SHRINKAGE = 0.2
"""Neutral votes for every label, as a share of all weight: a rarely listed label needs them."""


def borda_votes(length: int, ties: list[int] | None) -> Votes:
    """For each place of a ranking, (labels below - labels above) / (length + 1), in 16 bits.

    Rankings of any length then vote on one scale, on which a label left out is neutral. This is
    the generalised Borda count of Cheng, Hühn and Hüllermeier (2009).

    >>> borda_votes(3, [1, 2]).tolist()
    [16382, -8191, -8191]
    """
    if ties is None:
        return _strict_votes(length)
    sizes = np.array(ties)
    margins = length - 2 * sizes.cumsum() + sizes
    return np.repeat(margins * (32767 // (length + 1)), sizes).astype(np.int16)


@lru_cache(maxsize=256)
def _strict_votes(length: int) -> Votes:
    return borda_votes(length, [1] * length)


def to_weights(shares: Floats) -> Weights:
    """Shares of the heaviest point's weight, as integers."""
    return (shares * FULL_WEIGHT * (shares > LEAST_WEIGHT)).astype(np.int32)


@kernel
def neighbourhoods(
    order: Indices, weights: Weights, rule: int, sizes: Floats
) -> tuple[Integers, Integers, Weights]:
    """Take points in `order` until the rule is met, for each memory and each of its rising sizes.

    A size is a count or a weight. Returns the points taken and the weight held, by [memory, size],
    and the weights in order.
    """
    count = unsigned(len(order))
    taken_at, held_at = np.empty(sizes.shape, np.int64), np.empty(sizes.shape, np.int64)
    near = np.empty((len(sizes), len(order)), np.int32)
    for memory in range(len(sizes)):
        taken, held, live = unsigned(0), 0, 0
        for size in range(sizes.shape[1]):
            limit = sizes[memory, size]
            if rule == FRACTION:  # its own loop, as the default deserves the tightest
                needed = np.int64(np.ceil(limit))
                while held < needed and taken < count:
                    near[memory, taken] = weight = weights[memory, order[taken]]
                    held += weight
                    taken += unsigned(1)
            while rule != FRACTION and taken < count:
                near[memory, taken] = weight = weights[memory, order[taken]]
                if held and (live >= limit if rule == COUNT else held + weight > limit):
                    break
                held += weight
                live += weight > 0
                taken += unsigned(1)
            taken_at[memory, size], held_at[memory, size] = taken, held
    return taken_at, held_at, near


@kernel
def expert_scores(
    order: Indices,
    weights: Weights,
    rule: int,
    sizes: Floats,
    votes: Votes,
    start: int,
    partial: bool,
    overall: Floats,
) -> Floats:
    """Each label's mean vote: a column for each neighbourhood, then for each column of `overall`.

    The rows that say where a label is listed are read only if some point is `partial`.
    """
    taken, held, near = neighbourhoods(order, weights, rule, sizes)
    memories, per_memory = sizes.shape
    labels, local = len(votes) // 2, sizes.size
    farthest = 0
    for memory in range(memories):
        farthest = max(farthest, taken[memory, per_memory - 1])

    sums = np.empty((2 * labels, local), np.int64)
    near_votes = np.empty(farthest, np.int16)
    for row in range(2 * labels if partial else labels):
        for i in range(farthest):
            near_votes[i] = votes[row, unsigned(start) + order[i]]
        for memory in range(memories):
            total, begin = np.int64(0), unsigned(0)
            for size in range(per_memory):
                end = unsigned(taken[memory, size])
                for j in range(begin, end):
                    total += np.int64(near[memory, j]) * np.int64(near_votes[j])
                sums[row, memory * per_memory + size], begin = total, end

    scores = np.empty((labels, local + overall.shape[1]))
    masses = held.reshape(local)
    for label in range(labels):
        for expert in range(local):
            listed = sums[labels + label, expert] if partial else masses[expert]
            scores[label, expert] = sums[label, expert] / (listed + SHRINKAGE * masses[expert])
        for column in range(overall.shape[1]):
            mass = overall[labels + label, column] + SHRINKAGE * overall[2 * labels, column]
            scores[label, local + column] = overall[label, column] / mass if mass else 0.0
    return scores


@kernel
def add_overall(overall: Floats, steps: Floats, votes: Votes, column: int) -> None:
    """Decay the stream's sums by `steps[0]` and add a column of votes with weight `steps[1]`.

    `overall` has the rows of `votes` and then the total weight, and a column for each memory.
    """
    for row in range(len(overall)):
        vote = votes[row, column] if row < len(votes) else 1
        for memory in range(overall.shape[1]):
            total = overall[row, memory] * steps[0, memory] + vote * steps[1, memory]
            overall[row, memory] = total if abs(total) > 1e-100 else 0.0  # no denormals
