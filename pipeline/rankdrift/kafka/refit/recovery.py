"""What a refit worker reads back from Kafka when it takes over a partition.

It stores nothing of its own but a committed offset: not how far it has read, but where the oldest
window begins. The commit also carries a digest of the settings, since under others neither that
offset nor the published mixtures hold.
"""

import hashlib
import logging
import time
from collections.abc import Collection

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.mixtures.windows import Windows
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.topics import BrokerAwayError
from rankdrift.messages.outputs import Mixture
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

GROUP = "refit"
_decode_mixture = msgspec.json.Decoder(Mixture).decode


def settings_digest(settings: Settings) -> str:
    """Covers all that decides a window or its fit."""
    streams, mixtures = settings.streams, settings.mixtures
    decisive = [
        settings.limits,
        settings.service.expire_after,
        [
            (glob, s.recent_ids, s.forgetting)
            for glob, s in [("", streams.default), *streams.overrides]
        ],
        [
            (glob, msgspec.structs.replace(s, refit_seconds=1.0))
            for glob, s in [("", mixtures.default), *mixtures.overrides]
        ],
    ]
    return hashlib.sha256(msgspec.json.encode(decisive)).hexdigest()[:16]


def resume(
    consumer: Consumer, partitions: list[TopicPartition], settings: Settings, digest: str
) -> list[Schedule]:
    """Empty schedules, each positioned where the reading of its partition must start."""
    timeout = settings.connection.connect_timeout
    try:
        commits = consumer.committed(partitions, timeout=timeout) if partitions else []
    except KafkaException as error:
        logger.warning("cannot read the group's offsets; reading all: %s", error.args[0].str())
        commits = [TopicPartition(partition.topic, partition.partition) for partition in partitions]
    schedules = []
    for commit in commits:
        first, end = _watermarks(consumer, commit, timeout)
        valid = commit.metadata == digest and 0 <= commit.offset <= end
        windows = Windows(commit.topic, commit.partition, settings)
        schedules.append(
            Schedule(windows, max(first, commit.offset) if valid else first, end, valid)
        )
    return schedules


def read_published(connection: Connection, partitions: Collection[int]) -> list[Mixture]:
    """The last mixture of each stream on each of these input partitions."""
    topic = connection.name("mixtures")
    sources = {(connection.name("rankings"), number) for number in partitions}
    consumer = new_consumer(connection, GROUP, enable_partition_eof=True, fetch_wait_max_ms=10)
    latest: dict[bytes | None, dict[int, Mixture]] = {}
    try:
        unread = set(
            consumer.list_topics(topic, connection.connect_timeout).topics[topic].partitions
        )
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            record = consumer.poll(3 * connection.connect_timeout)
            if record is None:
                raise BrokerAwayError(f"cannot read {topic}: no answer")
            if (problem := record.error()) is not None:
                if problem.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(problem)
                unread.discard(record.partition())
            elif (value := record.value()) is None:
                latest.pop(record.key(), None)
            elif (message := _usable(value)) and (message.topic, message.partition) in sources:
                latest.setdefault(record.key(), {})[message.partition] = message
    except KafkaException as error:
        raise BrokerAwayError(f"cannot read {topic}: {error.args[0].str()}") from None
    finally:
        consumer.close()
    return [message for by_partition in latest.values() for message in by_partition.values()]


def _usable(value: bytes) -> Mixture | None:
    try:
        message = _decode_mixture(value)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    pairs = ((camp, pair) for camp in message.components for pair in camp.preferred)
    return message if all(camp.strengths.keys() >= set(pair) for camp, pair in pairs) else None


def _watermarks(consumer: Consumer, partition: TopicPartition, timeout: float) -> tuple[int, int]:
    deadline = time.monotonic() + timeout
    while True:
        try:
            first, end = consumer.get_watermark_offsets(partition, timeout=timeout)
        except KafkaException as error:  # such as a leader that has just moved
            if time.monotonic() > deadline:
                place = f"{partition.topic}[{partition.partition}]"
                raise BrokerAwayError(f"cannot reach {place}: {error.args[0].str()}") from None
            time.sleep(0.1)
        else:
            return first, end
