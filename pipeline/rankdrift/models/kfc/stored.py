"""KFC's snapshot: MessagePack, with arrays as little-endian bytes."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankdrift.errors import RankdriftError
from rankdrift.models.clock import Clock
from rankdrift.models.tally import Tally

FORMAT = 1


class _Versioned(msgspec.Struct):
    format: int


class Stored(_Versioned):
    """Arrays of the window hold its `count` examples, newest first, one to a column."""

    rho: float | None
    half_life_ms: float | None
    rule: str
    size: float | None
    scale: str

    events: int
    tallies: tuple[Tally, Tally, Tally]
    trust: bytes
    clock: Clock | None

    feature_count: int
    count: int
    labels: list[str]
    last_seen: bytes
    overall: bytes
    frame: bytes
    features: bytes
    votes: bytes
    weights: bytes


def pack(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def unpack(data: bytes, kind: type[np.generic], *shape: int) -> NDArray[Any]:
    return np.frombuffer(data, np.dtype(kind).newbyteorder("<")).astype(kind).reshape(shape)


def decode(data: bytes) -> Stored:
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).format
        if version > FORMAT:
            raise RankdriftError(
                f"the stored KFC state has format {version}, but this rankdrift reads up to "
                f"{FORMAT}: upgrade rankdrift"
            )
        return msgspec.msgpack.decode(data, type=Stored)
    except msgspec.DecodeError as error:
        raise damaged(error) from None


def damaged(cause: Exception) -> RankdriftError:
    return RankdriftError(f"the stored KFC state is damaged: {cause}")
