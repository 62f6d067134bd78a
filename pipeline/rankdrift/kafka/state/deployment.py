"""The streams under one prefix: finding them, changing them and exporting them."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Self

from rankdrift.engine.copies import StreamCopy
from rankdrift.engine.inspection import preview
from rankdrift.engine.partition import AnyStream
from rankdrift.errors import UsageError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.state.backup import BackupEntry, write_backup
from rankdrift.kafka.state.changing import ChangeSender
from rankdrift.kafka.state.gathering import GatheredStream, Gathering
from rankdrift.kafka.state.stored import whole_record_reader
from rankdrift.kafka.topics import INPUTS, check_topics, require_topics
from rankdrift.messages.changes import Change
from rankdrift.messages.outputs import Rejected
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings

Found = list[tuple[GatheredStream, AnyStream]]
"""A name's stream on each input, with a preview of its state."""


class Deployment:
    """Of its `settings`, only those of the connection count. The others are the workers' own."""

    def __init__(
        self, settings: Settings, kind: InputKind | None, warn: Callable[[str], None]
    ) -> None:
        self.kinds, self.warn = (kind,) if kind else INPUTS, warn
        self.settings = settings
        self.admin = connect(settings.connection)
        self.topics = require_topics(settings.connection, self.admin)
        self.reader = whole_record_reader(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()

    def gather(self, names: Collection[str]) -> Iterator[Gathering]:
        """The streams of these names, or all if none is given, one input at a time."""
        for kind in self.kinds:
            yield Gathering(self.reader, kind, self.topics, self.warn, named=names)

    def find(self, name: str) -> Found:
        found = [
            (stream, state)
            for gathering in self.gather([name])
            for stream, copy in gathering
            if (state := preview(stream.kind, name, copy.parts()))
        ]
        if not found:
            raise UsageError(f"there is no stream {name!r}")
        return found

    def find_item(self, name: str, item: str) -> Found:
        found = self.find(name)
        if not (holding := [(stream, state) for stream, state in found if item in state.items]):
            known = [known for _, state in found for known in state.items]
            raise UsageError(f"{name!r} has no item {item!r}{nearest(item, known)}")
        return holding

    def change(self, found: Found, change: Change) -> list[Rejected] | None:
        """Send it to every partition that the streams are on. Returns `ChangeSender.outcome`."""
        with self.sender() as sender:
            for stream, _ in found:
                for partition in stream.starts:
                    sender.send(stream.kind, partition, stream.name, change)
            return sender.outcome()

    def sender(self) -> closing[ChangeSender]:
        check_topics(self.settings.connection, self.admin)
        return closing(ChangeSender(self.settings, self.reader))

    def export(self, path: Path, names: Collection[str]) -> int:
        """Returns the number of streams."""
        return write_backup(path, self._entries(names))

    def _entries(self, names: Collection[str]) -> Iterator[tuple[BackupEntry, StreamCopy]]:
        seen = set()
        for gathering in self.gather(names):
            for stream, copy in gathering:
                seen.add(stream.name)
                entry = BackupEntry(
                    name=stream.name,
                    input=stream.kind,
                    partitions=sorted(stream.starts),
                    among=gathering.placed_among,
                    parts=copy.part_count,
                )
                yield entry, copy
        require_streams(names, seen, "there is")


def nearest(name: str, known: Collection[str]) -> str:
    matches = difflib.get_close_matches(name, known, 1)
    return f"; the nearest is {matches[0]!r}" if matches else ""


def require_streams(names: Iterable[str], known: Collection[str], subject: str) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"{subject} no stream {name!r}{nearest(name, known)}")
