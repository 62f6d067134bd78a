"""The bounded memory that drops repeated event ids."""

from collections import deque
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import repeat, starmap
from typing import cast

_LONGEST = 40
_ID_BYTES = 200  # the longest string, and its places in the queue and in a set that is mostly holes
_FEWEST = 16


class RecentIds:
    """The last `capacity` distinct ids, oldest first. A long one is kept as its digest.

    Unless it may `grow`, each new id takes the place of the oldest.
    """

    __slots__ = ("_capacity", "_members", "_order")

    def __init__(self, capacity: int, ids: Iterable[str] = ()) -> None:
        self._capacity = capacity
        self._order = deque(deque(map(_short, ids), maxlen=capacity))
        self._members = set(self._order)

    def __contains__(self, event_id: str | None) -> bool:
        return event_id is not None and _short(event_id) in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._order)

    @property
    def size(self) -> int:
        return len(self._order) * _ID_BYTES

    def growth(self, count: int) -> int:
        return min(count, self._capacity - len(self._order)) * _ID_BYTES

    def add(self, event_id: str, *, grow: bool) -> None:
        """Remember an id that is not among the recent ones."""
        self._extend([_short(event_id)], grow)

    def add_many(self, event_ids: list[str | None], *, grow: bool) -> list[int]:
        """Take ids in order, where None is an event without one. Returns the repeats' indices."""
        fresh = set(event_ids)
        if len(fresh) == len(event_ids) and None not in fresh and fresh.isdisjoint(self._members):
            ids = cast(list[str], event_ids)
            if max(map(len, ids)) <= _LONGEST and "".join(ids).isascii():
                self._extend(ids, grow)
                return []
        repeats = []
        for index, event_id in enumerate(event_ids):
            if event_id is None:
                continue
            if (own := _short(event_id)) in self._members:
                repeats.append(index)
            else:
                self._extend([own], grow)
        return repeats

    def _extend(self, ids: list[str], grow: bool) -> None:
        order = self._order
        most = self._capacity if grow else min(max(len(order), _FEWEST), self._capacity)
        if len(ids) > most:
            ids = ids[len(ids) - most :]
        if (leaving := len(order) + len(ids) - most) > 0:
            self._members.difference_update(starmap(order.popleft, repeat((), leaving)))
        order.extend(ids)
        self._members.update(ids)


def _short(event_id: str) -> str:
    if len(event_id) <= _LONGEST and event_id.isascii():
        return event_id
    return blake2b(event_id.encode(), digest_size=_LONGEST // 2).hexdigest()
