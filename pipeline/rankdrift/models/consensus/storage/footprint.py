"""The memory that a stream's consensus takes, as a function of what it has learned.

It errs high, so that it never rises with a change of model or with spare rows.
"""

from typing import NamedTuple, Self

from rankdrift.models.consensus.drift import item_tests, pair_tests
from rankdrift.models.consensus.pairwise.filters import COLUMN
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats.records import ITEM, VOTER, VOTER_WAYS
from rankdrift.models.consensus.stats.voters import FEWEST_SETS, LONGEST_BY_ITEM, MOST_SETS
from rankdrift.models.runs import Run

_ROW = sum(dtype.itemsize for dtype in (ITEM, COLUMN, item_tests.TESTS, pair_tests.WATCH))
_ITEM = _ROW * 9 // 8 + 160  # with spare rows, and its entry in the catalogue
_BLOCK = pair_tests.PAIRS.itemsize + len(pair_tests.LOG_ODDS_SHIFTS) * pair_tests.TESTS.itemsize
_SET = VOTER_WAYS * VOTER.itemsize


class Footprint(NamedTuple):
    """The two numbers that decide a state's size. A covariate counts as an item."""

    items: int
    voter_sets: int

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(len(state.catalogue.ids) + len(state.covariates) - 1, len(state.stats.voters))

    @classmethod
    def largest(cls, items: int) -> Self:
        return cls(items, MOST_SETS)

    def size(self, id_bytes: int) -> int:
        """In bytes, if no id is longer than `id_bytes`."""
        return _of_items(self.items, id_bytes) + max(self.voter_sets, FEWEST_SETS) * _SET


def growth(state: State, run: Run, most_items: int, id_bytes: int, *, signed: bool) -> int:
    """The most that learning a run can add. It is `signed` if a ballot may have a voter."""
    rows, added = state.catalogue.rows, 0
    if not all(map(rows.__contains__, run.ids)):
        live, new = len(rows), len(set(run.ids).difference(rows))
        added = _of_items(min(live + new, most_items), id_bytes) - _of_items(live, id_bytes)
    if run.covariates:
        added += len(run.covariates) * (_ITEM + id_bytes + pair_tests.blocks_for(2**31) * _BLOCK)
    if signed:
        entries = len(run.headers) * (min(run.longest, LONGEST_BY_ITEM) + 1)
        entries += state.stats.counts["voter_entries"].item()
        sets = max(len(state.stats.voters), FEWEST_SETS)
        while sets < MOST_SETS and 2 * entries >= sets * VOTER_WAYS:
            added, sets = added + sets * _SET, 2 * sets
    return added


def _of_items(count: int, id_bytes: int) -> int:
    return count * (_ITEM + id_bytes) + pair_tests.blocks_for(count) * _BLOCK
