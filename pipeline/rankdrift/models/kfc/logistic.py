"""The expert for linear boundaries: a logistic regression for each pair of labels."""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.compiling import kernel
from rankdrift.models.kfc.arrays import Singles, taken_or_filled
from rankdrift.models.kfc.neighbours import AT, CAP, CATEGORY_GAP, MEAN, WEIGHT

MOST_LABELS = 24
"""With more labels than this it is not fitted, as its cost grows with their square."""
BUCKETS = 128
"""The values of all categories are hashed to this many inputs."""

_LARGEST_INPUT = 4.0  # in standard deviations, so that an outlier cannot undo the fit
_RATE = 2.0  # AdaGrad's step size
_DECAY = 0.995  # Old gradients fade, so the steps stay large enough to follow drift.


class Logistic(NamedTuple):
    """`slopes` has a column for each pair. Its rows are the features, the intercept, and, if any
    feature is a category, the buckets that their values are hashed to.
    """

    slopes: Singles
    squares: Floats
    """For each pair, the decayed sum of its squared gradients."""

    @classmethod
    def blank(cls, features: int, labels: int, has_categories: bool) -> Self:
        pairs = labels * (labels - 1) // 2 * (labels <= MOST_LABELS)
        rows = features + 1 + BUCKETS * has_categories
        return cls(np.zeros((rows, pairs), np.float32), np.zeros(pairs))

    def rearranged(
        self, columns: Integers, features: int, slots: Integers, labels: int, has_categories: bool
    ) -> Self:
        """The model for other features and labels, from one of so many `features` and `labels`.

        `columns` and `slots` give the old place of each, or -1 for a new one.
        """
        shape = self.blank(len(columns), len(slots), has_categories).slopes.shape
        rest = np.arange(features, features + shape[0] - len(columns))
        rows = np.concatenate([columns, np.where(rest < len(self.slopes), rest, -1)])
        pairs = np.full(shape[1], -1)
        if shape[1] and len(self.squares):
            first, second = (slots[side] for side in np.triu_indices(len(slots), 1))
            old = first * (2 * labels - first - 3) // 2 + second - 1
            pairs = np.where((first >= 0) & (second >= 0), old, -1)
        slopes = taken_or_filled(taken_or_filled(self.slopes, rows), pairs, axis=1)
        return type(self)(slopes, taken_or_filled(self.squares, pairs))


class PairChances(NamedTuple):
    """A query's inputs, the row of each, and the chance that each pair's first label wins."""

    inputs: Singles
    rows: Integers
    chances: Floats


@kernel
def predict(model: Logistic, terms: Singles) -> PairChances:
    features = len(terms)
    inputs, rows = np.empty(features + 1, np.float32), np.empty(features + 1, np.int64)
    inputs[features], rows[features] = 1, features
    for j in range(features):
        value, rows[j] = min(max(terms[j, AT] - terms[j, MEAN], -_LARGEST_INPUT), _LARGEST_INPUT), j
        if terms[j, CAP] == CATEGORY_GAP:
            value, rows[j] = 1.0, features + 1 + (int(terms[j, AT]) // 2 + 37 * j) % BUCKETS
        inputs[j] = value * math.sqrt(terms[j, WEIGHT])
    margins = np.zeros(len(model.squares), np.float32)
    for j in range(features + 1):
        slopes, value = model.slopes[rows[j]], inputs[j]
        for pair in range(len(margins)):
            margins[pair] += value * slopes[pair]
    chances = np.empty(len(margins))
    for pair in range(len(margins)):
        chances[pair] = 1 / (1 + math.exp(-max(margins[pair], -50.0)))
    return PairChances(inputs, rows, chances)


@kernel
def expected_votes(chances: Floats, labels: int) -> Floats:
    votes, pair = np.zeros(labels), 0
    for a in range(labels):
        for b in range(a + 1, labels):
            vote = (2 * chances[pair] - 1) / (labels + 1)
            votes[a], votes[b], pair = votes[a] + vote, votes[b] - vote, pair + 1
    return votes


@kernel
def learn(model: Logistic, prediction: PairChances, votes: Floats, listed: Floats) -> None:
    """AdaGrad's step, with a fading sum, for each untied pair that the ranking lists."""
    squares, size = model.squares, 0.0
    for value in prediction.inputs:
        size += value * value
    steps, pair = np.zeros(len(squares), np.float32), 0
    for a in range(len(votes)):
        for b in range(a + 1, len(votes)):
            if listed[a] and listed[b] and votes[a] != votes[b]:
                residual = (1.0 if votes[a] > votes[b] else 0.0) - prediction.chances[pair]
                squares[pair] = _DECAY * squares[pair] + residual * residual * size + 1e-30
                steps[pair] = _RATE * residual / math.sqrt(squares[pair] + 1)
            pair += 1
    for j in range(len(prediction.inputs)):
        slopes, value = model.slopes[prediction.rows[j]], prediction.inputs[j]
        for pair in range(len(steps)):
            slopes[pair] += value * steps[pair]
