"""Every use of the internals of Faust and its consumer, each with its reason.

tests/kafka/test_faust_internals.py fails when an upgrade changes the code relied on here.
"""

import asyncio
import contextlib
import logging
import time
from typing import Any, Protocol

import faust
from aiokafka import TopicPartition
from aiokafka.errors import (
    IllegalStateError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from aiokafka.structs import OffsetAndMetadata
from faust.app import BootStrategy as DefaultBootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, ConsumerMessage

from rankdrift.errors import RankdriftError
from rankdrift.kafka.aiokafka_internals import fetch_whole_batches, records_from
from rankdrift.kafka.cursors import Batch, Cursor

logger = logging.getLogger(__name__)
# Faust names a subclass's logger for its module, which would pass its chatter off as ours.
FAUST_LOGGER = logging.getLogger("faust")

Place = tuple[str, int]

FETCH_WAIT_MS = 100
# A fetch costs about a millisecond however little it brings, so small ones are spaced out.
FETCH_PACE_SECONDS = 0.03
BACKLOG_RECORDS = 1000
COMMIT_SECONDS = 5.0


class Reader(Protocol):
    """The worker, as its consumer sees it."""

    busy: asyncio.Lock

    def cursors(self) -> dict[Place, Cursor]: ...


class BatchSchema(faust.Schema[None, Batch]):
    """Hands a `Batch` through as it is. Bad JSON must reach the engine, not end in Faust's log."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> Any:
        return message.key

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Thread(driver.AIOKafkaConsumerThread):
    logger = FAUST_LOGGER
    heard_at = 0.0

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust hard-codes a wait of 1.5 s, and reads aborted transactions unless it writes some.
        consumer._fetch_max_wait_ms = FETCH_WAIT_MS
        consumer._isolation_level = "read_committed"
        # A position out of range must be reported, not replaced.
        consumer._auto_offset_reset = "none"
        fetch_whole_batches()
        return consumer

    async def fetch(self, wanted: dict[Place, int]) -> dict[Place, tuple[Batch, int | None]]:
        """Read from exactly the wanted offsets. Returns each batch and its partition's end."""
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
        if not states:
            with subscription.fetch_context():  # or aiokafka takes a spare worker for a stuck one
                return {}
        try:
            batches = await consumer.getmany(*states, timeout_ms=2 * FETCH_WAIT_MS)
        except NoOffsetForPartitionError:
            return {}  # Left over from before the seek.
        except OffsetOutOfRangeError as error:
            ((tp, offset),) = error.args[0].items()
            return await self._past_deleted(tp, offset) if wanted.get(tp) == offset else {}
        if not assignment.active:
            return {}
        self.heard_at = max(self.heard_at, *((s.timestamp or 0) / 1000 for s in states.values()))
        fetched = {}
        for tp, state in states.items():
            records = records_from(wanted[tp], batches.get(tp, []))
            fetched[tp] = Batch(tp.partition, wanted[tp], state.position, records), state.lso
        return fetched

    async def _past_deleted(self, tp: Any, offset: int) -> dict[Place, tuple[Batch, int | None]]:
        first = (await self._ensure_consumer().beginning_offsets([tp]))[tp]
        if first <= offset:
            raise RankdriftError(
                f"{tp.topic}[{tp.partition}] ends before offset {offset}, which was already read: "
                "it was truncated or created again. Stop the workers and run `rankdrift topics "
                "--reset-state rankings` (or examples), or start afresh under another --prefix"
            )
        return {tp: (Batch(tp.partition, offset, first, [], deleted=True), None)}

    async def try_commit(self, offsets: dict[Place, int]) -> bool:
        """Faust's own commit crashes the app when the broker refuses, as it does in a rebalance."""
        wire = {TopicPartition(*place): OffsetAndMetadata(at, "") for place, at in offsets.items()}
        try:
            await asyncio.wait_for(self._ensure_consumer().commit(wire), COMMIT_SECONDS)
        except (KafkaError, IllegalStateError, TimeoutError) as error:
            logger.debug("offsets were not committed: %r", error)
            return False
        return True


class PullConsumer(driver.Consumer):
    """Fetches from the worker's own cursors, one Faust message per partition and fetch.

    Stock Faust spends over a millisecond on each message, and around a rebalance it seeks and
    clears its queues in an order that drops records. Here a dropped batch leaves its cursor
    unmoved, so it is simply fetched again.
    """

    logger = FAUST_LOGGER
    reader: Reader
    _thread: _Thread

    @property
    def seconds_unheard(self) -> float:
        """Since a broker last answered a fetch."""
        return time.time() - self._thread.heard_at

    async def commit_positions(self, offsets: dict[Place, int]) -> bool:
        return bool(await self._thread.call_thread(self._thread.try_commit, offsets))

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, service: Any) -> None:
        # Faust takes a cancellation that reaches it during a rebalance for a crash.
        with contextlib.suppress(asyncio.CancelledError):
            while not (self.should_stop or service.should_stop):
                await self._pull()

    async def _pull(self) -> None:
        started = time.monotonic()
        async with self.reader.busy:
            cursors = self._readable()
        wanted = {place: cursor.position for place, cursor in cursors.items()}
        fetched = await self._thread.call_thread(self._thread.fetch, wanted)
        delivered = []
        for place, (batch, end) in fetched.items():
            cursor = cursors[place]
            cursor.end = cursor.end if end is None else end
            if batch.continues(cursor) and self._readable().get(place) is cursor:
                await self.callback(self._as_message(place, batch))
                delivered.append(batch)
        # One fetch at a time bounds memory. The timeout covers a batch that Faust drops.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                for batch in delivered:
                    await batch.handled.wait()
        if not delivered or sum(cursor.lag for cursor in cursors.values()) < BACKLOG_RECORDS:
            await asyncio.sleep(started + FETCH_PACE_SECONDS - time.monotonic())

    def _readable(self) -> dict[Place, Cursor]:
        if not (self.flow_active and self.app.flow_control.is_active()):
            return {}
        active = self._get_active_partitions()
        return {place: c for place, c in self.reader.cursors().items() if place in active}

    def _as_message(self, place: Place, batch: Batch) -> Any:
        # Recovery ends when it sees the changelog's last offset, which compaction may have
        # removed. A batch's end is always there.
        value: Any = batch
        return ConsumerMessage(
            *place,
            offset=batch.end - 1,
            timestamp=0.0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=value,
            checksum=None,
            serialized_key_size=1,
            serialized_value_size=1,
            tp=TP(*place),
            generation_id=self.app.consumer_generation_id,
        )

    async def highwaters(self, *partitions: TP) -> Any:
        # Faust can report a recovery complete when a rebalance has cut it short, so the worker
        # keeps each target to check for itself.
        cursors = self.reader.cursors()
        ends = await super().highwaters(*partitions)
        for place, end in ends.items():
            if place in cursors:
                cursors[place].target = end
        return ends

    # The cursors alone decide what is read.
    async def perform_seek(self) -> None:
        pass

    async def seek_wait(self, partitions: Any) -> None:
        pass

    # These take a partition that is paused on purpose for one that is stuck.
    def verify_event_path(self, now: float, tp: TP) -> None:
        pass

    def verify_recovery_event_path(self, now: float, tp: TP) -> None:
        pass


class _Transport(driver.Transport):
    Consumer = PullConsumer


class WorkerApp(faust.App):
    logger = FAUST_LOGGER

    class BootStrategy(DefaultBootStrategy):
        enable_kafka_producer = False  # All writes go through confluent-kafka.

    @property
    def pull_consumer(self) -> PullConsumer:
        assert isinstance(self.consumer, PullConsumer)
        return self.consumer

    @property
    def failure(self) -> BaseException | None:
        """Why a Faust service crashed. Faust only logs it, and runs on without that service."""
        return self._crash_reason

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        pass  # Nothing is kept on disk, and the working directory may be read-only.
