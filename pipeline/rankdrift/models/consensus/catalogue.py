"""The live items: which row of the model's arrays each one has."""

from collections.abc import Iterable

import numpy as np

from rankdrift.models.consensus.layout import NO_ROW, Records, Rows
from rankdrift.models.consensus.names import NameIndex


class Catalogue:
    __slots__ = ("_oldest", "ids", "index", "rows")

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids = list(ids)
        self.rows = {item: row for row, item in enumerate(self.ids)}
        self.index = NameIndex(self.ids)
        self._oldest: list[tuple[int, int]] = []

    def encode(self, ordering: Iterable[str]) -> Rows:
        """The rows of these items, with NO_ROW for those that are not live."""
        return np.array([self.rows.get(item, NO_ROW) for item in ordering], np.int64)

    def admit(self, ordering: list[str], items: Records, limit: int) -> list[int]:
        """Give each of a ballot's items a row. Returns the rows taken from items that retire."""
        taken: list[int] = []
        spared: set[str] = set()
        for item in ordering:
            if item in self.rows:
                continue
            if len(self.ids) < limit:
                self.rows[item] = len(self.ids)
                self.ids.append(item)
                self.index.note(self.ids, len(self.ids) - 1)
                continue
            spared = spared or set(ordering)
            row = self._longest_unseen(items["last_event"], spared)
            self.rows[item] = self.rows.pop(self.ids[row])
            self.ids[row] = item
            self.index.note(self.ids, row)
            taken.append(row)
        return taken

    def _longest_unseen(self, last_events: Records, spared: set[str]) -> int:
        # One sort serves many retirements. An entry is void once its item is seen again, and
        # that item is then newer than every other entry, so the answer never depends on the cache.
        while True:
            if not self._oldest:
                rows = np.argsort(last_events[: len(self.ids)], kind="stable")[::-1]
                self._oldest = list(zip(rows.tolist(), last_events[rows].tolist(), strict=True))
            row, last_event = self._oldest.pop()
            if last_events[row] == last_event and self.ids[row] not in spared:
                return row
