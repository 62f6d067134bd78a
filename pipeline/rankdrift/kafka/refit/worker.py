"""The refit worker's loop: reads ballots, follows rebalances, and commits.

This thread only polls, and never waits long for a fit or for reading back earlier mixtures. So
neither costs the worker its place in the group.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from rankdrift.engine.mixtures.fitting import check_settings
from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.mixtures.windows import Windows
from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import new_consumer, to_record
from rankdrift.kafka.refit.fits import Fitter, in_background
from rankdrift.kafka.refit.recovery import (
    GROUP,
    read_published,
    resume,
    settings_digest,
)
from rankdrift.kafka.topics import BrokerAwayError, count_partitions
from rankdrift.messages.outputs import Mixture
from rankdrift.messages.records import Record
from rankdrift.monitoring.refit_metrics import RefitMetrics
from rankdrift.monitoring.service import Health, serve
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

_BATCH_RECORDS = 2000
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
            enable_partition_eof=True,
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
        if self._once and failed:
            named = ", ".join(map(repr, failed[:5])) + (", …" if failed[5:] else "")
            raise RankdriftError(f"the fit failed for {named}; the log above says why")
        if self._once and stopping():
            raise RankdriftError("stopped before every stream was fitted")

    def _finished(self) -> bool:
        return self._once and len(self._fitted_once) == len(self._partitions)

    def _step(self) -> None:
        fitter = self._fitter
        behind = self._read(0 if fitter.busy else _TICK_SECONDS) == _BATCH_RECORDS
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

    def _read(self, seconds: float) -> int:
        messages = self._consumer.consume(_BATCH_RECORDS, seconds)
        batches: dict[int | None, list[Record]] = defaultdict(list)
        ends = {}
        for message in messages:
            if (error := message.error()) is None:
                batches[message.partition()].append(to_record(message))
            elif error.code() == KafkaError._PARTITION_EOF:
                ends[message.partition()] = message.offset() or 0
            elif error.fatal() or error.code() in _NOT_ALLOWED:
                raise RankdriftError(f"cannot read {self._topic}: {error.str()}")
            else:
                logger.warning("reading %s: %s", self._topic, error.str())
        for number in list(self._partitions):
            if records := batches.get(number):
                self._apply(number, records)
            if number in ends:
                # Transaction markers take offsets too, so the last record may lie before the end.
                schedule = self._partitions[number]
                schedule.position = max(schedule.position, ends[number])
                schedule.end = min(schedule.end, ends[number])
        return len(messages)

    def _apply(self, number: int, records: list[Record]) -> None:
        schedule = self._partitions[number]
        self._metrics.records.inc(len(records))
        if self._once:
            schedule.add(record for record in records if record.offset < schedule.end)
            schedule.position = max(schedule.position, records[-1].offset + 1)
            return
        if records[0].offset < schedule.position:
            logger.warning("partition %d went back to offset %d", number, records[0].offset)
            self._fitted_once.discard(schedule)
            windows = Windows(self._topic, number, self._settings)
            schedule = Schedule(windows, records[0].offset, records[-1].offset + 1, False)
            self._take([schedule])
        schedule.add(records)
        partition = TopicPartition(self._topic, number)
        schedule.newest_end = self._consumer.get_watermark_offsets(partition, cached=True)[1]

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        schedules = resume(consumer, partitions, self._settings, self._digest)
        consumer.incremental_assign(
            [TopicPartition(self._topic, s.windows.partition, s.position) for s in schedules]
        )
        self._joined = True
        if schedules:
            self._take(schedules)
            logger.info("took partitions %s", sorted(s.windows.partition for s in schedules))

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        # The next owner reads these mixtures back for their ids.
        self._fitter.publisher.flush()
        for partition in partitions:
            self._partitions.pop(partition.partition, None)
        held = self._partitions.values()
        self._round = [schedule for schedule in self._round if schedule in held]
        self._fitted_once.intersection_update(held)
        logger.info("gave up partitions %s", sorted(p.partition for p in partitions))

    def _take(self, schedules: list[Schedule]) -> None:
        self._partitions.update({schedule.windows.partition: schedule for schedule in schedules})
        self._start_recall(schedules)

    def _start_recall(self, schedules: list[Schedule]) -> None:
        numbers = {schedule.windows.partition for schedule in schedules}
        read = partial(read_published, self._settings.connection, numbers)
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
                own = (m for m in published if m.partition == schedule.windows.partition)
                schedule.recall({message.stream: message for message in own})

    def _commit(self) -> None:
        """A commit vouches for the settings of the mixtures, so it waits for a full round."""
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
