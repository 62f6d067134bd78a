"""The ids of a stream's labelled examples, each with hashes of what was sent under it.

An id takes one row of 20 bytes. Rows are numbered from the stream's first, and each thousand or so
are sealed into a block, which is indexed in memory and written by only one checkpoint.
"""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest

from rankdrift.messages.inputs import Example
from rankdrift.models.kfc.columns import Features
from rankdrift.models.runs import id_keys

DEFAULT_IDS = 1 << 17

# Larger blocks make every checkpoint dearer, and smaller ones the index.
_BLOCK_ROWS = 1024
_ROW = struct.Struct("<Q3I")
_ROWS = np.dtype([("key", "<u8"), ("content", "<u4", 3)])
_ID_BYTES = 40  # A row, an eighth more as spare room, and 16 bytes of the index.
_UNSEALED_BYTES = 120  # What a dict's entry and its two integers add, until the row is sealed.
_NO_KEYS, _NO_NUMBERS = np.zeros(0, np.uint64).data, np.zeros(0, np.int64)

_pack = msgspec.msgpack.Encoder(order="deterministic").encode
_MINUS_ZERO, _ZERO = _pack(-0.0), _pack(0.0)


class Content(msgspec.Struct, gc=False):
    """A hash of each part of a message, or 0 for a part that it does not give."""

    features: int = 0
    label: int = 0
    ts: int = 0

    @classmethod
    def of(cls, example: Example, features: Features | None) -> "Content":
        """`features` are the example's, or those of a late label's query."""
        if isinstance(features, dict) and None in features.values():
            features = {name: value for name, value in features.items() if value is not None}
        label = example.ordering, example.ties, example.truth
        return cls(
            0 if features is None else _hash(features),
            0 if example.ordering is None else _hash(label),
            _hash(example.ts) if example.dated and example.ordering else 0,
        )

    def repeats(self, earlier: "Content") -> bool:
        """Whether they agree in every part that both give."""
        parts = zip(astuple(self), astuple(earlier), strict=True)
        return all(new == old for new, old in parts if new and old)


def _hash(value: object) -> int:
    return xxh3_64_intdigest(_pack(value).replace(_MINUS_ZERO, _ZERO)) & 0xFFFF_FFFF or 1


class StoredIds(msgspec.Struct):
    """`last_rows` are those that fill no block yet."""

    first: int
    end: int
    last_rows: bytes


class ExampleIds:
    """It knows the last `most` ids, by their `id_keys`, unless `shrink` has dropped them."""

    __slots__ = ("_end", "_first", "_keys", "_most", "_numbers", "_rows", "_unsealed")

    def __init__(self, most: int) -> None:
        self._most, self._first, self._end, self._rows = most, 0, 0, bytearray()
        # The index holds the sealed rows' keys in order, and the number of each one's row.
        self._keys, self._numbers = _NO_KEYS, _NO_NUMBERS
        self._unsealed: dict[int, int] = {}

    def load(self, stored: StoredIds, blocks: Mapping[str, bytes]) -> None:
        """Fill one that is empty. Raises `msgspec.DecodeError` if the parts do not fit together."""
        self._first, self._end = stored.first, stored.end
        if self._end - self._first > (len(blocks) + 1) * _BLOCK_ROWS:
            raise msgspec.DecodeError("some blocks of its ids are missing")
        self._rows = bytearray().join(blocks.get(name, b"") for name, _ in self._blocks())
        self._rows += stored.last_rows
        sizes = ((self._end - start) * _ROW.size for start in (self._first, self._sealed))
        if [len(self._rows), len(stored.last_rows)] != [*sizes]:
            raise msgspec.DecodeError("its ids do not fit together")
        self._index(self._first)
        rows = enumerate(_ROW.iter_unpack(stored.last_rows), self._sealed)
        self._unsealed = {key: number for number, (key, *_) in rows}
        self._drop_old_blocks()

    def __len__(self) -> int:
        return min(self._end - self._first, self._most)

    def __contains__(self, event_id: str) -> bool:
        return self.find(id_keys([event_id]).item()) is not None

    @property
    def size(self) -> int:
        return (self._end - self._first) * _ID_BYTES + (self._end - self._sealed) * _UNSEALED_BYTES

    def find(self, key: int) -> Content | None:
        if (number := self._unsealed.get(key)) is None:
            place = bisect_right(self._keys, key)
            if not place or self._keys[place - 1] != key:
                return None
            number = self._numbers.item(place - 1)
        if number < self._end - self._most:
            return None
        return Content(*_ROW.unpack_from(self._rows, (number - self._first) * _ROW.size)[1:])

    def add(self, key: int, content: Content) -> None:
        if not self._most:
            return
        self._rows += _ROW.pack(key, content.features, content.label, content.ts)
        self._unsealed[key] = self._end
        self._end += 1
        if self._end % _BLOCK_ROWS == 0:
            self._index(max(self._end - _BLOCK_ROWS, self._first))
            self._unsealed = {}
            self._drop_old_blocks()

    def shrink(self, most_bytes: int) -> None:
        left = most_bytes - (self._end - self._sealed) * (_ID_BYTES + _UNSEALED_BYTES)
        if left >= 0:
            self._drop_before(self._sealed - left // _ID_BYTES)
        else:
            self._drop_before(self._end - most_bytes // (_ID_BYTES + _UNSEALED_BYTES))

    def parts(self) -> tuple[StoredIds, dict[str, Callable[[], bytes]]]:
        blocks: dict[str, Callable[[], bytes]] = {
            name: partial(self._read, span) for name, span in self._blocks()
        }
        return StoredIds(self._first, self._end, self._read(range(self._sealed, self._end))), blocks

    @property
    def _sealed(self) -> int:
        """The number of the first row that is in no block."""
        return max(self._end - self._end % _BLOCK_ROWS, self._first)

    def _blocks(self) -> Iterator[tuple[str, range]]:
        start, sealed = self._first, self._sealed
        while start < sealed:
            stop = start - start % _BLOCK_ROWS + _BLOCK_ROWS
            yield f"ids {start} {stop}", range(start, stop)
            start = stop

    def _read(self, span: range) -> bytes:
        start = (span.start - self._first) * _ROW.size
        return bytes(self._rows[start : start + len(span) * _ROW.size])

    def _index(self, start: int) -> None:
        """Add the sealed rows from this one on. Of equal keys, the newest comes last."""
        new = np.frombuffer(self._read(range(start, self._sealed)), _ROWS)["key"]
        order = new.argsort(kind="stable")
        keys = np.asarray(self._keys)
        places = keys.searchsorted(new[order], "right")
        self._keys = np.insert(keys, places, new[order]).data
        self._numbers = np.insert(self._numbers, places, order + start)

    def _drop_old_blocks(self) -> None:
        """Whole blocks go, so that none is written twice. Only a sealing changes which."""
        oldest = self._end - self._end % _BLOCK_ROWS - self._most
        self._drop_before(oldest - oldest % _BLOCK_ROWS if self._most else self._end)

    def _drop_before(self, number: int) -> None:
        if number > self._first:
            self._rows = self._rows[(number - self._first) * _ROW.size :]
            self._first, kept = number, self._numbers >= number
            self._keys, self._numbers = np.asarray(self._keys)[kept].data, self._numbers[kept]
            self._unsealed = {key: row for key, row in self._unsealed.items() if row >= number}
