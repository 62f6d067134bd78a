"""What one partition has made of a stream's ballots, as its output messages describe it."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import compress
from operator import attrgetter, itemgetter
from typing import cast

import msgspec
from msgspec import Raw, Struct

from rankdrift.messages.outputs import RESET_OFFSET, Consensus, Corrected, Drift, History, Stay
from rankdrift.messages.standings import standings_in
from rankdrift.messages.times import EARLIEST_MS, LATEST_MS, to_datetime, to_milliseconds
from rankdrift.web.item_history import ItemPoint, ItemSeries
from rankdrift.web.items import ItemBoard, ItemRow, PagedStandings
from rankdrift.web.names import NO_NAMES, ItemNames
from rankdrift.web.series import MOST_POINTS, Series, thinned

MOST_ALERTS = 500
DRAWN_POINTS, DRAWN_SCORES = 500, 50_000
"""A chart gets so many points, or more if they hold no more than so many scores."""

_FEW_PERIODS, _MOST_EARLY_POINTS = 20, 60
_history, _drift = attrgetter("history"), attrgetter("drift")
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[int, list[str], list[float], bool]).decode
_decode_consensus = msgspec.json.Decoder(Consensus).decode


class Listing(Struct):
    """A stream in the list of all. `ts` is its latest ballot's time.

    It has no `leader` while its two best items are `level`. `waiting_since` is that of its status.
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
    level: bool = False

    def name_leader(self, consensus: Consensus) -> None:
        best = [consensus.scores.get(item) for item in consensus.ranking[:2]]
        self.level = len(best) == 2 and best[0] == best[1]
        self.leader = consensus.ranking[0] if best and not self.level else None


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
        "_early",
        "_names",
        "_paged",
        "complete",
        "consensus",
        "corrections",
        "drift",
        "epoch",
        "history",
        "item_history",
        "left_at",
        "listing",
        "offset",
        "place",
        "stays",
        "tie_odds",
    )

    def __init__(self, topic: str, partition: int) -> None:
        self.place = topic, partition
        self.consensus: bytes | None = None
        self.epoch, self.listing = 0, Listing("")
        self.offset = self.left_at = -1
        self.stays: list[tuple[StreamPart, Stay]] = []
        self.history, self.drift = Series(), Series()
        self.item_history = ItemSeries()
        self.tie_odds: float | None = None
        self.complete = False
        """Whether its consensus lists every item."""
        self._paged: PagedStandings | None = None
        self._early = Series()
        """Earlier consensuses, which give a chart to a stream that has had few periods."""
        self.corrections: list[Corrected] = []
        """Those that renamed an item, hid it or published it again."""
        self._names: tuple[object, ItemNames] = None, NO_NAMES

    @property
    def size(self) -> int:
        return self.history.size + self.drift.size + self._early.size

    def names(self) -> ItemNames:
        spans = self._spans()
        if not any(part.corrections for part, _ in spans):
            return NO_NAMES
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
        if self.complete and self.consensus and not message.complete:
            # These stand in until its first pages come.
            self.paged.add(standings_in(_decode_consensus(self.consensus)))
        self.complete, self.tie_odds = message.complete, message.tie_odds
        self.consensus, self.offset, self.stays = value, message.offset, stays
        self.listing = Listing(message.stream, None, message.events, message.items, message.ts)
        self.listing.name_leader(message)
        if len(self.history.values) >= _FEW_PERIODS:
            self._early.start_at(sys.maxsize)
        elif message.ts is not None:
            # Like a period, it is dated by the moment after its last.
            self._early.add(message.offset, min(self._now() + 1, LATEST_MS), _packed(message))
            if len(self._early.values) > _MOST_EARLY_POINTS:
                self._early.shorten(sys.maxsize, _MOST_EARLY_POINTS * 3 // 4, evenly=True)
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
        self.history.add(message.offset, to_milliseconds(message.ts), _packed(message))

    def add_drift(self, message: Drift, value: bytes) -> None:
        time = EARLIEST_MS if message.ts is None else to_milliseconds(message.ts)
        self.drift.add(message.offset, time, value)

    def shorten(self, size: float) -> None:
        """Cut it to well below `size`, so that this is rarely needed. Alerts may take a third."""
        size *= 3 / 4
        self.drift.shorten(max(size / 3, size - self.history.size), MOST_ALERTS, evenly=False)
        self.history.shorten(size - self.drift.size, MOST_POINTS * 3 // 4, evenly=True)
        rest = max(size - self.drift.size - self.history.size, 0)
        self._early.shorten(rest, _MOST_EARLY_POINTS, evenly=True)

    def is_over(self, size: float) -> bool:
        counts = len(self.history.values), len(self.drift.values)
        return self.size > size or counts[0] > MOST_POINTS or counts[1] > MOST_ALERTS * 5 // 4

    def past(self, since: int = EARLIEST_MS, until: int = LATEST_MS) -> Iterator[History]:
        """Its history as of this call, however slowly the caller reads it."""
        names, entries = self.names(), self._timeline()
        return (self._unpacked(names, *entry) for entry in entries if since <= entry[2] <= until)

    def points(self) -> list[ChartPoint]:
        names, entries, now = self.names(), self._timeline(), self._now()
        early = self._early.between(self.epoch, EARLIEST_MS, now)
        by_time = {e[1]: (self.place[1], *e) for e in early}
        entries = sorted((by_time | {e[2]: e for e in entries}).values(), key=itemgetter(2))
        widest = max((len(_unpack(entry[3])[1]) for entry in entries[::20]), default=0)
        most = max(DRAWN_POINTS, DRAWN_SCORES // max(widest, 1))
        drawn = compress(entries, thinned([entry[2] for entry in entries], most))
        points = (self._unpacked(names, *entry) for entry in drawn)
        return [ChartPoint(p.ts, p.events, p.ranking, [*p.scores.values()]) for p in points]

    def is_current_at(self, time: int, last_period_end: int) -> bool:
        """Whether nothing is known to have happened after this time."""
        return self._now() <= time and all(e[2] <= last_period_end for e in self._timeline()[-1:])

    def last_period(self, until: int) -> History | None:
        ended = [entry for entry in self._timeline() if entry[2] <= until]
        return self._unpacked(self.names(), *ended[-1]) if ended else None

    @property
    def paged(self) -> PagedStandings:
        self._paged = self._paged or PagedStandings()
        return self._paged

    def drop_pages(self) -> None:
        self._paged = None

    def standings(self, *items: str) -> ItemBoard | None:
        """Those of every item, or None if they have yet to come.

        If the consensus lists all the given items, its own are returned, as they are the newest.
        """
        if self.complete or items:
            consensus = _decode_consensus(self.consensus or b"")
            listed = ItemBoard.of(standings_in(consensus)).under(self.names())
            if self.complete or {*items} <= {*listed.items}:
                return listed
        return self.paged.since(self.epoch, self.names())

    def item_pasts(self, rows: Iterable[ItemRow]) -> dict[str, list[ItemPoint]]:
        """Each item's points in time order. The last is its present standing, which is given."""
        names, periods, now = self.names(), self._timeline(), self._now()
        former = {row.item: (row, names.former(row.item)) for row in rows}
        as_leader = _leaders_points(periods, {n for _, found in former.values() for n in found})
        last = periods[-1][2] if periods else LATEST_MS
        pasts = {}
        for item, (row, candidates) in former.items():
            by_time = {}
            for name in reversed(candidates):  # After a merger, its own points are kept.
                points = as_leader.get(name, []) + [
                    (part.place[1], *point)
                    for part, stay in self._spans()
                    for point in part.item_history.of(name)
                    if stay.first <= point[0] <= stay.last and point[1] <= last
                ]
                for partition, offset, time, score, rank in sorted(points, key=itemgetter(1)):
                    if name not in names.mentioned or names.of([name], partition, offset) == {
                        name: item
                    }:
                        by_time[time] = score, rank or None
            if self.listing.ts is not None:
                by_time[max([now, *by_time])] = row.score, row.rank
            pasts[item] = [ItemPoint(to_datetime(t), *by_time[t]) for t in sorted(by_time)]
        return pasts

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

    def _now(self) -> int:
        """The time of its latest ballot."""
        return EARLIEST_MS if self.listing.ts is None else to_milliseconds(self.listing.ts)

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
        self._early.start_at(first)
        self.item_history.start_at(first)


def _packed(message: History | Consensus) -> bytes:
    scores = [message.scores.get(item, 0.0) for item in message.ranking]
    return _pack((message.events, message.ranking, scores, message.truncated))


def _leaders_points(
    periods: list[tuple[int, int, int, bytes]], items: set[str]
) -> dict[str, list[tuple[int, int, int, float, int]]]:
    """The partition, offset, time, score and rank of each of these items in each period."""
    if len(items) == 1:  # Searching the bytes takes a twentieth of the time of unpacking them.
        packed = _pack(*items)
        periods = [period for period in periods if packed in period[3]]
    points = defaultdict(list)
    for partition, offset, time, value in periods:
        _, ranking, scores, _ = _unpack(value)
        for item in items.intersection(ranking):
            index = ranking.index(item)
            points[item].append((partition, offset, time, scores[index], index + 1))
    return points
