"""The stored form of a partition's state: versioned snapshots, made current by a manifest.

A checkpoint writes a new version of each changed stream, then a manifest that names the versions
and the input position they belong to. Recovery takes the highest manifest. So a partition always
comes back as it was at one offset, whether its last checkpoint was cut short or a stalled worker
wrote an older one late.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from mmap import ACCESS_COPY, mmap
from typing import NamedTuple

import msgspec

from rankdrift.errors import RankdriftError
from rankdrift.kafka.state import manifest as manifests
from rankdrift.kafka.state.manifest import DamagedStateError, Manifest
from rankdrift.messages.records import Record

FORMAT = 3
CHUNK_BYTES = 512 * 1024

_FRAMING_BYTES = 256  # of a record and its batch, beside the stream's name
_MOST_READINGS = 4
_MAPPED_BYTES = 64 * 1024

Entry = tuple[bytes, bytes | None]
"""A changelog record's key and value."""


class _Version(NamedTuple):
    format: int
    stream: str | None  # None for a manifest
    offset: int
    digest: int
    chunks: int

    def key(self, chunk: int) -> bytes:
        return msgspec.json.encode((*self[:4], chunk, self.chunks))


_decode_key = msgspec.json.Decoder(tuple[int, str | None, int, int, int, int]).decode


class Changelog:
    """One changelog partition: read it, `recover`, take its `snapshots`, then write checkpoints.

    So that recovery holds each stream once, reading keeps only its newest version. After a
    checkpoint that was cut short, that is not the one needed, and the log is read again.
    """

    def __init__(self, batch_bytes: int = 2 * CHUNK_BYTES) -> None:
        self.end = 0
        """The offset that its next entry gets, if nobody else has written."""
        self._batch_bytes = batch_bytes
        self._seen: dict[_Version, set[int]] = {}
        self._data: dict[_Version, dict[int, bytes | mmap]] = {}
        self._newest: dict[str | None, list[_Version]] = {}
        self._wanted: set[_Version] | None = None
        self._current: dict[str | None, _Version] = {}
        self._others: set[_Version] = set()
        """Superseded or unfinished versions that still need a tombstone."""

    def read(self, record: Record) -> None:
        version, chunk = _parse_key(record.key or b"")
        if record.value is not None:
            self._seen.setdefault(version, set()).add(chunk)
            if self._keeps(version):
                self._data.setdefault(version, {})[chunk] = _mapped_if_large(record.value)
        elif (chunks := self._seen.get(version)) is not None:
            chunks.discard(chunk)
            self._data.pop(version, None)
            if not chunks:
                del self._seen[version]

    def recover(self, read_again: Callable[[], Iterable[Record]]) -> Manifest | None:
        """The latest manifest of all that was read."""
        for _ in range(_MOST_READINGS):
            manifest = self._choose()
            current = self._current.values()
            if all(len(self._data.get(version, ())) == version.chunks for version in current):
                self._others = self._seen.keys() - current
                self._data = {
                    version: self._data[version]
                    for version in current
                    if version.stream is not None
                }
                self._seen, self._newest = {}, {}
                return manifest
            self._seen, self._data, self._wanted = {}, {}, set(current)
            for record in read_again():
                self.read(record)
        raise RankdriftError("the state kept changing while it was read; try again")

    def snapshots(self) -> Iterator[tuple[str, bytes]]:
        """Those of the recovered manifest. Each is let go as it is taken."""
        for version in list(self._data):
            assert version.stream is not None
            yield version.stream, _join(version, self._data.pop(version))

    def write_stream(self, name: str, offset: int, snapshot: bytes) -> Iterator[Entry]:
        return self._write(name, offset, snapshot)

    def write_manifest(self, manifest: Manifest) -> Iterator[Entry]:
        """Write only once every stream's entries are durable."""
        if len(self._current) > len(manifest.steps) + (None in self._current):
            live = manifest.offsets
            for name, version in list(self._current.items()):
                if name is not None and version.offset not in live:
                    self._others.add(self._current.pop(name))
        return self._write(None, manifest.position - 1, msgspec.json.encode(manifest))

    def tombstones(self) -> Iterator[Entry]:
        """Delete what no later recovery can need. Write only once the manifest is durable."""
        passed = self._current[None].offset
        for version in [version for version in self._others if version.offset <= passed]:
            self._others.remove(version)
            current = self._current.get(version.stream)
            # A version at the current offset stays: it is ours, or a worker with other settings
            # wrote it and its manifest may name it.
            if current is None or current.offset != version.offset:
                self.end += version.chunks
                yield from ((version.key(chunk), None) for chunk in range(version.chunks))

    def _keeps(self, version: _Version) -> bool:
        if version.stream is None or self._wanted is not None:
            return version.stream is None or version in (self._wanted or ())
        newest = self._newest.setdefault(version.stream, [version])
        if version.offset > newest[0].offset:
            while newest:
                self._data.pop(newest.pop(), None)
        elif version.offset < newest[0].offset:
            return False
        if version not in newest:
            newest.append(version)
        return True

    def _choose(self) -> Manifest | None:
        whole = [version for version, seen in self._seen.items() if len(seen) == version.chunks]
        streams = {version.offset: version for version in whole if version.stream is not None}
        stored = [
            (version.stream, version.offset) for version in whole if version.stream is not None
        ]
        highest = max((version.offset for version in whole if version.stream is None), default=None)
        # Growing the input writes the last manifest again, with more partitions.
        candidates = {
            version: manifests.decode(
                version.format, _join(version, self._data.get(version, {})), stored
            )
            for version in whole
            if version.stream is None and version.offset == highest
        }
        if not candidates:
            self._current = {}
            return None
        version = max(candidates, key=lambda version: candidates[version].partitions)
        offsets = candidates[version].offsets
        if not offsets <= streams.keys():
            raise DamagedStateError(
                f"part of the state of {len(offsets)} streams is missing from it"
            )
        self._current = {None: version} | {
            streams[at].stream: streams[at] for at in sorted(offsets)
        }
        return candidates[version]

    def _write(self, name: str | None, offset: int, data: bytes) -> Iterator[Entry]:
        room = self._batch_bytes - _FRAMING_BYTES - len(msgspec.json.encode(name))
        most = min(max(room, _FRAMING_BYTES), CHUNK_BYTES)
        version = _Version(FORMAT, name, offset, zlib.crc32(data), math.ceil(len(data) / most))
        if name in self._current:
            self._others.add(self._current[name])
        self._current[name] = version
        self.end += version.chunks
        # The key alone decides the size, so writers under different limits cannot mix their chunks.
        size = math.ceil(len(data) / version.chunks)
        return ((version.key(n), data[n * size : (n + 1) * size]) for n in range(version.chunks))


def _mapped_if_large(chunk: bytes) -> bytes | mmap:
    """The allocator would keep a large chunk's memory after it is freed, but a mapping's goes."""
    if len(chunk) < _MAPPED_BYTES:
        return chunk
    pages = mmap(-1, len(chunk), access=ACCESS_COPY)
    pages.write(chunk)
    return pages


def _parse_key(key: bytes) -> tuple[_Version, int]:
    number = key[1:12].partition(b",")[0]
    if number.isdigit() and int(number) > FORMAT:
        raise RankdriftError(
            f"the stored state has format {int(number)}, and this rankdrift reads up to {FORMAT}: "
            "upgrade rankdrift to the release that wrote it"
        )
    try:
        version, stream, offset, digest, chunk, chunks = _decode_key(key)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedStateError(f"it holds the foreign key {key[:80]!r}") from None
    return _Version(version, stream, offset, digest, chunks), chunk


def _join(version: _Version, chunks: dict[int, bytes | mmap]) -> bytes:
    data = b"".join(chunk for _, chunk in sorted(chunks.items()))
    if zlib.crc32(data) != version.digest:
        raise DamagedStateError(f"the state of stream {version.stream!r} fails its checksum")
    return data
