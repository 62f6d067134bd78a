"""A raw input record, before it is decoded."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct

InputKind = Literal["rankings", "examples"]


class Record(Struct, gc=False):
    """What a broker or a file holds at one offset. `timestamp` is in epoch milliseconds."""

    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None


def count_before(records: Sequence[Record], offset: int) -> int:
    """How many of these records, whose offsets rise, come before this offset."""
    return bisect_left(records, offset, key=attrgetter("offset"))
