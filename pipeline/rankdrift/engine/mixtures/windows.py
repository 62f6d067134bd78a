"""Each stream's recent ballots on one partition, accepted by the same rules as in the worker."""

from array import array
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from rankdrift.engine.expiry import Timeline
from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import missing_time
from rankdrift.messages.decoding import Decoder
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import EARLIEST_MS
from rankdrift.models.forgetting import Forgetting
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


class Window:
    """The last `window_ballots` ballots, less those `window_age` older than the newest.

    A ballot's time is its `ts`, capped by its record's timestamp so that a date in the far future
    cannot empty the window. Ballots leave in the order they came; one too old on arrival never
    enters.
    """

    def __init__(self, stream: str, decoder: Decoder, settings: Settings) -> None:
        own = settings.streams.of(stream)
        self.stream = stream
        self.settings = settings.mixtures.of(stream)
        self.offset = -1
        """Of the last ballot that entered."""
        self.last_seen = -1
        """The offset of the last valid record, even a repeat. It decides expiry."""
        self._decode = decoder.ballot
        self._needs_time = Forgetting.parse(own.forgetting).half_life_ms is not None
        self._age_ms = self.settings.window_age_ms
        self._ids = RecentIds(own.recent_ids)
        self._log = BallotLog()
        self._offsets, self._has_id, self._clocks = array("q"), array("b"), array("q")
        self._clock = EARLIEST_MS
        self._earlier_ids: deque[int] = deque(maxlen=own.recent_ids)
        self._trim_at = 64

    def __len__(self) -> int:
        return len(self._offsets) - self._outdated()

    @property
    def lacks_times(self) -> bool:
        """Whether `window_age` is set, but no ballot has had a time for it to go by."""
        return self._age_ms is not None and self._clock == EARLIEST_MS

    def add(self, record: Record) -> None:
        """Take one record, or raise `BadRecordError` and change nothing."""
        ballot = self._decode(record.value, record.timestamp)
        if ballot.ts is None and self._needs_time:
            raise missing_time()
        self.last_seen = record.offset
        if ballot.id is not None:
            if ballot.id in self._ids:
                return
            self._ids.add(ballot.id)
        if self._age_ms is not None:
            if ballot.ts is not None:
                time = ballot.ts if record.timestamp is None else min(ballot.ts, record.timestamp)
                if time < self._clock - self._age_ms:
                    return
                self._clock = max(self._clock, time)
            self._clocks.append(self._clock)
        self.offset = record.offset
        self._log.append(ballot.ordering, ballot.ties, ballot.below, ballot.weight)
        self._offsets.append(record.offset)
        self._has_id.append(ballot.id is not None)
        if len(self._offsets) >= self._trim_at:
            self._trim()

    def ballots(self) -> Ballots:
        self._trim()
        return self._log.freeze()

    def rebuild_from(self) -> int:
        """Reading from this offset restores the window, and the ids that dropped its repeats."""
        return self._earlier_ids[0] if self._earlier_ids else self._offsets[0]

    def _outdated(self) -> int:
        old = 0 if self._age_ms is None else bisect_left(self._clocks, self._clock - self._age_ms)
        return max(old, len(self._offsets) - self.settings.window_ballots)

    def _trim(self) -> None:
        if count := self._outdated():
            leaving = zip(self._offsets[:count], self._has_id[:count], strict=True)
            self._earlier_ids.extend(offset for offset, has_id in leaving if has_id)
            self._log.drop_oldest(count)
            del self._offsets[:count], self._has_id[:count], self._clocks[:count]
        # In bulk, as each trim moves all that stays.
        self._trim_at = len(self._offsets) * 9 // 8 + 64


class Windows:
    """The windows of one partition. A stream on two partitions has two, which never meet."""

    def __init__(self, topic: str, partition: int, settings: Settings) -> None:
        self.topic = topic
        self.partition = partition
        self.streams: dict[str, Window] = {}
        self.timeline = Timeline()
        self.overflowed = False
        """Whether a stream has been turned away."""
        self._settings = settings
        self._decoder = Decoder(settings.limits)
        self._expire_after_ms = settings.service.expire_after_ms

    def add(self, record: Record) -> Window:
        """Give a record to its stream's window. Raises `BadRecordError` as the worker would."""
        limit, timestamp = self._expire_after_ms, record.timestamp
        if (
            limit
            and timestamp is not None
            and self.timeline.advance(timestamp, record.offset, limit)
        ):
            floor = self.timeline.floor
            self.streams = {n: w for n, w in self.streams.items() if w.last_seen >= floor}
        name = self._decoder.stream(record.key)
        window = self.streams.get(name)
        if window is None:
            if len(self.streams) >= self._settings.limits.max_streams:
                self.overflowed = True
                detail = f"There are already {len(self.streams):,} streams; raise max_streams."
                raise BadRecordError(Reason.TOO_MANY_STREAMS, detail)
            window = Window(name, self._decoder, self._settings)
        window.add(record)
        self.streams[name] = window  # only now: a bad first record starts no stream
        return window

    def snapshot(self, stream: str) -> Snapshot:
        window = self.streams[stream]
        place = self.topic, self.partition, window.offset
        return Snapshot(stream, *place, window.settings, window.ballots())
