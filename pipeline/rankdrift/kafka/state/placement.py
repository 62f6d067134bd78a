"""Which partition a stream's producers send it to."""

import zlib
from collections.abc import Callable, Collection, Mapping
from typing import Literal

from aiokafka.partitioner import murmur2

from rankdrift.errors import UsageError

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
    held: Mapping[str, Collection[int]],
    counts: Collection[int],
    partitions: int,
    given: Partitioner | None,
) -> tuple[dict[str, int], set[Partitioner]]:
    """Each stream's partition among so many `partitions`, and the partitioners that say so.

    Producers sent the streams to the partitions that they are `held` on, while the topic had one of
    `counts`. Unless a partitioner is `given`, those that explain this must all agree.
    """

    def explaining(stream: str) -> set[Partitioner]:
        return {
            partitioner
            for partitioner in _HASHES
            if any(partition_of(stream, partitioner, count) in held[stream] for count in counts)
        }

    fitting = {stream: {given} if given else explaining(stream) for stream in held}
    common = set(_HASHES).intersection(*fitting.values())
    homes: dict[str, int] = {}
    used: set[Partitioner] = set()
    for stream, fits in fitting.items():
        candidates = common or fits
        choices = {partition_of(stream, partitioner, partitions) for partitioner in candidates}
        if not choices:  # with as many partitions as before, any partitioner leaves it in place
            choices = set(held[stream] if {*counts} == {partitions} else range(partitions))
        if len(choices) > 1:
            raise UsageError(
                f"cannot tell where the producers will send {stream!r}, so nothing was changed. "
                "Pass --partitioner: murmur2 for Java, aiokafka and rankdrift, crc32 for "
                "librdkafka, confluent-kafka and kcat, or fnv1a for Sarama"
            )
        homes[stream] = choices.pop()
        used |= candidates
    return homes, used
