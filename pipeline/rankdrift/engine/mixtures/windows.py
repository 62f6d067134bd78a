"""Each stream's recent ballots on one partition."""

from array import array
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from rankdrift.codecs.ballots import BallotBatch, BallotCodec
from rankdrift.engine.admission import Admission, BallotReader
from rankdrift.engine.stream import Source
from rankdrift.messages.outputs import Output
from rankdrift.messages.records import Record
from rankdrift.messages.times import EARLIEST_MS, usable_time
from rankdrift.models.mixture.ballots import BallotLog, Ballots
from rankdrift.settings.load import Settings
from rankdrift.settings.mixture import MixtureSettings


@dataclass(frozen=True)
class Snapshot:
    """A window as of `offset`. Later records do not reach it, so another thread can fit it."""

    stream: str
    topic: str
    partition: int
    offset: int
    settings: MixtureSettings
    ballots: Ballots


class Window(BallotReader):
    """The last `window_ballots` ballots, less those `window_age` older than the newest.

    A ballot's time is its `ts`, capped by its record's timestamp. So that a wrong date cannot empty
    the window, a leap of over half its age needs the next ballot to bear it out. Ballots leave in
    the order they came; one too old on arrival never enters.
    """

    def __init__(self, name: str, source: Source, settings: Settings) -> None:
        own = settings.streams.of(name)
        super().__init__(name, source, own)
        self.mixture = settings.mixtures.of(name)
        self.offset = -1
        """Of the last ballot that entered."""
        self._age_ms = self.mixture.window_age_ms
        self._log = BallotLog()
        self._offsets, self._has_id, self._clocks = array("q"), array("b"), array("q")
        self._clock = EARLIEST_MS
        self._leap: int | None = None
        self.wild_times = 0
        """Leaps that the next ballot did not bear out."""
        self._earlier_ids: deque[int] = deque(maxlen=own.recent_ids)
        self._trim_at = 64

    def __len__(self) -> int:
        return len(self._offsets) - self._outdated()

    @property
    def lacks_times(self) -> bool:
        """Whether `window_age` is set, but no ballot has had a time for it to go by."""
        return self._age_ms is not None and self._clock == EARLIEST_MS and self._leap is None

    def _learn(self, batch: BallotBatch) -> list[Output]:
        for index, ballot in enumerate(batch.run.ballots()):
            record = batch.records[index]
            if self._age_ms is not None:
                if not self._in_time(batch.time(index), record, self._age_ms):
                    continue
                self._clocks.append(self._clock)
            self.offset = record.offset
            self._log.append(
                ballot.ordering, ballot.ties, ballot.below, ballot.weight, ballot.voter
            )
            self._offsets.append(record.offset)
            self._has_id.append(bool(batch.event_ids) and batch.event_ids[index] is not None)
            if len(self._offsets) >= self._trim_at:
                self._trim()
        return []

    def _in_time(self, ts: int | None, record: Record, age_ms: float) -> bool:
        """Move the clock to a ballot's time. False if that is too old."""
        if ts is None:
            return True
        timestamp = usable_time(record.timestamp)
        time = ts if timestamp is None else min(ts, timestamp)
        if time < self._clock - age_ms:  # nor is it a witness against a leap
            return False
        if self._leap is not None:
            self.wild_times += self._leap > time + age_ms / 2 > self._clock > EARLIEST_MS
            self._clock = max(self._clock, min(self._leap, time))
            if self._clocks:
                self._clocks[-1] = self._clock
        self._leap = time if time > self._clock + age_ms / 2 else None
        self._clock = max(self._clock, time) if self._leap is None else self._clock
        return True

    def ballots(self) -> Ballots:
        self._trim()
        return self._log.freeze()

    def rebuild_from(self) -> int:
        """Reading from this offset restores the window, and the ids that dropped its repeats."""
        return self._earlier_ids[0] if self._earlier_ids else self._offsets[0]

    def _outdated(self) -> int:
        old = 0 if self._age_ms is None else bisect_left(self._clocks, self._clock - self._age_ms)
        return max(old, len(self._offsets) - self.mixture.window_ballots)

    def _trim(self) -> None:
        if count := self._outdated():
            leaving = zip(self._offsets[:count], self._has_id[:count], strict=True)
            self._earlier_ids.extend(offset for offset, has_id in leaving if has_id)
            self._log.drop_oldest(count)
            del self._offsets[:count], self._has_id[:count], self._clocks[:count]
        # In bulk, as each trim moves all that stays.
        self._trim_at = len(self._offsets) * 9 // 8 + 64


class Windows(Admission[Window]):
    """The windows of one partition. A stream on two partitions has two, which never meet."""

    def __init__(self, topic: str, partition: int, settings: Settings) -> None:
        source = Source(topic, partition, settings.limits)
        super().__init__(source, settings, BallotCodec(settings.limits, source.counts))
        self.topic = topic
        self.partition = partition

    def snapshot(self, stream: str) -> Snapshot:
        window = self.streams[stream]
        place = self.topic, self.partition, window.offset
        return Snapshot(stream, *place, window.mixture, window.ballots())

    def _new_stream(self, name: str) -> Window:
        return Window(name, self.source, self._settings)
