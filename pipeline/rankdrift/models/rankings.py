"""The library's form of a ranking: item ids, best first, where an inner list is a tie."""

from collections.abc import Iterable, Sequence
from numbers import Integral

Ranking = Sequence[str | int | Sequence[str | int]]


def flatten(ranking: Ranking) -> tuple[list[str], list[int] | None]:
    """Return the ordering, and the sizes of its groups of equals (None if nothing is tied).

    >>> flatten(["ada", ["cy", "bo"], 7])
    (['ada', 'bo', 'cy', '7'], [1, 2, 1])
    """
    if isinstance(ranking, str | bytes):
        raise TypeError("a ranking is a list of item ids, not one string")
    groups = [
        sorted(map(_item_id, entry))
        if isinstance(entry, Iterable) and not isinstance(entry, str)
        else [_item_id(entry)]
        for entry in ranking
    ]
    if not groups or not all(groups):
        raise ValueError("the ranking is empty, or holds an empty tie")
    ordering = [item for group in groups for item in group]
    if len(set(ordering)) < len(ordering):
        raise ValueError("the ranking lists an item more than once")
    return ordering, [len(group) for group in groups] if len(groups) < len(ordering) else None


def _item_id(item: object) -> str:
    if isinstance(item, bool) or not isinstance(item, str | Integral):
        raise TypeError(f"an item id is a string or an integer, not {item!r}")
    return str(item)
