"""The worker: learns from both inputs, publishes, checkpoints, and stops at the first failure."""

import asyncio
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rankdrift.errors import RankdriftError
from rankdrift.kafka.checkpoint import Checkpoint
from rankdrift.kafka.claims import Claims
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.kafka.cursors import Batch, Cursor
from rankdrift.kafka.faust_app import build_app
from rankdrift.kafka.outbox import Outbox
from rankdrift.kafka.owned import OwnedPartition
from rankdrift.kafka.pacing import Duty
from rankdrift.kafka.topics import (
    INPUTS,
    BrokerAwayError,
    changelog,
    check_compaction,
    check_topics,
    reset_advice,
)
from rankdrift.models.consensus import ConsensusRanker
from rankdrift.monitoring.service import Health, serve
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.04
OBSERVE_SECONDS = 1.0
TOPIC_CHECK_SECONDS = 5.0
UNHEARD_SECONDS = 10.0
LEAVE_SECONDS = 10.0
# Checkpoints are spaced to write no more than this, which bounds the changelog and so recovery.
CHANGELOG_BYTES_PER_SECOND = 4e6


class Worker:
    """Build it and `run` it inside one event loop."""

    def __init__(self, settings: Settings) -> None:
        connection, service = settings.connection, settings.service
        self.settings = settings
        self._admin = connect(connection)
        self.topics = check_topics(connection, self._admin)
        check_compaction(connection, self._admin, [changelog(kind) for kind in INPUTS])
        self.busy = asyncio.Lock()
        """Held while state changes or is saved, so that a checkpoint sees one position."""

        self._health = Health(patience_seconds=service.delivery_seconds + 60)
        self._metrics = WorkerMetrics(service)
        # Subscribers drop an output that comes after a later one, so none may be overtaken.
        self._publisher = Publisher(connection, service.delivery_seconds, gapless=True)
        self._claims = Claims(connection, self._publisher)
        self._outbox = Outbox(self.topics, self._publisher, self._claims, self._metrics)
        self._app, self._tables = build_app(self)

        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None
        self._progress = 0
        self._reorders = Duty(0)
        self._checkpoints = Duty(service.checkpoint_seconds)
        self._republishing = Duty(service.republish_seconds)
        self._following = Duty(0.5)

    async def run(self) -> None:
        """Work until SIGTERM or SIGINT. Raises the failure that ended it otherwise."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        serve(self._metrics.registry, self._health, self.settings.service)
        self._claims.catch_up(self.settings.connection.connect_timeout)
        # The model is loaded, or on a first run compiled, while the group forms.
        loading = asyncio.to_thread(ConsensusRanker)
        jobs = self._start_app(), self._watch_topics(), self._keep_observing(), loading
        tasks = [asyncio.create_task(job) for job in jobs]
        with self.failing_fast():
            while not self._stopping.is_set():
                await self._tick()
                await asyncio.sleep(TICK_SECONDS)
        self._health.ready = False
        await self.release_partitions()
        for task in tasks:
            task.cancel()
        # Leaving the group hands the partitions over now, not after the session timeout.
        await asyncio.wait([asyncio.create_task(self._app.stop())], timeout=LEAVE_SECONDS)
        self._claims.close()
        if self._failure is not None:
            raise self._failure
        logger.info("stopped with all state saved")

    @contextmanager
    def failing_fast(self) -> Iterator[None]:
        """Stop on any error. Faust would log it and go on, without the record or the state."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error
            self._stopping.set()

    def cursors(self) -> dict[tuple[str, int], Cursor]:
        return {owned.reading: owned.cursor for owned in self._owned()}

    def apply(self, owned: OwnedPartition, batch: Batch) -> None:
        if self._stopping.is_set():
            return
        with self.failing_fast():
            try:
                outputs = owned.apply(batch)
            except Exception as error:
                place = f"{owned.topic.name}[{owned.number}] offset {owned.engine.position - 1}"
                raise RuntimeError(f"the engine failed at {place}") from error
            self._outbox.send(owned, outputs)
            self._metrics.count_records(owned.engine)

    async def finish_recovery(self, partitions: list[OwnedPartition]) -> None:
        async with self.busy:
            with self.failing_fast():
                recovered = [owned for owned in partitions if owned.finish_recovery()]
                for owned in recovered:
                    self._outbox.send_all(owned)
                if recovered:
                    seconds = time.monotonic() - recovered[0].assigned_at
                    self._metrics.recovery_seconds.set(seconds)
                    logger.info(
                        "recovered %d streams on partitions %s of %s in %.1f s",
                        sum(len(owned.engine.streams) for owned in recovered),
                        sorted(owned.number for owned in recovered),
                        recovered[0].topic.name,
                        seconds,
                    )

    async def release_partitions(self) -> None:
        """Save and drop all state, before a rebalance or the end."""
        async with self.busy:
            if self._failure is None:
                with self.failing_fast():
                    await self._checkpoint()
            for table in self._tables:
                table.release()

    def _owned(self) -> list[OwnedPartition]:
        return [owned for table in self._tables for owned in table.owned()]

    async def _start_app(self) -> None:
        with self.failing_fast():
            await self._app.start()

    async def _tick(self) -> None:
        if self._app.failure is not None:
            raise self._app.failure
        async with self.busy:
            if self._failure is not None:
                return
            self._publisher.check()
            live = [owned for owned in self._owned() if owned.recovered]
            started = time.monotonic()
            if self._checkpoints.start_if_due():
                written = await self._checkpoint()
                self._checkpoints.rest(
                    time.monotonic() - started, written / CHANGELOG_BYTES_PER_SECOND
                )
            elif self._reorders.start_if_due():
                for owned in live:
                    self._outbox.send_reordered(owned)
                self._reorders.rest(time.monotonic() - started)
            if self._republishing.start_if_due():
                for owned in live:
                    self._outbox.send_all(owned)
                    owned.committed_position = None  # in case the broker has forgotten it
            if self._following.start_if_due():
                self._claims.follow()
                self._outbox.send_split_changes(live)

    async def _checkpoint(self) -> int:
        started = time.monotonic()
        checkpoint = Checkpoint(
            self._owned(), self._outbox, self._publisher, self._app.pull_consumer.commit_positions
        )
        await checkpoint.run()
        self._metrics.count_checkpoint(time.monotonic() - started, checkpoint.bytes_written)
        return checkpoint.bytes_written

    async def _keep_observing(self) -> None:
        """Apart from the ticks, so that health is still judged while a checkpoint is stuck."""
        with self.failing_fast():
            while not self._stopping.is_set():
                self._observe()
                await asyncio.sleep(OBSERVE_SECONDS if self._health.ready else 0.2)

    def _observe(self) -> None:
        owned = self._owned()
        live = [partition for partition in owned if partition.recovered]
        settled = self._app.tables.actives_ready and len(live) == len(owned)
        progress = sum(partition.cursor.position for partition in owned)
        if progress != self._progress or (settled and not any(o.cursor.lag for o in live)):
            self._health.beat()
        self._progress = progress
        if not self._health.alive:
            raise RankdriftError("no progress for too long; check the brokers and the group")
        heard = not live or self._app.pull_consumer.seconds_unheard < UNHEARD_SECONDS
        self._health.ready = settled and heard
        self._metrics.observe(
            [(partition.engine, partition.cursor.lag) for partition in live],
            self._claims.split,
            ready=self._health.ready,
        )

    async def _watch_topics(self) -> None:
        """A topic that is recreated or repartitioned under a running worker must stop it too."""
        with self.failing_fast():
            while True:
                await asyncio.sleep(TOPIC_CHECK_SECONDS)
                with suppress(BrokerAwayError):
                    now = await asyncio.to_thread(
                        check_topics, self.settings.connection, self._admin
                    )
                    for kind in INPUTS:
                        for short in (kind, changelog(kind)):
                            if now[short] != self.topics[short]:
                                raise RankdriftError(
                                    f"{now[short].name} was created again or given more "
                                    f"partitions. {reset_advice(kind)}"
                                )
