"""A query's few nearest examples, and the expert that fits a smooth surface through them."""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Indices, Singles, Votes, Weights, unsigned
from rankdrift.models.kfc.neighbours import AT, CAP, MEAN, WEIGHT
from rankdrift.models.kfc.voting import FULL_VOTE, FULL_WEIGHT
from rankdrift.models.lanes import load, maximum, minimum, store, zeros

NEARBY = 30
"""Relevance learns from this many of the nearest examples."""

_FITTED = 16  # The surface goes through this many of them. Its cost grows with their cube.
_RIDGE = 0.03
_LEAST_WEIGHT = FULL_WEIGHT // 50  # An example that weighs less counts as forgotten.


class Nearby(NamedTuple):
    """The examples, nearest first. A missing value is replaced by its feature's mean.

    `points` and `gaps`, which are from the query, are by feature and example. `votes`, from -1 to
    1, and `listed` are by example and label.
    """

    points: Singles
    gaps: Singles
    distances: Floats
    votes: Floats
    listed: Floats


@kernel
def gather(
    order: Indices, weights: Weights, terms: Singles, points: Singles, votes: Votes, start: int
) -> Nearby:
    ages, count, labels = np.empty(NEARBY, np.int64), 0, votes.shape[1] // 2
    for age in order:
        if weights[age] >= _LEAST_WEIGHT:
            ages[count], count = age, count + 1
            if count == NEARBY:
                break
    near = np.zeros((len(terms), NEARBY), np.float32)
    gaps = np.empty((len(terms), count), np.float32)
    distances = np.zeros(count)
    for j in range(len(terms)):
        at, weight, cap, mean = terms[j, AT], terms[j, WEIGHT], terms[j, CAP], terms[j, MEAN]
        for i in range(count):
            value = points[j, unsigned(start + ages[i])]
            near[j, i] = value if value == value else mean
        for i in range(count):
            gaps[j, i] = min(abs(near[j, i] - at), cap)
            distances[i] += weight * gaps[j, i]
    given, listed = np.empty((count, labels)), np.empty((count, labels))
    for i in range(count):
        for label in range(labels):
            given[i, label] = votes[start + ages[i], label] * (1 / FULL_VOTE)
            listed[i, label] = votes[start + ages[i], labels + label]
    return Nearby(near, gaps, distances, given, listed)


@kernel
def surface_scores(nearby: Nearby, terms: Singles) -> Floats:
    """Kernel ridge regression of each label's votes, around their mean."""
    count, labels = min(len(nearby.distances), _FITTED), nearby.votes.shape[1]
    bandwidth = 1e-12
    for i in range(count):
        bandwidth = max(bandwidth, 2 * nearby.distances[i])
    gram, weights = np.empty((count, count)), np.empty(count)
    apart = np.empty(_FITTED, np.float32)
    for i in range(count):
        _distances_from(nearby.points, i, terms, apart)
        for other in range(i):
            gram[i, other] = math.exp(-apart[other] / bandwidth)
        gram[i, i], weights[i] = 1 + _RIDGE, math.exp(-nearby.distances[i] / bandwidth)
    _solve(gram, weights)

    scores = np.zeros(labels)
    for label in range(labels):
        total = listings = weighted = weight_sum = 0.0
        for i in range(count):
            vote, listed = nearby.votes[i, label], nearby.listed[i, label]
            total, listings = total + vote, listings + listed
            weighted, weight_sum = weighted + weights[i] * vote, weight_sum + weights[i] * listed
        scores[label] = weighted + (1 - weight_sum) * total / max(listings, 1.0)
    return scores


@routine
def _distances_from(points: Singles, example: int, terms: Singles, result: Singles) -> None:
    total = zeros(_FITTED, np.float32)
    for j in range(len(terms)):
        others, at = load(points[j], total), points[j, example]
        total += minimum(maximum(others - at, at - others), terms[j, CAP]) * terms[j, WEIGHT]
    store(result, total)


@kernel
def _solve(matrix: Floats, vector: Floats) -> None:
    """Solve in place, by Cholesky's method on the lower triangle.

    LAPACK is not used, because its last bits vary by processor.
    """
    count = len(vector)
    for i in range(count):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            # The diagonal keeps its inverse.
            matrix[i, j] = 1 / math.sqrt(max(rest, _RIDGE / 2)) if i == j else rest * matrix[j, j]
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] *= matrix[i, i]
    for i in range(count - 1, -1, -1):
        for k in range(i + 1, count):
            vector[i] -= matrix[k, i] * vector[k]
        vector[i] *= matrix[i, i]
