"""The chance that two labels are in the right order, from the gap between their scores."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple, Self

from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Floats, Integers

SHARPNESS, CURVATURE = range(2)
FIRST_CALIBRATION = 1.5, 1.0
DIGITS = 4

_KEPT = 0.9


@routine
def _lead(gap: float, labels: int) -> float:
    """The gap in places, to the power of 3/4."""
    root = math.sqrt(gap * (labels + 1) / 2)
    return root * math.sqrt(root)


@routine
def chance(gap: float, labels: int, sharpness: float) -> float:
    return 1 / (1 + math.exp(-sharpness * _lead(gap, labels)))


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
            lead, stated = _lead(gap, len(order)), chance(gap, len(order), state[SHARPNESS])
            slope += ((1.0 if votes[above] > votes[label] else 0.0) - stated) * lead
            curvature, pairs = curvature + stated * (1 - stated) * lead * lead, pairs + 1
        above = label
    if pairs:
        state[CURVATURE] = _KEPT * state[CURVATURE] + (1 - _KEPT) + curvature / pairs
        state[SHARPNESS] = max(state[SHARPNESS] + slope / pairs / state[CURVATURE], 0.0)


class Forecast(NamedTuple):
    """A predicted `ranking`, best first, with `scores` by label from about -1 to 1.

    `confidence[i]` is the chance that a ranking which orders them puts `ranking[i]` above the next.
    """

    ranking: list[str]
    scores: dict[str, float]
    confidence: list[float]
    labels: int
    sharpness: float

    @classmethod
    def of(cls, ranking: list[str], scores: Sequence[float], labels: int, sharpness: float) -> Self:
        chances = [chance(a - b, labels, sharpness) for a, b in pairwise(scores)]
        return cls(ranking, dict(zip(ranking, scores, strict=True)), chances, labels, sharpness)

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
