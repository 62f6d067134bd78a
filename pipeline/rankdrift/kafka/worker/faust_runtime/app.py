"""The Faust application: one table and one agent for each input."""

import asyncio
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from typing import Any

import faust
from faust.app import BootStrategy as DefaultBootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, EventT

from rankdrift.kafka.fetching.batches import fetch_in_chunks
from rankdrift.kafka.fetching.cursors import Place
from rankdrift.kafka.fetching.options import consumer_options
from rankdrift.kafka.topics import INPUTS, WORKER_GROUP, Topic
from rankdrift.kafka.worker.faust_runtime.consumer import PullConsumer, Turn, TurnSchema
from rankdrift.kafka.worker.faust_runtime.fetching import FAUST_LOGGER
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.kafka.worker.runtime import Processor, Runtime
from rankdrift.kafka.worker.shutdown import Shutdown
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings


class FaustRuntime(Runtime):
    def __init__(
        self, settings: Settings, topics: dict[str, Topic], processor: Processor, shutdown: Shutdown
    ) -> None:
        self._processor = processor
        self._shutdown = shutdown
        self._pause = asyncio.Lock()
        group = settings.connection.name(WORKER_GROUP)
        self._app = _App(group, Table=_StateTable, **_app_options(settings))
        self._tables = [self._add_input(kind, topics[kind]) for kind in INPUTS]
        self._app.on_partitions_revoked.connect(self._on_revoked)
        consumer = self._app.consumer
        assert isinstance(consumer, PullConsumer)
        consumer.partitions = lambda: self.partitions
        consumer.pause, consumer.shutdown = self._pause, shutdown
        consumer.round_ended = asyncio.Event()
        consumer.options = consumer_options(settings.connection, "rankdrift-worker")
        fetch_in_chunks(settings.limits.record_bytes)
        self._consumer = consumer

    async def start(self) -> None:
        await self._app.start()

    async def release(self) -> None:
        async with self._pause:
            if self._shutdown.failure is None:
                with self._shutdown.on_error():
                    await self._processor.checkpoint(self.partitions, self.commit)
            for table in self._tables:
                table.released |= {n: owned for n, owned in table.data.items() if owned.recovered}
                table.data.clear()

    async def stop(self) -> None:
        await self._app.stop()

    def check(self) -> None:
        # Faust only logs that a service has crashed, and runs on without it.
        if self._app._crash_reason is not None:
            raise self._app._crash_reason

    async def wait_for_round(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._consumer.round_ended.wait()
            self._consumer.round_ended.clear()
            return True
        return False

    def paused(self) -> asyncio.Lock:
        return self._pause

    async def commit(self, offsets: dict[Place, tuple[int, str]]) -> bool:
        return await self._consumer.commit_positions(offsets)

    @property
    def partitions(self) -> list[OwnedPartition]:
        return [owned for table in self._tables for owned in table.data.values()]

    @property
    def settled(self) -> bool:
        return bool(self._app.tables.actives_ready)

    @property
    def seconds_unheard(self) -> float:
        return self._consumer.seconds_unheard

    async def _on_revoked(self, *_: object, **__: object) -> None:
        await self.release()

    def _add_input(self, kind: InputKind, topic: Topic) -> "_StateTable":
        app, processor, shutdown = self._app, self._processor, self._shutdown
        table = app.Table(kind, partitions=topic.partitions, schema=TurnSchema())
        assert isinstance(table, _StateTable)
        table.kind, table.input_topic, table.released = kind, topic.name, {}
        table.processor, table.pause, table.shutdown = processor, self._pause, shutdown

        @app.agent(app.topic(topic.name, schema=TurnSchema(), acks=False), name=kind)
        async def learn(turns: AsyncIterable[Turn]) -> None:
            async for turn in turns:
                async with self._pause:
                    if table.takes(turn):
                        with shutdown.on_error():
                            processor.apply(turn.owned, turn.seconds)
                turn.done.set()

        return table


def _app_options(settings: Settings) -> dict[str, Any]:
    session = settings.service.session_seconds
    return {
        "broker": [f"kafka://{address}" for address in settings.connection.addresses],
        "broker_session_timeout": session,
        "broker_heartbeat_interval": min(session / 4, 1.0),
        "broker_request_timeout": max(session, 90.0),
        "store": "memory://",
        "table_standby_replicas": 0,
        "stream_wait_empty": False,
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "web_enabled": False,
        # Faust would otherwise take settings from variables such as BROKER_URL.
        "env_prefix": "RANKDRIFT_FAUST_",
    }


class _StateTable(faust.Table[int, OwnedPartition]):
    """Holds the owned partitions of one input, by number.

    Faust assigns and reads its changelog. Checkpoints write it: Faust would write on every
    change, and only log a write that failed.
    """

    logger = FAUST_LOGGER
    kind: InputKind
    input_topic: str
    released: dict[int, OwnedPartition]
    """Saved before a rebalance, which may bring them back."""
    processor: Processor
    pause: asyncio.Lock
    shutdown: Shutdown

    def takes(self, turn: Turn) -> bool:
        return not self.shutdown.requested and turn.is_current(self.data.get(turn.owned.number))

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        numbers = {tp.partition for tp in assigned if tp.topic == self.input_topic}
        returning = [owned for number, owned in self.released.items() if number in numbers]
        self.released.clear()
        self.data.clear()
        with self.shutdown.on_error():
            kept = {
                owned.number: owned for owned in returning and await self.processor.keep(returning)
            }
            for number in numbers:
                self.data[number] = kept.get(number) or self.processor.open(self.kind, number)

    def persisted_offset(self, tp: TP) -> int:
        owned: OwnedPartition | None = self.data.get(tp.partition)
        if owned is None:
            return -1
        return (owned.changelog.end if owned.recovered else owned.cursor.position) - 1

    async def on_changelog_event(self, event: EventT[Turn]) -> None:
        turn: Any = event.value
        if self.takes(turn):
            with self.shutdown.on_error():
                self.processor.read_changelog(turn.owned)
        turn.done.set()

    def apply_changelog_batch(self, batch: Iterable[EventT[Turn]]) -> None:
        pass

    async def on_recovery_completed(self, active_tps: set[TP], standby_tps: set[TP]) -> None:
        async with self.pause:
            with self.shutdown.on_error():
                self.processor.finish_recovery(list(self.data.values()))


class _Transport(driver.Transport):
    Consumer = PullConsumer


class _App(faust.App):
    logger = FAUST_LOGGER

    class BootStrategy(DefaultBootStrategy):
        enable_kafka_producer = False  # All writes go through confluent-kafka.

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        pass  # Nothing is kept on disk, and the working directory may be read-only.
