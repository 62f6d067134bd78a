"""An input partition while this worker owns it: first recovered, then kept up to date."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.errors import RankdriftError
from rankdrift.kafka.slices import Slicer
from rankdrift.kafka.topics import Topic, changelog, reset_advice
from rankdrift.kafka.worker.changelog import Changelog, DamagedStateError, Entry, Manifest
from rankdrift.kafka.worker.cursors import Cursor, Place
from rankdrift.messages.outputs import Output
from rankdrift.messages.records import InputKind, Record
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)


class OwnedPartition:
    def __init__(self, kind: InputKind, number: int, topic: Topic, settings: Settings) -> None:
        self.kind = kind
        self.number = number
        self.topic = topic
        self.changelog_topic = settings.connection.name(changelog(kind))
        self.engine = Partition(kind, number, settings)
        self.changelog = Changelog()
        self.assigned_at = time.monotonic()
        self.recovered = False
        self.cursor = Cursor()
        """Over the changelog until `recovered`, then over the input."""
        self.saved_position = 0
        self.committed_position: int | None = None
        self.unsaved: set[AnyStream] = set()
        self.published: dict[str, tuple[int, list[str]]] = {}
        """The offset and order of each stream's last consensus."""
        self._slicer = Slicer(kind, settings)

    @property
    def reading(self) -> Place:
        return self.topic.name if self.recovered else self.changelog_topic, self.number

    @property
    def changed(self) -> bool:
        return self.recovered and self.cursor.position > self.saved_position

    def read_changelog(self) -> None:
        assert self.cursor.fetch is not None
        with self._naming_the_changelog():
            for record in self.cursor.fetch.records:
                self.changelog.read(record.key, record.value)
        self.cursor.finish_fetch()

    def finish_recovery(self) -> bool:
        """Rebuild the streams if the whole changelog has been read. True if that happened now."""
        target = self.cursor.target
        if self.recovered or target is None or self.cursor.position < target:
            return False
        with self._naming_the_changelog():
            manifest, snapshots = self.changelog.recover()
        if manifest is not None:
            self._check_topic(manifest)
            self.engine.restore(manifest.position, manifest.timeline, snapshots)
        # The state says where to resume. Committed offsets only inform lag monitors.
        self.saved_position = self.engine.position
        self.cursor = Cursor(self.engine.position)
        self.recovered = True
        return True

    def apply_slice(self, seconds: float) -> list[Output]:
        """Apply about this much of the cursor's fetch. A checkpoint may follow any slice."""
        fetch = self.cursor.fetch
        assert fetch is not None
        if fetch.deleted and self.cursor.position > 0:
            self._report_lost(fetch.end)
        outputs = []
        with self._slicer.slice(fetch.records, seconds) as records:
            if records:
                outputs = self._apply(records)
                self.cursor.position = records[-1].offset + 1
        if not fetch.records:
            self.cursor.finish_fetch()
        return outputs

    def take_touched(self) -> list[AnyStream]:
        """The streams that changed since the last call. They stay `unsaved`."""
        touched = list(self.engine.touched)
        self.unsaved.update(touched)
        self.engine.touched.clear()
        return touched

    def unsaved_streams(self) -> list[AnyStream]:
        live = self.engine.streams
        return [stream for stream in self.unsaved if live.get(stream.name) is stream]

    def stream_entries(self) -> Iterator[Entry]:
        for stream in self.unsaved_streams():
            yield from self.changelog.write_stream(
                stream.name, stream.last_offset, stream.snapshot()
            )

    def manifest_entries(self) -> Iterator[Entry]:
        streams = self.engine.streams.values()
        yield from self.changelog.write_manifest(
            Manifest(
                position=self.cursor.position,
                topic_id=self.topic.id,
                partitions=self.topic.partitions,
                timeline=self.engine.timeline,
                streams=len(streams),
                offset_sum=sum([stream.last_offset for stream in streams]),
            )
        )

    def mark_saved(self) -> None:
        self.saved_position = self.cursor.position
        self.unsaved.clear()

    def _apply(self, records: list[Record]) -> list[Output]:
        try:
            return self.engine.apply(records)
        except Exception as error:
            raise RuntimeError(
                f"the engine failed in {self.topic.name}[{self.number}], offsets "
                f"{records[0].offset} to {records[-1].offset}"
            ) from error

    def _report_lost(self, end: int) -> None:
        self.engine.source.counts["lost"] += end - self.cursor.position
        logger.error(
            "%s[%d] offsets %d to %d were deleted before they were read; going on after "
            "them. Raise the topic's retention above the longest outage",
            *self.reading,
            self.cursor.position,
            end - 1,
        )

    def _check_topic(self, manifest: Manifest) -> None:
        if manifest.topic_id != self.topic.id:
            problem = "was deleted and created again, so its offsets no longer match the state"
        elif manifest.partitions != self.topic.partitions:
            problem = (
                f"went from {manifest.partitions} to {self.topic.partitions} partitions, "
                "which moves streams away from their state"
            )
        else:
            return
        raise RankdriftError(f"{self.topic.name} {problem}. {reset_advice(self.kind)}")

    @contextmanager
    def _naming_the_changelog(self) -> Iterator[None]:
        try:
            yield
        except DamagedStateError as error:
            raise RankdriftError(
                f"{self.changelog_topic}[{self.number}] is damaged: {error}. "
                + reset_advice(self.kind)
            ) from None
