"""A raw input record, before it is decoded."""

from typing import Literal

from msgspec import Struct

InputKind = Literal["rankings", "examples"]


class Record(Struct, gc=False):
    """What a broker or a file holds at one offset. `timestamp` is in epoch milliseconds."""

    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
