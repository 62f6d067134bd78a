"""One stream, as its output messages describe it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import compress

import msgspec
from msgspec import Raw, Struct

from rankdrift.messages.outputs import Consensus, Drift, History, Mixture
from rankdrift.messages.times import EARLIEST_MS, LATEST_MS, to_datetime, to_milliseconds
from rankdrift.web.series import Errors, Series, thinned

MOST_POINTS, MOST_ALERTS = 2500, 500
DRAWN_POINTS = 500

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[int, list[str], list[float], bool]).decode


class Listing(Struct):
    """A stream in the list of all. `ts` is its latest ballot's time."""

    name: str
    leader: str | None = None
    events: int = 0
    items: int = 0
    ts: datetime | None = None
    drift_alerts: int = 0
    last_drift: datetime | None = None
    predicts: bool = False
    split: bool = False


class Point(Struct):
    """The leaders at some moment, as the page draws them. `scores` follow `ranking`."""

    ts: datetime | None
    events: int
    ranking: list[str]
    scores: list[float]


class Part:
    """What one partition of one input topic has made of the stream's ballots.

    Topics are read side by side, so it may hold a past from before its `epoch`, and hides that.
    """

    __slots__ = ("consensus", "drift", "epoch", "history", "listing", "place")

    def __init__(self, topic: str, partition: int) -> None:
        self.place = topic, partition
        self.consensus: bytes | None = None
        self.epoch, self.listing = 0, Listing("")
        self.history, self.drift = Series(), Series()

    @property
    def size(self) -> int:
        return self.history.size + self.drift.size

    def set_consensus(self, message: Consensus, value: bytes) -> None:
        leader = message.ranking[0] if message.ranking else None
        self.consensus = value
        self.listing = Listing(message.stream, leader, message.events, message.items, message.ts)
        self._start_at(message.epoch)

    def expire(self, offset: int) -> None:
        self.consensus = None
        self._start_at(offset + 1)

    def add_history(self, message: History) -> None:
        scores = [message.scores.get(item, 0.0) for item in message.ranking]
        packed = _pack((message.events, message.ranking, scores, message.truncated))
        self.history.add(message.offset, to_milliseconds(message.ts), packed)

    def add_drift(self, message: Drift, value: bytes) -> None:
        time = EARLIEST_MS if message.ts is None else to_milliseconds(message.ts)
        self.drift.add(message.offset, time, value)

    def shorten(self, size: float) -> None:
        """With room to spare, so that this is rarely needed. Alerts may take a third."""
        size *= 3 / 4
        self.drift.shorten(max(size / 3, size - self.history.size), MOST_ALERTS, evenly=False)
        self.history.shorten(size - self.drift.size, MOST_POINTS * 3 // 4, evenly=True)

    def is_over(self, size: float) -> bool:
        counts = len(self.history.values), len(self.drift.values)
        return self.size > size or counts[0] > MOST_POINTS or counts[1] > MOST_ALERTS * 5 // 4

    def past(self, since: int = EARLIEST_MS, until: int = LATEST_MS) -> Iterator[History]:
        """As of this call, however slowly it is read."""
        entries, name = self.history.between(self.epoch, since, until), self.listing.name

        def unpacked(offset: int, time: int, value: bytes) -> History:
            events, ranking, scores, truncated = _unpack(value)
            return History(
                stream=name,
                topic=self.place[0],
                partition=self.place[1],
                offset=offset,
                ts=to_datetime(time),
                events=events,
                ranking=ranking,
                scores=dict(zip(ranking, scores, strict=True)),
                truncated=truncated,
            )

        return (unpacked(*entry) for entry in entries)

    def points(self) -> list[Point]:
        entries, points = self.history.between(self.epoch, EARLIEST_MS, LATEST_MS), []
        for _, time, value in compress(entries, thinned([e[1] for e in entries], DRAWN_POINTS)):
            points.append(Point(to_datetime(time), *_unpack(value)[:3]))
        return points

    def alerts(self, since: int = EARLIEST_MS, until: int = LATEST_MS) -> list[Raw]:
        return [Raw(value) for _, _, value in self.drift.between(self.epoch, since, until)]

    def _start_at(self, offset: int) -> None:
        self.epoch = offset
        self.history.start_at(offset)
        self.drift.start_at(offset)


class Stream:
    """It has several live parts only if it is split, and then shows the largest."""

    __slots__ = ("_mixture", "errors", "name", "parts")

    def __init__(self, name: str) -> None:
        self.name = name
        self.parts: dict[tuple[bytes | None, int], Part] = {}
        self.errors: Errors | None = None
        self._mixture: tuple[int, int, bytes] | None = None

    @property
    def split(self) -> bool:
        return sum(part.consensus is not None for part in self.parts.values()) > 1

    def shown(self) -> Part | None:
        live = [part for part in self.parts.values() if part.consensus is not None]
        return max(live, key=lambda part: (part.listing.events, part.place), default=None)

    def set_mixture(self, message: Mixture, value: bytes) -> None:
        self._mixture = message.partition, message.offset, value

    def mixture(self) -> bytes | None:
        """Not one from before the stream last expired."""
        if self._mixture is None:
            return None
        partition, offset, value = self._mixture
        own = [part for (_, number), part in self.parts.items() if number == partition]
        return value if not own or any(offset >= part.epoch for part in own) else None

    def listing(self) -> Listing:
        part = self.shown()
        listing = msgspec.structs.replace(part.listing) if part else Listing(self.name)
        listing.predicts, listing.split = self.errors is not None, self.split
        if part and part.drift.values and part.drift.offsets[-1] >= part.epoch:
            listing.drift_alerts, time = len(part.drift.values), part.drift.times[-1]
            listing.last_drift = None if time == EARLIEST_MS else to_datetime(time)
        return listing
