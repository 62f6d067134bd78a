"""Where a source stands in each partition of its topic.

A position is committed twice in one transaction. The group's offset comes first: it fences stale
instances, and Kafka's tools can show and reset it. But Kafka forgets it once the group has been
empty for `offsets.retention.minutes`, so a copy goes to a compacted topic.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec
from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.fetching.cursors import NO_EPOCH, Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.topics import INGEST_POSITIONS, Topic
from rankdrift.settings.connection import Connection

_PENDING = KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT
_ASK_SECONDS, _PAUSE_SECONDS = 1.0, 0.05


class Position(NamedTuple):
    """The next offset to read, and the leader epoch of the record before it."""

    offset: int
    epoch: int = NO_EPOCH


class _Copy(msgspec.Struct):
    format: Literal[1]
    topic_id: str
    offset: int
    epoch: int


class Positions:
    """Its methods raise `KafkaException` or `BrokerAwayError` where trying again may help.

    `waiting` is called while another instance's open transaction hides a position.
    """

    def __init__(
        self,
        connection: Connection,
        source: str,
        topic: Topic,
        reader: Reader,
        waiting: Callable[[], None],
    ) -> None:
        self.topic, self.copies_topic = topic, connection.name(INGEST_POSITIONS)
        self._source, self._reader, self._waiting = source, reader, waiting
        self._admin, self._timeout = connect(connection), connection.connect_timeout
        self._connection, self._checked_at = connection, time.monotonic()

    def load(self, consumer: Consumer, partitions: list[int]) -> dict[int, Position]:
        """A partition that was never copied starts at its oldest record."""
        found = self._committed(consumer, partitions) if partitions else {}
        if missing := [number for number in partitions if number not in found]:
            spans = self._reader.spans([(self.topic.name, number) for number in missing])
            oldest = {number: Position(first) for (_, number), (first, _) in spans.items()}
            found |= oldest | self._copied(missing)
        return found

    def as_offset(self, partition: int, position: Position) -> TopicPartition:
        return TopicPartition(self.topic.name, partition, position.offset, "", position.epoch)

    def as_record(self, partition: int, position: Position) -> tuple[bytes, bytes]:
        """The key and the value for partition 0 of `copies_topic`."""
        return self._key(partition), msgspec.json.encode(_Copy(1, self.topic.id, *position))

    def check_topic(self, unless_within: float = 0.0) -> None:
        """Fails once if the topic was created again, as the positions in memory are then void.

        It does nothing if it last asked within that many seconds.
        """
        if time.monotonic() - self._checked_at < unless_within:
            return
        name, before = self.topic.name, self.topic
        names = TopicCollection([name])
        try:
            now = self._admin.describe_topics(names, request_timeout=self._timeout)[name].result()
        except KafkaException:
            # A client goes on asking the broker that it took for the controller, even a dead one.
            with suppress(RankdriftError):  # No broker answers, which may pass.
                self._admin = connect(self._connection)
            raise
        self._checked_at = time.monotonic()
        self.topic = Topic(name, len(now.partitions), str(now.topic_id))
        if not self.topic.may_be(before.id):
            cause = f"{name} was deleted and created again, and is copied from its start"
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_ID, cause))

    def _key(self, partition: int) -> bytes:
        return f"{self._source}/{self.topic.name}/{partition}".encode()

    def _committed(self, consumer: Consumer, partitions: list[int]) -> dict[int, Position]:
        places = [TopicPartition(self.topic.name, number) for number in partitions]
        while True:
            try:
                commits = consumer.committed(places, _ASK_SECONDS)
                for error in filter(None, (commit.error for commit in commits)):
                    raise KafkaException(error)
                break
            except KafkaException as failure:
                if failure.args[0].code() not in _PENDING:
                    raise
                self._wait()
        return {
            commit.partition: Position(
                commit.offset, NO_EPOCH if commit.leader_epoch is None else commit.leader_epoch
            )
            for commit in commits
            if commit.offset >= 0
        }

    def _copied(self, partitions: list[int]) -> dict[int, Position]:
        place = self.copies_topic, 0
        (answer,) = self._admin.list_offsets(
            {TopicPartition(*place): OffsetSpec.latest()},  # type: ignore[no-untyped-call]
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=self._timeout,
        ).values()
        end = answer.result().offset
        # Any source's open transaction hides what was committed after it began.
        while (span := self._reader.spans([place])[place])[1] < end:
            self._wait()
        latest = {r.key: r.value for r in self._reader.read(place, Cursor(span[0]), span[1])}
        found = {}
        for number in partitions:
            if value := latest.get(self._key(number)):
                try:
                    copy = msgspec.json.decode(value, type=_Copy)
                except msgspec.DecodeError as error:
                    raise RankdriftError(f"cannot read a position in {place[0]}: {error}") from None
                if self.topic.may_be(copy.topic_id):
                    found[number] = Position(copy.offset, copy.epoch)
        return found

    def _wait(self) -> None:
        self._waiting()
        time.sleep(_PAUSE_SECONDS)
