"""The records of a changelog: each is one chunk of a manifest, a stream's head or a block."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from mmap import mmap
from typing import NamedTuple

import msgspec
from msgspec import Struct

from rankdrift.errors import RankdriftError
from rankdrift.kafka.state.manifest import DamagedStateError, Stamp

FORMAT = 3
CHUNK_BYTES = 512 * 1024

_FRAMING_BYTES = 320  # of a record and its batch, beside the stream's name

Entry = tuple[bytes, bytes | None]
"""A changelog record's key and value."""


class Version(NamedTuple):
    """A manifest has no `stream`, and only a block has a `block`, which is its name.

    A head's `offset` is that of its stream's last record. For the other two, it is that of the last
    record before the checkpoint that wrote them.
    """

    format: int
    stream: str | None
    offset: int
    digest: int
    chunks: int
    revision: int = 0
    block: str = ""

    @property
    def stamp(self) -> Stamp:
        return self.offset, self.revision

    def entries(self, data: bytes) -> Iterator[Entry]:
        # The key alone decides the size, so writers under different limits cannot mix their chunks.
        size = math.ceil(len(data) / self.chunks)
        return ((self._key(n), data[n * size : (n + 1) * size]) for n in range(self.chunks))

    def tombstones(self) -> Iterator[Entry]:
        return ((self._key(n), None) for n in range(self.chunks))

    def join(self, chunks: Mapping[int, bytes | mmap]) -> bytes:
        data = b"".join(chunk for _, chunk in sorted(chunks.items()))
        if zlib.crc32(data) != self.digest:
            raise DamagedStateError(f"the state of stream {self.stream!r} fails its checksum")
        return data

    def _key(self, chunk: int) -> bytes:
        return msgspec.json.encode((*self[:4], chunk, *self[4 : 5 if self.format < 3 else None]))


class _Key(NamedTuple):
    """Formats 1 and 2 lack the last two fields."""

    format: int
    stream: str | None
    offset: int
    digest: int
    chunk: int
    chunks: int
    revision: int = 0
    block: str = ""


class _Head(Struct, array_like=True):
    """With the name, offset, digest and number of chunks of each of its blocks."""

    data: bytes
    blocks: list[tuple[str, int, int, int]]


_decode_key = msgspec.json.Decoder(_Key).decode
_decode_head = msgspec.msgpack.Decoder(_Head).decode


def version_of(
    data: bytes, stream: str | None, stamp: Stamp, batch_bytes: int, block: str = ""
) -> Version:
    room = batch_bytes - _FRAMING_BYTES - len(msgspec.json.encode(stream))
    chunks = math.ceil(len(data) / min(max(room, _FRAMING_BYTES), CHUNK_BYTES)) or 1
    return Version(FORMAT, stream, stamp[0], zlib.crc32(data), chunks, stamp[1], block)


def parse_key(key: bytes) -> tuple[Version, int]:
    """The version, and which of its chunks this is."""
    number = key[1:12].partition(b",")[0]
    if number.isdigit() and int(number) > FORMAT:
        raise RankdriftError(
            f"the stored state has format {int(number)}, and this rankdrift reads up to {FORMAT}: "
            "upgrade rankdrift to the release that wrote it"
        )
    try:
        fields = _decode_key(key)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedStateError(f"it holds the foreign key {key[:80]!r}") from None
    return Version(*fields[:4], *fields[5:]), fields.chunk


def encode_head(data: bytes, blocks: Iterable[Version]) -> bytes:
    named = [(block.block, block.offset, block.digest, block.chunks) for block in blocks]
    return msgspec.msgpack.encode(_Head(data, named))


def decode_head(version: Version, value: bytes) -> tuple[bytes, dict[str, Version]]:
    """The head's own bytes, and its blocks by name. Formats 1 and 2 have no blocks."""
    if version.format < 3:
        return value, {}
    head = _decode_head(value)
    return head.data, {
        name: Version(version.format, version.stream, offset, digest, chunks, block=name)
        for name, offset, digest, chunks in head.blocks
    }
