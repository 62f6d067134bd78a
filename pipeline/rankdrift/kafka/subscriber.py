"""Follows rankdrift's outputs as typed messages, without repeats or stale ones."""

import logging
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar

import msgspec
from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaException, Message, TopicPartition

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.topics import EXPIRED_HEADER, OUTPUTS, SOURCE_HEADER, count_partitions
from rankdrift.messages.outputs import Expired, Mixture, Output, decode_output
from rankdrift.settings.load import load_settings

logger = logging.getLogger(__name__)

M = TypeVar("M", bound=Output)

PARTITION_CHECK_SECONDS = 30.0
REMEMBERED_STREAMS = 1_000_000


class Subscriber(Generic[M]):
    """Yields messages of the given types, each once and never an older one after a newer.

        with Subscriber(Consensus, Drift, brokers="127.0.0.1:9092") as messages:
            for message in messages:
                ...

    Ask for `Expired` as well to learn when an idle stream is forgotten. `start` is "earliest"
    for all that the topics hold, or "latest" for what comes from now on. Connection settings
    that are not given come from `RANKDRIFT_*` variables and the `config` file. It joins no
    group and stores no position.
    """

    def __init__(
        self,
        *types: type[M],
        stream: str | None = None,
        start: Literal["earliest", "latest"] = "earliest",
        brokers: str | None = None,
        prefix: str | None = None,
        config: str | Path | None = None,
    ) -> None:
        if not types or not all(isinstance(t, type) and issubclass(t, Output) for t in types):
            raise TypeError("name the message types to follow, as in Subscriber(Consensus, Drift)")
        if start not in ("earliest", "latest"):
            raise ValueError(f"start is 'earliest' or 'latest', not {start!r}")
        path = None if config is None else Path(config)
        connection = load_settings(path, brokers=brokers, prefix=prefix).connection
        self._types = types
        self._key = None if stream is None else stream.encode()
        self._newest: OrderedDict[tuple[object, ...], Any] = OrderedDict()

        tags = {"consensus" if t is Expired else str(t.__struct_config__.tag) for t in types}
        counts = count_partitions(connection, *(OUTPUTS[tag] for tag in tags))
        places = [
            TopicPartition(connection.name(short), number, OFFSET_BEGINNING)
            for short, count in counts.items()
            for number in range(count)
        ]
        self._consumer = new_consumer(connection, "subscriber")
        if start == "latest":
            # Looked up now, so that nothing published after this call is missed.
            ends = [TopicPartition(p.topic, p.partition, OFFSET_END) for p in places]
            places = self._consumer.offsets_for_times(ends, connection.connect_timeout)
        self._consumer.assign(places)
        self._places = {(place.topic, place.partition) for place in places}
        self._looked_at = time.monotonic()

    def poll(self, timeout: float = 1.0) -> list[M]:
        """The new messages that are waiting. Waits up to `timeout` seconds for a first record."""
        if time.monotonic() - self._looked_at > PARTITION_CHECK_SECONDS:
            self._follow_new_partitions()
        first = self._consumer.poll(timeout)
        if first is None:
            return []
        messages = map(self._read, [first, *self._consumer.consume(1000, 0)])
        return [message for message in messages if isinstance(message, self._types)]

    def close(self) -> None:
        self._consumer.close()

    def __iter__(self) -> Iterator[M]:
        while True:
            yield from self.poll(0.25)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow_new_partitions(self) -> None:
        self._looked_at = time.monotonic()
        for name in {topic for topic, _ in self._places}:
            with suppress(KafkaException):  # The next look will do.
                numbers = self._consumer.list_topics(name, timeout=1).topics[name].partitions
                if new := {(name, number) for number in numbers} - self._places:
                    places = [TopicPartition(*place, OFFSET_BEGINNING) for place in new]
                    self._consumer.incremental_assign(places)
                    self._places |= new

    def _read(self, record: Message) -> Output | None:
        if (error := record.error()) is not None:
            if error.fatal():
                raise RankdriftError(f"cannot read {record.topic()}: {error.str()}")
            logger.warning("while reading %s: %s", record.topic(), error.str())
            return None
        if self._key not in (None, record.key()):
            return None
        headers: dict[str, Any] = dict(record.headers() or ())
        value = record.value() or headers.get(EXPIRED_HEADER)
        if value is None:
            return None
        try:
            message: Output = decode_output(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as problem:
            place = f"{record.topic()}[{record.partition()}] offset {record.offset()}"
            logger.warning("skipped %s, which is no rankdrift message: %s", place, problem)
            return None
        return (
            message if self._is_new(message, record.topic(), headers.get(SOURCE_HEADER)) else None
        )

    def _is_new(self, message: Output, output_topic: str | None, source: bytes | None) -> bool:
        key = output_topic, message.stream, message.topic, message.partition, source
        age = message.fitted_at if isinstance(message, Mixture) else message.offset
        if key in self._newest and age <= self._newest[key]:
            return False
        self._newest[key] = age
        self._newest.move_to_end(key)
        if len(self._newest) > REMEMBERED_STREAMS:
            self._newest.popitem(last=False)
        return True
