"""How a fetch's bytes become records."""

import pytest
from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from rankdrift.kafka.worker.faust_runtime.records import _Response, _WholeFetch

GZIP = 1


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
    (chunks,) = fetch
    records = [(r.offset, r.timestamp, r.key, r.value) for chunk in chunks for r in chunk]
    return records, fetch.next_fetch_offset


@pytest.mark.parametrize("codec", [0, GZIP])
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
