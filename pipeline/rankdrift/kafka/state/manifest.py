"""The manifest: which versions of its streams make up a partition's state, and at which offset."""

from collections.abc import Iterable
from itertools import accumulate, pairwise, zip_longest

import msgspec
from msgspec import Struct

from rankdrift.engine.expiry import Timeline
from rankdrift.engine.partition import Shared
from rankdrift.kafka.fetching.cursors import NO_EPOCH

Stamp = tuple[int, int]
"""A stream's last offset and its revision. The records alone decide both, and neither falls."""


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
    revisions: list[int] = []
    """The streams' revisions, in the same order. It is empty if all are 0."""

    @property
    def stamps(self) -> set[Stamp]:
        return set(zip_longest(accumulate(self.steps), self.revisions, fillvalue=0))


def steps_and_revisions(stamps: Iterable[Stamp]) -> tuple[list[int], list[int]]:
    ordered = [(0, 0), *sorted(stamps)]
    steps = [later[0] - earlier[0] for earlier, later in pairwise(ordered)]
    revisions = [revision for _, revision in ordered[1:]]
    return steps, revisions if any(revisions) else []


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
    streams = steps_and_revisions((offset, 0) for offset in last.values())
    return Manifest(old.position, NO_EPOCH, *identity, Shared({0: old.timeline}), *streams)
