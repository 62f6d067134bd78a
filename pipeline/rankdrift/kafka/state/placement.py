"""Which partition a stream's producers send it to."""

import zlib
from collections.abc import Callable, Collection, Mapping
from typing import Literal

from aiokafka.partitioner import murmur2

Partitioner = Literal["murmur2", "crc32", "fnv1a"]


def _fnv1a(key: bytes) -> int:
    digest = 0x811C9DC5
    for byte in key:
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return min(digest, 2**32 - digest)  # Sarama drops the sign


_HASHES: dict[Partitioner, Callable[[bytes], int]] = {
    "murmur2": lambda key: murmur2(key) & 0x7FFFFFFF,
    "crc32": zlib.crc32,
    "fnv1a": _fnv1a,
}


def partition_of(stream: str, partitioner: Partitioner, partitions: int) -> int:
    return _HASHES[partitioner](stream.encode()) % partitions


def place(
    held: Mapping[str, Collection[int]], among: int, partitions: int, given: Partitioner | None
) -> dict[str, tuple[int, Partitioner | None]]:
    """The new partition of streams that are `held` on some `among` so many, and its partitioner.

    Unless one is `given`, it is the one that explains where most streams are, or else any that
    explains this one. With none, a stream stays where it is if it can.
    """

    def explains(partitioner: Partitioner, stream: str) -> bool:
        return partition_of(stream, partitioner, among) in held[stream]

    likeliest = sorted(_HASHES, key=lambda own: -sum(explains(own, stream) for stream in held))
    places: dict[str, tuple[int, Partitioner | None]] = {}
    for stream, own in held.items():
        # Producers may already have sent it to a new partition.
        fitting = (
            other
            for other in likeliest
            if explains(other, stream) or partition_of(stream, other, partitions) in own
        )
        if partitioner := given or next(fitting, None):
            places[stream] = partition_of(stream, partitioner, partitions), partitioner
        else:
            places[stream] = min(own) % partitions, None
    return places
