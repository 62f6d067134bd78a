"""What the worker does with its partitions: recovers them, learns, publishes and saves."""

import logging
import time

from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.topics import Topic
from rankdrift.kafka.worker.checkpoint import Checkpoint
from rankdrift.kafka.worker.outbox import Outbox
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.kafka.worker.runtime import Commit, Processor
from rankdrift.messages.records import InputKind
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)


class Learner(Processor):
    def __init__(
        self,
        settings: Settings,
        topics: dict[str, Topic],
        outbox: Outbox,
        publisher: Publisher,
        metrics: WorkerMetrics,
    ) -> None:
        self._settings = settings
        self._topics = topics
        self._outbox = outbox
        self._publisher = publisher
        self._metrics = metrics

    def open(self, kind: InputKind, number: int) -> OwnedPartition:
        return OwnedPartition(kind, number, self._topics[kind], self._settings)

    def read_changelog(self, owned: OwnedPartition) -> None:
        owned.read_changelog()

    def finish_recovery(self, partitions: list[OwnedPartition]) -> None:
        recovered = [owned for owned in partitions if owned.finish_recovery()]
        if not recovered:
            return
        for owned in recovered:
            self._outbox.send_all(owned)
        seconds = time.monotonic() - recovered[0].assigned_at
        self._metrics.recovery_seconds.set(seconds)
        logger.info(
            "recovered %d streams on partitions %s of %s in %.1f s",
            sum(len(owned.engine.streams) for owned in recovered),
            sorted(owned.number for owned in recovered),
            recovered[0].topic.name,
            seconds,
        )

    def apply(self, owned: OwnedPartition, seconds: float) -> None:
        # A slice may take all of the time, so none starts in its second half.
        last_start = time.monotonic() + seconds / 2
        while True:
            self._outbox.send(owned, owned.apply_slice(seconds))
            if owned.cursor.fetch is None or time.monotonic() > last_start:
                break
        self._metrics.count_records(owned.engine)

    async def checkpoint(self, partitions: list[OwnedPartition], commit: Commit) -> int:
        started = time.monotonic()
        checkpoint = Checkpoint(partitions, self._outbox, self._publisher, commit)
        await checkpoint.run()
        self._metrics.count_checkpoint(time.monotonic() - started, checkpoint.bytes_written)
        return checkpoint.bytes_written
