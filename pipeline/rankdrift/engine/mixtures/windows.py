"""Each stream's recent ballots on one partition."""

from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import compress

from rankdrift.codecs.ballots import BallotBatch, BallotCodec
from rankdrift.engine.admission import Admission
from rankdrift.engine.ballot_reader import BallotReader
from rankdrift.engine.mixtures.pages import SMALL_PAGE, Pages
from rankdrift.engine.stream import Source
from rankdrift.messages.changes import Piece
from rankdrift.messages.outputs import Expired, Output
from rankdrift.messages.records import Record
from rankdrift.messages.times import EARLIEST_MS, usable_time
from rankdrift.models.clock import Caution, Clock, Verdict, guarding
from rankdrift.models.mixture.ballots import Ballots
from rankdrift.models.storage import Parts
from rankdrift.settings.load import Settings
from rankdrift.settings.mixture import MixtureSettings

_OWN_BYTES = 4000
_BALLOT_BYTES, _EARLIER_ID_BYTES = 17, 40


@dataclass(frozen=True)
class Snapshot:
    """A window as of `offset`. Later records do not reach it, so another thread can fit it."""

    stream: str
    topic: str
    partition: int
    offset: int
    settings: MixtureSettings
    ballots: Callable[[], Ballots]


class Window(BallotReader):
    """The last `window_ballots` ballots, less those `window_age` older than the newest.

    A ballot's time is its `ts`, capped by its record's timestamp. So that a wrong date cannot empty
    the window, a leap of over half its age needs more ballots in a row to bear it out.
    Ballots leave in the order they came; one too old on arrival never enters. In a full
    partition a window grows no longer.
    """

    def __init__(self, name: str, source: Source, settings: Settings) -> None:
        own = settings.streams.of(name)
        super().__init__(name, source, own)
        self.mixture = settings.mixtures.of(name)
        self.offset = -1
        """Of the last ballot that entered."""
        self._age_ms = self.mixture.window_age_ms
        page_ballots = min(max(self.mixture.window_ballots // 16, SMALL_PAGE), 4096)
        self._pages = Pages(page_ballots, source.limits.max_id_bytes)
        self._offsets, self._has_id, self._times = array("q"), array("b"), array("q")
        self._clock = Clock()
        self._most_bytes = 0
        self.wild_times = 0
        """The ballots whose times were too far ahead, and that later ones did not bear out."""
        self._earlier_ids: deque[int] = deque(maxlen=own.recent_ids or 1000)

    def __len__(self) -> int:
        return len(self._offsets) - self._outdated()

    @property
    def lacks_times(self) -> bool:
        """Whether `window_age` is set, but no ballot has had a time for it to go by."""
        return self._age_ms is not None and self._clock.now is None

    def measure(self) -> int:
        own = len(self._offsets) * _BALLOT_BYTES + len(self._earlier_ids) * _EARLIER_ID_BYTES
        return _OWN_BYTES + own + self.ids.size + self._pages.size

    def growth(self, batch: BallotBatch) -> int:
        count, headers = len(batch.records), batch.run.headers
        entries = int((headers["stop"] - headers["start"]).sum())
        own = count * _BALLOT_BYTES + self.ids.growth(count)
        if self.ids.size or headers["id"].any():
            room = (self.settings.recent_ids or 1000) - len(self._earlier_ids)
            own += min(room, len(self._offsets) + count) * _EARLIER_ID_BYTES
        return own + self._pages.growth(count, entries)

    def retire(self, item: str) -> bool:
        self._pages.retire(item)
        self.offset = self.last_offset + 1
        return True

    def parts(self) -> Parts:
        return Parts(b"", {})

    def _learn(self, batch: BallotBatch) -> list[Output]:
        for index, ballot in enumerate(batch.run.ballots()):
            record = batch.records[index]
            if self._age_ms is not None:
                if not self._in_time(batch.run.time(index), record, self._age_ms):
                    continue
                self._times.append(self._now)
            self.offset = record.offset
            self._offsets.append(record.offset)
            self._has_id.append(bool(batch.run.headers["id"][index]))
            if self._pages.append(ballot, tight=self.source.budget.full):
                self._trim()
        return []

    def _in_time(self, ts: int | None, record: Record, age_ms: float) -> bool:
        """Move the clock to a ballot's time. False if that is too old."""
        if ts is None:
            return True
        timestamp, clock = usable_time(record.timestamp), self._clock
        time = ts if timestamp is None else min(ts, timestamp)
        ahead, doubted = clock.ahead, clock.held
        verdict, leap, held = clock.observe(time, _caution(age_ms))
        confirmed = clock.support > 1 or clock.leaps  # The very first time may be the wrong one.
        if verdict is Verdict.BEHIND and confirmed and time < self._now - age_ms:
            clock.ahead, clock.held = ahead, doubted  # It is no witness against a leap either.
            return False
        if leap and held:
            self._redate(len(self._times) - held, leap.end)
        elif verdict is not Verdict.AHEAD:
            self.wild_times += doubted
        if verdict in (Verdict.UNDOES_LEAP, Verdict.RESTARTS):
            self._redate(bisect_left(self._times, time), time)
        return True

    def _redate(self, start: int, time: int) -> None:
        for index in range(max(start, 0), len(self._times)):
            self._times[index] = time

    @property
    def _now(self) -> int:
        return EARLIEST_MS if self._clock.now is None else self._clock.now

    def freeze(self) -> Callable[[], Ballots]:
        return self._pages.freeze(self._outdated())

    def rebuild_from(self) -> int:
        """Reading from this offset restores the window, and the ids that dropped its repeats."""
        outdated, earlier = self._outdated(), self._earlier_ids.copy()
        earlier.extend(compress(self._offsets[:outdated], self._has_id))
        return earlier[0] if earlier else self._offsets[min(outdated, len(self._offsets) - 1)]

    def _outdated(self) -> int:
        old = 0 if self._age_ms is None else bisect_left(self._times, self._now - self._age_ms)
        return max(old, len(self._offsets) - self.mixture.window_ballots)

    def _trim(self) -> None:
        """Drop the outdated pages, and in a full partition those that it has no room for."""
        pages, outdated = self._pages, self._outdated()
        if self.source.budget.full:
            self._most_bytes = self._most_bytes or pages.size
        else:
            self._most_bytes = 0
        while (count := pages.oldest) and (
            count <= outdated or (0 < self._most_bytes < pages.size and count < len(self._offsets))
        ):
            if not self.source.budget.full:  # such a partition is rebuilt from its start
                self._earlier_ids.extend(compress(self._offsets[:count], self._has_id))
            pages.drop_oldest()
            del self._offsets[:count], self._has_id[:count], self._times[:count]
            outdated -= count


@cache
def _caution(age_ms: float) -> Caution:
    return Caution(age_ms / 2, guarding(age_ms))


class Windows(Admission[Window]):
    """The windows of one partition. A stream on two partitions has two, which never meet."""

    def __init__(self, topic: str, partition: int, settings: Settings) -> None:
        source = Source.of(topic, partition, settings.limits)
        super().__init__(source, settings, BallotCodec(settings.limits, source.counts))
        self.topic = topic
        self.partition = partition

    def snapshot(self, stream: str) -> Snapshot:
        window = self.streams[stream]
        place = self.topic, self.partition, window.offset
        return Snapshot(stream, *place, window.mixture, window.freeze())

    def _new_stream(self, name: str) -> Window:
        return Window(name, self.source, self._settings)

    def _import(self, name: str, piece: Piece, offset: int) -> list[Output]:
        """A snapshot holds no ballots, and those so far no longer describe the stream."""
        if piece.moving or not piece.ends_import:
            return []
        self._drop(name)
        return [self._ended(Expired, name, offset)]
