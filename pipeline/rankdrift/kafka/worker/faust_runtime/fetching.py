"""The thread of Faust's consumer, which fetches and commits."""

import asyncio
import logging
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError
from aiokafka.structs import OffsetAndMetadata
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread

from rankdrift.kafka.fetching.cursors import Answer, FetchRequest, Place
from rankdrift.kafka.fetching.fetcher import Fetcher

logger = logging.getLogger(__name__)
# Faust names a subclass's logger for its module, which would pass its chatter off as ours.
FAUST_LOGGER = logging.getLogger("faust")

COMMIT_SECONDS = 5.0
# A partition's turn costs half a millisecond however few records it has. So while records keep
# coming, the broker holds a fetch until it has this much, which is some thousands of ballots, or
# for this long. A longer wait would take the slowest answers near a quarter of a second.
FULL_FETCH_BYTES, FETCH_WAIT_MS = 256 * 1024, 180
# After a fetch with fewer records, waiting would gather little, so the next is answered at once.
FEWEST_TO_WAIT = 4
# A slice lies within one fetch, and should have a run of ballots for each of thousands of streams.
# But a backlog holds two fetches of each partition in memory, so many partitions share a total.
_FETCH_BYTES, _LEAST_PARTITION_BYTES, _MOST_PARTITION_BYTES = 64 << 20, 1 << 20, 8 << 20


def partition_bytes(partitions: int) -> int:
    share = _FETCH_BYTES // max(partitions, 1)
    return min(max(share, _LEAST_PARTITION_BYTES), _MOST_PARTITION_BYTES)


class FetchThread(AIOKafkaConsumerThread):
    logger = FAUST_LOGGER
    fetcher: Fetcher | None = None

    def _create_worker_consumer(self, transport: Any) -> Any:
        """Faust's own waits 1.5 s for records, and reads aborted transactions."""
        conf, self._assignor = self.app.conf, self.app.assignor
        options: dict[str, Any] = {**self.consumer.options}  # type: ignore[attr-defined]
        self._users_partition_bytes = options.get("max_partition_fetch_bytes")
        # A backlog must fill a fetch under a user's lower limits too.
        limits = [limit // 4 for name, limit in options.items() if name.endswith("_bytes")]
        self._full_fetch_bytes = min([FULL_FETCH_BYTES, *limits])
        options["fetch_max_wait_ms"] = FETCH_WAIT_MS
        consumer = AIOKafkaConsumer(
            **options,
            group_id=conf.id,
            group_instance_id=conf.consumer_group_instance_id,
            partition_assignment_strategy=[self._assignor],
            max_poll_interval_ms=int(conf.broker_max_poll_interval * 1000),
            request_timeout_ms=int(conf.broker_request_timeout * 1000),
            session_timeout_ms=int(conf.broker_session_timeout * 1000),
            rebalance_timeout_ms=int(conf.broker_rebalance_timeout * 1000),
            heartbeat_interval_ms=int(conf.broker_heartbeat_interval * 1000),
        )
        self.fetcher = Fetcher(consumer)
        return consumer

    async def fetch(self, requests: dict[Place, FetchRequest], busy: bool) -> dict[Place, Answer]:
        """Nothing is waited for while the worker is `busy` with records or a rewind."""
        assert self.fetcher is not None
        self.fetcher.limit_partitions(self._users_partition_bytes or partition_bytes(len(requests)))
        answers = await self.fetcher.fetch(requests, 0 if busy else 2 * FETCH_WAIT_MS)
        count = sum([fetch.end - requests[place].position for place, (fetch, _) in answers.items()])
        self.fetcher.wait_for(self._full_fetch_bytes if busy or count >= FEWEST_TO_WAIT else 1)
        return answers

    async def try_commit(self, offsets: dict[Place, tuple[int, str]]) -> bool:
        """Faust's own commit crashes the app when the broker refuses, as it does in a rebalance."""
        wire = {TopicPartition(*place): OffsetAndMetadata(*at) for place, at in offsets.items()}
        try:
            await asyncio.wait_for(self._ensure_consumer().commit(wire), COMMIT_SECONDS)
        except (KafkaError, IllegalStateError, TimeoutError) as error:
            logger.debug("offsets were not committed: %r", error)
            return False
        return True
