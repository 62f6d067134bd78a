"""Makes aiokafka hand over records cheaply, lazily and in bounded memory.

The Python that aiokafka runs for each record costs more than learning a ballot does. So the records
of its C parser are handed over directly; they have the fields of `Record`.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, groupby, islice
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords

from rankdrift.kafka.fetching import unpacking
from rankdrift.kafka.fetching.slices import Bulky
from rankdrift.messages.records import Record

CHUNK_RECORDS = 128

_HEAD = struct.Struct(">qiib4xh")  # base offset, length, leader epoch, magic, attributes
_PREAMBLE = 12  # the base offset and the length, which the length does not count
_BULKY_BYTES = 4 << 20  # A slice ends once this much has been unpacked for it.


class Unpacking(NamedTuple):
    """A partition's whole fetch. `epochs` has the first offset under each leader epoch."""

    chunks: Iterator[list[Record]]
    epochs: list[tuple[int, int]]


class _Batch(NamedTuple):
    parser: Any
    raw: memoryview
    codec: int


def fetch_in_chunks(record_bytes: int) -> None:
    """From now on, this process's aiokafka consumers return one `Unpacking` for a partition's
    fetch. Records of over `record_bytes` may be cut short."""
    fetcher.MemoryRecords = _Response
    fetcher.PartitionRecords = _WholeFetch
    _WholeFetch.record_bytes = max(record_bytes, _WholeFetch.record_bytes)


class _Response:
    """Stands in for `MemoryRecords`, and also keeps the bytes, which that class hides."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        records = MemoryRecords(data)
        self.has_next, self.next_batch = records.has_next, records.next_batch
        self.size_in_bytes = records.size_in_bytes


class _WholeFetch(fetcher.PartitionRecords):  # type: ignore[misc]
    next_fetch_offset: int
    record_bytes = unpacking.WHOLE_BYTES

    def _unpack_records(self) -> Iterator[Unpacking]:
        parsers = list(iter(self._records.next_batch, None))
        if not all(map(methodcaller("validate_crc"), parsers)):
            raise CorruptRecordException(f"Invalid CRC - {self._tp}")
        start = self.next_fetch_offset
        self.next_fetch_offset = max(start, parsers[-1].next_offset)
        data, at, batches, epochs = memoryview(self._records.data), 0, [], list[tuple[int, int]]()
        for parser in parsers:
            base, length, epoch, magic, attributes = _HEAD.unpack_from(data, at)
            if magic < 2:  # an old message set, which only aiokafka can unpack
                epoch, attributes = -1, 0
            if not epochs or epochs[-1][1] != epoch:
                epochs.append((base, epoch))
            raw, at = data[at : at + _PREAMBLE + length], at + _PREAMBLE + length
            batches.append(_Batch(parser, raw, attributes & unpacking.CODEC_BITS))
        if any(map(attrgetter("is_transactional"), parsers)):
            batches = [batch for batch in batches if self._holds_committed_records(batch.parser)]
        yield Unpacking(_chunks(start, batches, self.record_bytes), epochs)

    def _holds_committed_records(self, batch: Any) -> bool:
        """Applies `read_committed`. It must be called for each batch, in order."""
        if batch.producer_id is None:
            return True
        self._consume_aborted_up_to(batch.base_offset)
        if batch.is_control_batch:
            # Compaction leaves a control batch empty once its transaction's records are gone.
            marker = next(batch, None)
            if marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER:
                self._aborted_producers.discard(batch.producer_id)
            return False
        return not (batch.is_transactional and batch.producer_id in self._aborted_producers)


def _chunks(start: int, batches: list[_Batch], record_bytes: int) -> Iterator[list[Record]]:
    """The records from offset `start` on. A batch is unpacked when it is reached."""
    unpacked = 0
    for chunk, size in _sized_chunks(start, batches, record_bytes):
        unpacked += size
        if unpacked >= _BULKY_BYTES:
            chunk, unpacked = Bulky(chunk), 0
        yield chunk


def _sized_chunks(
    start: int, batches: list[_Batch], record_bytes: int
) -> Iterator[tuple[list[Record], int]]:
    for codec, run in groupby(batches, attrgetter("codec")):
        for group in ([batch] for batch in run) if codec else [list(run)]:
            try:
                parsers, size = [batch.parser for batch in group], 0
                if codec:
                    parsers[0], size = unpacking.unpack(group[0].raw)
                records = _records_from(start, chain.from_iterable(parsers))
                while chunk := list(islice(records, CHUNK_RECORDS)):
                    yield chunk, size
                    start, size = chunk[-1].offset + 1, 0
            # The C parser refuses a header's name that is not UTF-8, which brokers allow.
            except (unpacking.TooLargeError, UnicodeDecodeError):
                for batch in group:
                    yield from _streamed(start, batch, record_bytes)


def _records_from(start: int, records: Iterable[Record]) -> Iterator[Record]:
    """A fetch may begin in the middle of a producer's batch."""
    return dropwhile(lambda record: record.offset < start, records)


def _streamed(start: int, batch: _Batch, record_bytes: int) -> Iterator[tuple[list[Record], int]]:
    chunk, held = list[Record](), 0
    for record, size in unpacking.stream(batch.raw, record_bytes):
        if record.offset >= start:
            chunk.append(record)
            held += size
        if len(chunk) == CHUNK_RECORDS or held >= _BULKY_BYTES:
            yield chunk, held
            chunk, held = [], 0
    if chunk:
        yield chunk, held
