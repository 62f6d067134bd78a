"""The queries that await their labels, each packed into one string of bytes."""

import math
from collections import OrderedDict

import msgspec
from msgspec import Raw, Struct

from rankdrift.models.clock import FAR_MS
from rankdrift.models.kfc.columns import Features, shortened
from rankdrift.settings.stream import StreamSettings

_QUERY_BYTES = 220  # what Python adds to each
_LEAST_ROOM = 8192


class Query(Struct, array_like=True, gc=False):
    """`predicted` is the answer on which it will be scored."""

    features: Features
    predicted: list[str]
    ts: int | None = None


_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Query).decode


class Queries:
    """`peak` is the most bytes that they have taken. Unless they may grow, they keep within it."""

    __slots__ = ("_limit_ms", "_most", "_packed", "_size", "peak")

    def __init__(
        self, settings: StreamSettings, stored: list[tuple[str, Raw]], peak: int = 0
    ) -> None:
        self._most, self._limit_ms = settings.pending_queries, settings.pending_ms
        self._packed = OrderedDict((key, bytes(own)) for key, own in stored[-self._most :])
        self._size = sum(_size(*pair) for pair in self._packed.items())
        self.peak = max(self._size, peak * (len(stored) <= self._most))

    def growth(self, count: int, message_bytes: int, answer_bytes: int) -> int:
        """The most that so many queries can add. A number may pack to 9 bytes from 2."""
        added = count * (_QUERY_BYTES + answer_bytes) + 5 * message_bytes
        return max(self._size + added - self.peak, 0) if count else 0

    def stored(self) -> list[tuple[str, Raw]]:
        return [(key, Raw(own)) for key, own in self._packed.items()]

    def add(self, key: str, query: Query, *, grow: bool) -> None:
        packed = self._packed
        # Time moves only as far as two queries in a row agree, so a wild one expires nothing.
        if self._limit_ms and packed and query.ts is not None:
            now = min(query.ts, _unpack(next(reversed(packed.values()))).ts or query.ts)
            while packed and self._has_lapsed(_unpack(next(iter(packed.values()))), now):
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

    def _has_lapsed(self, query: Query, now: int) -> bool:
        """A time that is far ahead may be wrong, and `find` checks the age anyway."""
        return self._is_old(query, now) and not self._is_old(query, now - FAR_MS)

    def _is_old(self, query: Query, now: int | None) -> bool:
        if self._limit_ms is None or query.ts is None or now is None:
            return False
        return now - query.ts > self._limit_ms


def _size(key: str, packed: bytes) -> int:
    return _QUERY_BYTES + len(key) + len(packed)
