"""The queries that await their labels, each packed into one string of bytes."""

import math
from collections import OrderedDict

import msgspec
from msgspec import Raw, Struct

from rankdrift.models.clock import Caution, Clock, guarding
from rankdrift.models.kfc.columns import Features, shortened
from rankdrift.settings.stream import StreamSettings

_QUERY_BYTES = 220  # what Python adds to each
_LEAST_ROOM = 8192


class Query(Struct, array_like=True, gc=False):
    """`predicted` is the answer that the query got, which its label will score."""

    features: Features
    predicted: list[str]
    ts: int | None = None


_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Query).decode


class Queries:
    """The waiting queries, oldest first. `clock` follows their times, so that lapsed ones can go.

    `peak` is the most bytes that they have taken. Unless they may grow, they keep within it.
    """

    __slots__ = ("_caution", "_limit_ms", "_most", "_packed", "_size", "clock", "peak")

    def __init__(
        self,
        settings: StreamSettings,
        stored: list[tuple[str, Raw]],
        peak: int = 0,
        clock: Clock | None = None,
    ) -> None:
        self._most, self._limit_ms = settings.pending_queries, settings.pending_ms
        self.clock, limit = clock or Clock(), self._limit_ms
        self._caution = Caution(limit / 2, guarding(limit)) if limit else None
        self._packed = OrderedDict((key, bytes(query)) for key, query in stored[-self._most :])
        self._size = sum(_size(*pair) for pair in self._packed.items())
        self.peak = max(self._size, peak * (len(stored) <= self._most))

    def growth(self, count: int, message_bytes: int, answer_bytes: int) -> int:
        """The most that so many queries can add. A number may pack to 9 bytes from 2."""
        added = count * (_QUERY_BYTES + answer_bytes) + 5 * message_bytes
        return max(self._size + added - self.peak, 0) if count else 0

    def stored(self) -> list[tuple[str, Raw]]:
        return [(key, Raw(query)) for key, query in self._packed.items()]

    def add(self, key: str, query: Query, *, grow: bool) -> None:
        packed = self._packed
        if self._caution and query.ts is not None:
            self.clock.observe(query.ts, self._caution)
            while packed and self._is_old(_unpack(next(iter(packed.values()))), self.clock.now):
                self.discard(next(iter(packed)))
        self.discard(key)
        # Copied, as msgspec leaves spare room behind what it encodes.
        packed[key] = bytes(
            memoryview(_pack(Query(shortened(query.features), query.predicted, query.ts)))
        )
        self._size += _size(key, packed[key])
        room = math.inf if grow else max(self.peak, _LEAST_ROOM)
        while len(packed) > self._most or self._size > room:
            self.discard(next(iter(packed)))
        self.peak = max(self.peak, self._size)

    def find(self, key: str | None, now: int | None) -> Query | None:
        query = _unpack(self._packed[key]) if key is not None and key in self._packed else None
        return None if query is None or self._is_old(query, now) else query

    def discard(self, key: str) -> None:
        if (packed := self._packed.pop(key, None)) is not None:
            self._size -= _size(key, packed)

    def _is_old(self, query: Query, now: int | None) -> bool:
        if self._limit_ms is None or query.ts is None or now is None:
            return False
        return now - query.ts > self._limit_ms


def _size(key: str, packed: bytes) -> int:
    return _QUERY_BYTES + len(key) + len(packed)
