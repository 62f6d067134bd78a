"""Writes records for requests, which await Kafka's answer."""

import asyncio
import threading

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.clients import new_producer
from rankdrift.kafka.topic_configs import largest_batch
from rankdrift.kafka.topics import INPUTS
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection

DELIVERY_SECONDS = 5.0


class Sender:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._batch_bytes = connection, largest_batch(connection, INPUTS)
        self._producer = self._new_producer()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve_reports, name="sender", daemon=True)
        self._thread.start()

    async def send(self, kind: InputKind, key: bytes, values: list[bytes]) -> tuple[int, int]:
        """The last one's partition and offset. After `BrokerAwayError`, some may be written."""
        loop = asyncio.get_running_loop()
        reports: list[tuple[KafkaError | None, Message]] = []
        done = asyncio.Event()

        def note(error: KafkaError | None, record: Message) -> None:
            reports.append((error, record))
            if len(reports) == len(values) and not loop.is_closed():
                loop.call_soon_threadsafe(done.set)

        try:
            for value in values:
                self._producer.produce(self._connection.name(kind), value, key, on_delivery=note)
            await asyncio.wait_for(done.wait(), DELIVERY_SECONDS + 1)
            if errors := [error for error, _ in reports if error]:
                raise KafkaException(errors[0])
        except KafkaException as error:
            raise BrokerAwayError(error.args[0].str()) from None
        except (BufferError, TimeoutError):
            raise BrokerAwayError("no answer in time") from None
        return reports[-1][1].partition() or 0, reports[-1][1].offset() or 0

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _new_producer(self) -> Producer:
        config = {
            "delivery.report.only.error": False,
            "linger.ms": 1,
            "batch.size": self._batch_bytes,
            "message.timeout.ms": int(DELIVERY_SECONDS * 1000),
            "reconnect.backoff.max.ms": 1000,
        }
        return new_producer(self._connection, config)

    def _serve_reports(self) -> None:
        while not self._closed.is_set():
            try:
                self._producer.poll(0.1)
            except (KafkaException, SystemError):  # only a fatal error is raised here
                self._producer = self._new_producer()
