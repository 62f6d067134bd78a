"""Drives the engine with a file's events, as the worker does with a topic's."""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from rankdrift.codecs.columns import IN_SECONDS, IN_SECONDS_ADVICE
from rankdrift.codecs.optional import IGNORED
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.errors import UsageError
from rankdrift.files import EventFile, FileEvent
from rankdrift.files.problems import Problems
from rankdrift.messages.changes import is_change
from rankdrift.messages.outputs import Consensus, Corrected, Drift, Expired, Output, Rejected
from rankdrift.replay.feeding import Feeder, with_whole_journals
from rankdrift.replay.sampling import Samplers
from rankdrift.replay.settings import forgets
from rankdrift.settings.load import Settings

MOST_SPLIT_WARNINGS = 10
MOST_REJECTED_LINES = 2000  # as many rejections as a report's board keeps


class Replay:
    """`show` gets each message as it arises, with a consensus after `every` so many ballots.

    If the events are unordered, `finish` gives each stream a consensus that weighs all rows alike.
    """

    def __init__(
        self,
        events: EventFile,
        settings: Settings,
        show: Callable[[Output], None],
        warn: Callable[[str], None],
        *,
        every: int | None = None,
        samplers: Samplers | None = None,
    ) -> None:
        self.ordered = events.ordered
        self.corrections: Counter[str] = Counter()
        """Those that changed something, by kind."""
        self.rejections: Counter[str] = Counter()
        self.rejected_lines: deque[tuple[Rejected, str]] = deque(maxlen=MOST_REJECTED_LINES)
        """The latest rejections, each with its place in the file, such as "line 7"."""
        self.alerts: Counter[tuple[str, int, str]] = Counter()
        self._file_name, self.listed_features = events.name, events.listed_features
        self._show, self._warn = show, warn
        self._every = every
        self._samplers = samplers
        self._problems = Problems(events.name, warn, events.unit, events.budget)
        # A dump keeps the worker's limits, so that it gives the worker's messages.
        self._feeder = Feeder(with_whole_journals(settings, unless_set=self.ordered), settings)
        self._partitions = self._feeder.partitions
        self._until_due: dict[tuple[Partition, bytes | None], int] = {}
        self._shown: dict[tuple[str, int, str], tuple[int, int]] = {}

    def feed(self, events: Iterable[FileEvent], idle: Callable[[], bool] | None) -> None:
        """`idle` says that a pipe's next event may be long in coming."""
        watching, feeder = self._every or self._samplers, self._feeder
        try:
            for event in events:
                if (partition := feeder.add(event)) is None:
                    cause = "skipped (offset already passed)"
                    self._problems.report(event.line, cause, f"{cause}: {event.record.offset}")
                due = watching and partition and self._count_down(partition, event.record.key)
                if due or feeder.full or (idle and idle()):
                    self._flush()
        finally:
            self._flush()

    def _count_down(self, partition: Partition, key: bytes | None) -> bool:
        """Whether this record may bring its stream to a count at which it must be looked at."""
        left = self._until_due.get((partition, key)) or self._events_until_due(partition, key)
        self._until_due[partition, key] = left - 1
        return left <= 1

    def _events_until_due(self, partition: Partition, key: bytes | None) -> int:
        if partition.timelines or is_change(key):
            return 1  # It may start a stream's count again.
        stream = partition.streams.get((key or b"").decode(errors="surrogateescape"))
        if stream and stream.rewinding:
            return 1  # Asking for its count would cost a rewind for each correction.
        waits = [self._samplers.events_until_due(stream)] if self._samplers else []
        if self._every and partition.kind == "rankings":
            waits.append(self._every - (stream.model.events if stream else 0) % self._every)
        return min(waits, default=sys.maxsize)

    def _flush(self) -> None:
        for line, output in self._feeder.flush():
            self._note(output, line)
            self._show(output)
        for partition in {partition for partition, _ in self._until_due}:
            while partition.touched:
                self._watch(partition.touched.pop())
        self._until_due.clear()

    def finish(self) -> None:
        """Give the closing warnings. Raises `UsageError` if no record was of use."""
        self._problems.finish()
        if not any(p.source.counts["accepted"] for p in self._partitions.values()):
            reasons = ", ".join(reason for reason, _ in self.rejections.most_common())
            raise UsageError(f"{self._file_name}: every record was rejected ({reasons})")
        self._warn_of_split_streams()
        counts = self.counts()
        if 2 * counts[IN_SECONDS] > counts["accepted"]:
            self._warn(f"{self._file_name}: {IN_SECONDS_ADVICE}")
        for stream in [] if self.ordered else self.ballot_streams():
            if stream.journaled.ballots.dropped:  # The user's `max_state_megabytes` has cut it.
                self._warn(f"stream {stream.name!r} is too large for a fit to all rows at once")
            elif stream.model.events and not forgets(stream.settings.forgetting):
                stream.journaled.fit_at_once()
                self._shown.pop(stream.place, None)

    def counts(self) -> Counter[str]:
        """The engine's counts, over all partitions."""
        return sum((p.source.counts for p in self._partitions.values()), Counter[str]())

    def ignored(self) -> dict[str, int]:
        """The ballots with an unusable value, by field."""
        counts = self.counts()
        return {field: counts[name] for name, field in IGNORED.items() if counts[name]}

    def streams(self) -> list[AnyStream]:
        return self._feeder.streams()

    def ballot_streams(self) -> list[BallotStream]:
        return [stream for stream in self.streams() if isinstance(stream, BallotStream)]

    def final_consensuses(self) -> Iterator[Consensus]:
        """Each stream's consensus, unless `every` has just shown that very message."""
        for stream in self.ballot_streams():
            shown = self._shown.get(stream.place)
            if not (shown and shown[1] == stream.last_offset):
                yield stream.consensus()

    def _note(self, output: Output, line: int) -> None:
        if isinstance(output, Rejected):
            self.rejections[output.reason] += 1
            self.rejected_lines.append((output, f"{self._problems.unit} {line}"))
            cause = f"rejected ({output.reason})"
            self._problems.report(line, cause, f"{cause}: {output.detail}")
        elif isinstance(output, Corrected) and output.changed:
            self.corrections[output.change] += 1
            if self._samplers:
                self._samplers.correct(output)
        elif isinstance(output, Drift):
            self.alerts[output.topic, output.partition, output.stream] += 1
            if self._samplers:
                self._samplers.mark(output)
        elif isinstance(output, Expired):
            self.alerts.pop((output.topic, output.partition, output.stream), None)
            self._shown.pop((output.topic, output.partition, output.stream), None)

    def _watch(self, stream: AnyStream) -> None:
        if stream.rewinding:
            return  # It is seen after its next ballot, or at the end.
        if self._samplers:
            self._samplers.see(stream)
        if self._every and isinstance(stream, BallotStream):
            events = stream.model.events
            # A dropped repeat leaves the count where it was.
            if events % self._every == 0 and self._shown.get(stream.place, (0,))[0] != events:
                self._shown[stream.place] = events, stream.last_offset
                self._show(stream.consensus())

    def _warn_of_split_streams(self) -> None:
        homes: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for stream in self.streams():
            homes[stream.source.topic, stream.name].append(str(stream.source.partition))
        split = [(key, numbers) for key, numbers in homes.items() if len(numbers) > 1]
        for (topic, name), numbers in split[:MOST_SPLIT_WARNINGS]:
            self._warn(
                f"stream {name!r} is on partitions {', '.join(numbers)} of {topic}, and each "
                "learns alone. Give all its producers the same partitioner"
            )
        if len(split) > MOST_SPLIT_WARNINGS:
            self._warn(f"{len(split) - MOST_SPLIT_WARNINGS:,} more streams are split likewise")
