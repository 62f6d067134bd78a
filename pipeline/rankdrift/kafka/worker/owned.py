"""An input partition while this worker owns it: first recovered, then kept up to date."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.engine.uploads import UPLOAD
from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.cursors import Cursor, Place
from rankdrift.kafka.fetching.slices import Slicer
from rankdrift.kafka.progress import encode_heartbeat
from rankdrift.kafka.state.changelog import Changelog
from rankdrift.kafka.state.manifest import Manifest, steps_and_revisions
from rankdrift.kafka.state.stored import naming_the_changelog
from rankdrift.kafka.state.versions import Entry
from rankdrift.kafka.topics import Topic, changelog, grow_advice, lost_records_advice
from rankdrift.messages.outputs import Corrected, Output
from rankdrift.messages.records import InputKind, Record, count_before
from rankdrift.models.storage import Parts
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

# Each correction may restart a rewind. After this long, records wait until the rewinds are over, so
# that their results are seen. A rewind of a full journal takes less, so most time goes to records.
_REWIND_PATIENCE_SECONDS = 10.0
_BEHIND_RECORDS = 10_000  # about one slice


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
        self.assigned_at = self.saved_at = self.turn_at = time.monotonic()
        self.recovered = self.announced = False
        self.cursor = Cursor()
        """Over the changelog until `recovered`, then over the input."""
        self.saved_position = 0
        self.unsaved: set[AnyStream] = set()
        self.published: dict[str, tuple[int, list[str]]] = {}
        """The offset and order of each stream's last consensus."""
        self.to_repeat: list[str] = []
        """The streams whose consensus is to be published again, although it has not changed."""
        self.withheld: dict[str, int] = {}
        """The streams whose consensus is owed, and the offset of the correction that caused it."""
        self.rewind_steps = 0
        self.credit = 0.0
        """The bytes that its next checkpoint may write, earned by waiting."""
        self._density: float | None = None
        self._saved_journals: dict[str, int] = {}
        self._gain: int | None = None
        self._rewinding_since: float | None = None
        self._slicer = Slicer(kind, settings)

    @property
    def reading(self) -> Place:
        return (self.topic.name, self.number) if self.recovered else self.changelog_place

    @property
    def changed(self) -> bool:
        moved = self.cursor.position > self.saved_position
        return self.recovered and bool(moved or self.unsaved or self.engine.touched)

    @property
    def has_work(self) -> bool:
        return bool(self.cursor.fetch or self.engine.rewinding)

    @property
    def behind(self) -> bool:
        """Whether it has a backlog, so that what it would publish now is soon out of date."""
        return self.cursor.lag >= _BEHIND_RECORDS

    def to_commit(self) -> tuple[int, str]:
        """The offset of its stored state, and metadata that says how far it really is.

        Neither passes a correction whose result has not been published.
        """
        shown = min(self.withheld.values(), default=self.cursor.position)
        return min(self.saved_position, shown), encode_heartbeat(shown)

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
                for name, stream in self.engine.streams.items():
                    stream.revision = self.changelog.revision(name)
                    self._saved_journals[name] = stream.journal_size
                # The state says where to resume. Committed offsets only inform lag monitors.
                self.cursor = Cursor(manifest.position, manifest.leader_epoch)
                self.source, self.saved_position = manifest.source, manifest.position
        self.recovered = True

    def resume(self) -> None:
        """Go on after a rebalance that left the partition with this worker."""
        self.cursor = Cursor(self.cursor.position, self.cursor.epoch)
        self.assigned_at, self.announced, self.to_repeat = time.monotonic(), False, []

    def apply_slice(self, seconds: float) -> list[Output]:
        """Work for about this long, on the cursor's fetch or on a rewind.

        A checkpoint may follow any slice. While records can be applied, a rewind gets as much time
        as they took, so neither starves. It gets none within a run of corrections, each of which
        may restart it.
        """
        started, position, outputs = time.monotonic(), self.cursor.position, []
        since = self._rewinding_since
        if self.cursor.fetch and (since is None or started < since + _REWIND_PATIENCE_SECONDS):
            outputs = self._apply_fetched(seconds if since is None else seconds / 2)
        now, last = time.monotonic(), outputs[-1] if outputs else None
        correcting = isinstance(last, Corrected) and last.offset == self.cursor.position - 1
        if self.cursor.position == position:
            self._catch_up(started + seconds)
        elif since is not None and not correcting:
            self._catch_up(now + (now - started))
        self._rewinding_since = (since or now) if self.engine.rewinding else None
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
        """About what a checkpoint would write: the heads, and what the journals have gained.

        Heads are judged by how the last ones compared with their streams' sizes. The gain is taken
        once, when the wait begins: journals that outgrow the rate would otherwise put the
        checkpoint off for as long as they grew. What they gain meanwhile becomes a debt.
        """
        if not self.changed:
            return 0.0
        streams, upload = self.unsaved_streams(), self.engine.upload
        if self._density is None and streams:
            largest = max(streams, key=lambda stream: stream.size)
            self._density = len(largest.parts().head) / largest.size
        heads = sum([stream.size for stream in streams]) * (self._density or 0)
        if self._gain is None:
            saved = self._saved_journals
            self._gain = sum([max(s.journal_size - saved.get(s.name, 0), 0) for s in streams])
        uploaded = len(upload.data) if upload and upload.last_offset >= self.saved_position else 0
        return heads + self._gain + uploaded

    def stream_entries(self) -> Iterator[Entry]:
        write = partial(self.changelog.write_stream, position=self.cursor.position)
        written = measured = 0
        for stream in self.unsaved_streams():
            parts, offset = stream.parts(), stream.last_offset
            written, measured = written + len(parts.head), measured + stream.size
            self._saved_journals[stream.name] = stream.journal_size
            # Without an epoch, nothing tells it from an earlier stream of its name.
            epoch = stream.epoch if stream.epoch >= 0 else -1 - offset
            yield from write(stream.name, (offset, stream.revision), parts, epoch=epoch)
        self._density = written / measured if measured else self._density
        if (upload := self.engine.upload) and upload.last_offset >= self.saved_position:
            yield from write(UPLOAD, (upload.last_offset, 0), Parts(upload.snapshot(), {}), epoch=0)

    def manifest_entries(self) -> Iterator[Entry]:
        engine, cursor = self.engine, self.cursor
        stamps = [(stream.last_offset, stream.revision) for stream in engine.streams.values()]
        stamps += [(engine.upload.last_offset, 0)] if engine.upload else []
        identity = self.topic.id, self.source, self.topic.partitions
        streams = steps_and_revisions(stamps)
        return self.changelog.write_manifest(
            Manifest(cursor.position, cursor.epoch, *identity, engine.shared, *streams)
        )

    def tombstones(self) -> Iterator[Entry]:
        return self.changelog.tombstones({stream.name for stream in self.engine.rewinding.values()})

    def mark_saved(self) -> None:
        self.saved_position, self._gain = self.cursor.position, None
        self.unsaved.clear()
        for name in self._saved_journals.keys() - self.engine.streams.keys():
            del self._saved_journals[name]

    def _apply_fetched(self, seconds: float) -> list[Output]:
        fetch = self.cursor.fetch
        assert fetch is not None
        if fetch.deleted and self.cursor.position > 0:
            self._report_lost(fetch.end)
        with self._slicer.slice(fetch.records, seconds, len(self.engine.streams)) as records:
            outputs = self._apply(records) if records else []
            applied = count_before(records, self.engine.position)
            fetch.records.put_back(records[applied:])
            del records[applied:]
        if records or not fetch.records:
            self.cursor.move_to(records[-1].offset + 1 if records else fetch.end)
        return outputs

    def _catch_up(self, deadline: float) -> None:
        while self.engine.rewinding:
            self.engine.catch_up()
            self.rewind_steps += 1
            if time.monotonic() > deadline:
                return

    def _apply(self, records: list[Record]) -> list[Output]:
        try:
            return self.engine.apply(records, until_rewind=True)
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
