"""An input partition while this worker owns it: first recovered, then kept up to date."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator

from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.engine.uploads import UPLOAD
from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.cursors import Cursor, Place
from rankdrift.kafka.fetching.slices import Slicer
from rankdrift.kafka.progress import encode_heartbeat
from rankdrift.kafka.state.changelog import Changelog, Entry
from rankdrift.kafka.state.manifest import Manifest, steps_between
from rankdrift.kafka.state.stored import naming_the_changelog
from rankdrift.kafka.topics import Topic, changelog, grow_advice, lost_records_advice
from rankdrift.messages.outputs import Output
from rankdrift.messages.records import InputKind, Record
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)


class OwnedPartition:
    def __init__(
        self, kind: InputKind, number: int, topic: Topic, settings: Settings, batch_bytes: int
    ) -> None:
        self.kind = kind
        self.number = number
        self.topic = topic
        self.source = topic.id
        self.changelog_place = settings.connection.name(changelog(kind)), number
        self.engine = Partition(kind, number, settings)
        self.changelog = Changelog(batch_bytes)
        self.assigned_at = self.saved_at = time.monotonic()
        self.recovered = self.announced = False
        self.cursor = Cursor()
        """Over the changelog until `recovered`, then over the input."""
        self.saved_position = 0
        self.unsaved: set[AnyStream] = set()
        self.published: dict[str, tuple[int, list[str]]] = {}
        """The offset and order of each stream's last consensus."""
        self.credit = 0.0
        """The bytes that its next checkpoint may write, earned by waiting."""
        self._density: float | None = None
        self._slicer = Slicer(kind, settings)

    @property
    def reading(self) -> Place:
        return (self.topic.name, self.number) if self.recovered else self.changelog_place

    @property
    def changed(self) -> bool:
        return self.recovered and self.cursor.position > self.saved_position

    def to_commit(self) -> tuple[int, str]:
        """The offset of its stored state, and metadata that says how far it really is."""
        return self.saved_position, encode_heartbeat(self.cursor.position)

    def read_changelog(self) -> None:
        assert self.cursor.fetch is not None
        with naming_the_changelog(self.kind, self.changelog_place):
            for record in self.cursor.fetch.records:
                self.changelog.read(record)
        self.cursor.move_to(self.cursor.fetch.end)

    def finish_recovery(self, read_again: Callable[[], Iterable[Record]]) -> None:
        """Rebuild the streams, if the whole changelog has been read."""
        target = self.cursor.target
        if self.recovered or target is None or self.cursor.position < target:
            return
        self.changelog.end, self.cursor = self.cursor.position, Cursor()
        with naming_the_changelog(self.kind, self.changelog_place):
            if (manifest := self.changelog.recover(read_again)) is not None:
                self._check_topic(manifest)
                self.engine.restore(manifest.position, manifest.shared, self.changelog.snapshots())
                # The state says where to resume. Committed offsets only inform lag monitors.
                self.cursor = Cursor(manifest.position, manifest.leader_epoch)
                self.source, self.saved_position = manifest.source, manifest.position
        self.recovered = True

    def resume(self) -> None:
        """Go on after a rebalance that left the partition with this worker."""
        self.cursor = Cursor(self.cursor.position, self.cursor.epoch)
        self.assigned_at, self.announced = time.monotonic(), False

    def apply_slice(self, seconds: float) -> list[Output]:
        """Apply about this much of the cursor's fetch. A checkpoint may follow any slice."""
        fetch = self.cursor.fetch
        assert fetch is not None
        if fetch.deleted and self.cursor.position > 0:
            self._report_lost(fetch.end)
        with self._slicer.slice(fetch.records, seconds) as records:
            outputs = self._apply(records) if records else []
        self.cursor.move_to(records[-1].offset + 1 if records else fetch.end)
        return outputs

    def take_touched(self) -> list[AnyStream]:
        """The streams that changed since the last call. They stay `unsaved`."""
        touched = list(self.engine.touched)
        self.unsaved.update(touched)
        self.engine.touched.clear()
        return touched

    def unsaved_streams(self) -> list[AnyStream]:
        live = self.engine.streams
        self.unsaved = {stream for stream in self.unsaved if live.get(stream.name) is stream}
        return list(self.unsaved)

    def unsaved_bytes(self) -> float:
        """About what a checkpoint would write, by how the last one compared with its streams."""
        if not self.changed:
            return 0.0
        streams, upload = self.unsaved_streams(), self.engine.upload
        if self._density is None and streams:
            largest = max(streams, key=lambda stream: stream.size)
            self._density = len(largest.snapshot()) / largest.size
        uploaded = len(upload.data) if upload and upload.last_offset >= self.saved_position else 0
        return sum([stream.size for stream in streams]) * (self._density or 0) + uploaded

    def stream_entries(self) -> Iterator[Entry]:
        written = measured = 0
        for stream in self.unsaved_streams():
            snapshot = stream.snapshot()
            written, measured = written + len(snapshot), measured + stream.size
            yield from self.changelog.write_stream(stream.name, stream.last_offset, snapshot)
        self._density = written / measured if measured else self._density
        if (upload := self.engine.upload) and upload.last_offset >= self.saved_position:
            yield from self.changelog.write_stream(UPLOAD, upload.last_offset, upload.snapshot())

    def manifest_entries(self) -> Iterator[Entry]:
        engine, cursor = self.engine, self.cursor
        offsets = [stream.last_offset for stream in engine.streams.values()]
        offsets += [engine.upload.last_offset] if engine.upload else []
        identity = self.topic.id, self.source, self.topic.partitions
        return self.changelog.write_manifest(
            Manifest(
                cursor.position, cursor.epoch, *identity, engine.shared, steps_between(offsets)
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
        name, count = self.topic.name, self.topic.partitions
        if not self.topic.may_be(manifest.topic_id):
            raise RankdriftError(
                f"{name} was deleted and created again, so its offsets no longer match the state. "
                + lost_records_advice(self.kind)
            )
        if manifest.partitions != count:
            raise RankdriftError(
                f"{name} went from {manifest.partitions} to {count} partitions, which moves "
                f"streams away from their state: {grow_advice(count)}"
            )
