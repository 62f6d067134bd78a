"""The pieces of stored state: record arrays with their field names, and states that have parts."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from rankdrift.models.runs import Records

_FIELD = re.compile(r"([\w.]*):([1-9]\d{0,3})?(b1|[iu][1248]|f[48])")
_IN_PARTS = b"\xc1"  # which begins no MessagePack value
_decode_parts = msgspec.msgpack.Decoder(tuple[bytes, dict[str, bytes]]).decode


class Parts(NamedTuple):
    """A state as a `head`, which changes with every record, and `blocks`, which never change.

    Each block is given by its name, and a function that returns its bytes. Call those before the
    state changes. A state never uses one name for two contents, so a block is written only once.
    """

    head: bytes
    blocks: Mapping[str, Callable[[], bytes]]

    def joined(self) -> bytes:
        return join(self.head, {name: read() for name, read in self.blocks.items()})


def join(head: bytes, blocks: Mapping[str, bytes]) -> bytes:
    """A state's whole snapshot."""
    if not blocks:
        return head
    return _IN_PARTS + msgspec.msgpack.encode((head, dict(sorted(blocks.items()))))


def split(snapshot: bytes) -> tuple[bytes, dict[str, bytes]]:
    """The head and the blocks that were joined. Raises ValueError if they are damaged."""
    if not snapshot.startswith(_IN_PARTS):
        return snapshot, {}
    return _decode_parts(memoryview(snapshot)[1:])


class PackedArray(Struct, array_like=True, gc=False):
    """An array's little-endian bytes, and its `layout`.

    A layout lists each field as `name:type`, such as `events:i8 tuner.rho:10f8`, where a dot leads
    into a nested record and a number in front is a length. An array of plain numbers has one field
    with no name.
    """

    layout: str
    data: memoryview

    def records(self) -> Records:
        """A read-only view, whose fields have the layout's names. Raises ValueError if damaged."""
        return np.frombuffer(self.data, _flat_dtype(self.layout))


def pack(array: Records) -> PackedArray:
    return PackedArray(_layout_of(array.dtype), array.ravel().view(np.uint8).data)


def unpack_into(packed: PackedArray, array: Records) -> None:
    """Fill a contiguous array that has as many records. Raises ValueError if they do not fit.

    A field that was not stored keeps the value that it has, and one that the array lacks is left
    out.
    """
    records = array.ravel()
    if packed.layout == _layout_of(array.dtype) and 0 < len(packed.data) == array.nbytes:
        records.view(np.uint8).data[:] = packed.data
        return
    if len(stored := packed.records()) != len(records):
        raise ValueError("its parts do not fit together")
    for name, _ in _fields(array.dtype) if len(records) else ():
        if name in (stored.dtype.names or ()):
            field = records
            for part in name.split("."):
                field = field[part]
            field[...] = stored[name]


@cache
def _layout_of(dtype: np.dtype[Any]) -> str:
    return " ".join(f"{name}:{kind}" for name, kind in _fields(dtype))


def _fields(dtype: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if dtype.names is None:
        yield path, "".join(map(str, dtype.shape)) + dtype.base.str[1:]
    for name in dtype.names or ():
        yield from _fields(dtype[name], f"{path}.{name}" if path else name)


@cache
def _flat_dtype(layout: str) -> np.dtype[Any]:
    fields = []
    for field in layout.split(" "):
        if not (match := _FIELD.fullmatch(field)):
            raise ValueError("its list of fields is damaged")
        name, length, kind = match.groups()
        fields.append((name, f"<{kind}", (int(length),) if length else ()))
    return np.dtype(fields)
