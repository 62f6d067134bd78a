"""The refit worker's loop: reads ballots, follows rebalances, and commits.

This thread only polls, and never waits long for a fit or for reading back earlier mixtures. So
neither costs the worker its place in the group. Its consumer is there for the group alone.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rankdrift.engine.mixtures.fitting import check_settings
from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.mixtures.windows import Windows
from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.clients import connect, new_consumer
from rankdrift.kafka.fetching.cursors import Cursor, TruncatedError
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.fetching.slices import Slicer
from rankdrift.kafka.refit.fits import Fitter, in_background
from rankdrift.kafka.refit.recovery import (
    GROUP,
    read_published,
    resume,
    settings_digest,
)
from rankdrift.kafka.topic_configs import check_policies
from rankdrift.kafka.topics import count_partitions
from rankdrift.messages.outputs import Mixture
from rankdrift.monitoring.refit_metrics import RefitMetrics
from rankdrift.monitoring.service import Health, serve
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_ROUND_SECONDS = 0.25
_COMMIT_SECONDS = 10.0
_NOT_ALLOWED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


class RefitWorker:
    """With `once`, it takes all partitions, up to their present ends, without joining the group."""

    def __init__(self, settings: Settings, *, once: bool = False) -> None:
        check_settings(settings.mixtures)
        self._settings, self._once = settings, once
        self._topic = settings.connection.name("rankings")
        counts = count_partitions(settings.connection, "rankings", "mixtures")
        self._partition_count = counts["rankings"]
        check_policies(settings.connection, connect(settings.connection), ["rankings"])
        self._reader, self._slicer = Reader(settings), Slicer("rankings", settings)
        self._cursors: dict[int, Cursor] = {}
        self._digest = settings_digest(settings)
        self._partitions: dict[int, Schedule] = {}
        self._recalls: list[tuple[list[Schedule], Future[list[Mixture]]]] = []
        self._round: list[Schedule] = []
        self._fitted_once: set[Schedule] = set()
        self._next_round = self._next_commit = 0.0
        self._joined = False
        self._health = Health()
        self._metrics = RefitMetrics(self._partitions, settings.service.metrics_streams)
        serve(self._metrics.registry, self._health, settings.service)
        self._fitter = Fitter(settings, self._partitions, self._metrics)
        session_ms = int(settings.service.session_seconds * 1000)
        self._consumer = new_consumer(
            settings.connection,
            GROUP,
            # A rebalance then leaves most partitions, and their windows, where they are.
            partition_assignment_strategy="cooperative-sticky",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            max_poll_interval_ms=2 * session_ms,
        )

    def run(self, stopping: Callable[[], bool]) -> None:
        """Work until `stopping()`. A fit that is under way then is abandoned."""
        try:
            if self._once:
                everything = [TopicPartition(self._topic, n) for n in range(self._partition_count)]
                self._on_assign(self._consumer, everything)
            else:
                callbacks = {"on_assign": self._on_assign, "on_revoke": self._on_revoke}
                self._consumer.subscribe([self._topic], **callbacks)
            while not stopping() and not self._finished():
                self._step()
            self._commit()
            failed = [n for s in self._partitions.values() for n, f in s.fits.items() if f.failed]
        finally:
            self._consumer.close()
            self._reader.close()
        if self._once and failed:
            named = ", ".join(map(repr, failed[:5])) + (", …" if failed[5:] else "")
            raise RankdriftError(f"the fit failed for {named}; the log above says why")
        if self._once and stopping():
            raise RankdriftError("stopped before every stream was fitted")

    def _finished(self) -> bool:
        return self._once and len(self._fitted_once) == len(self._partitions)

    def _step(self) -> None:
        fitter = self._fitter
        behind = self._read(0 if fitter.busy else _TICK_SECONDS)
        self._finish_recalls()
        now = time.monotonic()
        if not fitter.busy and now >= self._next_round:
            self._next_round = now + _ROUND_SECONDS
            self._round = [schedule for schedule in self._partitions.values() if schedule.ready]
            fitter.start_round(self._round)
        fitter.advance(0 if behind else _TICK_SECONDS)
        if not fitter.busy:
            self._fitted_once.update(self._round)
            self._round = []
        if self._fitted_once and now >= self._next_commit:
            self._next_commit = now + _COMMIT_SECONDS
            self._commit()
        fitter.publisher.check()
        self._health.ready = self._joined and all(s.ready for s in self._partitions.values())
        self._health.beat()

    def _read(self, seconds: float) -> bool:
        """True if more records are waiting."""
        self._poll_group(0 if self._cursors else seconds)
        cursors = {(self._topic, number): cursor for number, cursor in self._cursors.items()}
        try:
            self._reader.fill(
                cursors, 0 if any(cursor.fetch for cursor in cursors.values()) else seconds
            )
        except TruncatedError as error:
            logger.warning("%s; reading it again", error)
            first, end = self._reader.spans([error.place])[error.place]
            self._fitted_once.discard(self._partitions[number := error.place[1]])
            self._take([Schedule(Windows(self._topic, number, self._settings), first, end, False)])
        waiting = [number for number, cursor in self._cursors.items() if cursor.fetch]
        for number in waiting:
            self._apply(
                self._partitions[number], self._cursors[number], _TICK_SECONDS / len(waiting)
            )
        return any(cursor.fetch for cursor in self._cursors.values())

    def _poll_group(self, seconds: float) -> None:
        if (event := self._consumer.poll(seconds)) is not None and (error := event.error()):
            if error.fatal() or error.code() in _NOT_ALLOWED:
                raise RankdriftError(f"cannot read {self._topic}: {error.str()}")
            logger.warning("reading %s: %s", self._topic, error.str())

    def _apply(self, schedule: Schedule, cursor: Cursor, seconds: float) -> None:
        assert cursor.fetch is not None
        with self._slicer.slice(cursor.fetch.records, seconds) as records:
            schedule.add([r for r in records if r.offset < schedule.end] if self._once else records)
        self._metrics.records.inc(len(records))
        cursor.move_to(records[-1].offset + 1 if records else cursor.fetch.end)
        schedule.position, schedule.newest_end = cursor.position, cursor.position + cursor.lag

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        schedules = resume(consumer, self._reader, partitions, self._settings, self._digest)
        consumer.incremental_assign([])
        self._joined = True
        if schedules:
            self._take(schedules)
            logger.info("took partitions %s", sorted(s.windows.partition for s in schedules))

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_unassign([])
        # The next owner reads these mixtures back for their ids.
        self._fitter.publisher.flush()
        for partition in partitions:
            self._partitions.pop(partition.partition, None)
            self._cursors.pop(partition.partition, None)
        held = self._partitions.values()
        self._round = [schedule for schedule in self._round if schedule in held]
        self._fitted_once.intersection_update(held)
        logger.info("gave up partitions %s", sorted(p.partition for p in partitions))

    def _take(self, schedules: list[Schedule]) -> None:
        self._partitions.update({schedule.windows.partition: schedule for schedule in schedules})
        self._cursors |= {
            schedule.windows.partition: Cursor(schedule.position) for schedule in schedules
        }
        self._start_recall(schedules)

    def _start_recall(self, schedules: list[Schedule]) -> None:
        numbers = {schedule.windows.partition for schedule in schedules}
        read = partial(read_published, self._settings, numbers)
        self._recalls.append((schedules, in_background(read)))

    def _finish_recalls(self) -> None:
        for schedules, future in [recall for recall in self._recalls if recall[1].done()]:
            self._recalls.remove((schedules, future))
            try:
                published = future.result()
            except BrokerAwayError as error:
                if self._once:
                    raise
                logger.warning("%s; trying again", error)
                self._start_recall(schedules)
                continue
            for schedule in schedules:
                mixtures = (m for m in published if m.partition == schedule.windows.partition)
                schedule.recall({message.stream: message for message in mixtures})

    def _commit(self) -> None:
        """A commit says that all mixtures have these settings, so it waits for a full round."""
        self._fitter.publisher.flush()
        offsets = [
            TopicPartition(self._topic, number, schedule.rebuild_from(), self._digest)
            for number, schedule in self._partitions.items()
            if schedule in self._fitted_once
        ]
        try:
            if offsets:
                self._consumer.commit(offsets=offsets)
        except KafkaException as error:  # costs only a longer rebuild
            logger.debug("offsets not committed: %s", error.args[0].str())
