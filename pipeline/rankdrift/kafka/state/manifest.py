"""The manifest: which versions of its streams make up a partition's state, and at which offset."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import msgspec
from msgspec import Struct

from rankdrift.engine.expiry import Timeline
from rankdrift.engine.partition import Shared
from rankdrift.kafka.fetching.cursors import NO_EPOCH


class DamagedStateError(Exception):
    """The changelog lacks part of what its manifest promises, or holds something else."""


class Manifest(Struct):
    position: int
    leader_epoch: int
    topic_id: str
    source: str
    """The outputs' header: the topic's id as it was first seen, which a broker may not yet have."""
    partitions: int
    shared: Shared
    steps: list[int]
    """The differences between the streams' last offsets, in order. No two streams share one."""

    @property
    def offsets(self) -> set[int]:
        return set(accumulate(self.steps))


def steps_between(offsets: Iterable[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise([0, *sorted(offsets)])]


class _Format1(Struct):
    """Its streams were those whose last offset lay between the timeline's floor and `position`."""

    position: int
    topic_id: str
    partitions: int
    timeline: Timeline
    streams: int
    offset_sum: int


def decode(version: int, data: bytes, stored: Iterable[tuple[str, int]]) -> Manifest:
    """`stored` holds the name and offset of every whole version of a stream."""
    if version > 1:
        return msgspec.json.decode(data, type=Manifest)
    old = msgspec.json.decode(data, type=_Format1)
    last = {name: at for name, at in sorted(stored) if old.timeline.floor <= at < old.position}
    if len(last) < old.streams or sum(last.values()) < old.offset_sum:
        raise DamagedStateError(f"part of the state of {old.streams} streams is missing from it")
    identity = old.topic_id, old.topic_id, old.partitions
    shared, steps = Shared({0: old.timeline}), steps_between(last.values())
    return Manifest(old.position, NO_EPOCH, *identity, shared, steps)
