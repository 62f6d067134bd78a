"""Makes aiokafka hand over records cheaply and lazily, whatever their headers hold.

Its Python for each record, or for each producer batch, costs more than learning a ballot does. Its
C parser does not, and the C records have the four fields of `Record`.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from operator import attrgetter, methodcaller
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

from rankdrift.messages.records import Record

CHUNK_RECORDS = 128


def fetch_in_chunks() -> None:
    """From now on, this process's aiokafka consumers return one "record" for a partition's whole
    fetch: an iterator over lists of its records."""
    fetcher.MemoryRecords = _Response
    fetcher.PartitionRecords = _WholeFetch


class _Response:
    """`MemoryRecords`, which does not give its bytes back."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        records = MemoryRecords(data)
        self.has_next, self.next_batch = records.has_next, records.next_batch
        self.size_in_bytes = records.size_in_bytes


class _WholeFetch(fetcher.PartitionRecords):  # type: ignore[misc]
    next_fetch_offset: int

    def _unpack_records(self) -> Iterator[Iterator[list[Record]]]:
        batches = list(iter(self._records.next_batch, None))
        if not all(map(methodcaller("validate_crc"), batches)):
            raise CorruptRecordException(f"Invalid CRC - {self._tp}")
        start = self.next_fetch_offset
        self.next_fetch_offset = max(start, batches[-1].next_offset)
        numbers: Sequence[int] = range(len(batches))
        if any(map(attrgetter("is_transactional"), batches)):
            numbers = [n for n in numbers if self._holds_committed_records(batches[n])]
            batches = [batches[n] for n in numbers]
        yield _chunks(start, batches, numbers, self._records.data)

    def _holds_committed_records(self, batch: Any) -> bool:
        """aiokafka's own steps for `read_committed`. Call for each batch in order."""
        if batch.producer_id is None:
            return True
        self._consume_aborted_up_to(batch.base_offset)
        if batch.is_control_batch:
            if self._contains_abort_marker(batch):
                self._aborted_producers.discard(batch.producer_id)
            return False
        return not (batch.is_transactional and batch.producer_id in self._aborted_producers)


def _chunks(
    start: int, batches: list[Any], numbers: Sequence[int], data: bytes
) -> Iterator[list[Record]]:
    """The records from offset `start` on. `numbers` says which of those in `data` the batches are.

    A batch is decompressed when it is reached, and freed when it is passed.
    """
    batches.append(None)
    batches.reverse()
    records = _records_from(start, iter(batches.pop, None))
    while True:
        chunk: list[Record] = []
        try:
            chunk.extend(islice(records, CHUNK_RECORDS))
        except UnicodeDecodeError:
            # A header's name is not UTF-8, which brokers allow. The Python parser takes over,
            # from the batch that failed.
            raw = list(_split(data))
            rest = (_LenientBatch(raw[n]) for n in numbers[-len(batches) :])
            records = _records_from(chunk[-1].offset + 1 if chunk else start, rest)
            if not chunk:
                continue
        if not chunk:
            return
        start = chunk[-1].offset + 1
        yield chunk


def _records_from(start: int, batches: Iterable[Any]) -> Iterator[Record]:
    """A fetch may begin in the middle of a producer's batch."""
    return dropwhile(lambda record: record.offset < start, chain.from_iterable(batches))


def _split(data: bytes) -> Iterator[memoryview]:
    unread = memoryview(data)
    while unread:
        size = 12 + int.from_bytes(unread[8:12])  # an offset, a length, and that many bytes
        yield unread[:size]
        unread = unread[size:]


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def __iter__(self) -> "_LenientBatch":
        self._maybe_uncompress()
        self._buffer = _NamelessHeaders(self._buffer)
        return self


class _NamelessHeaders(bytearray):
    """The parser decodes a slice of its buffer for a header's name, and for nothing else."""

    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _NamelessHeaders(part) if isinstance(at, slice) else part

    def decode(self, *_: Any, **__: Any) -> str:
        return ""
