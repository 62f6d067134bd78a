"""The live items: which row of the model's arrays each one has."""

from array import array
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from rankdrift.models.consensus.model import Rows
from rankdrift.models.consensus.stats.records import NO_ROW
from rankdrift.models.runs import Records


class Catalogue:
    __slots__ = ("_oldest", "ids", "rows")

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids = list(ids)
        self.rows = {item: row for row, item in enumerate(self.ids)}
        self._oldest = array("q")

    def encode(self, ids: list[str]) -> Rows:
        """The rows of these items, with NO_ROW for those that are not live."""
        return np.fromiter(map(self.rows.get, ids, repeat(NO_ROW)), np.int64, len(ids))

    def admit(self, ordering: list[str], items: Records, limit: int) -> dict[str, int]:
        """Give each of a ballot's items a row. Returns the items that retire, with their rows."""
        retired = {}
        spared: set[str] = set()
        for item in ordering:
            if item in self.rows:
                continue
            if len(self.ids) < limit:
                self.rows[item] = len(self.ids)
                self.ids.append(item)
                continue
            spared = spared or set(ordering)
            row = self._longest_unseen(items["last_event"], spared)
            retired[self.ids[row]] = self.rows[item] = self.rows.pop(self.ids[row])
            self.ids[row] = item
        return retired

    def _longest_unseen(self, last_events: Records, spared: set[str]) -> int:
        # One sort serves many retirements. An entry is void once its item is seen again, and
        # that item is then newer than every other entry, so the answer never depends on the cache.
        while True:
            if not self._oldest:
                rows = np.argsort(last_events[: len(self.ids)], kind="stable")[::-1]
                self._oldest.frombytes(np.column_stack([last_events[rows], rows]).tobytes())
            row, last_event = self._oldest.pop(), self._oldest.pop()
            if last_events[row] == last_event and self.ids[row] not in spared:
                return row
