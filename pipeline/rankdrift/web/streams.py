"""One stream, as its output messages describe it."""

import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import compress
from operator import attrgetter
from typing import cast

import msgspec
from msgspec import Raw, Struct

from rankdrift.messages.outputs import (
    RESET_OFFSET,
    Checked,
    Consensus,
    Corrected,
    Drift,
    Expired,
    History,
    Mixture,
    Prediction,
    Stay,
)
from rankdrift.messages.times import EARLIEST_MS, LATEST_MS, to_datetime, to_milliseconds
from rankdrift.web.names import ItemNames
from rankdrift.web.series import Errors, Series, thinned

MOST_POINTS, MOST_ALERTS = 2500, 500
DRAWN_POINTS = 500

_NOWHERE: tuple[bytes | None, int, int] = None, -1, -1
_NO_NAMES = ItemNames([])
_history, _drift = attrgetter("history"), attrgetter("drift")
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[int, list[str], list[float], bool]).decode


class Listing(Struct):
    """A stream in the list of all. `ts` is its latest ballot's time.

    `waiting_since` is that of its status.
    """

    name: str
    leader: str | None = None
    events: int = 0
    items: int = 0
    ts: datetime | None = None
    drift_alerts: int = 0
    last_drift: datetime | None = None
    predicts: bool = False
    split: bool = False
    waiting_since: datetime | None = None


class ChartPoint(Struct):
    """The leaders at some moment, as the page draws them. `scores` follow `ranking`."""

    ts: datetime | None
    events: int
    ranking: list[str]
    scores: list[float]


class StreamPart:
    """What one partition of one input topic has made of the stream's ballots.

    Topics are read side by side, so it may hold a past from before its `epoch`, and hides that.
    A stream that moved here has its earlier past in the parts of its `stays`.
    """

    __slots__ = (
        "_names",
        "consensus",
        "corrections",
        "drift",
        "epoch",
        "history",
        "left_at",
        "listing",
        "offset",
        "place",
        "stays",
    )

    def __init__(self, topic: str, partition: int) -> None:
        self.place = topic, partition
        self.consensus: bytes | None = None
        self.epoch, self.listing = 0, Listing("")
        self.offset = self.left_at = -1
        self.stays: list[tuple[StreamPart, Stay]] = []
        self.history, self.drift = Series(), Series()
        self.corrections: list[Corrected] = []
        """Those that renamed an item, hid it or published it again."""
        self._names: tuple[object, ItemNames] = None, _NO_NAMES

    @property
    def size(self) -> int:
        return self.history.size + self.drift.size

    def names(self) -> ItemNames:
        spans = self._spans()
        if not any(part.corrections for part, _ in spans):
            return _NO_NAMES
        version = [(stay, len(part.corrections)) for part, stay in spans]
        if version != self._names[0]:
            self._names = version, ItemNames([(stay, part.corrections) for part, stay in spans])
        return self._names[1]

    def served_consensus(self) -> bytes:
        """Call it only while there is a `consensus`."""
        return self.names().apply_to_json(Consensus, self.consensus or b"")

    def set_consensus(
        self, message: Consensus, value: bytes, stays: list[tuple["StreamPart", Stay]]
    ) -> None:
        if message.offset <= self.left_at:
            return
        leader = message.ranking[0] if message.ranking else None
        self.consensus, self.offset, self.stays = value, message.offset, stays
        self.listing = Listing(message.stream, leader, message.events, message.items, message.ts)
        for part, stay in stays:
            part.left_at = max(part.left_at, stay.last)
            if part.offset <= stay.last:
                part.consensus = None
        self.start_at(message.epoch)

    def expire(self, offset: int) -> None:
        self.consensus = None
        if offset == RESET_OFFSET:  # The same past may be learned again.
            self.left_at = -1
            return
        for part, stay in self.stays:
            part.start_at(max(part.epoch, stay.last + 1))
        self.stays = []
        self.start_at(offset + 1)

    def add_history(self, message: History) -> None:
        scores = [message.scores.get(item, 0.0) for item in message.ranking]
        packed = _pack((message.events, message.ranking, scores, message.truncated))
        self.history.add(message.offset, to_milliseconds(message.ts), packed)

    def add_drift(self, message: Drift, value: bytes) -> None:
        time = EARLIEST_MS if message.ts is None else to_milliseconds(message.ts)
        self.drift.add(message.offset, time, value)

    def shorten(self, size: float) -> None:
        """Cut it to well below `size`, so that this is rarely needed. Alerts may take a third."""
        size *= 3 / 4
        self.drift.shorten(max(size / 3, size - self.history.size), MOST_ALERTS, evenly=False)
        self.history.shorten(size - self.drift.size, MOST_POINTS * 3 // 4, evenly=True)

    def is_over(self, size: float) -> bool:
        counts = len(self.history.values), len(self.drift.values)
        return self.size > size or counts[0] > MOST_POINTS or counts[1] > MOST_ALERTS * 5 // 4

    def past(self, since: int = EARLIEST_MS, until: int = LATEST_MS) -> Iterator[History]:
        """Its history as of this call, however slowly the caller reads it."""
        names, entries = self.names(), self._timeline()
        return (self._unpacked(names, *entry) for entry in entries if since <= entry[2] <= until)

    def points(self) -> list[ChartPoint]:
        names, entries = self.names(), self._timeline()
        drawn = compress(entries, thinned([entry[2] for entry in entries], DRAWN_POINTS))
        points = (self._unpacked(names, *entry) for entry in drawn)
        return [ChartPoint(p.ts, p.events, p.ranking, [*p.scores.values()]) for p in points]

    def alerts(self, since: int = EARLIEST_MS, until: int = LATEST_MS) -> list[Raw]:
        names, entries = self.names(), self._entries(_drift, since, until)
        return [Raw(names.apply_to_json(Drift, value)) for *_, value in entries]

    def alert_times(self) -> list[int]:
        return [time for _, _, time, _ in self._entries(_drift, EARLIEST_MS, LATEST_MS)]

    def _unpacked(
        self, names: ItemNames, partition: int, offset: int, time: int, value: bytes
    ) -> History:
        events, ranking, scores, truncated = _unpack(value)
        message = History(
            stream=self.listing.name,
            topic=self.place[0],
            partition=partition,
            offset=offset,
            ts=to_datetime(time),
            events=events,
            ranking=ranking,
            scores=dict(zip(ranking, scores, strict=True)),
            truncated=truncated,
        )
        return cast(History, names.apply(message)) if names else message

    def _spans(self) -> list[tuple["StreamPart", Stay]]:
        """Its earlier stays, and then its time on this partition."""
        return [*self.stays, (self, Stay(self.place[1], self.epoch, sys.maxsize))]

    def _timeline(self) -> list[tuple[int, int, int, bytes]]:
        """Its history in time order, up to the time of the point that was published last.

        History goes back after wrong times or a backfill, so later points are hidden, not erased.
        """
        entries = self._entries(_history, EARLIEST_MS, LATEST_MS)
        by_time = {entry[2]: entry for entry in entries if entry[2] <= entries[-1][2]}
        return [by_time[time] for time in sorted(by_time)]

    def _entries(
        self, series: Callable[["StreamPart"], Series], since: int, until: int
    ) -> list[tuple[int, int, int, bytes]]:
        """The partition, offset, time and value of each entry, earlier stays first."""
        return [
            (part.place[1], *entry)
            for part, stay in self._spans()
            for entry in series(part).between(stay.first, since, until)
            if entry[0] <= stay.last
        ]

    def start_at(self, offset: int) -> None:
        self.epoch = offset
        first = min([offset, *(stay.first for part, stay in self.stays if part is self)])
        self.history.start_at(first)
        self.drift.start_at(first)


class StreamResults:
    """One stream's results. If it is split it has several live parts, and shows the largest."""

    __slots__ = ("_ended", "_examples", "_mixture", "_predicted", "errors", "name", "parts")

    def __init__(self, name: str) -> None:
        self.name = name
        self.parts: dict[tuple[bytes | None, int], StreamPart] = {}
        self.errors: Errors | None = None
        self._mixture: tuple[int, int, bytes] | None = None
        self._examples: tuple[str, int] | None = None
        # Where the last prediction was, and where the examples last expired. Each is the input
        # topic's id, a partition and an offset.
        self._predicted = self._ended = _NOWHERE

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts.values())

    @property
    def split(self) -> bool:
        return len(self.live_parts()) > 1

    def live_parts(self) -> list[StreamPart]:
        return [part for part in self.parts.values() if part.consensus is not None]

    def shown(self) -> StreamPart | None:
        live = self.live_parts()
        return max(live, key=lambda part: (part.listing.events, part.place), default=None)

    def names_at(self, partition: int, offset: int) -> ItemNames:
        """Those of the part whose past holds this input record."""
        parts = [*self.live_parts(), *reversed(self.parts.values())]
        found = (part.names() for part in parts)
        return next((names for names in found if names.covers(partition, offset)), _NO_NAMES)

    def places(self) -> list[tuple[str, int]]:
        """The input partitions that its records arrive on."""
        places = [part.place for part in self.live_parts()]
        return [*places, self._examples] if self.errors and self._examples else places

    def add_prediction(self, message: Prediction | Checked, source: bytes | None) -> bool:
        place = source, message.partition, message.offset
        if place[:2] == self._ended[:2] and message.offset <= self._ended[2]:
            return False
        # Predictions and checks are on two topics, so an older message can follow a newer one.
        outdated = place[:2] == self._predicted[:2] and message.offset < self._predicted[2]
        if self.errors is None or not outdated:
            self._predicted, self.errors, outdated = place, self.errors or Errors(), False
        self._examples = message.topic, message.partition
        self.errors.add(message, outdated=outdated)
        return True

    def end_predictions(self, message: Expired, source: bytes | None) -> None:
        self._ended = source, message.partition, message.offset
        if self._predicted[:2] == self._ended[:2] and self._predicted[2] <= message.offset:
            self.errors = None

    def drop_mixture(self) -> None:
        self._mixture = None

    def set_mixture(self, message: Mixture, value: bytes) -> None:
        self._mixture = message.partition, message.offset, value

    def has_mixture(self) -> bool:
        """One from before the stream last expired does not count."""
        if self._mixture is None:
            return False
        partition, offset, _ = self._mixture
        epochs = [part.epoch for (_, number), part in self.parts.items() if number == partition]
        return offset >= min(epochs, default=offset)

    def mixture(self) -> bytes | None:
        if self._mixture is None or not self.has_mixture():
            return None
        partition, offset, value = self._mixture
        value = self.names_at(partition, offset).apply_to_json(Mixture, value)
        if (part := self.shown()) and not (self.split or part.names().covers(partition, offset)):
            # It is from before an import, so all the corrections since then apply too.
            return part.names().apply_to_json(Mixture, value)
        return value

    def ranking(self) -> list[str]:
        """That of the consensus that is served, if there is one."""
        part = self.shown()
        return msgspec.json.decode(part.served_consensus(), type=Consensus).ranking if part else []

    def listing(self) -> Listing:
        part = self.shown()
        listing = msgspec.structs.replace(part.listing) if part else Listing(self.name)
        listing.predicts, listing.split = self.errors is not None, self.split
        if part and part.names():
            listing.leader = next(iter(self.ranking()), None)
        if part and (times := part.alert_times()):
            listing.drift_alerts = len(times)
            listing.last_drift = None if times[-1] == EARLIEST_MS else to_datetime(times[-1])
        return listing
