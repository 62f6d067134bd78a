"""How far the workers have got in the inputs, as they report it with their committed offsets."""

import time
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaException, TopicPartition
from msgspec import Struct

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.fetching.cursors import Cursor, Place
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.follower import end_offsets
from rankdrift.kafka.topics import INPUTS, WORKER_GROUP
from rankdrift.settings.load import Settings

REPORT_SECONDS = 1.0


class Heartbeat(Struct, frozen=True):
    """The metadata of a committed offset, which itself moves only at checkpoints."""

    applied: int
    """The next offset that the worker will learn from."""
    at: float
    """The worker's time, in epoch seconds."""


def encode_heartbeat(applied: int) -> str:
    # confluent-kafka reads metadata as a C string, and runs past its end unless it has a NUL.
    return msgspec.json.encode(Heartbeat(applied, round(time.time(), 3))).decode() + "\0"


class InputProgress(NamedTuple):
    """Offsets in one input partition. It has no heartbeat until a worker has owned it."""

    saved: int
    heartbeat: Heartbeat | None
    end: int


class ProgressReader:
    """Looks at the workers' group without joining it. One thread at a time may use it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topics = {settings.connection.name(kind) for kind in INPUTS}
        # The ends include open transactions, as a stuck one holds up every vote behind it.
        self._consumer = new_consumer(
            settings.connection,
            WORKER_GROUP,
            isolation_level="read_uncommitted",
            reconnect_backoff_max_ms=1000,
        )

    def read(self, timeout: float) -> dict[Place, InputProgress]:
        """Raises `BrokerAwayError` if Kafka does not answer, or refuses to."""
        consumer = self._consumer
        consumer.poll(0)  # Otherwise its log would queue up.
        try:
            places = [
                (topic, number)
                for topic in self._topics
                for number in consumer.list_topics(topic, timeout).topics[topic].partitions
            ]
            if {topic for topic, _ in places} != self._topics:
                raise BrokerAwayError("an input topic is missing, or this account may not see it")
            ends = end_offsets(consumer, places, timeout)
            commits = consumer.committed([TopicPartition(*place) for place in places], timeout)
            if errors := [commit.error for commit in commits if commit.error]:
                raise KafkaException(errors[0])
        except KafkaException as error:
            cause = error.args[0].str()
            raise BrokerAwayError(f"cannot see how far the workers are: {cause}") from None
        return {
            (commit.topic, commit.partition): InputProgress(
                max(commit.offset, 0), _heartbeat(commit), ends[commit.topic, commit.partition]
            )
            for commit in commits
        }

    def first_times(self, starts: dict[Place, int], timeout: float) -> dict[Place, float]:
        """The Kafka time of the first record from each offset on, where one comes in time."""
        cursors = {place: Cursor(offset) for place, offset in starts.items()}
        try:
            with Reader(self._settings) as reader:
                deadline = time.monotonic() + timeout
                while time.monotonic() < deadline and not all(c.fetch for c in cursors.values()):
                    reader.fill(cursors, 0.2)
        except RankdriftError:
            return {}
        firsts = {
            place: next(iter(c.fetch.records), None) for place, c in cursors.items() if c.fetch
        }
        return {
            place: record.timestamp / 1000
            for place, record in firsts.items()
            if record and record.timestamp is not None
        }

    def close(self) -> None:
        self._consumer.close()


def _heartbeat(commit: TopicPartition) -> Heartbeat | None:
    try:
        return msgspec.json.decode(commit.metadata or "", type=Heartbeat)
    except ValueError:  # Kafka's own tools commit offsets without one.
        return None
