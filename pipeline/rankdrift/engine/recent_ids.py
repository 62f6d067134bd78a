"""The bounded memory that drops repeated event ids."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import cast


class RecentIds:
    """The last `capacity` distinct ids, oldest first."""

    __slots__ = ("_capacity", "_members", "_order")

    def __init__(self, capacity: int, ids: Iterable[str] = ()) -> None:
        self._capacity = capacity
        self._order = deque(ids, maxlen=capacity)
        self._members = set(self._order)

    def __contains__(self, event_id: object) -> bool:
        return event_id in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._order)

    def add(self, event_id: str) -> None:
        """Remember an id that is not among the recent ones."""
        if len(self._order) == self._capacity:
            if not self._order:
                return
            self._members.remove(self._order[0])
        self._order.append(event_id)
        self._members.add(event_id)

    def add_many(self, event_ids: list[str | None]) -> list[int]:
        """Take ids in order, where None is an event without one. Returns the repeats' indices."""
        fresh = set(event_ids)
        if len(fresh) == len(event_ids) and None not in fresh and fresh.isdisjoint(self._members):
            leaving = len(self._order) + len(event_ids) - self._capacity
            self._members.difference_update(islice(self._order, max(leaving, 0)))
            self._order.extend(cast(list[str], event_ids))
            self._members |= (
                cast(set[str], fresh) if len(fresh) <= self._capacity else {*self._order}
            )
            return []
        repeats = []
        for index, event_id in enumerate(event_ids):
            if event_id in self._members:
                repeats.append(index)
            elif event_id is not None:
                self.add(event_id)
        return repeats
