"""The past of a stream's items beyond its leaders, in bounded memory."""

from datetime import datetime

import numpy as np
from msgspec import Struct

from rankdrift.messages.outputs import ItemHistory
from rankdrift.messages.times import to_milliseconds
from rankdrift.web.series import MOST_POINTS, thinned

_POINT = np.dtype([("offset", "i8"), ("time", "i8"), ("score", "f8"), ("rank", "i4")])
_ITEM_BYTES = 200  # This is what Python adds for each item, with a name of usual length.
FEWEST_POINTS = 8

Point = tuple[int, int, float, int]
"""An offset, the period's end in epoch milliseconds, the score, and the rank or else 0."""


class ItemPoint(Struct, gc=False):
    """An item's score and rank at some time. `rank` is null while the item is not ranked."""

    ts: datetime
    score: float
    rank: int | None


class ItemSeries:
    """Each item's points on one partition. The item that played last is last."""

    __slots__ = ("_last_offset", "_points", "size")

    def __init__(self) -> None:
        self._points: dict[str, bytearray] = {}
        self._last_offset = -1
        self.size = 0

    def __len__(self) -> int:
        return len(self._points)

    def add(self, message: ItemHistory, share: float) -> None:
        """An item that is over its `share` of bytes is thinned when it next plays."""
        added = np.empty(len(message.items), _POINT)
        added["offset"], added["time"] = message.offset, to_milliseconds(message.ts)
        added["score"], added["rank"] = message.scores, [rank or 0 for rank in message.ranks]
        packed, width, held = added.tobytes(), _POINT.itemsize, self._points
        most = int(min(max((share - _ITEM_BYTES) / width, FEWEST_POINTS), MOST_POINTS))
        known = len(held)
        for index, item in enumerate(message.items):
            points = held[item] = held.pop(item) if item in held else bytearray()
            points += packed[index * width : (index + 1) * width]
            if len(points) > most * width:
                every = np.frombuffer(points, _POINT)
                held[item] = bytearray(every[thinned(every["time"].tolist(), most * 3 // 4)].data)
                self.size -= len(points) - len(held[item])
        self.size += len(packed) + (len(held) - known) * _ITEM_BYTES
        self._last_offset = message.offset

    def of(self, item: str) -> list[Point]:
        points: list[Point] = np.frombuffer(self._points.get(item, b""), _POINT).tolist()
        return points

    def shorten(self, size: float) -> None:
        """Forget the items that played longest ago, until it is within this size."""
        gone = []
        for item, points in self._points.items():
            if self.size <= size:
                break
            gone.append(item)
            self.size -= len(points) + _ITEM_BYTES
        for item in gone:
            del self._points[item]

    def start_at(self, offset: int) -> None:
        """Earlier points are freed only if there are no others. Readers skip those that stay."""
        if self._last_offset < offset:
            self._points, self.size = {}, 0
