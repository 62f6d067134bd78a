"""The stored form of a partition's state: versioned snapshots, made current by a manifest.

A checkpoint writes a new version of each changed stream, then a manifest that names the input
position they belong to. Recovery takes the highest manifest and, for each stream, the highest
whole version before that position. So a partition always comes back as it was at one offset,
whether its last checkpoint was cut short or a stalled worker wrote an older one late.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from rankdrift.engine.expiry import Timeline
from rankdrift.errors import RankdriftError

FORMAT = 1
CHUNK_BYTES = 512 * 1024

Entry = tuple[bytes, bytes | None]
"""A changelog record's key and value."""


class DamagedStateError(RankdriftError):
    """The changelog lacks part of what its manifest promises, or holds something else."""


class Manifest(msgspec.Struct):
    position: int
    topic_id: str
    partitions: int
    timeline: Timeline
    streams: int
    offset_sum: int
    """Of the streams' last offsets. With `streams`, it shows when a version has gone missing."""


class _Version(NamedTuple):
    stream: str | None  # None for a manifest
    offset: int
    digest: int
    chunks: int

    def key(self, chunk: int) -> bytes:
        return msgspec.json.encode(
            (FORMAT, self.stream, self.offset, self.digest, chunk, self.chunks)
        )


_decode_key = msgspec.json.Decoder(tuple[int, str | None, int, int, int, int]).decode


class Changelog:
    """One changelog partition: read it, `recover`, then write checkpoints."""

    def __init__(self) -> None:
        self._read: dict[_Version, dict[int, bytes]] = {}
        self._current: dict[str | None, _Version] = {}
        self._others: set[_Version] = set()
        """Superseded or unfinished versions that still need a tombstone."""
        self._floor = 0

    def read(self, key: bytes | None, value: bytes | None) -> None:
        version, chunk = _parse_key(key or b"")
        if value is not None:
            self._read.setdefault(version, {})[chunk] = value
        elif (chunks := self._read.get(version)) is not None:
            chunks.pop(chunk, None)
            if not chunks:
                del self._read[version]

    def recover(self) -> tuple[Manifest | None, dict[str, bytes]]:
        """The latest manifest and its streams' snapshots, from all that was read."""
        read, self._read = self._read, {}
        self._others = set(read)
        whole = [version for version, chunks in read.items() if len(chunks) == version.chunks]
        whole.sort(key=lambda version: version.offset)
        manifests = [version for version in whole if version.stream is None]
        if not manifests:
            return None, {}
        manifest = msgspec.json.decode(_join(manifests[-1], read), type=Manifest)
        self._floor = manifest.timeline.floor
        streams = {
            version.stream: version
            for version in whole
            if version.stream is not None and self._floor <= version.offset < manifest.position
        }
        offset_sum = sum(version.offset for version in streams.values())
        if len(streams) < manifest.streams or offset_sum < manifest.offset_sum:
            raise DamagedStateError(
                f"part of the state of {manifest.streams} streams is missing from it"
            )
        self._current = {None: manifests[-1]} | streams
        self._others.difference_update(self._current.values())
        return manifest, {name: _join(version, read) for name, version in streams.items()}

    def write_stream(self, name: str, offset: int, snapshot: bytes) -> Iterable[Entry]:
        return self._write(name, offset, snapshot)

    def write_manifest(self, manifest: Manifest) -> Iterable[Entry]:
        """Write only once every stream's entries are durable."""
        if manifest.timeline.floor > self._floor:
            self._floor = manifest.timeline.floor
            for name, version in list(self._current.items()):
                if name is not None and version.offset < self._floor:
                    self._others.add(self._current.pop(name))
        return self._write(None, manifest.position - 1, msgspec.json.encode(manifest))

    def tombstones(self) -> Iterator[Entry]:
        """Delete what no later recovery can need. Write only once the manifest is durable."""
        passed = self._current[None].offset
        for version in [version for version in self._others if version.offset <= passed]:
            self._others.remove(version)
            current = self._current.get(version.stream)
            # At the same offset it is ours, or that of a worker with other settings.
            if current is None or current.offset != version.offset:
                yield from ((version.key(chunk), None) for chunk in range(version.chunks))

    def _write(self, name: str | None, offset: int, data: bytes) -> list[Entry]:
        starts = range(0, len(data), CHUNK_BYTES)
        version = _Version(name, offset, zlib.crc32(data), len(starts))
        if name in self._current:
            self._others.add(self._current[name])
        self._current[name] = version
        return [
            (version.key(chunk), data[start : start + CHUNK_BYTES])
            for chunk, start in enumerate(starts)
        ]


def _parse_key(key: bytes) -> tuple[_Version, int]:
    number = key[1:].partition(b",")[0]
    if number.isdigit() and int(number) > FORMAT:
        raise RankdriftError(
            f"the stored state has format {int(number)}, and this rankdrift reads up to {FORMAT}: "
            "upgrade rankdrift to the release that wrote it"
        )
    try:
        _, stream, offset, digest, chunk, chunks = _decode_key(key)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedStateError(f"it holds the foreign key {key[:80]!r}") from None
    return _Version(stream, offset, digest, chunks), chunk


def _join(version: _Version, read: dict[_Version, dict[int, bytes]]) -> bytes:
    data = b"".join(chunk for _, chunk in sorted(read.pop(version).items()))
    if zlib.crc32(data) != version.digest:
        raise DamagedStateError(f"the state of stream {version.stream!r} fails its checksum")
    return data
