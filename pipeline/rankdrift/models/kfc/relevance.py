"""Learns each feature's weight in the distance, as the product of two factors.

A filter quickly finds the features that explain the votes by themselves. Gradient descent on the
error of a distance-weighted vote is slower, but also finds those that matter only together.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Singles, taken_or_filled
from rankdrift.models.kfc.nearby import Nearby
from rankdrift.models.kfc.neighbours import AT, CAP, CATEGORY_GAP, MEAN, WEIGHT

# The filter sorts a feature's values into bins, and measures how far their mean votes differ.
_BINS = 4
_QUARTILE = 0.67  # of a standard normal, which makes the bins about equally full
_DECAY = 0.98  # The filter remembers about 50 examples.
_FREE_BIN = 0.05  # A bin whose count has decayed below this may take a new category.
# These two are in units of what a useless feature explains by chance.
_CHANCE = 1.5  # This much is taken for luck.
_FILTER_FLOOR = 0.1  # Every feature keeps this much, so that the gradient can still raise it.

# The gradient moves the square root of each factor.
_RATE, _LARGEST_STEP = 0.025, 0.5
_LEAST_ROOT = 0.03  # A factor at 0 could never return.
_LEAK = 0.005  # Each step pulls the factors this far back to 1, so that old findings fade.

# The places in `Relevance.totals`.
_STEPS, _STEP_SQUARES, _SQUARES_OF_WEIGHTS = range(3)


class Relevance(NamedTuple):
    """By feature: the `weights`, whose mean is 1, and their two factors.

    For each feature's bins, `counts`, `squares` and `sums` are decayed sums of 1, of the squared
    votes and of the votes by label. `bin_categories` holds the category that each bin is kept for.
    """

    weights: Floats
    filter_factors: Floats
    gradient_factors: Floats
    counts: Floats
    squares: Floats
    bin_categories: Floats
    sums: Floats
    totals: Floats

    @classmethod
    def blank(cls, features: int, labels: int) -> Self:
        by_feature = [np.ones(features) for _ in range(3)]
        by_bin = [np.zeros((features, _BINS)) for _ in range(3)]
        return cls._make([*by_feature, *by_bin, np.zeros((features, _BINS, labels)), np.zeros(3)])

    def rearranged(self, columns: Integers, slots: Integers) -> Self:
        """For the features and labels that were in these places, or -1 for new ones."""
        by_feature = (taken_or_filled(array, columns, 1.0) for array in self[:3])
        by_bin = (taken_or_filled(array, columns) for array in self[3:6])
        sums = taken_or_filled(taken_or_filled(self.sums, columns), slots, axis=2)
        return type(self)._make([*by_feature, *by_bin, sums, self.totals])


@kernel
def learn(
    model: Relevance, nearby: Nearby, terms: Singles, factors: Floats, votes: Floats, listed: Floats
) -> None:
    """A constant feature, whose scale factor is 0, has no weight and no effect on the others."""
    varying = np.flatnonzero(factors)
    if len(nearby.distances) >= 4 and len(varying) > 1:
        _update_gradient(model, varying, nearby, terms, _distance_gradients(nearby, votes, listed))
    _update_filter(model, varying, terms, votes)
    weights, total = model.weights, 0.0
    weights.fill(0.0)
    for j in varying:
        weights[j] = model.filter_factors[j] * model.gradient_factors[j]
        total += weights[j]
    for j in varying:
        weights[j] = weights[j] * len(varying) / total


@kernel
def _update_filter(model: Relevance, varying: Integers, terms: Singles, votes: Floats) -> None:
    """Set each filter factor by how much of the votes' recent variance its bins explain."""
    square = 0.0
    for vote in votes:
        square += vote * vote
    model.totals[_SQUARES_OF_WEIGHTS] = model.totals[_SQUARES_OF_WEIGHTS] * _DECAY**2 + 1
    best, overall = 0.0, np.empty(len(votes))
    for j in varying:
        if terms[j, WEIGHT]:  # A missing value leaves the feature's bins as they are.
            _count(model, j, _bin_of(model, terms, j), votes, square)
        model.filter_factors[j] = max(_explained(model, j, overall) - _CHANCE, 0.0) + _FILTER_FLOOR
        best = max(best, model.filter_factors[j])
    for j in varying:
        model.filter_factors[j] = math.sqrt(model.filter_factors[j] / best)


@routine
def _count(model: Relevance, j: int, value_bin: int, votes: Floats, square: float) -> None:
    for b in range(_BINS):
        # An empty bin's sums are dropped before they become denormal.
        kept, sums = _DECAY if model.counts[j, b] > 1e-6 else 0.0, model.sums[j, b]
        model.counts[j, b] *= kept
        model.squares[j, b] *= kept
        for label in range(len(sums)):
            sums[label] *= kept
    model.counts[j, value_bin] += 1
    model.squares[j, value_bin] += square
    for label in range(len(votes)):
        model.sums[j, value_bin, label] += votes[label]


@routine
def _bin_of(model: Relevance, terms: Singles, j: int) -> int:
    value = terms[j, AT]
    if terms[j, CAP] != CATEGORY_GAP:
        z = value - terms[j, MEAN]
        return int(z > -_QUARTILE) + int(z > 0) + int(z > _QUARTILE)
    for b in range(_BINS):
        if model.bin_categories[j, b] == value and model.counts[j, b]:
            return b
    for b in range(_BINS):
        if model.counts[j, b] < _FREE_BIN:
            model.bin_categories[j, b] = value
            return b
    return int(value) // 2 % _BINS


@routine
def _explained(model: Relevance, j: int, overall: Floats) -> float:
    """R², over what chance alone gives."""
    count = squares = between = 0.0
    overall.fill(0.0)
    for b in range(_BINS):
        size = 0.0
        for label in range(len(overall)):
            size += model.sums[j, b, label] ** 2
            overall[label] += model.sums[j, b, label]
        between += size / (model.counts[j, b] + 1e-9)
        count, squares = count + model.counts[j, b], squares + model.squares[j, b]
    mean = 0.0
    for label in range(len(overall)):
        mean += overall[label] ** 2
    mean /= count + 1e-9
    effective = count * count / max(min(model.totals[_SQUARES_OF_WEIGHTS], count), 1e-9)
    return float((between - mean) / (max(squares - mean, 0.0) + 1e-6) * effective / (_BINS - 1))


@kernel
def _update_gradient(
    model: Relevance, varying: Integers, nearby: Nearby, terms: Singles, gradients: Floats
) -> None:
    """Take a normalised gradient step on the square roots of the gradient factors."""
    features, factors, totals = len(varying), model.gradient_factors, model.totals
    slopes, total, present = np.zeros(len(terms)), 0.0, 1e-12
    for j in varying:
        for i in range(len(gradients)):
            slopes[j] += gradients[i] * nearby.gaps[j, i]
        slopes[j] *= terms[j, WEIGHT]
        total, present = total + slopes[j], present + terms[j, WEIGHT]
    size = 0.0
    for j in varying:
        slopes[j] = (slopes[j] - total * terms[j, WEIGHT] / present) / math.sqrt(factors[j])
        size += slopes[j] ** 2 / features

    totals[_STEPS] += 1
    totals[_STEP_SQUARES] += max(0.01, 1 / totals[_STEPS]) * (size + 1e-30 - totals[_STEP_SQUARES])
    rate = _RATE * max(math.sqrt(100 / (103 + totals[_STEPS])), 0.3)
    # Among very few features there is little to find, and the steps' noise would cost more.
    rate *= min((features - 1) / 3, 1.0) / math.sqrt(totals[_STEP_SQUARES] + 1e-12)
    total = 0.0
    for j in varying:
        step = min(max(rate * slopes[j], -_LARGEST_STEP), _LARGEST_STEP)
        factors[j] = max(math.sqrt(factors[j]) + step, _LEAST_ROOT) ** 2
        total += factors[j]
    for j in varying:
        factors[j] = (1 - _LEAK) * factors[j] * features / total + _LEAK


@kernel
def _distance_gradients(nearby: Nearby, votes: Floats, listed: Floats) -> Floats:
    """For each neighbour, how much the vote's squared error would fall if it were further away."""
    count, nearest, mean = len(nearby.distances), math.inf, 0.0
    for distance in nearby.distances:
        nearest, mean = min(nearest, distance), mean + distance / count
    temperature = 2 * (mean - nearest)
    shares, gradients, total = np.empty(count), np.zeros(count), 0.0
    if temperature <= 1e-6 * mean:  # The distances are equal but for rounding.
        return gradients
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
                deviation = nearby.votes[i, label] - predicted * nearby.listed[i, label]
                gradients[i] += (predicted - votes[label]) * deviation
    for i in range(count):
        gradients[i] *= shares[i] / (total * temperature)
    return gradients
