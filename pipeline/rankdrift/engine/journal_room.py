"""The room that a partition's journals may take, which is never taken from anything else.

Journals are no part of the budget's `used`, so they cannot fill a partition. They get what is left
of the budget. At points that the records alone decide, the longest are cut to fit that.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from rankdrift.engine.budget import Budget
from rankdrift.messages.records import Record

# Journals always get this share of the budget, on top of it if need be. Otherwise a partition that
# is nearly full could not even recognise a repeat.
_LEAST_SHARE = 1 / 4
_REVIEWS_PER_BUDGET = 64  # so there is a review for every 4 MB of input, by default
# A review ends every stream's run of ballots, which is costly among many small streams. So this
# many are skipped while journals take under a quarter of their room, which they cannot then fill.
_SKIPPED_REVIEWS = 3
_CUT_TO = 7 / 8  # of the room, so that cutting is seldom needed


class JournalRoom:
    """`input_bytes` counts records' values since the last review, less any that are skipped."""

    def __init__(self, budget: Budget) -> None:
        self.input_bytes = 0
        self._budget = budget

    @property
    def bytes_to_review(self) -> int:
        return self._budget.limit // _REVIEWS_PER_BUDGET - self.input_bytes

    def last_before_review(self, records: Sequence[Record]) -> int:
        """The index of the record whose value completes `bytes_to_review`."""
        sizes = [*accumulate([len(record.value or b"") for record in records])]
        return bisect_left(sizes, self.bytes_to_review)

    def add_input(self, value_bytes: int) -> bool:
        """Count records that were applied. True if a review is due now."""
        due = value_bytes >= self.bytes_to_review
        self.input_bytes = 0 if due else self.input_bytes + value_bytes
        return due

    def put_off_if_roomy(self, sizes: list[int]) -> None:
        """Call in a review."""
        if sum(sizes) < self._room / 4:
            self.input_bytes = -_SKIPPED_REVIEWS * self.bytes_to_review

    def cap(self, sizes: list[int]) -> int | None:
        """The size to which larger journals must be cut, or None if all fit."""
        return _fair_share(sizes, self._room * _CUT_TO) if sum(sizes) > self._room else None

    def window_cap(self, sizes: list[int]) -> int | None:
        """The most of a journal that its model may refit on, or None for no limit.

        A saved state is of use only with the window before it. So windows are shortened well before
        journals are cut, and leave most of the room to ballots that can be corrected.
        """
        return _fair_share(sizes, self._room / 4) if sum(sizes) > self._room / 2 else None

    @property
    def _room(self) -> float:
        return max(self._budget.limit - self._budget.used, self._budget.limit * _LEAST_SHARE)


def _fair_share(sizes: list[int], room: float) -> int | None:
    """The cap on each that makes them fit."""
    for number, size in enumerate(sorted(sizes)):
        if size > (share := room / (len(sizes) - number)):
            return int(share)
        room -= size
    return None
