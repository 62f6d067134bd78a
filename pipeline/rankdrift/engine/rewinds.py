"""Lets a service finish rewinds in short steps, so that one stream's corrections stall no others.

Everything here decides only when a rewind is done, which changes no result. So records are told
apart by a rough look at their bytes, at little cost.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from rankdrift.engine.stream import Stream
from rankdrift.messages import changes
from rankdrift.messages.records import Record

STEP_WORDS = 1 << 15  # about 4,000 duels, or 10 ms
_MOST_CHANGES = 16  # A ban or a rename reads the whole journal, in about 10 ms for a million duels.

_corrects = re.compile(rb'"re(?:tract|places)"\s*:\s*[^n\s]').search


class _Upsert(msgspec.Struct):
    id: str | int
    upsert: bool


_decode_upsert = msgspec.json.Decoder(_Upsert).decode


def count_ready(
    records: list[Record],
    streams: Mapping[bytes | None, Stream[Any]],
    waiting: set[bytes],
    review: int | None,
) -> int:
    """How many records come before the first that needs a rewind to be finished.

    `waiting` holds the keys of the streams that are rewinding, and gains those that will be. The
    journals' room is reviewed after `review` records, which needs every rewind finished.
    """
    change_count, upserted = 0, set[tuple[bytes, str]]()
    for index, record in enumerate(records):
        key, value = record.key or b"", record.value or b""
        if index + 1 == review and waiting:
            return index
        if changes.is_change(key):
            key, change_count = key.removeprefix(changes.MARK), change_count + 1
            if change_count > _MOST_CHANGES or (key in waiting and b'"retire"' in value[:100]):
                return index
            corrects = True
        elif (ballot_id := _upserted_id(value)) is not None:
            stream = streams.get(key)
            corrects = (key, ballot_id) in upserted or bool(stream and stream.holds(ballot_id))
            upserted.add((key, ballot_id))
        else:
            corrects = bool(_corrects(value))
        if corrects:
            waiting.add(key)
        elif key in waiting:
            return index
    return len(records)


def _upserted_id(value: bytes) -> str | None:
    if b'"upsert"' in value:
        with suppress(ValueError, RecursionError):
            return str(_decode_upsert(value).id)
    return None
