"""Hands a file's events to the engine in batches, and ties each output to its line."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter, itemgetter

import msgspec

from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.files import FileEvent
from rankdrift.messages.outputs import Expired, Output
from rankdrift.settings.load import PerStream, Settings
from rankdrift.settings.stream import StreamSettings

_MOST_JOURNAL_BALLOTS = 100_000_000  # the most that the setting allows
_BATCH_BYTES = 1 << 18
_RECORD_BYTES = 64  # Added to each record, so that empty ones fill a batch too.
_offset = attrgetter("record.offset")


def with_whole_journals(settings: Settings, *, unless_set: bool = False) -> Settings:
    """The settings for a file, whose ids, corrections and fits reach back to its first line."""
    streams = settings.streams

    def lifted(stream: StreamSettings) -> StreamSettings:
        overridden = stream.journal_ballots != streams.default.journal_ballots
        if unless_set and (overridden or "journal_ballots" in settings.given):
            return stream
        return msgspec.structs.replace(stream, journal_ballots=_MOST_JOURNAL_BALLOTS)

    overrides = tuple((glob, lifted(stream)) for glob, stream in streams.overrides)
    return replace(settings.for_a_file(), streams=PerStream(lifted(streams.default), overrides))


class Feeder:
    """Keeps a partition for each place that the file names. A dump's may have other settings."""

    def __init__(self, settings: Settings, dump_settings: Settings | None = None) -> None:
        self.partitions: dict[tuple[str, int], Partition] = {}
        self._settings, self._dump_settings = settings, dump_settings or settings
        self._pending: defaultdict[Partition, list[FileEvent]] = defaultdict(list)
        self._bytes = 0
        self.full = False

    def add(self, event: FileEvent) -> Partition | None:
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

    def streams(self) -> list[AnyStream]:
        return [
            partition.streams[name]
            for _, partition in sorted(self.partitions.items())
            for name in sorted(partition.streams)
        ]

    def _new_partition(self, event: FileEvent) -> Partition:
        settings = self._settings
        if event.topic is not None:
            prefix = event.topic.removesuffix(event.kind)
            connection = msgspec.structs.replace(settings.connection, prefix=prefix)
            settings = replace(self._dump_settings, connection=connection)
        return Partition(event.kind, event.partition, settings)
