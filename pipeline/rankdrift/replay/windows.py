"""Reads a file's ballots into the journals that mixtures are fitted to."""

from collections.abc import Callable, Iterable

from rankdrift.engine.ballots import BallotStream
from rankdrift.errors import UsageError
from rankdrift.files import EventFile, FileEvent
from rankdrift.files.problems import Problems
from rankdrift.messages.outputs import Rejected
from rankdrift.replay.feeding import Feeder, with_whole_journals
from rankdrift.settings.load import Settings


class WindowReader:
    """With `keep`, `kept` holds the events that were accepted. `examples` counts those skipped."""

    def __init__(
        self, events: EventFile, settings: Settings, warn: Callable[[str], None], *, keep: bool
    ) -> None:
        self.kept: dict[tuple[str, int, int], FileEvent] = {}
        """By topic, partition and offset."""
        self.examples = 0
        self._keep, self._file_name = keep, events.name
        self._problems = Problems(events.name, warn, events.unit, events.budget)
        self._feeder = Feeder(with_whole_journals(settings))

    def feed(self, events: Iterable[FileEvent]) -> None:
        for event in events:
            if event.kind != "rankings":
                self.examples += 1
            elif partition := self._feeder.add(event):
                if self._keep:
                    self.kept[partition.source.topic, event.partition, event.record.offset] = event
                if self._feeder.full:
                    self._flush()

    def finish(self) -> list[BallotStream]:
        """Raises `UsageError` if the file held no valid ballot."""
        self._flush()
        self._problems.finish()
        streams = [s for s in self._feeder.streams() if isinstance(s, BallotStream)]
        if not streams:
            only_examples = self.examples and not self._problems.counts
            held = "only examples, which have features" if only_examples else "no valid ballot"
            raise UsageError(f"{self._file_name}: holds {held}; a mixture is fitted to ballots")
        return streams

    def _flush(self) -> None:
        for line, output in self._feeder.flush():
            if isinstance(output, Rejected):
                self.kept.pop((output.topic, output.partition, output.offset), None)
                cause = f"rejected ({output.reason})"
                self._problems.report(line, cause, f"{output.reason}: {output.detail}")
