"""Writes messages and the offsets that they came from in one Kafka transaction."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from rankdrift.kafka.clients import new_producer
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
    `origin` names the source's topic.
    """

    def __init__(
        self,
        settings: Settings,
        group: str,
        kind: InputKind,
        origin: str,
        batch_bytes: int,
        waiting: Callable[[], None],
    ) -> None:
        connection = settings.connection
        self._input, self._rejected = connection.name(kind), connection.name("rejected")
        self._headers: list[tuple[str, str | bytes | None]] = [(SOURCE_HEADER, f"{origin}/{group}")]
        self._waiting = waiting
        # A dead instance's open transaction holds up the worker until this runs out.
        self._seconds = max(settings.service.session_seconds, _SHORTEST_TIMEOUT_SECONDS)
        self._producer = new_producer(
            connection,
            {
                "transactional.id": connection.name(f"{group}-{_INSTANCE}"),
                "transaction.timeout.ms": int(self._seconds * 1000),
                # It is replaced after a failure anyway, and this makes `_in_time`'s case rarer.
                "metadata.recovery.strategy": "none",
                "linger.ms": 20,
                "batch.size": batch_bytes,
                "retry.backoff.ms": 20,
            },
        )

    def start(self) -> None:
        self._in_time(self._producer.init_transactions)

    def commit(
        self, translations: list[Translation], offsets: list[TopicPartition], membership: object
    ) -> None:
        producer = self._producer
        producer.begin_transaction()
        for own in translations:
            for key in own.keys:
                try:
                    producer.produce(self._input, own.value, key)
                except BufferError:
                    self._drain()
                    producer.produce(self._input, own.value, key)
            if own.rejected:
                if len(producer) > 10_000:
                    self._drain()
                # Keyless rejections share a partition, so that they stay in order.
                value = encode_output(own.rejected)
                producer.produce(self._rejected, value, None, 0, headers=self._headers)
        self._in_time(partial(producer.send_offsets_to_transaction, offsets, membership))
        self._in_time(producer.commit_transaction)

    def close(self) -> None:
        with suppress(KafkaException):  # there may be none; or its timeout will end it
            self._producer.abort_transaction(_TRY_SECONDS)
        self._producer.purge(blocking=False)

    def _drain(self) -> None:
        while self._producer.flush(_TRY_SECONDS):
            self._waiting()

    def _in_time(self, step: Callable[[float], object]) -> None:
        """On a thread that can be left behind: when the group's coordinator leaves the cluster,
        librdkafka's `send_offsets_to_transaction` ignores its timeout.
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
