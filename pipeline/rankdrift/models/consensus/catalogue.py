"""The live items: which row of the model's arrays each one has."""

import struct
from collections.abc import Iterable

import numpy as np

from rankdrift.models.consensus.layout import NO_ROW, Records

_CODE = struct.Struct("q")
_NO_CODE = _CODE.pack(NO_ROW)
_SHARED_CODES = [_CODE.pack(row) for row in range(256)]  # saves memory over many small streams


class Catalogue:
    """`codes` gives each item's row as bytes, so that one join makes a kernel's int64 array."""

    __slots__ = ("_oldest", "codes", "ids")

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids = list(ids)
        self.codes = {item: _code(row) for row, item in enumerate(self.ids)}
        self._oldest: list[tuple[int, int]] = []

    def encode(self, ordering: Iterable[str]) -> bytes:
        """The rows of these items, with NO_ROW for those that are not live."""
        return b"".join([self.codes.get(item, _NO_CODE) for item in ordering])

    def admit(self, ordering: list[str], items: Records, limit: int) -> list[int]:
        """Give each of a ballot's items a row. Returns the rows taken from items that retire."""
        taken: list[int] = []
        spared: set[str] = set()
        for item in ordering:
            if item in self.codes:
                continue
            if len(self.ids) < limit:
                self.codes[item] = _code(len(self.ids))
                self.ids.append(item)
                continue
            spared = spared or set(ordering)
            row = self._longest_unseen(items["last_event"], spared)
            self.codes[item] = self.codes.pop(self.ids[row])
            self.ids[row] = item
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


def _code(row: int) -> bytes:
    return _SHARED_CODES[row] if row < len(_SHARED_CODES) else _CODE.pack(row)
