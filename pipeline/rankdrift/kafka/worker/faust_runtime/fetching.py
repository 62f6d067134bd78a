"""What runs in the thread of aiokafka's consumer: fetches from given offsets, and commits."""

import asyncio
import logging
import time
from collections.abc import Collection
from itertools import chain
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import (
    IllegalStateError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from aiokafka.structs import OffsetAndMetadata
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread

from rankdrift.errors import RankdriftError
from rankdrift.kafka.slices import Backlog
from rankdrift.kafka.worker.cursors import Fetch, Place
from rankdrift.kafka.worker.faust_runtime.records import fetch_in_chunks

logger = logging.getLogger(__name__)
# Faust names a subclass's logger for its module, which would pass its chatter off as ours.
FAUST_LOGGER = logging.getLogger("faust")

FETCH_WAIT_MS = 100
COMMIT_SECONDS = 5.0


class Answer(NamedTuple):
    fetch: Fetch
    partition_end: int | None


class FetchThread(AIOKafkaConsumerThread):
    logger = FAUST_LOGGER
    heard_at = 0.0

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust hard-codes a wait of 1.5 s, and reads aborted transactions unless it writes some.
        consumer._fetch_max_wait_ms = FETCH_WAIT_MS
        consumer._isolation_level = "read_committed"
        # A position out of range must be reported, not replaced.
        consumer._auto_offset_reset = "none"
        fetch_in_chunks()
        return consumer

    async def fetch(self, wanted: dict[Place, int], busy: Collection[Place]) -> dict[Place, Answer]:
        """Read from exactly the wanted offsets.

        A `busy` partition still has records to work on. Its next fetch is left in aiokafka's
        buffer, and nothing is waited for.
        """
        consumer = self._ensure_consumer()
        subscription = consumer._subscription
        assignment = subscription.subscription.assignment
        if assignment is None or subscription.reassignment_in_progress:
            return {}
        states = {tp: assignment.state_value(tp) for tp in assignment.tps if tp in wanted}
        consumer.pause(*(assignment.tps - states.keys()))
        consumer.resume(*states)
        for tp, state in states.items():
            if not state.has_valid_position or state.position != wanted[tp]:
                consumer.seek(tp, wanted[tp])
        states = {tp: state for tp, state in states.items() if tp not in busy}
        if not states:
            if busy:
                self.heard_at = time.time()  # Nothing was asked, so no answer is overdue.
            with subscription.fetch_context():  # or aiokafka takes a spare worker for a stuck one
                return {}
        try:
            chunks = await consumer.getmany(*states, timeout_ms=0 if busy else 2 * FETCH_WAIT_MS)
        except NoOffsetForPartitionError:
            return {}  # Left over from before the seek.
        except OffsetOutOfRangeError as error:
            ((tp, offset),) = error.args[0].items()
            return await self._past_deleted(tp, offset) if wanted.get(tp) == offset else {}
        if not assignment.active:
            return {}
        self.heard_at = max(self.heard_at, *((s.timestamp or 0) / 1000 for s in states.values()))
        return {
            tp: Answer(Fetch(state.position, Backlog(chain(*chunks.get(tp, ())))), state.lso)
            for tp, state in states.items()
        }

    async def _past_deleted(self, tp: Any, offset: int) -> dict[Place, Answer]:
        try:
            first = (await self._ensure_consumer().beginning_offsets([tp]))[tp]
        except KafkaError as error:  # The next fetch is out of range too, and asks again.
            logger.debug("cannot find the start of %s: %r", tp, error)
            return {}
        if first <= offset:
            raise RankdriftError(
                f"{tp.topic}[{tp.partition}] ends before offset {offset}, which was already read: "
                "it was truncated or created again. Stop the workers and run `rankdrift topics "
                "--reset-state rankings` (or examples), or start afresh under another --prefix"
            )
        return {tp: Answer(Fetch(first, Backlog([]), deleted=True), None)}

    async def try_commit(self, offsets: dict[Place, int]) -> bool:
        """Faust's own commit crashes the app when the broker refuses, as it does in a rebalance."""
        wire = {TopicPartition(*place): OffsetAndMetadata(at, "") for place, at in offsets.items()}
        try:
            await asyncio.wait_for(self._ensure_consumer().commit(wire), COMMIT_SECONDS)
        except (KafkaError, IllegalStateError, TimeoutError) as error:
            logger.debug("offsets were not committed: %r", error)
            return False
        return True
