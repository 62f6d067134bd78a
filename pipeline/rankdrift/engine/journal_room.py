"""The room that a partition's journals may take, which is never taken from anything else.

Journals are no part of the budget's `used`, so they cannot fill a partition. They get what is left
of the budget. At points that the records alone decide, the longest are cut to fit that.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter

from rankdrift.engine.budget import Budget
from rankdrift.messages.records import Record

# Journals always get this share of the budget, on top of it if need be. Otherwise a partition that
# is nearly full could not even recognise a repeat.
_LEAST_SHARE = 1 / 4
_REVIEWS_PER_BUDGET = 64  # so there is a review for every 4 MB of input, by default
_CUT_TO = 7 / 8  # of the room, so that cutting is seldom needed

_value = attrgetter("value")


class JournalRoom:
    """`input_bytes` counts the bytes of records' values since the last review."""

    def __init__(self, budget: Budget) -> None:
        self.input_bytes = 0
        self._budget = budget

    def until_review(self, records: Sequence[Record]) -> tuple[int | None, int]:
        """How many of these records come before the next review, and `input_bytes` after them.

        The number is None if no review is due among them.
        """
        left = self._budget.limit // _REVIEWS_PER_BUDGET - self.input_bytes
        size = sum(map(len, filter(None, map(_value, records))))
        if size < left or not records:
            return None, self.input_bytes + size
        sizes = [*accumulate(len(record.value or b"") for record in records)]
        return bisect_left(sizes, left) + 1, 0

    def cap(self, sizes: list[int]) -> int | None:
        """The size to which larger journals must be cut, or None if all fit."""
        budget = self._budget
        room = max(budget.limit - budget.used, budget.limit * _LEAST_SHARE)
        if sum(sizes) <= room:
            return None
        left = room * _CUT_TO
        for number, size in enumerate(sorted(sizes)):
            if size > (share := left / (len(sizes) - number)):
                return int(share)
            left -= size
        return None
