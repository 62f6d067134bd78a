"""Puts the streams of an export in place of any with their names."""

from collections.abc import Collection

from rankdrift.engine.inspection import open_as_stored
from rankdrift.kafka.state.backup import BackupFile
from rankdrift.kafka.state.changing import ChangeSender
from rankdrift.kafka.state.deployment import Deployment, require_streams
from rankdrift.kafka.state.gathering import empty_stay
from rankdrift.kafka.state.placement import Partitioner, place
from rankdrift.messages.changes import Leave
from rankdrift.messages.outputs import Rejected, Stay
from rankdrift.messages.records import InputKind

_Key = tuple[InputKind, str]


class StreamImport:
    """Building it checks the file and places every stream. Nothing changes until it is `run`."""

    def __init__(
        self,
        deployment: Deployment,
        backup: BackupFile,
        names: Collection[str],
        given: Partitioner | None,
    ) -> None:
        self._deployment, self._backup = deployment, backup
        self.chosen: dict[_Key, int] = {
            (entry.input, entry.name): index
            for index, entry in enumerate(backup.entries)
            if entry.input in deployment.kinds
        }
        """The index in the file of each stream that it imports."""
        require_streams(names, {name for _, name in self.chosen}, f"{backup.path} has")
        self.chosen = {key: n for key, n in self.chosen.items() if key[1] in names or not names}
        for (kind, name), index in self.chosen.items():
            if snapshot := backup.copy(index).snapshot:
                open_as_stored(kind, name, snapshot)
        self.replaced: dict[_Key, list[Stay]] = {
            (stream.kind, stream.name): [
                empty_stay(number, gathering.ends[number]) for number in sorted(stream.starts)
            ]
            for gathering in deployment.gather({name for _, name in self.chosen})
            for stream, _ in gathering
            if (stream.kind, stream.name) in self.chosen
        }
        """Where each stream that it replaces ends, on each partition that it is on."""
        self._homes = {kind: self._place(kind, given) for kind in deployment.kinds}

    def run(self) -> list[Rejected] | None:
        """Returns `ChangeSender.outcome`."""
        with self._deployment.sender() as sender:
            old_parts = []
            for (kind, name), index in self.chosen.items():
                home = self._homes[kind][name]
                stays = [s for s in self.replaced.get((kind, name), []) if s.partition != home]
                for piece in self._backup.copy(index).pieces(sender.piece_bytes, stays):
                    sender.send(kind, home, name, piece)
                old_parts += [(kind, stay.partition, name) for stay in stays]
            if old_parts:
                self._end(sender, old_parts)
            return sender.outcome()

    def _place(self, kind: InputKind, given: Partitioner | None) -> dict[str, int]:
        entries = [self._backup.entries[n] for key, n in self.chosen.items() if key[0] == kind]
        # If a stream is already on one partition, its producers have shown where it belongs.
        shown = {
            name: stays[0].partition
            for (other, name), stays in self.replaced.items()
            if other == kind and len(stays) == 1 and not given
        }
        held = {entry.name: entry.partitions for entry in entries if entry.name not in shown}
        counts = {entry.among for entry in entries}
        homes, _ = place(held, counts, self._deployment.topics[kind].partitions, given)
        return homes | shown

    def _end(self, sender: ChangeSender, parts: list[tuple[InputKind, int, str]]) -> None:
        """A replaced stream's parts on other partitions go only once its new state is saved."""
        if (refused := sender.outcome()) is None:
            self._deployment.warn(
                f"{parts[0][2]!r} keeps an old part on another partition: "
                "run this again once the workers have caught up"
            )
            return
        kept = {(rejected.topic, rejected.stream) for rejected in refused}
        for kind, partition, name in parts:
            if (self._deployment.topics[kind].name, name) not in kept:
                sender.send(kind, partition, name, Leave())
