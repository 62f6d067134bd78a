"""How a fetch's bytes become records."""

import tracemalloc

import pytest
from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from rankdrift.kafka.fetching.batches import _Response, _WholeFetch
from rankdrift.kafka.fetching.slices import Backlog
from rankdrift.settings.limits import Limits

GZIP, SNAPPY, LZ4, ZSTD = CODECS = range(1, 5)


class NotUtf8(str):
    def encode(self, *_):
        return b"caf\xe9"


def producer_batch(first, count, odd=(), codec=0):
    builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, -1, 1 << 20)
    for offset in range(first, first + count):
        headers = [(NotUtf8() if offset in odd else "plain", b"1")]
        builder.append(offset - first, 1000 + offset, b"s", b"%d" % offset, headers)
    return first.to_bytes(8) + bytes(builder.build())[8:]


def unpack(data, start):
    fetch = _WholeFetch("in[0]", _Response(data), [], start, None, None, True, READ_COMMITTED)
    ((chunks, _),) = fetch
    records = [(r.offset, r.timestamp, r.key, r.value) for chunk in chunks for r in chunk]
    return records, fetch.next_fetch_offset


@pytest.mark.parametrize("codec", [0, *CODECS])
@pytest.mark.parametrize("start", [0, 7])
@pytest.mark.parametrize("odd", [(), (0,), (3,), (128,), (200, 301), (300,), (599,)])
def test_each_record_comes_once_whatever_its_headers(odd, start, codec):
    batches = [(0, 300), (300, 1), (301, 299), (600, 5)]
    data = b"".join(producer_batch(*batch, odd, codec) for batch in batches)
    expected = [(offset, 1000 + offset, b"s", b"%d" % offset) for offset in range(start, 600)]
    assert unpack(data[:-9], start) == (expected, 600)  # a fetch may end in part of a batch


def test_a_damaged_batch_is_refused():
    with pytest.raises(CorruptRecordException):
        unpack(producer_batch(0, 3) + producer_batch(3, 3)[:-1] + b"?", 0)


def batch_of(first, codec, *records):
    builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, -1, 1 << 30)
    for number, (key, value, header) in enumerate(records):
        builder.append(number, 1000, key, value, [("h", header)])
    return first.to_bytes(8) + bytes(builder.build())[8:]


@pytest.mark.parametrize("codec", [GZIP, LZ4, ZSTD])
def test_no_slice_holds_much_however_far_its_fetch_unpacks(codec, monkeypatch):
    # A reader in an earlier test may have raised the limit for the whole process.
    monkeypatch.setattr(_WholeFetch, "record_bytes", Limits().record_bytes)
    limit, huge, large = _WholeFetch.record_bytes, bytes(70 << 20), bytes(3 << 20)
    small = b"s", b"v", b""
    data = batch_of(
        0, codec, small, (b"s", huge, b""), (huge, b"v", b""), (b"s", b"v", huge), small
    )
    one = batch_of(0, codec, (b"s", b"v", large))[8:]
    data += b"".join(first.to_bytes(8) + one for first in range(5, 45))
    tracemalloc.start()
    ((chunks, _),) = _WholeFetch("in[0]", _Response(data), [], 0, None, None, True, READ_COMMITTED)
    backlog, seen = Backlog(chunks), []
    while backlog:
        seen += [(len(r.key) > limit or len(r.value) > limit) for r in backlog.take(10**9)[0]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seen == [False, True, True, False, False] + [False] * 40
    assert peak < 64 << 20
