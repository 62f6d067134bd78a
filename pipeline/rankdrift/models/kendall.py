"""The Kendall distance between two rankings."""

from bisect import bisect_right
from collections.abc import Sized
from itertools import repeat

from rankdrift.models.rankings import Ranking, flatten


def kendall_distance(first: Ranking, second: Ranking) -> int:
    """Count the pairs that two rankings put in opposite order.

    A pair does not count if either ranking ties it or leaves out one of its items.

    >>> kendall_distance(["a", "b", "c"], ["c", "a", "b"])
    2
    >>> kendall_distance(["a", "b", "c", "d"], [["b", "c"], "a"])
    2
    """
    in_first, in_second = _ranks(first), _ranks(second)
    shared = sorted((rank, in_second[item]) for item, rank in in_first.items() if item in in_second)
    earlier: list[int] = []
    distance = 0
    for _, rank in shared:
        place = bisect_right(earlier, rank)
        distance += len(earlier) - place
        earlier.insert(place, rank)
    return distance


def _ranks(ranking: Ranking) -> dict[str, int]:
    if isinstance(ranking, Sized) and len(ranking) == 0:  # what a model predicts before any data
        return {}
    ordering, ties = flatten(ranking)
    if ties is None:
        return {item: rank for rank, item in enumerate(ordering)}
    ranks = (shared for rank, size in enumerate(ties) for shared in repeat(rank, size))
    return dict(zip(ordering, ranks, strict=True))
