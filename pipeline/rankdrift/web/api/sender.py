"""Writes records for requests, which await Kafka's answer."""

import asyncio
import threading
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.clients import new_producer
from rankdrift.kafka.state.placement import partition_of
from rankdrift.kafka.topic_configs import largest_batch
from rankdrift.kafka.topics import INPUTS, count_partitions
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection

DELIVERY_SECONDS = 5.0
_BY_KEY = -1


class Sender:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._batch_bytes = connection, largest_batch(connection, INPUTS)
        self._producer = self._new_producer()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve_reports, name="sender", daemon=True)
        self._thread.start()

    async def usual_partition(self, kind: InputKind, stream: str) -> int:
        """Where `send` puts a record whose key is the stream's name."""
        counts = await asyncio.to_thread(count_partitions, self._connection, kind)
        return partition_of(stream, "murmur2", counts[kind])

    async def send(
        self, kind: InputKind, records: list[tuple[bytes, bytes]], partition: int | None = None
    ) -> list[tuple[int, int]]:
        """Send keys and values, and return each one's partition and offset.

        After `BrokerAwayError`, some may be written.
        """
        loop, topic = asyncio.get_running_loop(), self._connection.name(kind)
        number = _BY_KEY if partition is None else partition
        reports: dict[int, tuple[KafkaError | None, Message]] = {}
        done = asyncio.Event()

        def note(index: int, error: KafkaError | None, record: Message) -> None:
            reports[index] = error, record
            if len(reports) == len(records) and not loop.is_closed():
                loop.call_soon_threadsafe(done.set)

        try:
            for index, (key, value) in enumerate(records):
                self._producer.produce(topic, value, key, number, on_delivery=partial(note, index))
            await asyncio.wait_for(done.wait(), DELIVERY_SECONDS + 1)
            if errors := [error for error, _ in reports.values() if error]:
                raise KafkaException(errors[0])
        except KafkaException as error:
            raise BrokerAwayError(error.args[0].str()) from None
        except (BufferError, TimeoutError):
            raise BrokerAwayError("no answer in time") from None
        written = (reports[index][1] for index in range(len(records)))
        return [(record.partition() or 0, record.offset() or 0) for record in written]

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
