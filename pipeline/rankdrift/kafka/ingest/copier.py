"""Copies one source: reads its partitions, merges them, and commits what is due.

After a failure or a rebalance it starts again from the committed positions, so there is nothing to
repair. Its `Consumer` only holds its place in the group; a `Reader` fetches the records.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rankdrift.errors import BrokerAwayError, RankdriftError, UsageError
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.fetching.cursors import Cursor, TruncatedError
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.ingest import survey
from rankdrift.kafka.ingest.decoding import RegistryAwayError
from rankdrift.kafka.ingest.merge import PartitionBuffer, new_buffers, release
from rankdrift.kafka.ingest.positions import Position, Positions
from rankdrift.kafka.ingest.transactions import Transactions
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.kafka.topic_configs import largest_value, message_limits
from rankdrift.monitoring.ingest_metrics import SourceMetrics
from rankdrift.monitoring.service import Health
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")

ROUND_SECONDS = 0.1
_QUIET_SECONDS = 0.02
_RETRY_SECONDS = 1.0
# A fetch does not show that a topic was created again if the new one is already longer. Deleting,
# creating and filling a topic takes longer than this.
_RECREATION_SECONDS = 0.5
_SLICE_WEIGHT = 1000  # about that many small records, or a tenth of a round
_NOT_ALLOWED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)


class _StoppedError(Exception):
    pass


class Copier:
    def __init__(
        self, name: str, settings: Settings, metrics: SourceMetrics, stop: threading.Event
    ) -> None:
        self.health = Health()
        self._name, self._settings, self._metrics, self._stop = name, settings, metrics, stop
        self.kind = "examples" if settings.source(name).features else "rankings"
        limits = message_limits(settings.connection, [self.kind, "rejected"])
        self._translator = Translator(name, settings, largest_value(limits[self.kind]))
        self._batch_bytes = min(limits.values())
        self._topic = survey.find_topic(settings.connection, self._translator)
        self._buffers: dict[int, PartitionBuffer] = {}
        self._cursors: dict[int, Cursor] = {}
        self._paused: set[int] = set()
        self._committed: dict[int, Position] = {}
        self._reader = Reader(settings)
        self._positions = Positions(
            settings.connection, name, self._topic, self._reader, self._waiting
        )
        self._membership: object = None
        self._broker_away = False

    def run(self, *, check: bool) -> None:
        """Runs until it is stopped. Raises `RankdriftError` where trying again cannot help."""
        with suppress(_StoppedError), self._reader:
            if check:
                records = survey.sample(self._reader, self._topic)
                self._with_registry(lambda: self._check(records))
            while not self._stop.is_set():
                try:
                    self._copy()
                except KafkaException as error:
                    cause = error.args[0]
                    if cause.code() in _NOT_ALLOWED:
                        raise RankdriftError(f"source {self._name}: {cause.str()}") from None
                    self._pause_after(cause.str())
                except BrokerAwayError as error:
                    self._pause_after(str(error))

    def _pause_after(self, failure: str) -> None:
        logger.warning("source %s resumes from its last commit: %s", self._name, failure)
        self._metrics.restarts.inc()
        self._waiting()
        self._stop.wait(_RETRY_SECONDS)

    def _check(self, records: survey.Sample) -> None:
        try:
            survey.check_mapping(self._translator, records)
        except RegistryAwayError as error:
            raise (UsageError(str(error)) if error.refused else error) from None
        except UsageError as error:
            raise UsageError(f"{error} (--no-check starts all the same)") from None

    def _copy(self) -> None:
        group = f"ingest-{self._name}"
        session_ms = int(self._settings.service.session_seconds * 1000)
        consumer = new_consumer(
            self._settings.connection,
            group,
            self._on_error,
            # With this one a rebalance revokes every partition, so one generation covers them all.
            partition_assignment_strategy="range",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            max_poll_interval_ms=max(4 * session_ms, 60_000),
            topic_metadata_refresh_interval_ms=30_000,  # to find new partitions
        )
        self._buffers, self._cursors, self._paused, self._membership = {}, {}, set(), None
        writer = Transactions(
            self._settings,
            group,
            self._translator.kind,
            self._positions,
            batch_bytes=self._batch_bytes,
            waiting=self._waiting,
        )
        with closing(consumer), closing(writer):
            writer.start()
            consumer.subscribe([self._topic.name], self._on_assign, self._on_revoke)
            while not self._stop.is_set():
                self._read(consumer)
                self._write(writer)
                self._observe(consumer)

    def _read(self, consumer: Consumer) -> None:
        """Fills the buffers for one round."""
        deadline = time.monotonic() + ROUND_SECONDS
        while time.monotonic() < deadline:
            reading = {n: cursor for n, cursor in self._cursors.items() if n not in self._paused}
            if reading:
                self._fetch(reading)
            for number, cursor in reading.items():
                self._fill_buffer(number, cursor)
            event = consumer.poll(0 if reading else _QUIET_SECONDS)
            if event is not None and (error := event.error()):
                if error.fatal() or error.code() in (*_NOT_ALLOWED, KafkaError._MAX_POLL_EXCEEDED):
                    raise KafkaException(error)
                logger.warning("reading %s: %s", self._topic.name, error.str())

    def _fetch(self, reading: dict[int, Cursor]) -> None:
        seconds = 0 if any(cursor.fetch for cursor in reading.values()) else _QUIET_SECONDS
        cursors = {(self._topic.name, number): cursor for number, cursor in reading.items()}
        try:
            self._reader.fill(cursors, seconds)
        except TruncatedError as error:
            self._positions.check_topic()
            logger.warning("%s; going on from offset %d", error, error.diverged_at)
            cursor = cursors[error.place]
            cursor.position, cursor.end = error.diverged_at, None

    def _fill_buffer(self, number: int, cursor: Cursor) -> None:
        buffer, translate = self._buffers[number], self._translator.translate
        if (fetch := cursor.fetch) is not None:
            if fetch.deleted:
                self._report_lost(number, cursor.position, fetch.end)
            # An event that counts wins becomes many ballots, which must all fit a transaction.
            weight = _SLICE_WEIGHT // (100 if self._translator.mapping.is_counted else 1)
            records: list[Any] = fetch.records.take(weight)[0]
            for record in records:
                try:
                    translation = translate(number, record)
                except RegistryAwayError:
                    translation = self._with_registry(partial(translate, number, record))
                translation.epoch = fetch.epoch_at(record.offset)
                if buffer.add(translation):
                    self._paused.add(number)
            cursor.move_to(records[-1].offset + 1 if records else fetch.end)
        at_end = cursor.end is not None and not cursor.lag and cursor.fetch is None
        buffer.end = Position(cursor.position, cursor.epoch) if at_end else None

    def _report_lost(self, number: int, start: int, end: int) -> None:
        self._metrics.lost.inc(end - start)
        logger.error(
            "source %s: %s[%d] offsets %d to %d were deleted before they were copied; going on "
            "after them. Raise the topic's retention above the longest outage",
            *(self._name, self._topic.name, number, start, end - 1),
        )

    def _write(self, writer: Transactions) -> None:
        idle = [number for number, buffer in self._buffers.items() if buffer.end is not None]
        due = release(self._buffers, idle)
        self._paused = {number for number in self._paused if not self._buffers[number].has_room}
        moved = {
            number: buffer.position
            for number, buffer in self._buffers.items()
            if buffer.position and buffer.position != self._committed.get(number)
        }
        if moved:
            self._positions.check_topic(unless_within=_RECREATION_SECONDS)
            writer.commit(due, moved, self._membership)
            self._committed |= moved
            rejections = [event.rejected.reason for event in due if event.rejected]
            self._metrics.count(len(due), sum(len(event.messages) for event in due), rejections)

    def _observe(self, consumer: Consumer) -> None:
        if self._broker_away:
            with suppress(KafkaException):
                consumer.list_topics(self._topic.name, timeout=_RETRY_SECONDS)
                self._broker_away = False
        held = sum(len(buffer.held) for buffer in self._buffers.values())
        self._metrics.lag.set(held + sum(cursor.lag for cursor in self._cursors.values()))
        self._set_ready(self._membership is not None and not self._broker_away)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # The metadata is taken now, not at each commit. Once a session has lapsed it has no member
        # id, and brokers do not fence offsets that come without one.
        self._membership = consumer.consumer_group_metadata()
        if not consumer.memberid():
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_MEMBER_ID))
        consumer.assign([])
        self._positions.check_topic()
        starts = self._positions.load(consumer, [place.partition for place in partitions])
        self._cursors = {number: Cursor(*start) for number, start in starts.items()}
        self._buffers = new_buffers(self._cursors)
        self._committed = {}  # So every partition's position gets stored, even an idle one's.
        logger.info(
            "source %s took partitions %s of %s", self._name, [*self._buffers], self._topic.name
        )

    def _on_revoke(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._buffers, self._cursors, self._paused = {}, {}, set()

    def _on_error(self, error: KafkaError) -> None:
        self._broker_away |= error.code() == KafkaError._ALL_BROKERS_DOWN

    def _with_registry(self, step: Callable[[], T]) -> T:
        warned = ""
        while True:
            try:
                result = step()
            except RegistryAwayError as error:
                if warned != str(error):
                    logger.warning("source %s waits: %s", self._name, warned := str(error))
                self._metrics.registry_away.set(1)
                self._waiting()
                self._stop.wait(_RETRY_SECONDS)
            else:
                self._metrics.registry_away.set(0)
                return result

    def _waiting(self) -> None:
        """Called while it waits for Kafka or the registry: it is alive, but not ready."""
        self._set_ready(False)
        if self._stop.is_set():
            raise _StoppedError

    def _set_ready(self, ready: bool) -> None:
        self.health.beat()
        self.health.ready = ready
        self._metrics.ready.set(ready)
