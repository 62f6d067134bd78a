"""Puts the worker's parts together, starts them, and stops them in order."""

import asyncio
import logging
import signal
from collections.abc import Awaitable

from rankdrift.engine.rehearsal import rehearse_ballots
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.topic_configs import check_policies, message_limits, replication_warning
from rankdrift.kafka.topics import INPUTS, REQUIRED, check_topics
from rankdrift.kafka.worker.claims import Claims
from rankdrift.kafka.worker.faust_runtime import FaustRuntime
from rankdrift.kafka.worker.health import report_progress, watch_health
from rankdrift.kafka.worker.outbox import Outbox
from rankdrift.kafka.worker.processor import PartitionProcessor
from rankdrift.kafka.worker.runtime import Runtime
from rankdrift.kafka.worker.shutdown import Shutdown
from rankdrift.kafka.worker.timers import Timers
from rankdrift.kafka.worker.topic_watch import WATCHED, watch_topics
from rankdrift.monitoring.service import Health, serve
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.1
# This outlasts a fetch's wait. So while records come, a checkpoint starts right after a round, and
# is over before the next fetch arrives.
LIVE_TICK_SECONDS = 0.25
LEAVE_SECONDS = 10.0


class Worker:
    """Build it and `run` it inside one event loop."""

    def __init__(self, settings: Settings) -> None:
        connection, service = settings.connection, settings.service
        self._settings = settings
        self._admin = connect(connection)
        self._topics = topics = check_topics(connection, self._admin)
        check_policies(connection, self._admin, WATCHED)
        if warning := replication_warning(connection, self._admin, topics):
            logger.warning("%s", warning)
        limits = message_limits(connection, {*REQUIRED} - {*INPUTS, "mixtures"}, self._admin)
        Reader(settings).close()  # Faust would take a refused connection for a crash

        self._shutdown = Shutdown()
        self._health = Health(patience_seconds=service.delivery_seconds + 60)
        self._metrics = WorkerMetrics(service)
        # Subscribers drop an output that comes after a later one, so none may be overtaken.
        self._publisher = Publisher(
            connection, service.delivery_seconds, gapless=True, batch_bytes=min(limits.values())
        )
        self._claims = Claims(connection, self._publisher)
        outbox = Outbox(settings, topics, limits, self._publisher, self._claims, self._metrics)
        processor = PartitionProcessor(settings, topics, outbox, self._publisher, self._metrics)
        self._runtime: Runtime = FaustRuntime(settings, topics, processor, self._shutdown)
        self._timers = Timers(service, self._runtime, processor, outbox, self._claims)

    async def run(self) -> None:
        """Work until SIGTERM or SIGINT. Raises the failure that ended it otherwise."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._shutdown.request)
        connection = self._settings.connection
        serve(self._metrics.registry, self._health, self._settings.service)
        self._claims.catch_up(connection.connect_timeout)
        joining = self._start(self._runtime.start())
        background = [
            self._start(watch_topics(connection, self._admin, self._topics)),
            self._start(watch_health(self._runtime, self._claims, self._health, self._metrics)),
            self._start(report_progress(self._runtime)),
            # The model is loaded, or on a first run compiled, while the group forms.
            self._start(asyncio.to_thread(rehearse_ballots, self._settings.streams.default)),
        ]
        with self._shutdown.on_error():
            seconds = TICK_SECONDS
            while not self._shutdown.requested:
                await self._tick()
                after_round = await self._runtime.wait_for_round(seconds)
                seconds = LIVE_TICK_SECONDS if after_round else TICK_SECONDS

        for task in background:
            task.cancel()
        self._health.ready = False
        await self._runtime.release()
        joining.cancel()
        # Leaving the group hands the partitions over now, not after the session timeout.
        await asyncio.wait([asyncio.create_task(self._runtime.stop())], timeout=LEAVE_SECONDS)
        self._claims.close()
        if self._shutdown.failure is not None:
            raise self._shutdown.failure
        logger.info("stopped with all state saved")

    def _start(self, job: Awaitable[object]) -> asyncio.Task[None]:
        async def guarded() -> None:
            with self._shutdown.on_error():
                await job

        return asyncio.create_task(guarded())

    async def _tick(self) -> None:
        self._runtime.check()
        async with self._runtime.paused():
            if not self._shutdown.requested:
                self._publisher.check()
                await self._timers.run_due()
