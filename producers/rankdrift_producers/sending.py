"""Sends events to Kafka or to stdout, at a set rate, until they end or a signal comes."""

import signal
import sys
import time
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple, Protocol

import msgspec
from confluent_kafka import KafkaException

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings

_LONGEST_BURST_SECONDS = 1.0


class Event(NamedTuple):
    """An input message, as a JSON object, and where it goes."""

    topic: InputKind
    stream: str
    value: bytes


class Sink(Protocol):
    def send(self, event: Event) -> None: ...

    def idle(self) -> None:
        """Called before a pause."""

    def flush(self) -> None: ...


class LineSink:
    """JSON Lines on stdout, as `rankdrift replay` reads them."""

    def send(self, event: Event) -> None:
        stream = msgspec.json.encode(event.stream)
        sys.stdout.buffer.write(b'{"stream":%b,%b\n' % (stream, event.value[1:]))

    def idle(self) -> None:
        self.flush()

    def flush(self) -> None:
        sys.stdout.buffer.flush()


class KafkaSink:
    """The input topics, keyed by stream."""

    def __init__(self, settings: Settings) -> None:
        self._connection = settings.connection
        admin = connect(self._connection)
        try:
            # Asking for one topic by name could create it, with the wrong number of partitions.
            self._topics = set(admin.list_topics(timeout=self._connection.connect_timeout).topics)
        except KafkaException as error:
            raise RankdriftError(f"cannot list Kafka's topics: {error.args[0].str()}") from None
        self._publisher = Publisher(self._connection, settings.service.delivery_seconds)

    def send(self, event: Event) -> None:
        topic = self._connection.name(event.topic)
        if topic not in self._topics:
            raise RankdriftError(
                f"the topic {topic} does not exist: create it with `rankdrift topics`, "
                "using the same --brokers and --prefix"
            )
        self._publisher.send(topic, event.stream.encode(), event.value)

    def idle(self) -> None:
        self._publisher.check()

    def flush(self) -> None:
        self._publisher.flush()


def send(
    events: Iterable[Event], settings: Settings, rate: float | None, count: int | None
) -> None:
    """Send to Kafka if the user named brokers, else to stdout. `rate` is in events a second."""
    to_kafka = "brokers" in settings.given
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sink: Sink = KafkaSink(settings) if to_kafka else LineSink()
    sent, due, outcome = 0, time.monotonic(), "sent"
    try:
        for event in islice(events, None if count is None else min(count, sys.maxsize)):
            if rate is not None:
                now = time.monotonic()
                if due > now:
                    sink.idle()
                    time.sleep(due - now)
                # Short delays are made up; a long one must not end in a flood.
                due = max(due, now - _LONGEST_BURST_SECONDS) + 1 / rate
            sink.send(event)
            sent += 1
    except KeyboardInterrupt:
        outcome = "stopped after"
    finally:
        sink.flush()
    if to_kafka:
        print(f"{outcome} {sent:,} events to {settings.connection.brokers}", file=sys.stderr)
