"""Writes messages and the offsets that they came from in one Kafka transaction."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from rankdrift.kafka.clients import new_producer
from rankdrift.kafka.ingest.positions import Position, Positions
from rankdrift.kafka.ingest.translation import Translation
from rankdrift.kafka.topics import SOURCE_HEADER
from rankdrift.messages.outputs import encode_output
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings

_TRY_SECONDS = 2.0
_SHORTEST_TIMEOUT_SECONDS = 10.0
# Instances are told apart by the group's generation, which fences a stale one's offsets.
_INSTANCE = uuid.uuid4().hex[:12]


class Transactions:
    """Its methods raise `KafkaException`, after which it must be closed.

    `waiting` is called while Kafka is slow, and may raise to give up.
    """

    def __init__(
        self,
        settings: Settings,
        group: str,
        kind: InputKind,
        positions: Positions,
        *,
        batch_bytes: int,
        waiting: Callable[[], None],
    ) -> None:
        connection = settings.connection
        self._input, self._rejected = connection.name(kind), connection.name("rejected")
        self._group, self._positions, self._waiting = group, positions, waiting
        # A dead instance's open transaction holds up the worker until this runs out.
        self._seconds = max(settings.service.session_seconds, _SHORTEST_TIMEOUT_SECONDS)
        self._producer = new_producer(
            connection,
            {
                "transactional.id": connection.name(f"{group}-{_INSTANCE}"),
                "transaction.timeout.ms": int(self._seconds * 1000),
                # A failed producer is replaced anyway, and this makes `_in_time`'s hang rarer.
                "metadata.recovery.strategy": "none",
                "linger.ms": 20,
                "batch.size": batch_bytes,
                "retry.backoff.ms": 20,
            },
        )

    def start(self) -> None:
        self._in_time(self._producer.init_transactions)

    def commit(
        self, translations: list[Translation], moved: dict[int, Position], membership: object
    ) -> None:
        producer, positions = self._producer, self._positions
        headers = [(SOURCE_HEADER, f"{positions.topic.id}/{self._group}")]
        producer.begin_transaction()
        for partition, position in moved.items():
            key, value = positions.as_record(partition, position)
            self._produce(positions.copies_topic, value, key, 0)
        for translation in translations:
            for key, value in translation.messages:
                self._produce(self._input, value, key)
            if translation.rejected:
                # Keyless rejections share a partition, so that they stay in order.
                value = encode_output(translation.rejected)
                self._produce(self._rejected, value, None, 0, headers)
        offsets = [positions.as_offset(*entry) for entry in moved.items()]
        self._in_time(partial(producer.send_offsets_to_transaction, offsets, membership))
        self._in_time(producer.commit_transaction)

    def close(self) -> None:
        with suppress(KafkaException):  # None may be open. One that is will time out.
            self._producer.abort_transaction(_TRY_SECONDS)
        self._producer.purge(blocking=False)

    def _produce(
        self, topic: str, value: bytes, key: bytes | None, partition: int = -1, headers: Any = None
    ) -> None:
        """Queue a message. If the queue is full, wait until it is empty."""
        try:
            self._producer.produce(topic, value, key, partition, None, None, 0, headers)
        except BufferError:
            while self._producer.flush(_TRY_SECONDS):
                self._waiting()
            self._producer.produce(topic, value, key, partition, None, None, 0, headers)

    def _in_time(self, step: Callable[[float], object]) -> None:
        """Runs the step on a thread that can be abandoned. When the group's coordinator leaves the
        cluster, librdkafka's `send_offsets_to_transaction` ignores its timeout and hangs.
        """
        outcome: Future[object] = Future()

        def run() -> None:
            try:
                outcome.set_result(step(self._seconds))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, name="transaction", daemon=True).start()
        deadline = time.monotonic() + self._seconds
        while not wait([outcome], _TRY_SECONDS).done:
            self._waiting()
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka gave no answer"))
        outcome.result()
