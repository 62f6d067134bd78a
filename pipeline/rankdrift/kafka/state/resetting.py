"""Discards all that workers have learned from one input, and what they last said of it."""

import time
from collections.abc import Callable

import msgspec
from confluent_kafka import KafkaError

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.groups import require_stopped_workers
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


def reset_state(settings: Settings, kind: InputKind, warn: Callable[[str], None]) -> None:
    connection = settings.connection
    admin = connect(connection)
    require_stopped_workers(connection, admin)
    topics = describe_topics(connection, admin)
    # Workers claim their streams again when they start.
    doomed = {changelog(kind), CLAIMS}
    for name, answer in admin.delete_topics([*map(connection.name, doomed)]).items():
        if (error := error_of(answer)) and error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise RankdriftError(f"cannot delete {name}: {error.str()}")
    for short in ("consensus", "mixtures") if kind == "rankings" else ():
        try:
            if short in topics:
                _withdraw(settings, topics[short], announce=short == "consensus")
        except RankdriftError as failure:  # an account may have the rights to delete alone
            warn(f"{topics[short].name} keeps its old messages: {failure}")
    # Brokers learn of a deletion a moment after the controller confirms it.
    deadline = time.monotonic() + connection.connect_timeout
    while doomed & describe_topics(connection, admin).keys() and time.monotonic() < deadline:
        time.sleep(0.05)


def _withdraw(settings: Settings, topic: Topic, *, announce: bool) -> None:
    """End every key of a compacted topic, on each partition that holds it."""
    standing: dict[tuple[bytes | None, int], list[tuple[str, object]] | None] = {}
    with Reader(settings) as reader:
        for number, record in reader.read_topic(topic.name, topic.partitions):
            standing[record.key, number] = None
            if record.value is not None:
                headers = (
                    _farewell(record.value, getattr(record, "headers", [])) if announce else []
                )
                standing[record.key, number] = headers
    publisher = Publisher(settings.connection, settings.service.delivery_seconds)
    for (key, number), own in standing.items():
        if own is not None:
            publisher.send(topic.name, key, None, number, own)
    publisher.flush()


def _farewell(value: bytes, headers: list[tuple[str, object]]) -> list[tuple[str, object]]:
    try:
        own = msgspec.json.decode(value, type=_Identity)
    except (ValueError, RecursionError):
        return []
    expired = Expired(**msgspec.structs.asdict(own), offset=RESET_OFFSET)
    source = [header for header in headers if header[0] == SOURCE_HEADER]
    return [*source, (EXPIRED_HEADER, encode_output(expired))]
