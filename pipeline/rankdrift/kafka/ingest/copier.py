"""Copies one source: reads its partitions, merges them, and commits what is due.

Nothing outlives a failure or a rebalance but the committed offsets, so there is nothing to repair.
Its consumer is there for the group alone.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.fetching.cursors import NO_EPOCH, Cursor, TruncatedError
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.ingest import survey
from rankdrift.kafka.ingest.decoding import RegistryAwayError
from rankdrift.kafka.ingest.merge import Lane, new_lanes, release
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
_TURN_WEIGHT = 1000
_PENDING = KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT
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
        kind = "examples" if settings.source(name).features else "rankings"
        limits = message_limits(settings.connection, [kind, "rejected"])
        self._translator = Translator(name, settings, largest_value(limits[kind]))
        self._batch_bytes = min(limits.values())
        self._topic = survey.find_topic(settings.connection, self._translator)
        self._lanes: dict[int, Lane] = {}
        self._cursors: dict[int, Cursor] = {}
        self._paused: set[int] = set()
        self._committed: dict[int, int | None] = {}
        self._reader = Reader(settings)
        self._membership: object = None
        self._broker_away = False

    def run(self, *, check: bool) -> None:
        """Until stopped. Raises `RankdriftError` for what trying again cannot mend."""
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
                    logger.warning(
                        "source %s resumes from its last commit: %s", self._name, cause.str()
                    )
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
        group, topic = survey.group_of(self._name), self._topic
        session_ms = int(self._settings.service.session_seconds * 1000)
        consumer = new_consumer(
            self._settings.connection,
            group,
            self._on_error,
            # A rebalance takes all partitions away, so one generation vouches for all that is held.
            partition_assignment_strategy="range",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            max_poll_interval_ms=max(4 * session_ms, 60_000),
            topic_metadata_refresh_interval_ms=30_000,  # to find new partitions
        )
        self._lanes, self._cursors, self._paused, self._membership = {}, {}, set(), None
        writer = Transactions(
            self._settings, group, self._translator.kind, topic.id, self._batch_bytes, self._waiting
        )
        with closing(consumer), closing(writer):
            writer.start()
            consumer.subscribe([topic.name], self._on_assign, self._on_revoke)
            while not self._stop.is_set():
                self._read(consumer)
                self._write(writer)
                self._observe(consumer)

    def _read(self, consumer: Consumer) -> None:
        """For one round."""
        deadline = time.monotonic() + ROUND_SECONDS
        while time.monotonic() < deadline:
            reading = {n: own for n, own in self._cursors.items() if n not in self._paused}
            if reading:
                self._fetch(reading)
            for number, cursor in reading.items():
                self._fill_lane(number, cursor)
            event = consumer.poll(0 if reading else _QUIET_SECONDS)
            if event is not None and (error := event.error()):
                if error.fatal() or error.code() in (*_NOT_ALLOWED, KafkaError._MAX_POLL_EXCEEDED):
                    raise KafkaException(error)
                logger.warning("reading %s: %s", self._topic.name, error.str())

    def _fetch(self, reading: dict[int, Cursor]) -> None:
        seconds = 0 if any(cursor.fetch for cursor in reading.values()) else _QUIET_SECONDS
        try:
            self._reader.fill({(self._topic.name, n): own for n, own in reading.items()}, seconds)
        except TruncatedError as error:
            logger.warning("%s; going on from offset %d", error, error.kept)
            cursor = reading[error.place[1]]
            cursor.position, cursor.epoch, cursor.end = error.kept, NO_EPOCH, None

    def _fill_lane(self, number: int, cursor: Cursor) -> None:
        lane, translate = self._lanes[number], self._translator.translate
        if cursor.fetch is not None:
            records: list[Any] = cursor.fetch.records.take(_TURN_WEIGHT)[0]
            for record in records:
                try:
                    translation = translate(number, record)
                except RegistryAwayError:
                    translation = self._with_registry(partial(translate, number, record))
                if lane.add(translation):
                    self._paused.add(number)
            cursor.move_to(records[-1].offset + 1 if records else cursor.fetch.end)
        at_end = cursor.end is not None and not cursor.lag and cursor.fetch is None
        lane.end = cursor.position if at_end else None

    def _write(self, writer: Transactions) -> None:
        idle = [number for number, lane in self._lanes.items() if lane.end is not None]
        due = release(self._lanes, idle)
        self._paused = {number for number in self._paused if not self._lanes[number].has_room}
        moved = {
            number: lane.position
            for number, lane in self._lanes.items()
            if lane.position and lane.position != self._committed.get(number)
        }
        if moved:
            offsets = [TopicPartition(self._topic.name, *place) for place in moved.items()]
            writer.commit(due, offsets, self._membership)
            self._committed |= moved
            rejections = [own.rejected.reason for own in due if own.rejected]
            self._metrics.count(len(due), sum(len(own.keys) for own in due), rejections)

    def _observe(self, consumer: Consumer) -> None:
        if self._broker_away:
            with suppress(KafkaException):
                consumer.list_topics(self._topic.name, timeout=_RETRY_SECONDS)
                self._broker_away = False
        lag = 0
        for number, lane in self._lanes.items():
            cursor = self._cursors[number]
            lag += cursor.lag + (cursor.position - lane.held[0].offset if lane.held else 0)
        self._metrics.lag.set(lag)
        self._set_ready(self._membership is not None and not self._broker_away)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Kept from now: once a session has lapsed, its metadata names nobody, and brokers take any
        # offsets from nobody.
        self._membership = consumer.consumer_group_metadata()
        if not consumer.memberid():
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_MEMBER_ID))
        consumer.assign([])
        commits = self._await_commits(consumer, partitions)
        self._cursors = {own.partition: Cursor(max(own.offset, 0)) for own in commits}
        self._lanes = new_lanes(self._cursors)
        self._committed = {own.partition: own.offset for own in commits}
        logger.info(
            "source %s took partitions %s of %s", self._name, [*self._lanes], self._topic.name
        )

    def _on_revoke(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._lanes, self._cursors = {}, {}
        self._paused.clear()

    def _await_commits(
        self, consumer: Consumer, partitions: list[TopicPartition]
    ) -> list[TopicPartition]:
        """A dead instance's open transaction holds them back until it times out."""
        while partitions:
            try:
                commits = consumer.committed(partitions, _RETRY_SECONDS)
                for error in filter(None, (own.error for own in commits)):
                    raise KafkaException(error)
                return commits
            except KafkaException as failure:
                if failure.args[0].code() not in _PENDING:
                    raise
                self._waiting()
                self._stop.wait(_QUIET_SECONDS)
        return []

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
        """For others, so it is alive but not ready."""
        self._set_ready(False)
        if self._stop.is_set():
            raise _StoppedError

    def _set_ready(self, ready: bool) -> None:
        self.health.beat()
        self.health.ready = ready
        self._metrics.ready.set(ready)
