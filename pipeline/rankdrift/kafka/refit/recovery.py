"""What a refit worker reads back from Kafka when it takes over a partition.

It stores nothing of its own but a committed offset: not how far it has read, but where the oldest
window begins. The commit also carries a digest of the settings, since under others neither that
offset nor the published mixtures hold.
"""

import hashlib
import logging
from collections.abc import Collection

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition

from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.mixtures.windows import Windows
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.topics import count_partitions
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Mixture
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

GROUP = "refit"
_decode_mixture = msgspec.json.Decoder(Mixture).decode


def settings_digest(settings: Settings) -> str:
    """Covers all that decides a window or its fit."""
    streams, mixtures = settings.streams, settings.mixtures
    decisive = [
        settings.limits,
        [
            (glob, s.recent_ids, s.forgetting, s.expire_after)
            for glob, s in [("", streams.default), *streams.overrides]
        ],
        [
            (glob, msgspec.structs.replace(s, refit_seconds=1.0))
            for glob, s in [("", mixtures.default), *mixtures.overrides]
        ],
    ]
    return hashlib.sha256(msgspec.json.encode(decisive)).hexdigest()[:16]


def resume(
    consumer: Consumer,
    reader: Reader,
    partitions: list[TopicPartition],
    settings: Settings,
    digest: str,
) -> list[Schedule]:
    """Empty schedules, each positioned where the reading of its partition must start."""
    timeout = settings.connection.connect_timeout
    try:
        commits = consumer.committed(partitions, timeout=timeout) if partitions else []
    except KafkaException as error:
        logger.warning("cannot read the group's offsets; reading all: %s", error.args[0].str())
        commits = [TopicPartition(partition.topic, partition.partition) for partition in partitions]
    schedules, spans = [], reader.spans([(commit.topic, commit.partition) for commit in commits])
    for commit in commits:
        first, end = spans[commit.topic, commit.partition]
        valid = commit.metadata == digest and 0 <= commit.offset <= end
        windows = Windows(commit.topic, commit.partition, settings)
        schedules.append(
            Schedule(windows, max(first, commit.offset) if valid else first, end, valid)
        )
    return schedules


def read_published(settings: Settings, partitions: Collection[int]) -> list[Mixture]:
    """The last mixture of each stream on each of these input partitions."""
    connection = settings.connection
    sources = {(connection.name("rankings"), number) for number in partitions}
    count = count_partitions(connection, "mixtures")["mixtures"]
    latest: dict[bytes | None, dict[int, Mixture]] = {}
    with Reader(settings) as reader:
        for _, record in reader.read_topic(connection.name("mixtures"), count):
            if record.value is None:
                latest.pop(record.key, None)
            elif (mixture := _usable(record.value)) and (
                mixture.topic,
                mixture.partition,
            ) in sources:
                latest.setdefault(record.key, {})[mixture.partition] = mixture
    return [message for by_partition in latest.values() for message in by_partition.values()]


def _usable(value: bytes) -> Mixture | None:
    try:
        message = _decode_mixture(value if len(value) <= MAX_OUTPUT_BYTES else b"")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    pairs = ((camp, pair) for camp in message.components for pair in camp.preferred)
    return message if all(camp.strengths.keys() >= set(pair) for camp, pair in pairs) else None
