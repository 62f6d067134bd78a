"""The queries that await their labels, each packed into one string of bytes."""

from collections import OrderedDict

import msgspec
from msgspec import Raw, Struct

from rankdrift.models.kfc.columns import Features, shortened
from rankdrift.settings.stream import StreamSettings


class Query(Struct, array_like=True, gc=False):
    """`predicted` is the answer on which it will be scored."""

    features: Features
    predicted: list[str]
    ts: int | None = None


_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Query).decode


class Queries:
    __slots__ = ("_limit_ms", "_most", "_packed")

    def __init__(self, settings: StreamSettings, stored: list[tuple[str, Raw]]) -> None:
        self._most, self._limit_ms = settings.pending_queries, settings.pending_ms
        self._packed = OrderedDict((key, bytes(own)) for key, own in stored[-self._most :])

    def stored(self) -> list[tuple[str, Raw]]:
        return [(key, Raw(own)) for key, own in self._packed.items()]

    def add(self, key: str, query: Query) -> None:
        packed = self._packed
        # Time moves only as far as two queries in a row agree, so a wild one expires nothing.
        if self._limit_ms and packed and query.ts is not None:
            now = min(query.ts, _unpack(next(reversed(packed.values()))).ts or query.ts)
            while packed and self._is_old(_unpack(next(iter(packed.values()))), now):
                packed.popitem(last=False)
        packed.pop(key, None)
        packed[key] = _pack(Query(shortened(query.features), query.predicted, query.ts))
        if len(packed) > self._most:
            packed.popitem(last=False)

    def find(self, key: str | None, now: int | None) -> Query | None:
        query = _unpack(self._packed[key]) if key is not None and key in self._packed else None
        return None if query is None or self._is_old(query, now) else query

    def discard(self, key: str) -> None:
        self._packed.pop(key, None)

    def _is_old(self, query: Query, now: int | None) -> bool:
        if self._limit_ms is None or query.ts is None or now is None:
            return False
        return now - query.ts > self._limit_ms
