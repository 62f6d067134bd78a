"""The bounded memory that drops repeated event ids."""

from collections import deque
from collections.abc import Iterable, Iterator


class RecentIds:
    """The last `capacity` distinct ids, oldest first."""

    __slots__ = ("_members", "_order")

    def __init__(self, capacity: int, ids: Iterable[str] = ()) -> None:
        self._order = deque(ids, maxlen=capacity)
        self._members = set(self._order)

    def __contains__(self, event_id: object) -> bool:
        return event_id in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._order)

    def add(self, event_id: str) -> None:
        """Remember an id that is not among the recent ones."""
        if len(self._order) == self._order.maxlen:
            if not self._order:
                return
            self._members.remove(self._order[0])
        self._order.append(event_id)
        self._members.add(event_id)
