"""Merges partitions by time, and keeps each in the order of its offsets."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from rankdrift.kafka.ingest.translation import Translation
from rankdrift.messages.times import EARLIEST_MS

HELD_BYTES = 48 << 20
"""For all of a source's partitions together."""

_RECORD_BYTES = 300


class Lane:
    """One partition's translated records, until they are due."""

    def __init__(self, room: int) -> None:
        self.position: int | None = None
        """The offset after those released, or after the markers that follow them."""
        self.end: int | None = None
        """Where the partition ended, if no record has come since."""
        self.held: list[Translation] = []
        self._times: list[int] = []
        self._room, self._bytes = room, 0

    def add(self, translation: Translation) -> bool:
        """Returns whether it is now full."""
        time = translation.time
        if time is None:
            time = self._times[-1] if self._times else EARLIEST_MS
        self._times.append(time)
        self.held.append(translation)
        self.end = None
        self._bytes += _size(translation)
        return self._bytes > self._room and len(self.held) > 1

    @property
    def has_room(self) -> bool:
        return 2 * self._bytes <= self._room or len(self.held) < 2

    def due_times(self, *, idle: bool) -> NDArray[np.int64]:
        """They never fall. A record is due no later than the next, so one wild time holds up
        nothing; and so the last one's is not known until the partition is idle.
        """
        times = np.array(self._times + self._times[-1:] * idle, np.int64)
        return np.maximum.accumulate(np.minimum(times[:-1], times[1:]))

    def take(self, count: int) -> list[Translation]:
        taken = self.held[:count]
        del self.held[:count], self._times[:count]
        self._bytes = self._bytes - sum(map(_size, taken)) if self.held else 0
        if taken:
            self.position = taken[-1].offset + 1
        if self.end is not None and not self.held:
            self.position = self.end
        return taken


def _size(translation: Translation) -> int:
    return len(translation.value) + _RECORD_BYTES * (len(translation.keys) or 8)


def new_lanes(partitions: Collection[int]) -> dict[int, Lane]:
    return {number: Lane(HELD_BYTES // len(partitions)) for number in sorted(partitions)}


def release(lanes: dict[int, Lane], idle: Iterable[int]) -> list[Translation]:
    """Take, in time order, all that no partition can still undercut."""
    idle = set(idle)
    due = {number: lane.due_times(idle=number in idle) for number, lane in lanes.items()}
    ends = [own[-1] if len(own) else EARLIEST_MS for n, own in due.items() if n not in idle]
    horizon = min(ends, default=np.iinfo(np.int64).max)
    times = [own[: own.searchsorted(horizon, "right")] for own in due.values()]
    taken = [
        t for lane, own in zip(lanes.values(), times, strict=True) for t in lane.take(len(own))
    ]
    order = np.argsort(np.concatenate(times), kind="stable").tolist() if taken else []
    return [taken[index] for index in order]
