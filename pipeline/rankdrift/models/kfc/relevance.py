"""Learns each feature's weight in the distance, as the product of two factors.

A filter sees at once which features explain the votes by themselves. A gradient on the soft
neighbours' error is slower, but also finds those that matter only together.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Floats, Integers, Singles, carried
from rankdrift.models.kfc.nearby import Nearby
from rankdrift.models.kfc.neighbours import AT, CAP, CATEGORY_GAP, MEAN, WEIGHT

_BINS, _QUARTILE = 4, 0.67
_KEPT = 0.98
_CHANCE, _FILTER_FLOOR = 1.5, 0.1  # in units of what a useless feature explains
_FREE_BIN = 0.05
_RATE, _LARGEST_STEP, _LEAST_ROOT, _LEAK = 0.025, 0.5, 0.03, 0.005
_STEPS, _STEP_SQUARES, _SQUARES_OF_WEIGHTS = range(3)


class Relevance(NamedTuple):
    """By feature: the `weights`, whose mean is 1, and their two factors.

    For each feature's bins, `counts`, `squares` and `sums` are decayed sums of 1, of the squared
    votes and of the votes by label. `owners` holds the category that each bin is kept for.
    """

    weights: Floats
    filtered: Floats
    descended: Floats
    counts: Floats
    squares: Floats
    owners: Floats
    sums: Floats
    totals: Floats

    @classmethod
    def blank(cls, features: int, labels: int) -> Self:
        by_feature = [np.ones(features) for _ in range(3)]
        by_bin = [np.zeros((features, _BINS)) for _ in range(3)]
        return cls._make([*by_feature, *by_bin, np.zeros((features, _BINS, labels)), np.zeros(3)])

    def rearranged(self, columns: Integers, slots: Integers) -> Self:
        """For the features and labels that were in these places, or -1 for new ones."""
        by_feature = (carried(own, columns, 1.0) for own in self[:3])
        by_bin = (carried(own, columns) for own in self[3:6])
        sums = carried(carried(self.sums, columns), slots, axis=2)
        return type(self)._make([*by_feature, *by_bin, sums, self.totals])


@kernel
def learn(
    own: Relevance, nearby: Nearby, terms: Singles, factors: Floats, votes: Floats, listed: Floats
) -> None:
    """A constant feature, whose scale factor is 0, has no weight and no effect on the others."""
    varying = np.flatnonzero(factors)
    if len(nearby.distances) >= 4 and len(varying) > 1:
        _descend(own, varying, nearby, terms, _blame(nearby, votes, listed))
    _filter(own, varying, terms, votes)
    total = 0.0
    for j in varying:
        total += own.filtered[j] * own.descended[j]
    own.weights.fill(0.0)
    for j in varying:
        own.weights[j] = own.filtered[j] * own.descended[j] * len(varying) / total


@kernel
def _filter(own: Relevance, varying: Integers, terms: Singles, votes: Floats) -> None:
    """By the share of the votes' recent variance that a feature's bins explain."""
    square = 0.0
    for vote in votes:
        square += vote * vote
    own.totals[_SQUARES_OF_WEIGHTS] = own.totals[_SQUARES_OF_WEIGHTS] * _KEPT**2 + 1
    best, overall = 0.0, np.empty(len(votes))
    for j in varying:
        if terms[j, WEIGHT]:  # or it is missing, and what is known of it stands
            hit = _bin_of(own, terms, j)
            _count(own, j, hit, votes, square)
        own.filtered[j] = max(_explained(own, j, overall) - _CHANCE, 0.0) + _FILTER_FLOOR
        best = max(best, own.filtered[j])
    for j in varying:
        own.filtered[j] = math.sqrt(own.filtered[j] / best)


@routine
def _count(own: Relevance, j: int, hit: int, votes: Floats, square: float) -> None:
    for b in range(_BINS):
        # An empty bin's sums are dropped before they become denormal.
        kept, sums = _KEPT if own.counts[j, b] > 1e-6 else 0.0, own.sums[j, b]
        own.counts[j, b] *= kept
        own.squares[j, b] *= kept
        for label in range(len(sums)):
            sums[label] *= kept
    own.counts[j, hit] += 1
    own.squares[j, hit] += square
    for label in range(len(votes)):
        own.sums[j, hit, label] += votes[label]


@routine
def _bin_of(own: Relevance, terms: Singles, j: int) -> int:
    value = terms[j, AT]
    if terms[j, CAP] != CATEGORY_GAP:
        z = value - terms[j, MEAN]
        return int(z > -_QUARTILE) + int(z > 0) + int(z > _QUARTILE)
    for b in range(_BINS):
        if own.owners[j, b] == value and own.counts[j, b]:
            return b
    for b in range(_BINS):
        if own.counts[j, b] < _FREE_BIN:
            own.owners[j, b] = value
            return b
    return int(value) // 2 % _BINS


@routine
def _explained(own: Relevance, j: int, overall: Floats) -> float:
    """R², over what chance alone gives."""
    count = squares = between = 0.0
    for label in range(len(overall)):
        overall[label] = 0.0
    for b in range(_BINS):
        size = 0.0
        for label in range(len(overall)):
            size += own.sums[j, b, label] ** 2
            overall[label] += own.sums[j, b, label]
        between += size / (own.counts[j, b] + 1e-9)
        count, squares = count + own.counts[j, b], squares + own.squares[j, b]
    mean = 0.0
    for label in range(len(overall)):
        mean += overall[label] ** 2
    mean /= count + 1e-9
    effective = count * count / max(min(own.totals[_SQUARES_OF_WEIGHTS], count), 1e-9)
    return float((between - mean) / (max(squares - mean, 0.0) + 1e-6) * effective / (_BINS - 1))


@kernel
def _descend(
    own: Relevance, varying: Integers, nearby: Nearby, terms: Singles, blame: Floats
) -> None:
    """A normalised step on the roots of the factors."""
    features = len(varying)
    slopes, total, present = np.zeros(len(terms)), 0.0, 1e-12
    for j in varying:
        for i in range(len(blame)):
            slopes[j] += blame[i] * nearby.gaps[j, i]
        slopes[j] *= terms[j, WEIGHT]
        total, present = total + slopes[j], present + terms[j, WEIGHT]
    size = 0.0
    for j in varying:
        slopes[j] = (slopes[j] - total * terms[j, WEIGHT] / present) / math.sqrt(own.descended[j])
        size += slopes[j] ** 2 / features

    totals = own.totals
    totals[_STEPS] += 1
    totals[_STEP_SQUARES] += max(0.01, 1 / totals[_STEPS]) * (size + 1e-30 - totals[_STEP_SQUARES])
    rate = _RATE * max(math.sqrt(100 / (103 + totals[_STEPS])), 0.3)
    # Among very few features there is little to find, and the steps' noise would cost more.
    rate *= min((features - 1) / 3, 1.0) / math.sqrt(totals[_STEP_SQUARES] + 1e-12)
    total = 0.0
    for j in varying:
        step = min(max(rate * slopes[j], -_LARGEST_STEP), _LARGEST_STEP)
        own.descended[j] = max(math.sqrt(own.descended[j]) + step, _LEAST_ROOT) ** 2
        total += own.descended[j]
    for j in varying:
        own.descended[j] = (1 - _LEAK) * own.descended[j] * features / total + _LEAK


@kernel
def _blame(nearby: Nearby, votes: Floats, listed: Floats) -> Floats:
    """How much the soft neighbours' squared error would fall if each were further away."""
    count, nearest, mean = len(nearby.distances), math.inf, 0.0
    for distance in nearby.distances:
        nearest, mean = min(nearest, distance), mean + distance / count
    temperature = 2 * (mean - nearest)
    shares, blame, total = np.empty(count), np.zeros(count), 0.0
    if temperature <= 1e-6 * mean:  # equals, of which rounding alone tells some apart
        return blame
    for i in range(count):
        shares[i] = math.exp((nearest - nearby.distances[i]) / temperature)
        total += shares[i]
    for label in range(len(votes)):
        if listed[label]:
            predicted, mass = 0.0, 1e-12
            for i in range(count):
                predicted += shares[i] * nearby.votes[i, label]
                mass += shares[i] * nearby.listed[i, label]
            predicted /= mass
            for i in range(count):
                pull = nearby.votes[i, label] - predicted * nearby.listed[i, label]
                blame[i] += (predicted - votes[label]) * pull
    for i in range(count):
        blame[i] *= shares[i] / (total * temperature)
    return blame
