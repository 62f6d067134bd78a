"""Makes aiokafka hand over records cheaply, whatever their headers hold.

Its Python for each record costs as much as learning a ballot does. So it is shown each producer
batch as one record: it still checks CRCs and drops aborted transactions, and the batch is unpacked
by its C parser as the engine reads it. Those C records have the four fields of `Record`.

tests/kafka/test_faust_internals.py fails when an upgrade changes the code relied on here.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint_py

from rankdrift.messages.records import Record


class WholeBatch:
    def __init__(self, batch: Any, raw: memoryview) -> None:
        self.offset = batch.next_offset - 1
        self._batch = batch
        self._raw = raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator["WholeBatch"]:
        return iter((self,))

    def records(self) -> Iterator[Record]:
        try:
            yield from self._batch
        except UnicodeDecodeError:
            # A header's name is not UTF-8, which brokers allow. The records before it come a
            # second time, and are skipped by their offsets.
            yield from _without_headers(self._raw)


class _WholeBatches:
    def __init__(self, data: bytes) -> None:
        self._unread = memoryview(data)
        self._records = records = MemoryRecords(data)
        self.has_next, self.size_in_bytes = records.has_next, records.size_in_bytes

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        size = 12 + int.from_bytes(self._unread[8:12])  # an offset, a length, and that many bytes
        raw, self._unread = self._unread[:size], self._unread[size:]
        return batch if batch.is_control_batch else WholeBatch(batch, raw)


def fetch_whole_batches() -> None:
    """From now on, this process's aiokafka consumers return a `WholeBatch` for each record."""
    fetcher.MemoryRecords = _WholeBatches
    fetcher.PartitionRecords._consumer_record = lambda _self, _tp, whole: whole


def records_from(offset: int, batches: Iterable[WholeBatch]) -> Iterator[Record]:
    """A fetch may begin in the middle of a producer's batch."""
    records = chain.from_iterable(batch.records() for batch in batches)
    return dropwhile(lambda record: record.offset < offset, records)


def _without_headers(raw: memoryview) -> Iterator[Record]:
    batch = _DefaultRecordBatchPy(raw)
    batch._maybe_uncompress()
    data, end = batch._buffer, batch._pos
    while end < len(data):
        size, at = decode_varint_py(data, end)
        end = at + size
        time_delta, at = decode_varint_py(data, at + 1)
        offset_delta, at = decode_varint_py(data, at)
        key_and_value = []
        for _ in range(2):
            size, at = decode_varint_py(data, at)
            key_and_value.append(None if size < 0 else bytes(data[at : at + size]))
            at += max(size, 0)
        appended = batch.timestamp_type == batch.LOG_APPEND_TIME
        timestamp = batch.max_timestamp if appended else batch.first_timestamp + time_delta
        yield Record(batch.base_offset + offset_delta, timestamp, *key_and_value)
