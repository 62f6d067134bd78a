"""Reads output topics without a group, and drops repeated and stale messages."""

import logging
import time
from collections import OrderedDict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.topics import EXPIRED_HEADER, SOURCE_HEADER, count_partitions
from rankdrift.messages.outputs import (
    MAX_OUTPUT_BYTES,
    RESET_OFFSET,
    Expired,
    ItemHistory,
    Mixture,
    Output,
    Standings,
    decode_output,
)
from rankdrift.messages.standings import parse_page_key
from rankdrift.settings.connection import Connection

logger = logging.getLogger(__name__)

PARTITION_CHECK_SECONDS = 30.0
REMEMBERED_STREAMS = 1_000_000
# A topic that was just created answers so for a moment.
_NO_LEADER_YET = KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.LEADER_NOT_AVAILABLE

Offsets = dict[tuple[str, int], int]


class Withdrawn(Output, kw_only=True, tag="withdrawn"):
    """A null value in place of a stream's mixture, or of the standings of one `partition`."""

    stream: str
    of: Literal["mixture", "standings"] = "mixture"
    topic: str = ""
    partition: int = -1
    offset: int = -1


class Arrival(NamedTuple):
    """A message and its bytes, and the id of its input topic."""

    message: Output
    value: bytes
    source: bytes | None = None


def end_offsets(consumer: Consumer, places: Collection[tuple[str, int]], timeout: float) -> Offsets:
    """Where each partition ends now, at the consumer's isolation level."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            asked = [TopicPartition(*place, OFFSET_END) for place in places]
            found = consumer.offsets_for_times(asked, timeout)
            if errors := [place.error for place in found if place.error]:
                raise KafkaException(errors[0])
            return {(place.topic, place.partition): place.offset for place in found}
        except KafkaException as failure:
            error = failure.args[0]
        if error.code() not in _NO_LEADER_YET or time.monotonic() > deadline:
            raise BrokerAwayError(f"cannot find the topics' ends: {error.str()}")
        time.sleep(0.05)


class Follower:
    """Follows topics by their short names: from the start, or from the last records of `tails`.

    `has_reached` needs `marks_ends`, as a partition may end in offsets that hold no record.
    """

    def __init__(
        self,
        connection: Connection,
        shorts: Collection[str],
        tails: Mapping[str, int],
        stream: str | None = None,
        *,
        marks_ends: bool = False,
    ) -> None:
        self._connection = connection
        self._key = None if stream is None else stream.encode(errors="surrogateescape")
        self._standings_topic = connection.name("standings")
        self._newest: OrderedDict[tuple[object, ...], Any] = OrderedDict()
        counts = count_partitions(connection, *shorts)
        self._read: Offsets = {
            (connection.name(short), number): 0
            for short, count in counts.items()
            for number in range(count)
        }
        self._consumer = new_consumer(
            connection,
            "subscriber",
            enable_partition_eof=marks_ends,
            queued_max_messages_kbytes=16_384,
            fetch_queue_backoff_ms=10,
        )
        self._prober: Consumer | None = None
        starts = dict.fromkeys(self._read, OFFSET_BEGINNING)
        if lengths := {connection.name(short): length for short, length in tails.items()}:
            # Looked up now, so that nothing published after this call is missed.
            ends = end_offsets(self._consumer, self._read, connection.connect_timeout)
            for place, end in ends.items():
                if place[0] in lengths:
                    starts[place] = max(end - lengths[place[0]], 0)
        self._consumer.assign([TopicPartition(*place, start) for place, start in starts.items()])
        self._looked_at = time.monotonic()

    def fetch(self, timeout: float, most: int = 1000) -> list[Message]:
        """The records that are waiting. Waits up to `timeout` seconds for a first."""
        if time.monotonic() - self._looked_at > PARTITION_CHECK_SECONDS:
            self._follow_new_partitions()
        first = self._consumer.poll(timeout)
        return [] if first is None else [first, *self._consumer.consume(most, 0)]

    def read(self, record: Message) -> Arrival | None:
        """The record's message, or None if it is unreadable, repeated or out of date."""
        place, offset = (record.topic() or "", record.partition() or 0), record.offset() or 0
        if (error := record.error()) is not None:
            if error.fatal():
                raise RankdriftError(f"cannot read {record.topic()}: {error.str()}")
            if error.code() == KafkaError._PARTITION_EOF:
                self._read[place] = offset
            else:
                logger.warning("while reading %s: %s", record.topic(), error.str())
            return None
        self._read[place] = offset + 1
        page = parse_page_key(record.key()) if place[0] == self._standings_topic else None
        if self._key not in (None, page[0].encode() if page else record.key()):
            return None
        headers: dict[str, Any] = dict(record.headers() or ())
        value = record.value() or headers.get(EXPIRED_HEADER)
        source = headers.get(SOURCE_HEADER)
        if value is None:
            if page and page[2] == 0:  # Later pages also go when a stream only gets shorter.
                withdrawn = Withdrawn(stream=page[0], of="standings", partition=page[1])
                return Arrival(withdrawn, b"", source)
            if place[0] != self._connection.name("mixtures"):
                return None
            return Arrival(Withdrawn(stream=(record.key() or b"").decode(errors="replace")), b"")
        try:
            if len(value) > 2 * MAX_OUTPUT_BYTES:
                raise msgspec.DecodeError("too large")
            message: Output = decode_output(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as problem:
            where = f"{place[0]}[{place[1]}] offset {offset}"
            logger.warning("skipped %s, which is no rankdrift message: %s", where, problem)
            return None
        # Pages of standings are judged together, by a `PageCollector`.
        if not (isinstance(message, Standings) or self._is_new(message, place[0], source)):
            return None
        return Arrival(message, value, source)

    def ends(self, timeout: float) -> Offsets:
        """Where the topics end now. One other thread may call this."""
        self._prober = self._prober or new_consumer(self._connection, "subscriber")
        self._prober.poll(0)  # Otherwise its log would queue up.
        return end_offsets(self._prober, list(self._read), timeout)

    def has_reached(self, ends: Offsets) -> bool:
        return all(self._read[place] >= end for place, end in ends.items())

    def close(self) -> None:
        self._consumer.close()
        if self._prober:
            self._prober.close()

    def _follow_new_partitions(self) -> None:
        self._looked_at = time.monotonic()
        for name in {topic for topic, _ in self._read}:
            with suppress(KafkaException):  # The next look will do.
                numbers = self._consumer.list_topics(name, timeout=1).topics[name].partitions
                if new := {(name, number) for number in numbers} - self._read.keys():
                    places = [TopicPartition(*place, OFFSET_BEGINNING) for place in new]
                    self._consumer.incremental_assign(places)
                    self._read |= dict.fromkeys(new, 0)

    def _is_new(self, message: Output, output_topic: str, source: bytes | None) -> bool:
        key = output_topic, message.stream, message.topic, message.partition, source
        if isinstance(message, Expired) and message.offset == RESET_OFFSET:
            self._newest.pop(key, None)
            return True
        age: object = message.fitted_at if isinstance(message, Mixture) else message.offset
        if isinstance(message, ItemHistory):
            age = message.offset, message.page
        if key in self._newest and age <= self._newest[key]:
            return False
        self._newest[key] = age
        self._newest.move_to_end(key)
        if len(self._newest) > REMEMBERED_STREAMS:
            self._newest.popitem(last=False)
        return True
