"""The streams under one prefix, and the changes that an operator makes to them."""

import difflib
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import typer

from rankdrift.cli.streams.backup import BackupFile, Entry, write_backup
from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.state.changing import Changes
from rankdrift.kafka.state.gathering import Gathered, Gathering
from rankdrift.kafka.state.growing import empty_stay
from rankdrift.kafka.state.placement import Partitioner, place
from rankdrift.kafka.topics import INPUTS, REQUIRED, check_topics, require_topics
from rankdrift.messages.changes import Delete, Leave, Retire
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings
from rankdrift.terminal.common import counted, printable, warn


class Deployment:
    def __init__(self, settings: Settings, kind: InputKind | None) -> None:
        self.settings, self.kinds = settings, (kind,) if kind else INPUTS
        self._admin = connect(settings.connection)
        self.topics = require_topics(settings.connection, self._admin)
        self.reader = Reader(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()

    def delete(self, name: str, yes: bool) -> None:
        found = self._find([name])
        events = sum(stream.model.events for _, _, stream in found)
        _confirm(
            f"Delete {name!r}, and all that it has learned from {counted(events, 'event')}?", yes
        )
        with self._changing(f"deleted {name!r}") as changes:
            for gathering, own, _ in found:
                for partition in own.starts:
                    changes.send(gathering.kind, partition, name, Delete())

    def retire(self, name: str, item: str, yes: bool) -> None:
        found = self._find([name])
        if not (holding := [own for own in found if item in own[2].items]):
            known = [own for _, _, stream in found for own in stream.items]
            raise UsageError(f"{name!r} has no item {item!r}{nearest(item, known)}")
        _confirm(f"Retire {item!r} from {name!r}, and forget its results?", yes)
        with self._changing(f"retired {item!r} from {name!r}") as changes:
            for gathering, own, _ in holding:
                for partition in own.starts:
                    changes.send(gathering.kind, partition, name, Retire(item))

    def export(self, path: Path, names: list[str]) -> None:
        def entries() -> Iterator[tuple[Entry, bytes]]:
            for gathering, own, stream in self._find(names) if names else self._gather(()):
                place = sorted(own.starts), gathering.placed_among
                yield (
                    Entry(own.name, gathering.kind, *place, stream.model.events),
                    stream.snapshot(),
                )

        print(
            f"exported {counted(write_backup(path, entries()), 'stream')} to {printable(str(path))}"
        )

    def restore(
        self, backup: BackupFile, names: list[str], given: Partitioner | None, yes: bool
    ) -> None:
        offered = {n: own for n, own in enumerate(backup.entries) if own.input in self.kinds}
        _require(names, {own.name for own in offered.values()}, f"{backup.path} has")
        chosen = {n: own for n, own in offered.items() if own.name in names or not names}
        openers = {kind: Partition(kind, 0, self.settings) for kind in self.kinds}
        for index, entry in chosen.items():  # so that a bad file changes nothing
            openers[entry.input].open(entry.name, backup.snapshot(index))
        wanted = {(entry.input, entry.name) for entry in chosen.values()}
        present = {
            key: (own, gathering.ends)
            for gathering, own, _ in self._gather({name for _, name in wanted})
            if (key := (gathering.kind, own.name)) in wanted
        }
        if present:
            examples = ", ".join(repr(name) for _, name in list(present)[:3])
            _confirm(f"Replace {counted(len(present), 'stream')}, such as {examples}?", yes)
        homes = self._homes(chosen.values(), given)
        with self._changing(f"imported {counted(len(chosen), 'stream')}") as changes:
            left = []
            for index, entry in chosen.items():
                kind, name = entry.input, entry.name
                old, ends = present.get((kind, name), (None, {}))
                # Its own producers have shown where it belongs.
                home = old.home if old and not given and len(old.starts) == 1 else homes[kind][name]
                others = sorted(old.starts.keys() - {home}) if old else []
                stream = openers[kind].open(name, backup.snapshot(index))
                stream.moved_from = [empty_stay(own, ends[own]) for own in others]
                changes.send_state(kind, home, name, stream.snapshot())
                left += [(kind, own, name) for own in others]
            if left:
                self._leave(changes, left)

    def _leave(self, changes: Changes, parts: list[tuple[InputKind, int, str]]) -> None:
        """A replaced stream's parts on other partitions go only once its new state is saved."""
        if (refused := changes.outcome()) is None:
            warn(
                f"{parts[0][2]!r} keeps an old part on another partition: "
                "run this again once the workers have caught up"
            )
            return
        kept = {(own.topic, own.stream) for own in refused}
        for kind, partition, name in parts:
            if (self.topics[kind].name, name) not in kept:
                changes.send(kind, partition, name, Leave())

    def _homes(
        self, entries: Collection[Entry], given: Partitioner | None
    ) -> dict[InputKind, dict[str, int]]:
        homes = {}
        for kind in self.kinds:
            own = [entry for entry in entries if entry.input == kind]
            held, among = {e.name: e.partitions for e in own}, own[0].among if own else 1
            places = place(held, among, self.topics[kind].partitions, given)
            if unexplained := [name for name, (_, by) in places.items() if by is None]:
                warn(
                    f"no known partitioner explains where {unexplained[0]!r} was; see --partitioner"
                )
            homes[kind] = {name: home for name, (home, _) in places.items()}
        return homes

    def _gather(self, names: Collection[str]) -> Iterator[tuple[Gathering, Gathered, AnyStream]]:
        for kind in self.kinds:
            gathering = Gathering(self.reader, self.settings, kind, self.topics, warn, names)
            yield from ((gathering, *own) for own in gathering)

    def _find(self, names: list[str]) -> list[tuple[Gathering, Gathered, AnyStream]]:
        found = list(self._gather(names))
        _require(names, {own.name for _, own, _ in found}, "there is")
        return found

    @contextmanager
    def _changing(self, done: str) -> Iterator[Changes]:
        check_topics(self.settings.connection, self._admin, REQUIRED)
        with closing(Changes(self.settings, self.reader)) as changes:
            yield changes
            refused = changes.outcome()
        if refused is None:
            print(f"sent: the workers will have {printable(done)} once they reach it")
            return
        # An import's later pieces only say that its first was refused.
        first = {own.stream: own for own in reversed(refused)}
        for own in list(first.values())[:10]:
            warn(f"{own.stream!r} was refused ({own.reason}): {own.detail}")
        if first:
            raise RankdriftError(
                f"the workers refused the change to {counted(len(first), 'stream')}"
            )
        print(printable(done))


def nearest(name: str, known: Collection[str]) -> str:
    return "".join(f"; the nearest is {own!r}" for own in difflib.get_close_matches(name, known, 1))


def _require(names: list[str], known: set[str], subject: str) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"{subject} no stream {name!r}{nearest(name, known)}")


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UsageError(f"{question} Pass --yes to confirm")
    typer.confirm(printable(question), abort=True)
