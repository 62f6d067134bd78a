"""Copies one source: reads its partitions, merges them, and commits what is due.

Nothing outlives a failure or a rebalance but the committed offsets, so there is nothing to repair.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.ingest import survey
from rankdrift.kafka.ingest.decoding import RegistryAwayError
from rankdrift.kafka.ingest.merge import Lane, new_lanes, release
from rankdrift.kafka.ingest.transactions import Transactions
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.monitoring.ingest_metrics import SourceMetrics
from rankdrift.monitoring.service import Health
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")

ROUND_SECONDS = 0.1
_QUIET_SECONDS = 0.02
_RETRY_SECONDS = 1.0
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
        self._translator = Translator(name, settings)
        self._topic = survey.find_topic(settings.connection, self._translator)
        self._lanes: dict[int, Lane] = {}
        self._paused: set[int] = set()
        self._committed: dict[int, int | None] = {}
        self._high_at_end: dict[int, int] = {}
        self._membership: object = None
        self._broker_away = False

    def run(self, *, check: bool) -> None:
        """Until stopped. Raises `RankdriftError` for what trying again cannot mend."""
        with suppress(_StoppedError):
            if check:
                records = survey.sample(self._settings.connection, self._name, self._topic)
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

    def _check(self, records: list[Message]) -> None:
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
            enable_partition_eof=True,
            # A rebalance takes all partitions away, so one generation vouches for all that is held.
            partition_assignment_strategy="range",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            max_poll_interval_ms=max(4 * session_ms, 60_000),
            queued_max_messages_kbytes=16_384,
            fetch_queue_backoff_ms=10,
            topic_metadata_refresh_interval_ms=30_000,  # to find new partitions
        )
        self._lanes, self._membership = {}, None
        writer = Transactions(self._settings, group, self._translator.kind, topic.id, self._waiting)
        with closing(consumer), closing(writer):
            writer.start()
            consumer.subscribe([topic.name], self._on_assign, self._on_revoke)
            while not self._stop.is_set():
                drained = self._read(consumer)
                self._write(consumer, writer, drained)
                self._observe(consumer)

    def _read(self, consumer: Consumer) -> bool:
        """For one round. Returns whether all that was fetched has been read.

        One record at a time: a batch could hold some from before a rebalance.
        """
        deadline, record = time.monotonic() + ROUND_SECONDS, None
        while time.monotonic() < deadline:
            if (record := consumer.poll(_QUIET_SECONDS)) is None:
                continue
            number, error = record.partition() or 0, record.error()
            lane = self._lanes.get(number)
            if error is None and lane is not None:
                try:
                    translation = self._translator.translate(record)
                except RegistryAwayError:
                    translation = self._with_registry(partial(self._translator.translate, record))
                if lane.add(translation) and number not in self._paused:
                    self._paused.add(number)
                    consumer.pause(self._places(number))
            elif error is None:
                continue
            elif error.code() == KafkaError._PARTITION_EOF:
                if lane is not None:
                    lane.end = record.offset()
                    self._high_at_end[number] = self._high(consumer, number)
            elif error.fatal() or error.code() in (*_NOT_ALLOWED, KafkaError._MAX_POLL_EXCEEDED):
                raise KafkaException(error)
            else:
                logger.warning("reading %s: %s", self._topic.name, error.str())
        return record is None

    def _write(self, consumer: Consumer, writer: Transactions, drained: bool) -> None:
        # Where a partition has grown since its end, its records may be waiting behind others'.
        idle = [
            number
            for number, lane in self._lanes.items()
            if lane.end is not None
            and (drained or self._high(consumer, number) <= self._high_at_end[number])
        ]
        due = release(self._lanes, idle)
        if roomy := [number for number in self._paused if self._lanes[number].has_room]:
            self._paused.difference_update(roomy)
            consumer.resume(self._places(*roomy))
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
            if lane.held or lane.end is None:
                read = lane.held[0].offset if lane.held else lane.position
                lag += 0 if read is None else max(self._high(consumer, number) - read, 0)
        self._metrics.lag.set(lag)
        self._set_ready(self._membership is not None and not self._broker_away)

    def _high(self, consumer: Consumer, number: int) -> int:
        return consumer.get_watermark_offsets(self._places(number)[0], cached=True)[1]

    def _places(self, *numbers: int) -> list[TopicPartition]:
        return [TopicPartition(self._topic.name, number) for number in numbers]

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Kept from now: once a session has lapsed, its metadata names nobody, and brokers take any
        # offsets from nobody.
        self._membership = consumer.consumer_group_metadata()
        if not consumer.memberid():
            raise KafkaException(KafkaError(KafkaError.UNKNOWN_MEMBER_ID))
        self._lanes, self._committed = new_lanes([p.partition for p in partitions]), {}
        self._paused.clear()
        consumer.assign(partitions)
        consumer.resume(partitions)
        logger.info(
            "source %s took partitions %s of %s", self._name, [*self._lanes], self._topic.name
        )

    def _on_revoke(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._lanes = {}
        self._paused.clear()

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
