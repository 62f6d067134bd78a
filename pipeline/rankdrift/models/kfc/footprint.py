"""The memory that KFC takes, as a function of what it has learned. It errs high."""

from collections.abc import Iterable
from typing import NamedTuple

from rankdrift.models.kfc.columns import Columns, Features, Key
from rankdrift.models.kfc.learner import Learner
from rankdrift.models.kfc.logistic import BUCKETS, MOST_LABELS

SHORTEST_WINDOW = 32
"""Counted from the start, so that a window that may not grow still predicts."""

_NAME = 400  # a feature's or a label's own entries


class Shape(NamedTuple):
    examples: int
    features: int
    labels: int

    def size(self, id_bytes: int) -> int:
        examples, features, labels = self
        slots, paired = max(examples, SHORTEST_WINDOW) * 9 // 8 + 4, min(labels, MOST_LABELS)
        window = slots * (12 * features + 4 * labels + 8)
        fitted = 32 * features * labels + 2 * paired * paired * (features + BUCKETS)
        return window + fitted + (features + labels) * (_NAME + id_bytes)


def shape_of(learner: Learner) -> Shape:
    if (evidence := learner.evidence) is None:
        return Shape(0, 0, 0)
    return Shape(evidence.window.count, len(evidence.columns.keys), len(evidence.labels))


def largest_after(
    learner: Learner, points: Iterable[Features], orderings: list[list[str]]
) -> Shape:
    """What it can grow to while it learns these orderings, each with one of the `points`."""
    options, evidence, now = learner.options, learner.evidence, shape_of(learner)
    columns, listed, keys = evidence.columns if evidence else Columns(), 0, set[Key]()
    for features in points:
        if isinstance(features, dict):
            keys.update(columns.new_keys(features, options.max_features))
        elif evidence is None:
            listed = max(listed, len(features))
    labels = set[str]().union(*orderings).difference(evidence.labels if evidence else ())
    return Shape(
        min(now.examples + len(orderings), options.window),
        max(min(now.features + listed + len(keys), options.max_features), now.features),
        min(now.labels + len(labels), options.max_labels),
    )
