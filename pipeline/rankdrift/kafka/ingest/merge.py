"""Merges partitions by time, and keeps each in the order of its offsets.

Whatever the times say, a correction goes after its ballot, which may be in another partition.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from rankdrift.kafka.ingest.positions import Position
from rankdrift.kafka.ingest.translation import Translation
from rankdrift.messages.times import EARLIEST_MS

HELD_BYTES = 48 << 20
"""For all of a source's partitions together."""

_RECORD_BYTES = 300  # about what Python's objects for one message take
# A run of up to this many wrong times does not upset the order. Each partition holds that many
# records back while it has a backlog, which is a few milliseconds of work.
_LOOKAHEAD = 512


class PartitionBuffer:
    """One partition's translated records, until they are due."""

    def __init__(self, room: int) -> None:
        self.position: Position | None = None
        """After the released records, or after the transaction markers that follow them."""
        self.end: Position | None = None
        """Where the partition ended, if no record has come since."""
        self.held: list[Translation] = []
        self.rounds = 0
        """How often `release` has run."""
        self.last_idle_round = -1
        self._times: list[int] = []
        self._ids: set[object] = set()
        self._room, self._bytes = room, 0

    def add(self, translation: Translation) -> bool:
        """Returns whether it is now full."""
        time = translation.time
        if time is None:
            time = self._times[-1] if self._times else EARLIEST_MS
        elif translation.id in self._ids:
            # A second snapshot's old times must not make the records before it look early.
            time = max(time, self._times[-1])
        elif translation.id is not None:
            self._ids.add(translation.id)
        self._times.append(time)
        self.held.append(translation)
        translation.round = self.rounds
        self.end = None
        self._bytes += _size(translation)
        return self._bytes > self._room and len(self.held) > 1

    @property
    def has_room(self) -> bool:
        return 2 * self._bytes <= self._room or len(self.held) < 2

    def due_times(self, *, idle: bool) -> NDArray[np.int64]:
        """When the first held records are due, in an order that never falls.

        A record dated after one that soon follows it is due with the next record that is not, so
        times from the future hold nothing up. That cannot be told for the last records, so they
        are left out until the partition is idle.
        """
        times = np.array(self._times, np.int64)
        count = len(times)
        if count < 2:
            return times[: count * idle]
        # One late record at the very end must not make all before it look early.
        padded = np.append(times, np.full(_LOOKAHEAD, times[-2:].max()))
        plausible = np.ones(count, bool)
        for power in range(_LOOKAHEAD.bit_length()):
            plausible &= times <= padded[1 << power :][:count]
        next_plausible = np.flatnonzero(plausible)[np.cumsum(plausible) - plausible]
        due = np.maximum.accumulate(times[next_plausible])
        return due if idle else due[: count - min(_LOOKAHEAD, count // 2)]

    def take(self, count: int) -> list[Translation]:
        taken = self.held[:count]
        del self.held[:count], self._times[:count]
        self._ids.difference_update(map(attrgetter("id"), taken))
        self._bytes = self._bytes - sum(map(_size, taken)) if self.held else 0
        if taken:
            self.position = Position(taken[-1].offset + 1, taken[-1].epoch)
        if self.end is not None and not self.held:
            self.position = self.end
        return taken


def _size(translation: Translation) -> int:
    """A rejection counts as eight messages. A record's messages mostly share one value."""
    if not (messages := translation.messages):
        return 8 * _RECORD_BYTES
    return len(messages[-1][1]) + _RECORD_BYTES * len(messages)


def new_buffers(partitions: Collection[int]) -> dict[int, PartitionBuffer]:
    return {number: PartitionBuffer(HELD_BYTES // len(partitions)) for number in sorted(partitions)}


def release(buffers: dict[int, PartitionBuffer], idle: Iterable[int]) -> list[Translation]:
    """Takes, in time order, the records that no partition can still precede."""
    idle = set(idle)
    due = {number: buffer.due_times(idle=number in idle) for number, buffer in buffers.items()}
    for number, buffer in buffers.items():
        if number in idle:
            buffer.last_idle_round = buffer.rounds
        buffer.rounds += 1
    if len(buffers) > 1 and any(r.corrects for buffer in buffers.values() for r in buffer.held):
        order = _order_with_corrections(buffers, {n: due[n].tolist() for n in due}, idle)
        runs = {n: iter(buffer.take(order.count(n))) for n, buffer in buffers.items()}
        return [next(runs[number]) for number in order]
    ends = [times[-1] if len(times) else EARLIEST_MS for n, times in due.items() if n not in idle]
    horizon = min(ends, default=np.iinfo(np.int64).max)
    due = {number: times[: times.searchsorted(horizon, "right")] for number, times in due.items()}
    taken = [record for number, times in due.items() for record in buffers[number].take(len(times))]
    order = np.argsort(np.concatenate([*due.values()]), kind="stable").tolist() if taken else []
    return [taken[index] for index in order]


def _order_with_corrections(
    buffers: dict[int, PartitionBuffer], due: dict[int, list[int]], idle: set[int]
) -> list[int]:
    """The partition of each record that can go now, in order. It is slower than a sort.

    A partition stands still while its next record corrects one that another partition holds.
    """
    if not all(times or number in idle for number, times in due.items()):
        return []
    corrected = {r.id for buffer in buffers.values() for r in buffer.held if r.corrects}
    places: defaultdict[object, list[tuple[int, int]]] = defaultdict(list)
    for number, buffer in buffers.items():
        for index, record in enumerate(buffer.held):
            if record.id in corrected:
                places[record.id].append((number, index))
    # In a keyed topic all of an id's records share a partition, so none waits for another.
    scattered = {key: found for key, found in places.items() if found[0][0] != found[-1][0]}
    taken, order = dict.fromkeys(buffers, 0), list[int]()

    def waits(number: int) -> bool:
        record = buffers[number].held[taken[number]]
        others = scattered.get(record.id, []) if record.corrects else []
        held = (buffers[n].held[i] for n, i in others if n != number and i >= taken[n])
        return any(not other.corrects or other.recorded < record.recorded for other in held)

    def is_read_past(record: Translation, number: int) -> bool:
        """Whether the others were read to their ends after it came, or as far as there is room."""
        others = (buffer for n, buffer in buffers.items() if n != number)
        return all(other.last_idle_round > record.round or not other.has_room for other in others)

    heads = sorted((times[0], number) for number, times in due.items() if times)
    while heads:
        # If all wait for each other, as when ids are reused, the earliest goes.
        place = next((place for place, (_, n) in enumerate(heads) if not waits(n)), 0)
        _, number = heads.pop(place)
        record = buffers[number].held[taken[number]]
        if record.corrects and not is_read_past(record, number):
            break
        order.append(number)
        taken[number] += 1
        if taken[number] < len(due[number]):
            insort(heads, (due[number][taken[number]], number))
        elif number not in idle:
            break
    return order
