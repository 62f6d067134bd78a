"""Sends events to Kafka or to stdout, at a set rate, until they end or a signal comes."""

import signal
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Raw

from rankdrift.files import FileEvent
from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.topic_configs import largest_batch
from rankdrift.kafka.topics import INPUTS, count_partitions
from rankdrift.messages.changes import is_change
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings
from rankdrift.terminal.common import warn

_LONGEST_BURST_SECONDS = 1.0
_LARGEST_RECORD = 999_000  # Kafka's default limit, less a batch's own bytes
_NULL = Raw(b"null")
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class Event(NamedTuple):
    """A record for an input topic. `timestamp` becomes its `ts` if it has none."""

    topic: InputKind
    key: bytes | None
    value: bytes | None
    timestamp: int | None = None


def file_events(events: Iterable[FileEvent], unit: str) -> Iterator[Event]:
    """Records are not checked here, so that the worker can reject a bad one with its reason."""
    for event in events:
        record = event.record
        if len(record.key or b"") + len(record.value or b"") > _LARGEST_RECORD:
            warn(f"{unit} {event.line} is skipped: it is larger than a Kafka message may be")
        else:
            yield Event(event.kind, record.key, record.value, record.timestamp)


def _fields(event: Event) -> dict[str, Raw] | None:
    """The message's fields, each left as it was written. None if it is no JSON object."""
    try:
        fields = _decode_fields(event.value or b"")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    # As Kafka's own timestamp, an old time would let retention delete the record unread.
    # A correction gets none, as it keeps the time of the ballot that it corrects.
    undated = all(fields.get(name, _NULL) == _NULL for name in ("ts", "retract", "replaces"))
    if event.timestamp is not None and undated:
        fields["ts"] = Raw(b"%d" % event.timestamp)
    return fields


class LineSink:
    """JSON Lines on stdout, as `rankdrift replay` reads them."""

    def send(self, event: Event) -> None:
        stream = (event.key or b"").decode(errors="replace")
        if event.value is None or stream.encode() != event.key:
            warn("a record without a UTF-8 key or a value has no JSON Lines form, and is skipped")
            return
        line, fields = event.value, _fields(event)
        if fields is not None:
            fields.pop("stream", None)
            fields.pop("topic", None)
            route = {"stream": stream}
            if (fields.get("features", _NULL) != _NULL) != (event.topic == "examples"):
                route["topic"] = event.topic
            line = msgspec.json.encode({**route, **fields})
        sys.stdout.buffer.write(line.translate(_ONE_LINE) + b"\n")

    def flush(self) -> None:
        sys.stdout.buffer.flush()

    before_pause = flush


class KafkaSink:
    """The input topics, keyed by stream."""

    def __init__(self, settings: Settings) -> None:
        self._connection = settings.connection
        # This also fails at once, even if the first event is slow to come.
        batch_bytes = largest_batch(self._connection, INPUTS)
        self._checked: set[str] = set()
        self._publisher = Publisher(
            self._connection, settings.service.delivery_seconds, batch_bytes=batch_bytes
        )

    def send(self, event: Event) -> None:
        if is_change(event.key):
            warn("a change by `rankdrift streams` is no event, and is skipped")
            return
        topic = self._connection.name(event.topic)
        if topic not in self._checked:
            count_partitions(self._connection, event.topic)
            self._checked.add(topic)
        fields = None if event.timestamp is None else _fields(event)
        value = event.value if fields is None else msgspec.json.encode(fields)
        self._publisher.send(topic, event.key, value)

    def before_pause(self) -> None:
        self._publisher.check()

    def flush(self) -> None:
        self._publisher.flush()


class _DelayedInterrupt:
    """Turns Ctrl-C and SIGTERM into KeyboardInterrupt, but delays that within a `with` block.

    The delay keeps lines whole and the count exact. A second signal interrupts at once.
    """

    def __init__(self) -> None:
        self.busy = self._asked = False
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, self._on_signal)

    def __enter__(self) -> None:
        self.busy = True

    def __exit__(self, failure: object, *_: object) -> None:
        self.busy = False
        if self._asked and failure is None:
            raise KeyboardInterrupt

    def _on_signal(self, *_: object) -> None:
        wait, self._asked = self.busy and not self._asked, True
        if not wait:
            raise KeyboardInterrupt


def to_kafka(settings: Settings) -> bool:
    """Whether the user named brokers, by flag, variable or file."""
    return "brokers" in settings.given


def send(
    events: Iterable[Event], settings: Settings, rate: float | None, count: int | None
) -> None:
    """Send the first `count` events to Kafka or stdout. `rate` is in events a second."""
    sink = KafkaSink(settings) if to_kafka(settings) else LineSink()
    interrupt = _DelayedInterrupt()
    sent, due, outcome = 0, time.monotonic(), "sent"
    try:
        for event in islice(events, None if count is None else min(count, sys.maxsize)):
            if rate is not None:
                now = time.monotonic()
                if due > now:
                    sink.before_pause()
                    time.sleep(due - now)
                # Catch up after a short delay, but send no large burst after a long one.
                due = max(due, now - _LONGEST_BURST_SECONDS) + 1 / rate
            with interrupt:
                sink.send(event)
                sent += 1
    except KeyboardInterrupt:
        outcome = "stopped after"
    finally:
        interrupt.busy = True
        sink.flush()
    if to_kafka(settings):
        print(f"{outcome} {sent:,} events to {settings.connection.brokers}", file=sys.stderr)
