"""The Faust application: one table and one agent for each input."""

import ssl
from collections.abc import AsyncIterable, Iterable
from typing import TYPE_CHECKING, Any

import faust
from aiokafka.helpers import create_ssl_context
from faust.types import TP, EventT

from rankdrift.errors import UsageError
from rankdrift.kafka.cursors import Batch
from rankdrift.kafka.faust_internals import FAUST_LOGGER, BatchSchema, WorkerApp
from rankdrift.kafka.owned import OwnedPartition
from rankdrift.kafka.topics import INPUTS, WORKER_GROUP
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import Settings

if TYPE_CHECKING:
    from rankdrift.kafka.worker import Worker


class StateTable(faust.Table[int, OwnedPartition]):
    """Holds the owned partitions of one input, by number.

    Faust assigns and reads its changelog. Checkpoints write it: Faust would write on every
    change, and only log a write that failed.
    """

    logger = FAUST_LOGGER
    worker: "Worker"
    kind: InputKind

    def owned(self) -> list[OwnedPartition]:
        return list(self.data.values())

    def release(self) -> None:
        self.data.clear()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        # Even a partition that we held before is read again: another worker may have had it.
        self.release()
        topic = self.worker.topics[self.kind]
        for number in (tp.partition for tp in assigned if tp.topic == topic.name):
            self.data[number] = OwnedPartition(self.kind, number, topic, self.worker.settings)

    def persisted_offset(self, tp: TP) -> int:
        owned: OwnedPartition | None = self.data.get(tp.partition)
        return -1 if owned is None else owned.cursor.position - 1

    async def on_changelog_event(self, event: EventT[Batch]) -> None:
        batch: Any = event.value
        with self.worker.failing_fast():
            if batch.partition in self.data:
                self.data[batch.partition].read_changelog(batch)
        batch.handled.set()

    def apply_changelog_batch(self, batch: Iterable[EventT[Batch]]) -> None:
        pass

    async def on_recovery_completed(self, active_tps: set[TP], standby_tps: set[TP]) -> None:
        await self.worker.finish_recovery(self.owned())


def build_app(worker: "Worker") -> tuple[WorkerApp, list[StateTable]]:
    app = WorkerApp(worker.settings.connection.name(WORKER_GROUP), **_options(worker.settings))
    tables = [_add_input(app, worker, kind) for kind in INPUTS]
    app.pull_consumer.reader = worker

    async def on_revoked(*_: object, **__: object) -> None:
        await worker.release_partitions()

    app.on_partitions_revoked.connect(on_revoked)
    return app, tables


def _add_input(app: WorkerApp, worker: "Worker", kind: InputKind) -> StateTable:
    topic = worker.topics[kind]
    table = app.Table(kind, partitions=topic.partitions, schema=BatchSchema())
    assert isinstance(table, StateTable)
    table.worker, table.kind = worker, kind

    @app.agent(app.topic(topic.name, schema=BatchSchema(), acks=False), name=kind)
    async def learn(batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            async with worker.busy:
                if batch.partition in table.data:
                    worker.apply(table.data[batch.partition], batch)
            batch.handled.set()

    return table


def _options(settings: Settings) -> dict[str, Any]:
    connection, session = settings.connection, settings.service.session_seconds
    return {
        "broker": [f"kafka://{address}" for address in connection.addresses],
        "broker_client_id": "rankdrift-worker",
        "broker_credentials": _credentials(connection),
        "broker_session_timeout": session,
        "broker_heartbeat_interval": min(session / 4, 1.0),
        "broker_request_timeout": max(session, 90.0),
        "Table": StateTable,
        "store": "memory://",
        "table_standby_replicas": 0,
        "stream_wait_empty": False,
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "web_enabled": False,
        # Faust would otherwise take settings from variables such as BROKER_URL.
        "env_prefix": "RANKDRIFT_FAUST_",
    }


def _credentials(connection: Connection) -> faust.SASLCredentials | faust.SSLCredentials | None:
    context = None
    if connection.tls:
        try:
            context = create_ssl_context(
                cafile=connection.tls_ca_file,
                certfile=connection.tls_cert_file,
                keyfile=connection.tls_key_file,
                password=connection.tls_key_password,
            )
        except ssl.SSLError as error:
            raise UsageError(f"cannot load the tls files: {error}") from None
    if connection.sasl_mechanism:
        return faust.SASLCredentials(
            username=connection.sasl_username,
            password=connection.sasl_password,
            mechanism=connection.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
