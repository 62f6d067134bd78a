"""The memory that KFC takes, as a function of what it has learned. It errs high."""

from typing import NamedTuple

from rankdrift.models.kfc.logistic import BUCKETS, MOST_LABELS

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
