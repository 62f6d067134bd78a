"""The input messages of a table, as the library hands them to its caller and takes them back."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")


class EventList(list[dict[str, Any]]):
    """Events in the order in which to learn them, each of which remembers its row of the table.

    `read` reads another table under the same flags.
    """

    def __init__(
        self, origins: list[tuple[dict[str, Any], int]], row_count: int, read: Callable[[Any], Any]
    ) -> None:
        super().__init__(event for event, _ in origins)
        self._origins, self._row_count, self.read = origins, row_count, read

    @property
    def is_mixed(self) -> bool:
        return any(first[1] > second[1] for first, second in pairwise(self._origins))

    def by_row(self, results: Iterable[tuple[Mapping[str, Any], T]], blank: T) -> list[T]:
        """Each event's result at its row of the table, and `blank` at every other row."""
        row_of = {id(event): row for event, row in self._origins}
        placed = [blank] * self._row_count
        for event, result in results:
            if id(event) not in row_of:
                raise ValueError("events were added to those of the table: pass list(events)")
            placed[row_of[id(event)]] = result
        return placed
