"""The memory that KFC takes, as a function of what it has learned. It errs high."""

from collections.abc import Iterable
from typing import NamedTuple

from rankdrift.models.kfc.columns import Columns, Features, Key
from rankdrift.models.kfc.logistic import BUCKETS, MOST_LABELS
from rankdrift.models.kfc.state import KFCState

SHORTEST_WINDOW = 32
"""Room for this many examples is always counted, so a window that may not grow can predict."""

_NAME_BYTES = 400  # Python's objects for one feature or label, without the text of its name


class Shape(NamedTuple):
    examples: int
    features: int
    labels: int

    def size(self, id_bytes: int) -> int:
        """In bytes, if each name takes `id_bytes`."""
        examples, features, labels = self
        slots, paired = max(examples, SHORTEST_WINDOW) * 9 // 8 + 4, min(labels, MOST_LABELS)
        window = slots * (12 * features + 4 * labels + 8)
        fitted = 32 * features * labels + 2 * paired * paired * (features + BUCKETS)
        return window + fitted + (features + labels) * (_NAME_BYTES + id_bytes)


def shape_of(state: KFCState) -> Shape:
    if (evidence := state.evidence) is None:
        return Shape(0, 0, 0)
    return Shape(evidence.window.count, len(evidence.columns.keys), len(evidence.labels))


def largest_after(state: KFCState, points: Iterable[Features], orderings: list[list[str]]) -> Shape:
    """What it can grow to while it learns these orderings, each with one of the `points`."""
    options, evidence, now = state.options, state.evidence, shape_of(state)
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
