"""Reads a file's ballots into the windows that mixtures are fitted to."""

from collections.abc import Callable, Iterable

from rankdrift.engine.mixtures.windows import Windows
from rankdrift.errors import UsageError
from rankdrift.files import EventFile, FileEvent
from rankdrift.files.problems import Problems
from rankdrift.messages.outputs import Rejected
from rankdrift.replay.feeding import Feeder
from rankdrift.settings.load import Settings


class WindowReader:
    """With `keep`, `kept` holds every ballot's event. `examples` counts the events skipped."""

    def __init__(
        self, events: EventFile, settings: Settings, warn: Callable[[str], None], *, keep: bool
    ) -> None:
        topic, settings = settings.connection.name("rankings"), settings.for_a_file()
        self.kept: list[FileEvent] = []
        self.examples = 0
        self._keep, self._file_name = keep, events.name
        self._problems = Problems(events.name, warn, events.unit, events.budget)
        self._feeder = Feeder(
            lambda event: Windows(event.topic or topic, event.partition, settings)
        )

    def feed(self, events: Iterable[FileEvent]) -> None:
        for event in events:
            if event.kind != "rankings":
                self.examples += 1
            elif self._feeder.add(event):
                if self._keep:
                    self.kept.append(event)
                if self._feeder.full:
                    self._flush()

    def finish(self) -> list[Windows]:
        """Each partition's windows. Raises `UsageError` if the file held no valid ballot."""
        self._flush()
        self._problems.finish()
        partitions = list(self._feeder.partitions.values())
        if not any(windows.streams for windows in partitions):
            only_examples = self.examples and not self._problems.counts
            held = "only examples, which have features" if only_examples else "no valid ballot"
            raise UsageError(f"{self._file_name}: holds {held}; a mixture is fitted to ballots")
        return partitions

    def _flush(self) -> None:
        for line, output in self._feeder.flush():
            if isinstance(output, Rejected):
                cause = f"rejected ({output.reason})"
                self._problems.report(line, cause, f"{output.reason}: {output.detail}")
