"""The chance that two labels are in the right order, from the gap between their scores."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Votes, Weights
from rankdrift.models.kfc.voting import FULL_WEIGHT

SHARPNESS, CURVATURE = range(2)
FIRST_CALIBRATION = 1.5, 1.0
DIGITS = 4
"""Scores and confidence are published to this many decimal places."""

_DECAY = 0.9  # The curvature is that of about the last ten examples, so the fit follows drift.
_NEWTON_STEPS = 20  # Each adds about 1 to the log-odds until it is close, and those stay under 12.


@routine
def _scaled_gap(gap: float, labels: int) -> float:
    """The gap in places, to the power of 3/4."""
    root = math.sqrt(gap * (labels + 1) / 2)
    return root * math.sqrt(root)


@routine
def chance(gap: float, labels: int, sharpness: float) -> float:
    return 1 / (1 + math.exp(-sharpness * _scaled_gap(gap, labels)))


@kernel
def calibrate(
    state: Floats, order: Integers, scores: Floats, votes: Floats, listed: Floats
) -> None:
    """A Newton step on the sharpness, from the untied pairs that were predicted adjacent."""
    slope = curvature = pairs = 0.0
    above = -1
    for label in order:
        if not listed[label]:
            continue
        if above >= 0 and votes[above] != votes[label]:
            gap = scores[above] - scores[label]
            scaled, stated = _scaled_gap(gap, len(order)), chance(gap, len(order), state[SHARPNESS])
            slope += ((1.0 if votes[above] > votes[label] else 0.0) - stated) * scaled
            curvature, pairs = curvature + stated * (1 - stated) * scaled * scaled, pairs + 1
        above = label
    if pairs:
        state[CURVATURE] = _DECAY * state[CURVATURE] + (1 - _DECAY) + curvature / pairs
        state[SHARPNESS] = max(state[SHARPNESS] + slope / pairs / state[CURVATURE], 0.0)


@kernel
def fit_sharpness(order: Integers, scores: Floats, votes: Votes, weights: Weights) -> float:
    """The sharpness that best explains how these examples ordered the adjacent pairs of `order`.

    Each pair starts with one win and one loss, so that a few examples never look certain.
    """
    labels = len(order)
    wins, losses = np.ones(labels - 1), np.ones(labels - 1)
    for age in range(len(votes)):
        weight = weights[age] / FULL_WEIGHT
        for place in range(labels - 1):
            above, below = order[place], order[place + 1]
            if votes[age, labels + above] and votes[age, labels + below]:
                wins[place] += weight * (votes[age, above] > votes[age, below])
                losses[place] += weight * (votes[age, above] < votes[age, below])
    sharpness = 0.0
    for _ in range(_NEWTON_STEPS):
        slope, curvature = 0.0, 1e-12
        for place in range(labels - 1):
            gap = scores[order[place]] - scores[order[place + 1]]
            count = wins[place] + losses[place]
            scaled, stated = _scaled_gap(gap, labels), chance(gap, labels, sharpness)
            slope += (wins[place] - count * stated) * scaled
            curvature += count * stated * (1 - stated) * scaled * scaled
        sharpness = max(sharpness + slope / curvature, 0.0)
    return sharpness


class Forecast(NamedTuple):
    """A predicted `ranking`, best first, with `scores` by label from about -1 to 1.

    `confidence[i]` is the chance that a ranking which orders them puts `ranking[i]` above the next.
    `unused_features` names the features that were given and could not be used. If none could, the
    forecast is for people in general.
    """

    ranking: list[str]
    scores: dict[str, float]
    confidence: list[float]
    labels: int
    sharpness: float
    unused_features: list[str]

    def preferred(self, threshold: float = 0.9) -> list[tuple[str, str]]:
        """A cautious partial order: each (a, b) with at least this chance that a is above b."""
        if not 0.5 < threshold <= 1:
            raise ValueError(f"threshold must be above 0.5 and at most 1, not {threshold!r}")
        return [
            (a, b)
            for (a, high), (b, low) in combinations(self.scores.items(), 2)
            if chance(high - low, self.labels, self.sharpness) >= threshold
        ]

    def records(self) -> list[dict[str, object]]:
        """A row for each label, as `pandas.DataFrame` takes them."""
        rows = zip(self.scores.items(), [*self.confidence, None], strict=False)
        return [
            {"rank": rank, "label": label, "score": score, "confidence": sure}
            for rank, ((label, score), sure) in enumerate(rows, 1)
        ]
