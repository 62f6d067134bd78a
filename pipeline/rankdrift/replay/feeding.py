"""Hands a file's events to the engine in batches, and ties each output to its line."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter, itemgetter
from typing import Any, Generic, TypeVar

from rankdrift.engine.admission import Admission
from rankdrift.files import FileEvent
from rankdrift.messages.outputs import Expired, Output

P = TypeVar("P", bound=Admission[Any])

_BATCH_BYTES = 1 << 18
_RECORD_BYTES = 64  # Added to each record, so that empty ones fill a batch too.
_offset = attrgetter("record.offset")


class Feeder(Generic[P]):
    """Keeps a partition for each place that the file names."""

    def __init__(self, new_partition: Callable[[FileEvent], P]) -> None:
        self.partitions: dict[tuple[str, int], P] = {}
        self._new_partition = new_partition
        self._pending: defaultdict[P, list[FileEvent]] = defaultdict(list)
        self._bytes = 0
        self.full = False

    def add(self, event: FileEvent) -> P | None:
        """Hold an event for its partition. None if its offset was passed, as dumps overlap."""
        place, record = (event.topic or event.kind, event.partition), event.record
        partition = self.partitions.get(place)
        if partition is None:
            partition = self.partitions[place] = self._new_partition(event)
        pending = self._pending[partition]
        if record.offset < (pending[-1].record.offset + 1 if pending else partition.position):
            return None
        pending.append(event)
        self._bytes += len(record.value or b"") + _RECORD_BYTES
        self.full = self._bytes >= _BATCH_BYTES
        return partition

    def flush(self) -> Iterator[tuple[int, Output]]:
        """Apply the events held. Returns each output after its line, in the order of learning."""
        outputs = []
        for partition, events in self._pending.items():
            for output in partition.apply([event.record for event in events]):
                # An expiry has the offset before that of the record which caused it.
                cause = output.offset + isinstance(output, Expired)
                event = events[bisect_left(events, cause, hi=len(events) - 1, key=_offset)]
                # A dump's offsets count within each partition, and other files may be sorted.
                outputs.append((event.line if event.topic else cause, event.line, output))
        self._pending.clear()
        self._bytes, self.full = 0, False
        return ((line, output) for _, line, output in sorted(outputs, key=itemgetter(0)))
