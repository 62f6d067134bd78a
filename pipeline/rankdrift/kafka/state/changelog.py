"""The stored form of a partition's state: versions of its streams, made current by a manifest.

A checkpoint writes each changed stream's new blocks and a head that names all its blocks. Then it
writes a manifest that names the heads and the input position they belong to. Recovery takes the
highest manifest. So a partition always comes back as it was at one offset, whether its last
checkpoint was cut short or a stalled worker wrote an older one late.

State depends on the records alone, so what one worker no longer needs at an offset, no other needs
at a later one. That is what makes a late tombstone harmless.
"""

import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from mmap import ACCESS_COPY, mmap

import msgspec

from rankdrift.errors import RankdriftError
from rankdrift.kafka.state import manifest as manifests
from rankdrift.kafka.state.manifest import DamagedStateError, Manifest, Stamp
from rankdrift.kafka.state.versions import (
    CHUNK_BYTES,
    Entry,
    Version,
    decode_head,
    encode_head,
    parse_key,
    version_of,
)
from rankdrift.messages.records import Record
from rankdrift.models.storage import Parts, join

_MOST_READINGS = 4
_MAPPED_BYTES = 64 * 1024


class Changelog:
    """One changelog partition: read it, `recover`, take its `snapshots`, then write checkpoints.

    So that recovery holds each stream once, reading keeps only its newest head. After a checkpoint
    that was cut short, that is not the one needed, and the log is read again.
    """

    def __init__(self, batch_bytes: int = 2 * CHUNK_BYTES) -> None:
        self.end = 0
        """The offset that its next entry gets, if nobody else has written."""
        self._batch_bytes = batch_bytes
        self._seen: dict[Version, set[int]] = {}
        self._data: dict[Version, dict[int, bytes | mmap]] = {}
        self._newest: dict[str, list[Version]] = {}
        self._wanted: set[Stamp] | None = None
        self._current: dict[str | None, Version] = {}
        """Each stream's head, and the manifest."""
        self._blocks: dict[str | None, dict[str, Version]] = {}
        """Those that each current head names."""
        self._heads: dict[str, bytes] = {}
        """The own bytes of each recovered head, until its snapshot is taken."""
        self._recovered: set[str] = set()
        """The streams that have not been written since recovery."""
        self._others: set[Version] = set()
        """Superseded or unfinished versions, which another worker may still need."""
        self._dropped: list[Version] = []
        """Blocks that a current head named, and that its successor does not."""

    def read(self, record: Record) -> None:
        version, chunk = parse_key(record.key or b"")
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
            whole = [version for version, seen in self._seen.items() if len(seen) == version.chunks]
            heads = [head for head in whole if head.stream is not None and not head.block]
            manifest = self._choose_manifest(whole, heads)
            stamps = manifest.stamps if manifest else set()
            heads = [head for head in heads if head.stamp in stamps]
            if all(map(self._holds, heads)):
                self._adopt(heads, len(stamps))
                return manifest
            self._seen, self._data, self._wanted = {}, {}, stamps
            for record in read_again():
                self.read(record)
        raise RankdriftError("the state kept changing while it was read; try again")

    def snapshots(self) -> Iterator[tuple[str, bytes]]:
        """Those of the recovered manifest, whole. Each is let go as it is taken."""
        for name in list(self._heads):
            blocks = {
                label.partition(" ")[2]: block.join(self._data.pop(block))
                for label, block in self._blocks[name].items()
            }
            yield name, join(self._heads.pop(name), blocks)

    def revision(self, name: str) -> int:
        return self._current[name].revision

    def write_stream(
        self, name: str, stamp: Stamp, parts: Parts, *, epoch: int, position: int
    ) -> Iterator[Entry]:
        """Its head, and the blocks that are not stored yet, for the checkpoint at `position`.

        A block's name stands for one content only within one `epoch` of the stream.
        """
        stored, blocks = self._blocks.get(name, {}), {}
        for short, read in parts.blocks.items():
            label = f"{epoch} {short}"
            block = stored.get(label)
            # A recovered block may have been written under other settings.
            if block is None or (name in self._recovered and block.digest != zlib.crc32(read())):
                data = read()
                block = version_of(data, name, (position - 1, 0), self._batch_bytes, label)
                self.end += block.chunks
                yield from block.entries(data)
            blocks[label] = block
        self._dropped += [block for label, block in stored.items() if blocks.get(label) != block]
        self._blocks[name] = blocks
        self._recovered.discard(name)
        yield from self._write(name, stamp, encode_head(parts.head, blocks.values()))

    def write_manifest(self, manifest: Manifest) -> Iterator[Entry]:
        """Write only once every stream's entries are durable."""
        if len(self._current) > len(manifest.steps) + (None in self._current):
            live = manifest.stamps
            for name, version in list(self._current.items()):
                if name is not None and version.stamp not in live:
                    self._others.add(self._current.pop(name))
                    self._dropped += self._blocks.pop(name).values()
                    self._recovered.discard(name)
        return self._write(None, (manifest.position - 1, 0), msgspec.json.encode(manifest))

    def tombstones(self, rewinding: Container[str | None] = ()) -> Iterator[Entry]:
        """Delete what no later recovery can need. Write only once the manifest is durable.

        A stream that is `rewinding` lacks blocks that a worker which has finished may name.
        """
        dead = {version for version in self._others if self._is_past(version, rewinding)}
        dead.update(self._dropped)
        self._others, self._dropped = self._others - dead, []
        for version in dead:
            self.end += version.chunks
            yield from version.tombstones()

    def _is_past(self, version: Version, rewinding: Container[str | None]) -> bool:
        stream = version.stream
        if version.offset > self._current[None].offset:
            return False
        if version.block:
            return stream not in rewinding and version.block not in self._blocks.get(stream, ())
        # Another worker's manifest may name a head of the current stamp, or of a later revision.
        current = self._current.get(stream)
        return current is None or current.offset != version.offset or version.stamp < current.stamp

    def _keeps(self, version: Version) -> bool:
        if version.stream is None or version.block:
            return True
        if self._wanted is not None:
            return version.stamp in self._wanted
        newest = self._newest.setdefault(version.stream, [version])
        if version.stamp > newest[0].stamp:
            while newest:
                self._data.pop(newest.pop(), None)
        elif version.stamp < newest[0].stamp:
            return False
        if version not in newest:
            newest.append(version)
        return True

    def _holds(self, version: Version) -> bool:
        return len(self._data.get(version, ())) == version.chunks

    def _choose_manifest(self, whole: list[Version], heads: list[Version]) -> Manifest | None:
        stored = [(head.stream or "", head.offset) for head in heads]
        highest = max((version.offset for version in whole if version.stream is None), default=None)
        # Growing the input writes the last manifest again, with more partitions.
        candidates = {
            version: manifests.decode(
                version.format, version.join(self._data.get(version, {})), stored
            )
            for version in whole
            if version.stream is None and version.offset == highest
        }
        if not candidates:
            self._current = {}
            return None
        self._current = {None: max(candidates, key=lambda version: candidates[version].partitions)}
        return candidates[self._current[None]]

    def _adopt(self, heads: list[Version], count: int) -> None:
        """Make these current, and let all else go. Of two with one stamp, the later is taken."""
        for head in sorted(heads, key=lambda head: head.offset):
            data, blocks = decode_head(head, head.join(self._data.pop(head)))
            if head.stream is not None and all(map(self._holds, blocks.values())):
                self._current[head.stream], self._blocks[head.stream] = head, blocks
                self._heads[head.stream] = data
        if len(self._blocks) < count:
            raise DamagedStateError(f"part of the state of {count} streams is missing from it")
        current = {*self._current.values()}.union(*(b.values() for b in self._blocks.values()))
        self._others = self._seen.keys() - current
        self._data = {kept: self._data[kept] for kept in current if kept.block}
        self._recovered = {name for name in self._current if name is not None}
        self._seen, self._newest = {}, {}

    def _write(self, name: str | None, stamp: Stamp, data: bytes) -> Iterator[Entry]:
        version = version_of(data, name, stamp, self._batch_bytes)
        if name in self._current:
            self._others.add(self._current[name])
        self._current[name] = version
        self.end += version.chunks
        return version.entries(data)


def _mapped_if_large(chunk: bytes) -> bytes | mmap:
    """The allocator would keep a large chunk's memory after it is freed, but a mapping's goes."""
    if len(chunk) < _MAPPED_BYTES:
        return chunk
    pages = mmap(-1, len(chunk), access=ACCESS_COPY)
    pages.write(chunk)
    return pages
