"""Each stream's whole state as of now: its last checkpoint, and the records that came after it.

It is one state wherever those records went, so a stream that more partitions have moved, or that
is split, comes out whole.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import msgspec

from rankdrift.engine.partition import AnyStream, Partition, Shared
from rankdrift.engine.uploads import UPLOAD, Upload
from rankdrift.kafka.fetching.cursors import Cursor, TruncatedError
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topics import Topic, changelog
from rankdrift.messages import changes
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.load import PerStream, Settings

_BATCH_RECORDS = 2000


@dataclass
class Gathered:
    """`starts` holds each partition that it is on, with the offset from which records are news."""

    name: str
    home: int
    """Where its largest part is."""
    snapshot: bytes | None = None
    epoch: int = -1
    starts: dict[int, int] = field(default_factory=dict)
    upload: bytes | None = None
    engine: Partition | None = None
    skips_move: bool = False


class Gathering:
    """One input's streams, or those of them that are `named`."""

    def __init__(
        self,
        reader: Reader,
        settings: Settings,
        kind: InputKind,
        topics: dict[str, Topic],
        warn: Callable[[str], None],
        named: Collection[str] = (),
    ) -> None:
        self.kind, self.topic = kind, topics[kind]
        self.placed_among = self.topic.partitions
        """The partitions that there were when the streams were saved."""
        self._reader, self._warn, self._named = reader, warn, set(named)
        self._settings = _unlimited(settings)
        self._opener = Partition(kind, 0, self._settings)
        self._streams: dict[str, Gathered] = {}
        places = [(self.topic.name, number) for number in range(self.topic.partitions)]
        self._cursors = {number: Cursor() for _, number in places}
        self._read_checkpoints(topics[changelog(kind)])
        spans = reader.spans(places)
        self.ends = {number: end for (_, number), (_, end) in spans.items()}
        self._learn_the_rest({number: first for (_, number), (first, _) in spans.items()})

    def __iter__(self) -> Iterator[tuple[Gathered, AnyStream]]:
        for name, own in sorted(self._streams.items()):
            if own.engine is not None and name in own.engine.streams:
                yield own, own.engine.streams[name]
            elif own.engine is None and own.snapshot is not None:
                yield own, self._opener.open(name, own.snapshot)

    def _read_checkpoints(self, log: Topic) -> None:
        parts: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        uploads = {}
        for number, manifest, stored in stored_partitions(self._reader, self.kind, log):
            self.placed_among = min(self.placed_among, manifest.partitions)
            if self.topic.may_be(manifest.topic_id):
                self._cursors[number] = Cursor(manifest.position, manifest.leader_epoch)
            for name, snapshot in stored.snapshots():
                if name == UPLOAD:
                    uploads[Upload.restore(snapshot).stream] = number, snapshot
                elif self._wants(name):
                    parts[name][number] = snapshot
        for name, own in parts.items():
            self._streams[name] = self._joined(name, own)
        for name, (number, snapshot) in uploads.items():
            if self._wants(name):
                self._streams.setdefault(name, Gathered(name, number)).upload = snapshot

    def _joined(self, name: str, parts: dict[int, bytes]) -> Gathered:
        """The largest part is kept, and the others are learned again."""
        opened = {number: self._opener.open(name, own) for number, own in parts.items()}
        home = max(opened, key=lambda n: (opened[n].model.events, len(opened[n].moved_from)))
        starts = {n: own.epoch if n != home else self._saved(n) for n, own in opened.items()}
        for stay in opened[home].moved_from:
            if stay.partition in starts:
                starts[stay.partition] = max(starts[stay.partition], stay.last + 1)
        return Gathered(name, home, parts[home], opened[home].epoch, starts)

    def _learn_the_rest(self, firsts: dict[int, int]) -> None:
        starts = {number: self._saved(number) for number in self._cursors}
        for own in self._streams.values():
            for number, start in own.starts.items():
                if start < firsts[number] and number != own.home:
                    self._warn(
                        f"stream {own.name!r} has a smaller part on partition {number}, whose "
                        "oldest records are gone: they are left out"
                    )
                own.starts[number] = self._saved(number) if start < 0 else start
                starts[number] = min(starts[number], own.starts[number])
        tails = [self._tail(number, start) for number, start in starts.items()]
        merged = heapq.merge(*tails, key=lambda news: news[0].timestamp or 0)
        while batch := list(islice(merged, _BATCH_RECORDS)):
            by_stream: defaultdict[str, list[Record]] = defaultdict(list)
            for record, number, own in batch:
                if not self._is_moot(own, record):
                    by_stream[own.name].append(record)
                own.starts.setdefault(number, self._saved(number))
            for name, records in by_stream.items():
                self._learn(self._streams[name], records)

    def _tail(self, number: int, start: int) -> Iterator[tuple[Record, int, Gathered]]:
        saved = self._saved(number)
        cursor = replace(self._cursors[number]) if start == saved else Cursor(start)
        try:
            for record in self._reader.read((self.topic.name, number), cursor, self.ends[number]):
                name = (record.key or b"").removeprefix(changes.MARK).decode(errors="replace")
                own = self._streams.get(name) or Gathered(name, number, epoch=record.offset)
                if self._wants(name) and record.offset >= own.starts.get(number, saved):
                    self._streams[name] = own
                    yield record, number, own
        except TruncatedError as error:
            self._warn(f"{error}; its streams are as of their last checkpoint")

    def _is_moot(self, own: Gathered, record: Record) -> bool:
        """Leaving is, and so is an earlier attempt's move of a state that is still at hand."""
        try:
            change = changes.decode_change(record.value) if changes.is_change(record.key) else None
        except BadRecordError:
            return True
        if isinstance(change, changes.Piece) and change.moving:
            if change.start == 0:
                own.skips_move = self.placed_among < self.topic.partitions and bool(own.starts)
            return own.skips_move
        return isinstance(change, changes.Leave)

    def _learn(self, own: Gathered, records: list[Record]) -> None:
        if own.engine is None:
            stored = (own.name, own.snapshot), (UPLOAD, own.upload)
            own.engine, own.snapshot = Partition(self.kind, own.home, self._settings), None
            own.engine.restore(0, Shared(), [(name, data) for name, data in stored if data])
            own.engine.position = max(self.ends.values()) + 1
        # Offsets of several partitions do not rise, and these are never published.
        numbered = enumerate(records, own.engine.position)
        own.engine.apply(Record(at, r.timestamp, r.key, r.value) for at, r in numbered)

    def _saved(self, number: int) -> int:
        return self._cursors[number].position

    def _wants(self, name: str) -> bool:
        return name in self._named or not self._named


def _unlimited(settings: Settings) -> Settings:
    """Expiry and the budget belong to a partition, and apply again once a stream is on one."""
    lasting = [msgspec.structs.replace(own, expire_after="never") for own in settings.streams.all]
    globs = [glob for glob, _ in settings.streams.overrides]
    streams = PerStream(lasting[0], tuple(zip(globs, lasting[1:], strict=True)))
    return replace(settings.without_budget(), streams=streams)
