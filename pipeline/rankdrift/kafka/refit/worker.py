"""The refit worker's loop: reads ballots, follows rebalances, and commits.

This thread only polls, and never waits long for a fit, a rewind or a checkpoint's recovery. So
none costs the worker its place in the group. Its consumer is there for the group alone.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rankdrift.engine.mixtures.fitting import check_settings
from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.clients import connect, new_consumer
from rankdrift.kafka.fetching.cursors import Cursor, TruncatedError
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.fetching.slices import Slicer
from rankdrift.kafka.refit.fits import Fitter, in_background
from rankdrift.kafka.refit.recovery import GROUP, recover, settings_digest
from rankdrift.kafka.topic_configs import check_policies
from rankdrift.kafka.topics import require_topics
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
        admin = connect(settings.connection)
        self._topics = require_topics(settings.connection, admin)
        check_policies(settings.connection, admin, ["rankings"])
        self._reader, self._slicer = Reader(settings), Slicer("rankings", settings)
        self._cursors: dict[int, Cursor] = {}
        self._digest = settings_digest(settings)
        self._partitions: dict[int, Schedule] = {}
        self._recovering: dict[int, Future[list[Schedule]]] = {}
        """By partition. Those that were assigned together share one recovery."""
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
            # A rebalance then leaves most partitions, and their streams, where they are.
            partition_assignment_strategy="cooperative-sticky",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 5,
            max_poll_interval_ms=2 * session_ms,
        )

    def run(self, stopping: Callable[[], bool]) -> None:
        """Work until `stopping()`. A fit that is under way then is abandoned."""
        try:
            if self._once:
                numbers = range(self._topics["rankings"].partitions)
                self._on_assign(self._consumer, [TopicPartition(self._topic, n) for n in numbers])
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
        return self._once and len(self._fitted_once) == self._topics["rankings"].partitions

    def _step(self) -> None:
        fitter = self._fitter
        behind = self._read(0 if fitter.busy or self._rewinding() else _TICK_SECONDS)
        self._finish_recoveries()
        now = time.monotonic()
        if not fitter.busy and now >= self._next_round:
            self._next_round = now + _ROUND_SECONDS
            self._round = [
                s for s in self._partitions.values() if s.ready and not (self._once and s.busy)
            ]
            fitter.start_round(self._round)
        fitter.advance(0 if behind else _TICK_SECONDS)
        if not fitter.busy:
            self._fitted_once.update(self._round)
            self._round = []
        if self._fitted_once and now >= self._next_commit:
            self._next_commit = now + _COMMIT_SECONDS
            self._commit()
        fitter.publisher.check()
        caught_up = all(schedule.ready for schedule in self._partitions.values())
        self._health.ready = self._joined and caught_up and not self._recovering
        self._health.beat()

    def _rewinding(self) -> bool:
        return any(schedule.busy for schedule in self._partitions.values())

    def _read(self, seconds: float) -> bool:
        """True if more work is waiting."""
        self._poll_group(0 if self._cursors else seconds)
        cursors = {(self._topic, number): cursor for number, cursor in self._cursors.items()}
        try:
            self._reader.fill(
                cursors, 0 if any(cursor.fetch for cursor in cursors.values()) else seconds
            )
        except TruncatedError as error:
            logger.warning("%s; reading it again", error)
            self._drop([error.place[1]])
            self._recover({error.place[1]: None})
        waiting = [n for n, c in self._cursors.items() if c.fetch or self._partitions[n].busy]
        for number in waiting:
            self._apply(
                self._partitions[number], self._cursors[number], _TICK_SECONDS / len(waiting)
            )
        return self._rewinding() or any(cursor.fetch for cursor in self._cursors.values())

    def _poll_group(self, seconds: float) -> None:
        if (event := self._consumer.poll(seconds)) is not None and (error := event.error()):
            if error.fatal() or error.code() in _NOT_ALLOWED:
                raise RankdriftError(f"cannot read {self._topic}: {error.str()}")
            logger.warning("reading %s: %s", self._topic, error.str())

    def _apply(self, schedule: Schedule, cursor: Cursor, seconds: float) -> None:
        """Work on one partition for about this long."""
        deadline = time.monotonic() + seconds
        if (fetch := cursor.fetch) and not schedule.waiting:
            if fetch.deleted:
                schedule.note_loss(cursor.position)
            with self._slicer.slice(fetch.records, seconds) as records:
                schedule.waiting += [
                    r for r in records if r.offset < schedule.end or not self._once
                ]
                schedule.step()
            self._metrics.records.inc(len(records))
            cursor.move_to(records[-1].offset + 1 if records else fetch.end)
            schedule.position, schedule.newest_end = cursor.position, cursor.position + cursor.lag
        while schedule.busy and time.monotonic() < deadline:
            schedule.step()

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        commits: dict[int, int | None] = dict.fromkeys(p.partition for p in partitions)
        timeout = self._settings.connection.connect_timeout
        try:
            for commit in consumer.committed(partitions, timeout=timeout) if partitions else []:
                commits[commit.partition] = (
                    commit.offset if commit.metadata == self._digest else None
                )
        except KafkaException as error:
            logger.warning("cannot read the group's offsets; fitting all: %s", error.args[0].str())
        consumer.incremental_assign([])
        self._joined = True
        if commits:
            self._recover(commits)
            logger.info("took partitions %s", sorted(commits))

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_unassign([])
        # The next owner reads these mixtures back for their ids.
        self._fitter.publisher.flush()
        self._drop(numbers := sorted(partition.partition for partition in partitions))
        logger.info("gave up partitions %s", numbers)

    def _drop(self, numbers: list[int]) -> None:
        for number in numbers:
            self._partitions.pop(number, None)
            self._cursors.pop(number, None)
            self._recovering.pop(number, None)
        held = self._partitions.values()
        self._round = [schedule for schedule in self._round if schedule in held]
        self._fitted_once.intersection_update(held)

    def _recover(self, commits: dict[int, int | None]) -> None:
        recovery = in_background(partial(recover, self._settings, self._topics, commits))
        self._recovering |= dict.fromkeys(commits, recovery)

    def _finish_recoveries(self) -> None:
        for recovery in {recovery for recovery in self._recovering.values() if recovery.done()}:
            numbers = [number for number, its in self._recovering.items() if its is recovery]
            try:
                schedules = {schedule.engine.number: schedule for schedule in recovery.result()}
            except BrokerAwayError as error:
                if self._once:
                    raise
                logger.warning("%s; trying again", error)
                self._recover(dict.fromkeys(numbers))
                continue
            for number in numbers:
                del self._recovering[number]
                self._partitions[number] = schedules[number]
                self._cursors[number] = Cursor(schedules[number].position)

    def _commit(self) -> None:
        """A commit says that all mixtures have these settings, so it waits for a full round."""
        self._fitter.publisher.flush()
        offsets = [
            TopicPartition(self._topic, number, schedule.position, self._digest)
            for number, schedule in self._partitions.items()
            if schedule in self._fitted_once
        ]
        try:
            if offsets:
                self._consumer.commit(offsets=offsets)
        except KafkaException as error:  # It costs only some needless fits after a restart.
            logger.debug("offsets not committed: %s", error.args[0].str())
