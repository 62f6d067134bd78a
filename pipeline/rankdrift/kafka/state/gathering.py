"""Copies each stream as it is now: its last checkpoint, and the records that came after it.

There is one copy wherever those records went, so a stream that more partitions have moved, or that
is split, comes out whole. Nothing is learned here.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import assert_never

from rankdrift.engine import uploads
from rankdrift.engine.copies import StreamCopy
from rankdrift.engine.inspection import open_as_stored
from rankdrift.engine.partition import AnyStream
from rankdrift.engine.uploads import UPLOAD, Upload
from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.cursors import Cursor, TruncatedError
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topics import Topic, changelog
from rankdrift.messages import changes
from rankdrift.messages.outputs import Stay
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.rejections import BadRecordError

_LONGEST_NAME_BYTES = 4096  # the most that `max_id_bytes` can be


@dataclass
class GatheredStream:
    kind: InputKind
    name: str
    home: int
    """The partition of its largest part."""
    epoch: int = -1
    starts: dict[int, int] = field(default_factory=dict)
    """Each partition that it is on, with the first offset that its snapshot does not cover."""
    copy: StreamCopy | None = None
    """None if it was deleted, or if its import has not ended."""
    moved_from: list[Stay] = field(default_factory=list)
    upload: Upload | None = None
    _arriving: StreamCopy | None = None
    _skips_move: bool = False

    def take(self, record: Record, *, growing: bool) -> None:
        """Add a record to the copy. A change that replaces the whole stream replaces the copy."""
        if not changes.is_change(record.key):
            self.copy = self.copy or StreamCopy()
            self.copy.add_record(record)
            return
        change = changes.decode_change(record.value)
        if isinstance(change, changes.Retire | changes.Correction):
            if self.copy:
                self.copy.add_record(record)
            return
        match change:
            case changes.Delete():
                self.copy, self.moved_from = None, []
            case changes.Leave():
                pass  # the stream goes on, on another partition
            case changes.Piece():
                # While growing, an earlier attempt's move is skipped if we hold what it moved.
                if change.part == change.start == 0:
                    self._skips_move = growing and bool(self.starts)
                if not (change.moving and self._skips_move):
                    self._take_piece(change, record.offset)
            case _:
                assert_never(change)

    def start_from(self, copy: StreamCopy) -> AnyStream | None:
        """Returns what its snapshot holds."""
        stream = open_as_stored(self.kind, self.name, copy.snapshot) if copy.snapshot else None
        self.copy, self.moved_from = copy, stream.moved_from if stream else []
        return stream

    def _take_piece(self, piece: changes.Piece, offset: int) -> None:
        upload = self.upload = uploads.extended(self.upload, self.name, piece, offset)
        if not piece.ends_part:
            return
        if piece.part:
            self._arriving = self._arriving or StreamCopy(upload.state)
            self._arriving.add_batch(bytes(upload.data))
        else:
            self._arriving = StreamCopy(bytes(upload.data))
        self.upload = None if piece.ends_import else upload.for_next_part(b"")
        if piece.ends_import:
            with suppress(RankdriftError):  # a worker refuses what cannot be opened
                self.start_from(self._arriving)
                if piece.moved_from is not None:
                    self.moved_from = piece.moved_from


class Gathering:
    """One input's streams, or those of them that are `named`."""

    def __init__(
        self,
        reader: Reader,
        kind: InputKind,
        topics: dict[str, Topic],
        warn: Callable[[str], None],
        *,
        named: Collection[str] = (),
        growing_to: int = 0,
    ) -> None:
        self.kind, self.topic = kind, topics[kind]
        self.placed_among = self.topic.partitions
        """The partitions that there were when the streams were saved."""
        self._reader, self._warn, self._named = reader, warn, set(named)
        self._name_bytes = _LONGEST_NAME_BYTES
        self._streams: dict[str, GatheredStream] = {}
        places = [(self.topic.name, number) for number in range(self.topic.partitions)]
        self._cursors = {number: Cursor() for _, number in places}
        self._read_checkpoints(topics[changelog(kind)])
        spans = reader.spans(places)
        self.ends = {number: end for (_, number), (_, end) in spans.items()}
        starts = self._starts({number: first for (_, number), (first, _) in spans.items()})
        growing = self.placed_among < max(self.topic.partitions, growing_to)
        tails = [self._tail(number, start) for number, start in starts.items()]
        for record, number, stream in heapq.merge(*tails, key=lambda at: at[0].timestamp or 0):
            with suppress(BadRecordError):  # a change that a worker refuses too
                stream.take(record, growing=growing)
            stream.starts.setdefault(number, self._saved(number))

    def __iter__(self) -> Iterator[tuple[GatheredStream, StreamCopy]]:
        return ((s, s.copy) for _, s in sorted(self._streams.items()) if s.copy is not None)

    def _read_checkpoints(self, log: Topic) -> None:
        parts: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        under_way, name_limits = [], []
        for number, manifest, stored in stored_partitions(self._reader, self.kind, log):
            self.placed_among = min(self.placed_among, manifest.partitions)
            name_limits.append(manifest.shared.max_id_bytes or _LONGEST_NAME_BYTES)
            if self.topic.may_be(manifest.topic_id):
                self._cursors[number] = Cursor(manifest.position, manifest.leader_epoch)
            for name, snapshot in stored.snapshots():
                if name == UPLOAD:
                    under_way.append((number, Upload.restore(snapshot)))
                elif self._wants(name):
                    parts[name][number] = snapshot
        self._name_bytes = max(name_limits, default=_LONGEST_NAME_BYTES)
        self._streams = {name: self._joined(name, snapshots) for name, snapshots in parts.items()}
        for number, upload in under_way:
            if self._wants(name := upload.stream):
                new = GatheredStream(self.kind, name, number)
                self._streams.setdefault(name, new).upload = upload

    def _joined(self, name: str, snapshots: dict[int, bytes]) -> GatheredStream:
        """The largest part's snapshot is kept, and the others' records are read again."""
        parts = {number: GatheredStream(self.kind, name, number) for number in snapshots}
        events = dict.fromkeys(parts, 0)
        for number, part in parts.items():
            if saved := part.start_from(StreamCopy(snapshots[number])):
                # Counting finishes any rewind, so it is done only if there is a choice to make.
                events[number] = saved.model.events if len(parts) > 1 else 0
                part.epoch = saved.epoch
        largest = max(parts.values(), key=lambda part: (events[part.home], len(part.moved_from)))
        starts = {number: part.epoch for number, part in parts.items()}
        starts[largest.home] = self._saved(largest.home)
        for stay in largest.moved_from:
            if stay.partition in starts:
                starts[stay.partition] = max(starts[stay.partition], stay.last + 1)
        largest.starts = starts
        return largest

    def _starts(self, firsts: dict[int, int]) -> dict[int, int]:
        """The offset from which each partition must be read."""
        starts = {number: self._saved(number) for number in self._cursors}
        for stream in self._streams.values():
            for number, start in stream.starts.items():
                if start < firsts[number] and number != stream.home:
                    self._warn(
                        f"stream {stream.name!r} has a smaller part on partition {number}, whose "
                        "oldest records are gone: they are left out"
                    )
                stream.starts[number] = self._saved(number) if start < 0 else start
                starts[number] = min(starts[number], stream.starts[number])
        return starts

    def _tail(self, number: int, start: int) -> Iterator[tuple[Record, int, GatheredStream]]:
        saved = self._saved(number)
        cursor = replace(self._cursors[number]) if start == saved else Cursor(start)
        try:
            for record in self._reader.read((self.topic.name, number), cursor, self.ends[number]):
                if (name := self._name(record)) is None or not self._wants(name):
                    continue
                stream = self._streams.get(name) or GatheredStream(
                    self.kind, name, number, epoch=record.offset
                )
                if record.offset >= stream.starts.get(number, saved):
                    self._streams[name] = stream
                    yield record, number, stream
        except TruncatedError as error:
            self._warn(f"{error}; its streams are as of their last checkpoint")

    def _name(self, record: Record) -> str | None:
        """None for a key that the workers reject."""
        key = (record.key or b"").removeprefix(changes.MARK)
        try:
            name = key.decode()
        except UnicodeDecodeError:
            return None
        return name if 0 < len(key) <= self._name_bytes or name in self._streams else None

    def _saved(self, number: int) -> int:
        return self._cursors[number].position

    def _wants(self, name: str) -> bool:
        return name in self._named or not self._named


def empty_stay(partition: int, end: int) -> Stay:
    """Tells readers that a part has ended, and that its outputs do not describe the stream."""
    return Stay(partition, end, end - 1)
