"""Discards all that workers have learned from one input, and withdraws what they last published."""

import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.groups import require_stopped_workers
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topic_creation import error_of
from rankdrift.kafka.topics import (
    CLAIMS,
    EXPIRED_HEADER,
    SOURCE_HEADER,
    Topic,
    changelog,
    describe_topics,
)
from rankdrift.messages.outputs import RESET_OFFSET, Expired, encode_output
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings


class _Identity(msgspec.Struct):
    stream: str
    topic: str
    partition: int


class ResetLoss(NamedTuple):
    streams: int | None
    """None if the state cannot be read."""
    records: int
    """Those that the workers have read and the input no longer holds, counted by offset."""


def reset_loss(settings: Settings, kind: InputKind) -> ResetLoss:
    """What a reset would discard. If the state cannot be read, any deleted record counts."""
    connection = settings.connection
    admin = connect(connection)
    require_stopped_workers(connection, admin)
    topics = describe_topics(connection, admin)
    source, log = topics.get(kind), topics.get(changelog(kind))
    with Reader(settings) as reader:
        places = [(source.name, number) for number in range(source.partitions)] if source else []
        spans = {number: span for (_, number), span in reader.spans(places).items()}
        streams = records = 0
        try:
            for number, manifest, _ in stored_partitions(reader, kind, log) if log else ():
                same = source is not None and source.may_be(manifest.topic_id)
                first, end = spans.get(number, (0, 0)) if same else (0, 0)
                streams += len(manifest.steps)
                records += manifest.position - max(min(end, manifest.position) - first, 0)
        except RankdriftError:  # a reset is the way out of damaged state
            return ResetLoss(None, sum(first for first, _ in spans.values()))
    return ResetLoss(streams, records)


def reset_state(settings: Settings, kind: InputKind, warn: Callable[[str], None]) -> None:
    connection = settings.connection
    admin = connect(connection)
    require_stopped_workers(connection, admin)
    topics = describe_topics(connection, admin)
    # Workers claim their streams again when they start.
    discarded = {changelog(kind), CLAIMS}
    for name, answer in admin.delete_topics([*map(connection.name, discarded)]).items():
        if (error := error_of(answer)) and error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise RankdriftError(f"cannot delete {name}: {error.str()}")
    for short in ("consensus", "standings", "mixtures") if kind == "rankings" else ():
        try:
            if short in topics:
                _withdraw(settings, topics[short], announce=short == "consensus")
        except RankdriftError as failure:  # an account may have the rights to delete alone
            warn(f"{topics[short].name} keeps its old messages: {failure}")
    # Brokers learn of a deletion a moment after the controller confirms it.
    deadline = time.monotonic() + connection.connect_timeout
    while discarded & describe_topics(connection, admin).keys() and time.monotonic() < deadline:
        time.sleep(0.05)


def _withdraw(settings: Settings, topic: Topic, *, announce: bool) -> None:
    """End every key of a compacted topic, on each partition that holds it."""
    standing: dict[tuple[bytes | None, int], list[tuple[str, object]] | None] = {}
    with Reader(settings) as reader:
        for number, record in reader.read_topic(topic.name, topic.partitions):
            standing[record.key, number] = None
            if record.value is not None:
                source = [h for h in getattr(record, "headers", []) if h[0] == SOURCE_HEADER]
                expiry = _expiry_headers(record.value) if announce else []
                standing[record.key, number] = source + expiry
    publisher = Publisher(settings.connection, settings.service.delivery_seconds)
    for (key, number), headers in standing.items():
        if headers is not None:
            publisher.send(topic.name, key, None, number, headers)
    publisher.flush()


def _expiry_headers(value: bytes) -> list[tuple[str, object]]:
    try:
        identity = msgspec.json.decode(value, type=_Identity)
    except (ValueError, RecursionError):
        return []
    expired = Expired(**msgspec.structs.asdict(identity), offset=RESET_OFFSET)
    return [(EXPIRED_HEADER, encode_output(expired))]
