"""What a replay's plot and report need to remember of each stream, in bounded memory."""

import sys
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream
from rankdrift.messages.outputs import Corrected, Drift
from rankdrift.messages.times import to_datetime
from rankdrift.models.tally import Tally

MOST_STREAMS = 32
MOST_SAMPLES = 512
MOST_ALERTS = 2048
MOST_SCORES = 100
TOP = 12


class Sample(NamedTuple):
    events: int
    time: datetime | None
    scores: dict[str, float]
    """Best first."""
    error: Tally
    truth_error: Tally
    constant_error: Tally | None

    @property
    def leaders(self) -> list[str]:
        return list(islice(self.scores, TOP))


class Sampler:
    """Evenly spaced samples. When they fill up, every other one goes and the spacing doubles."""

    def __init__(self, stream: AnyStream) -> None:
        self.stream = stream
        self.alerts: list[tuple[int, datetime | None]] = []
        self.due = 1
        self._samples: list[Sample] = []
        self._spacing = 1

    def sample(self) -> None:
        self._samples.append(self._now())
        if len(self._samples) == MOST_SAMPLES:
            del self._samples[::2]
            self._spacing *= 2
        self.due = self.stream.model.events + self._spacing

    def mark(self, alert: Drift) -> None:
        self.alerts.append((alert.events, alert.ts))
        if len(self.alerts) == MOST_ALERTS:
            # Alerts this close fall on one pixel.
            slots = {
                events * MOST_ALERTS // (2 * alert.events): (events, ts)
                for events, ts in self.alerts
            }
            self.alerts = list(slots.values())

    def rename(self, old: str, new: str) -> None:
        """Where a merge finds both items in a sample, the one that stays keeps its score."""
        for index, sample in enumerate(self._samples):
            name = new if new not in sample.scores else None
            scores = {name if item == old else item: x for item, x in sample.scores.items()}
            self._samples[index] = sample._replace(scores={i: x for i, x in scores.items() if i})

    def samples(self) -> list[Sample]:
        """All of them, without the items that are hidden now, and the present."""
        stream, last = self.stream, self._now()
        hidden = stream.journaled.hidden if isinstance(stream, BallotStream) else set()
        earlier = [
            sample._replace(scores={i: x for i, x in sample.scores.items() if i not in hidden})
            for sample in self._samples
            if sample.events < last.events
        ]
        return [*earlier, last]

    def _now(self) -> Sample:
        stream = self.stream
        errors = stream.model.error, stream.model.truth_error
        if isinstance(stream, BallotStream):
            summary = stream.model.summary(max(TOP, min(stream.settings.top, MOST_SCORES)))
            scores = dict(zip(summary.ordering, summary.scores, strict=True))
            return Sample(stream.model.events, to_datetime(summary.ts), scores, *errors, None)
        return Sample(stream.model.events, None, {}, *errors, stream.model.constant_error)


class Samplers:
    """Follows the first streams to appear. `complete` is False once there were others."""

    def __init__(self) -> None:
        self.of: dict[AnyStream, Sampler] = {}
        self.complete = True
        self._latest: dict[tuple[str, int, str], Sampler] = {}

    def events_until_due(self, stream: AnyStream | None) -> int:
        """How many more a stream can learn before it must be seen. None is one yet to start."""
        if stream is not None and stream in self.of:
            return self.of[stream].due - stream.model.events
        return 1 if len(self.of) < MOST_STREAMS else sys.maxsize

    def mark(self, alert: Drift) -> None:
        if sampler := self._latest.get((alert.topic, alert.partition, alert.stream)):
            sampler.mark(alert)

    def correct(self, done: Corrected) -> None:
        sampler = self._latest.get((done.topic, done.partition, done.stream))
        if sampler and done.item and done.to:
            sampler.rename(done.item, done.to)

    def see(self, stream: AnyStream) -> None:
        sampler = self.of.get(stream)
        if sampler is None:
            self._latest.pop(stream.place, None)
            if len(self.of) == MOST_STREAMS:
                self.complete = False
                return
            sampler = self.of[stream] = self._latest[stream.place] = Sampler(stream)
        if stream.model.events >= sampler.due:
            sampler.sample()
