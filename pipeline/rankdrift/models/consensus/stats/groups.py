"""Finds the groups of items that chains of ballots link. Scores compare only within a group.

This is a union-find over rows. An item's `parent` is a row no higher than its own, and the lowest
row of a group is its own parent. An item that takes a forgotten one's row also takes its group.
"""

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.runs import Records


@routine
def link(stats: StreamStats, places: Records, top_k: bool) -> None:
    """Link a ballot's items, once they are counted. A top-k list links all that there are."""
    counts = stats.counts[0]
    for place in places[: len(places) * (counts.unlinked > 0)]:
        _join(stats, 0 if top_k else places[0].row, place.row)
    for row in range(counts.live * (top_k and counts.unlinked > 0)):
        _join(stats, 0, row)


@routine
def _join(stats: StreamStats, first: int, second: int) -> None:
    first, second = _root(stats.items, first), _root(stats.items, second)
    stats.items[max(first, second)].parent = min(first, second)
    stats.counts[0].unlinked -= first != second


@routine
def _root(items: Records, row: int) -> int:
    while items[row].parent != row:
        items[row].parent = items[items[row].parent].parent
        row = items[row].parent
    return row


def numbers(stats: StreamStats) -> NDArray[np.int64]:
    """Each live row's group, counted from 1 in the order of their first rows."""
    roots = stats.items["parent"][: stats.counts["live"].item()]
    while not np.array_equal(roots, higher := roots[roots]):
        roots = higher
    return np.asarray(np.cumsum(roots == np.arange(len(roots)))[roots])


def regroup(stats: StreamStats, labels: NDArray[np.int64]) -> None:
    """Make the groups those of these labels, of which there is one for each live row."""
    _, firsts, groups = np.unique(labels, return_index=True, return_inverse=True)
    stats.items["parent"][: len(labels)] = firsts[groups]
    stats.counts["unlinked"] = max(len(firsts) - 1, 0)
