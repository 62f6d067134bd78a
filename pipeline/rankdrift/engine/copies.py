"""A stream as it is exported or moved: its last snapshot, and the records that came after it.

Both stay as they were stored. Only the worker that takes the copy opens the one and learns the
others, so the settings of the command that carries it cannot change it.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from rankdrift.messages import changes
from rankdrift.messages.outputs import Stay
from rankdrift.messages.records import Record

MOST_RECORD_BYTES = 64 << 20
"""Far above what brokers take. A copy holds a longer record cut short."""
MOST_BATCH_BYTES = 2 * MOST_RECORD_BYTES
# A worker learns a batch without a pause. This is a few thousand records.
_BATCH_BYTES = 512 << 10


class _Carried(Struct, array_like=True, gc=False):
    timestamp: int | None
    is_change: bool
    value: bytes | None


@dataclass
class StreamCopy:
    snapshot: bytes = b""
    """Empty if no worker has saved the stream."""
    _sealed: list[bytes] = field(default_factory=list)
    _open: list[_Carried] = field(default_factory=list)
    _open_bytes: int = 0

    @property
    def part_count(self) -> int:
        return 1 + len(self._sealed) + bool(self._open)

    def parts(self) -> Iterator[bytes]:
        """The snapshot, and then each batch of records."""
        yield self.snapshot
        yield from map(zlib.decompress, self._sealed)
        if self._open:
            yield msgspec.msgpack.encode(self._open)

    def add_record(self, record: Record) -> None:
        self._open.append(_Carried(record.timestamp, changes.is_change(record.key), record.value))
        self._open_bytes += len(record.value or b"") + 16
        if self._open_bytes >= _BATCH_BYTES:
            self._seal()

    def add_batch(self, batch: bytes) -> None:
        self._seal()
        self._sealed.append(zlib.compress(batch, 1))

    def pieces(
        self, most_bytes: int, moved_from: Sequence[Stay] = (), *, moving: bool = False
    ) -> Iterator[changes.Piece]:
        """The changes that import it."""
        crc = 0
        for number, part in enumerate(self.parts()):
            crc = zlib.crc32(part, crc)
            for start in range(0, len(part) or 1, most_bytes):
                yield changes.Piece(
                    size=len(part),
                    crc=crc,
                    start=start,
                    data=part[start : start + most_bytes],
                    moving=moving,
                    part=number,
                    parts=self.part_count,
                    moved_from=list(moved_from),
                )

    def _seal(self) -> None:
        """Batches are held compressed, as a backlog can be long."""
        if self._open:
            self._sealed.append(zlib.compress(msgspec.msgpack.encode(self._open), 1))
            self._open, self._open_bytes = [], 0


def records_of(stream: str, batch: bytes, first_offset: int) -> list[Record]:
    """Raises ValueError if the batch is damaged."""
    key, carried = stream.encode(), msgspec.msgpack.decode(batch, type=list[_Carried])
    return [
        Record(offset, record.timestamp, changes.MARK * record.is_change + key, record.value)
        for offset, record in enumerate(carried, first_offset)
    ]
