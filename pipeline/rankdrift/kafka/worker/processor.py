"""What the worker does with its partitions: recovers them, learns, publishes and saves."""

import asyncio
import logging
import time
from collections.abc import Iterator
from functools import partial

from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.state.stored import read_whole
from rankdrift.kafka.topics import Topic
from rankdrift.kafka.worker.checkpoint import Checkpoint
from rankdrift.kafka.worker.outbox import Outbox
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.kafka.worker.pacing import Pacing
from rankdrift.kafka.worker.runtime import Commit, Processor
from rankdrift.messages.records import InputKind, Record
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

_KEEP_SECONDS = 5.0
# A partition that is behind, and has more than this to publish, does so only when it is saved.
_CHEAP_CONSENSUSES = 500


class PartitionProcessor(Processor):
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
        self._pacing = Pacing(settings.service.changelog_megabytes_per_second * 1e6)

    def open(self, kind: InputKind, number: int) -> OwnedPartition:
        batch_bytes = self._publisher.batch_bytes
        return OwnedPartition(kind, number, self._topics[kind], self._settings, batch_bytes)

    async def keep(self, partitions: list[OwnedPartition]) -> list[OwnedPartition]:
        """A changelog that ends where our own writes would have left it holds nobody else's."""

        def ask() -> dict[tuple[str, int], tuple[int, int]]:
            with Reader(self._settings) as reader:
                return reader.spans([owned.changelog_place for owned in partitions])

        try:
            spans = await asyncio.wait_for(asyncio.to_thread(ask), _KEEP_SECONDS)
        except (BrokerAwayError, TimeoutError):
            return []
        kept = [
            owned for owned in partitions if spans[owned.changelog_place][1] == owned.changelog.end
        ]
        for owned in kept:
            owned.resume()
        if kept:
            numbers = sorted(owned.number for owned in kept)
            logger.info("kept partitions %s of %s", numbers, kept[0].topic.name)
        return kept

    def read_changelog(self, owned: OwnedPartition) -> None:
        owned.read_changelog()

    def finish_recovery(self, partitions: list[OwnedPartition]) -> None:
        waiting = [owned for owned in partitions if not owned.recovered]
        for owned in waiting:
            owned.finish_recovery(partial(self._read_again, owned))
        unannounced = [owned for owned in partitions if owned.recovered and not owned.announced]
        for owned in unannounced:
            self._outbox.repeat_all(owned)
        self._outbox.send_repeats(unannounced)
        if not (recovered := [owned for owned in waiting if owned.recovered]):
            return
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
            self._outbox.send_withheld(owned)
            if not owned.has_work or time.monotonic() > last_start:
                break
        self._metrics.count_records(owned.engine)

    async def checkpoint(
        self, partitions: list[OwnedPartition], commit: Commit, *, paced: bool = False
    ) -> None:
        started = time.monotonic()
        for owned in partitions:
            owned.take_touched()
        due = self._pacing.due(partitions) if paced else partitions
        for owned in partitions:
            soon_replaced = owned.behind and len(owned.unsaved) > _CHEAP_CONSENSUSES
            if owned.changed and (owned in due or not soon_replaced):
                self._outbox.send_pending(owned)
        if not paced and self._outbox.standings.finish(partitions):
            await asyncio.to_thread(self._publisher.flush)
        checkpoint = Checkpoint(due, self._publisher, commit)
        await checkpoint.run()
        for owned in partitions:
            if not owned.changed:
                # Writing more than its estimate leaves a debt. Writing less allows no burst.
                owned.saved_at, owned.credit = time.monotonic(), min(owned.credit, 0)
        saved_at = min((owned.saved_at for owned in partitions), default=time.monotonic())
        self._metrics.count_checkpoint(
            time.monotonic() - started, checkpoint.bytes_written, saved_at
        )

    def _read_again(self, owned: OwnedPartition) -> Iterator[Record]:
        with Reader(self._settings) as reader:
            yield from read_whole(reader, owned.changelog_place)
