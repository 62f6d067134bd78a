"""Unpacks one producer batch, which may be thousands of times larger than it was fetched."""

import gzip
import io
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import lz4.frame
from aiokafka.codec import snappy_decode
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.util import decode_varint_py

from rankdrift.messages.records import Record

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

WHOLE_BYTES = 4 << 20
"""A batch that unpacks to more is read as a stream."""
CODEC_BITS = 0b111

# The base offset, attributes, first and latest timestamp, and the number of records
_HEAD = struct.Struct(">q13xh4xqq14xi")
_ATTRIBUTES_END = 23
_APPEND_TIME_BIT = 0b1000
_MOST_HEADERS = 64
_varint: Callable[[bytearray, int], tuple[int, int]] = decode_varint_py

# By codec. Snappy has no stream, and needs none: it packs no tighter than about 20 to 1.
_OPENERS: list[Callable[[io.BytesIO], Any]] = [
    lambda packed: packed,
    gzip.open,
    lambda packed: io.BytesIO(snappy_decode(packed.getbuffer())),
    lz4.frame.open,
    zstd.open,
]


class TooLargeError(Exception):
    pass


class Fetched(Record, gc=False):
    """A record with its headers, as aiokafka's C records are."""

    headers: list[tuple[str, bytes | None]]


def unpack(batch: memoryview) -> tuple[Any, int]:
    """For aiokafka's C parser, with its unpacked size. Raises `TooLargeError`."""
    body = _open(batch).read(WHOLE_BYTES + 1)
    if len(body) > WHOLE_BYTES:
        raise TooLargeError
    head = bytearray(batch[: _HEAD.size])
    head[_ATTRIBUTES_END - 1] &= ~CODEC_BITS
    return DefaultRecordBatch(bytes(head) + body), len(body)


def stream(batch: memoryview, most_bytes: int) -> Iterator[tuple[Fetched, int]]:
    """Each record, with its size in memory. A key or value of over `most_bytes` may be cut short,
    but it stays longer than that, so it is still rejected as too large.
    """
    base, attributes, first_time, last_time, count = _HEAD.unpack_from(batch)
    body = _open(batch)
    for _ in range(count):
        length = _read_length(body)
        data = bytearray(body.read(min(length, 2 * most_bytes + 2048)))
        if length > len(data):
            body.seek(length - len(data), io.SEEK_CUR)
        delay, at = _varint(data, 1)
        number, at = _varint(data, at)
        time = last_time if attributes & _APPEND_TIME_BIT else first_time + delay
        record = Fetched(base + number, time, None, None, [])
        with suppress(IndexError):  # The rest of the record was cut off.
            record.key, at = _field(data, at)
            record.value, at = _field(data, at)
            headers, at = _varint(data, at)
            for _ in range(min(headers, _MOST_HEADERS)):
                name, at = _field(data, at)
                value, at = _field(data, at)
                record.headers.append(((name or b"").decode(errors="replace"), value))
        yield record, len(data)


def _open(batch: memoryview) -> Any:
    return _OPENERS[batch[_ATTRIBUTES_END - 1] & CODEC_BITS](io.BytesIO(batch[_HEAD.size :]))


def _read_length(body: Any) -> int:
    digits = bytearray(body.read(1))
    while digits[-1] & 0x80:
        digits += body.read(1)
    return _varint(digits, 0)[0]


def _field(data: bytearray, at: int) -> tuple[bytes | None, int]:
    length, at = _varint(data, at)
    return (None, at) if length < 0 else (bytes(data[at : at + length]), at + length)
