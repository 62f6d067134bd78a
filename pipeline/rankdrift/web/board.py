"""All streams, as their output messages describe them, in bounded memory."""

import math
from collections import OrderedDict, deque
from itertools import islice

import msgspec
from msgspec import Raw, Struct

from rankdrift.kafka.follower import Arrival, Withdrawn
from rankdrift.messages.outputs import (
    Checked,
    Consensus,
    Corrected,
    Drift,
    Expired,
    History,
    ItemHistory,
    Mixture,
    Prediction,
    Rejected,
    Standings,
)
from rankdrift.web.names import NAMING_CHANGES, WITHHELD, renamed_rejection
from rankdrift.web.parts import ChartPoint, Listing, StreamPart
from rankdrift.web.streams import StreamResults

MOST_STREAMS = 200_000
MOST_REJECTIONS, SHOWN_REJECTIONS = 2000, 20
MOST_STREAM_BYTES = 8 << 20

_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class StreamPage(Struct):
    """One page of streams, of the `total` that match."""

    streams: list[Listing]
    total: int


class View(Struct):
    """All that the web page shows of a stream."""

    name: str
    split: bool
    consensus: Raw | None
    history: list[ChartPoint]
    drift: list[Raw]
    mixture: Raw | None
    errors: dict[str, object] | None
    rejected: list[Rejected]


class Board:
    """History and alerts share `budget` bytes, in equal parts.

    The items' own histories have as many again. They are thinned once they take half of those.
    """

    def __init__(self, budget: float) -> None:
        self.streams: OrderedDict[str, StreamResults] = OrderedDict()
        """The one that was heard of last is last."""
        self.size = 0
        self._budget = budget
        self._parts = 0
        self.item_size = self._items = 0
        """The bytes of the items' own histories, and the number of those."""
        self._rejections: deque[Rejected] = deque(maxlen=MOST_REJECTIONS)
        self._private: dict[str | None, set[str]] = {}
        """Each name that was ever renamed or hidden: by stream, and under None for all streams."""

    def add(self, arrival: Arrival) -> bool:
        """Returns whether readers of its stream are shown it."""
        message, value, source = arrival
        if isinstance(message, Rejected):
            self._rejections.append(_public(message, value))
            return True
        stream = self._stream(message.stream or "")
        if isinstance(message, Prediction | Checked):
            return stream.add_prediction(message, source)
        if isinstance(message, Withdrawn):
            stream.withdraw(message, source)
            return False
        if isinstance(message, Expired) and message.topic.endswith("examples"):
            stream.end_predictions(message, source)
            return not _is_live(stream)
        if isinstance(message, Mixture):
            stream.set_mixture(message, value)
            return stream.has_mixture()
        part = self._part(stream, source, message.topic, message.partition)
        if isinstance(message, Standings):
            part.paged.add(message)
            return False
        before, was_shown = stream.size, stream.shown() is part
        self._count_item_histories(stream, -1)
        match message:
            case Consensus():
                stays = [
                    (self._part(stream, source, message.topic, stay.partition), stay)
                    for stay in message.moved_from
                ]
                part.set_consensus(message, value, stays)
                for other in [other for other in stream.parts if other[0] != source]:
                    stream.parts[other].consensus = None  # Its input topic was created again.
            case Expired():
                part.expire(message.offset)
            case History():
                part.add_history(message)
            case ItemHistory():
                self._add_item_history(part, message)
            case Drift():
                part.add_drift(message, value)
            case Corrected(item=str(item)) if message.changed and message.change in NAMING_CHANGES:
                part.corrections.append(message)
                for key in message.stream, None:
                    self._private.setdefault(key, set()).add(item)
        self._count_item_histories(stream, 1)
        share = min(self._budget / self._parts, MOST_STREAM_BYTES)
        if part.is_over(share):
            part.shorten(share)
        self.size += stream.size - before
        if self.size > self._budget:  # Streams have come since the others were shortened.
            self._shorten_all(share)
        if isinstance(message, Expired):
            return was_shown
        return message.offset >= part.epoch and stream.shown() in (part, None)

    def served(self, arrival: Arrival) -> bytes:
        """What anyone may see of a message that was just added."""
        message, value, _ = arrival
        match message:
            case Rejected():
                return msgspec.json.encode(self._renamed(_public(message, value)))
            case Corrected():
                return msgspec.json.encode(msgspec.structs.replace(message, item=None, to=None))
            case Consensus() | History() | Drift() | Mixture():
                names = self.streams[message.stream].names_at(message.partition, message.offset)
                return msgspec.json.encode(names.apply(message)) if names else value
        return value

    def find(self, name: str) -> StreamResults | None:
        stream = self.streams.get(name)
        return stream if stream and _is_live(stream) else None

    def page(self, search: str, offset: int, limit: int) -> StreamPage:
        search = search.casefold()
        found = (stream for name, stream in self.streams.items() if search in name.casefold())
        names = sorted(stream.name for stream in found if _is_live(stream))
        shown = names[offset : offset + limit]
        return StreamPage([self.streams[name].listing() for name in shown], len(names))

    def rejections(self, stream: str | None) -> list[Rejected]:
        """The latest, oldest first."""
        found = (entry for entry in reversed(self._rejections) if stream in (None, entry.stream))
        return [*map(self._renamed, islice(found, SHOWN_REJECTIONS))][::-1]

    def view(self, stream: StreamResults) -> View:
        part, mixture = stream.shown(), stream.mixture()
        return View(
            stream.name,
            stream.split,
            Raw(part.served_consensus()) if part else None,
            part.points() if part else [],
            part.alerts() if part else [],
            Raw(mixture) if mixture else None,
            stream.errors.describe() if stream.errors else None,
            self.rejections(stream.name),
        )

    def _renamed(self, rejected: Rejected) -> Rejected:
        """Its items as they are named now.

        A name whose fate is unknown is withheld if it ever was private, unless it is ranked now.
        That is so after an import or a deletion, and in a rejection that has no stream.
        """
        if not (private := self._private.get(rejected.stream)):
            return rejected
        stream = self.streams.get(rejected.stream or "")
        ranked = {*stream.ranking()} if stream else set()
        names = stream and stream.names_at(rejected.partition, rejected.offset)

        def name_of(item: str) -> str:
            name = names.of_sent(item) if names else item
            return WITHHELD if name in private and name not in ranked else name

        return renamed_rejection(rejected, private, name_of)

    def _stream(self, name: str) -> StreamResults:
        stream = self.streams.get(name) or self.streams.setdefault(name, StreamResults(name))
        self.streams.move_to_end(name)
        if len(self.streams) > MOST_STREAMS:
            _, dropped = self.streams.popitem(last=False)
            self._parts -= len(dropped.parts)
            self.size -= dropped.size
            self._count_item_histories(dropped, -1)
        return stream

    def _count_item_histories(self, stream: StreamResults, sign: int) -> None:
        for part in stream.parts.values():
            if part.item_history.size:
                self.item_size += sign * part.item_history.size
                self._items += sign * len(part.item_history)

    def _add_item_history(self, part: StreamPart, message: ItemHistory) -> None:
        """Call while the stream's histories are not counted."""
        series, half = part.item_history, self._budget / 2
        items = max(self._items + len(series), 1)
        series.add(message, half / items if self.item_size + series.size > half else math.inf)
        series.shorten(self._budget - self.item_size)

    def _part(
        self, stream: StreamResults, source: bytes | None, topic: str, partition: int
    ) -> StreamPart:
        if (part := stream.parts.get((source, partition))) is None:
            part = stream.parts[source, partition] = StreamPart(topic, partition)
            self._parts += 1
        return part

    def _shorten_all(self, share: float) -> None:
        parts = [part for stream in self.streams.values() for part in stream.parts.values()]
        for part in parts:
            if part.size > share * 7 / 8:
                part.shorten(share)
        self.size = sum(part.size for part in parts)


def _public(rejected: Rejected, encoded: bytes) -> Rejected:
    """What anyone may see of a rejection.

    One with no `change` field was written when `value` and `detail` could still quote a voter or
    a feature, and it stays on the topic until retention removes it.
    """
    if "change" in _decode_fields(encoded):
        return rejected
    detail = "The details are withheld, as they may quote private values."
    return msgspec.structs.replace(rejected, detail=detail, value=None, truncated=True)


def _is_live(stream: StreamResults) -> bool:
    for part in stream.parts.values():
        if part.consensus is not None:
            return True
    return stream.errors is not None or stream.has_mixture()
