"""confluent-kafka clients, all configured from one `Connection`."""

import logging
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from rankdrift.errors import RankdriftError
from rankdrift.messages.records import Record
from rankdrift.messages.times import LATEST_MS
from rankdrift.settings.connection import Connection

_client_log = logging.getLogger("librdkafka")
_client_log.addHandler(logging.NullHandler())


def client_config(connection: Connection) -> dict[str, Any]:
    config = {
        "bootstrap.servers": connection.brokers,
        "client.id": "rankdrift",
        "logger": _client_log,
        "security.protocol": connection.protocol,
        "ssl.ca.location": connection.tls_ca_file,
        "ssl.certificate.location": connection.tls_cert_file,
        "ssl.key.location": connection.tls_key_file,
        "ssl.key.password": connection.tls_key_password,
        "sasl.mechanism": connection.sasl_mechanism,
        "sasl.username": connection.sasl_username,
        "sasl.password": connection.sasl_password,
    }
    return {key: value for key, value in config.items() if value is not None}


def _create(kind: Callable[[dict[str, Any]], Any], config: dict[str, Any]) -> Any:
    try:
        return kind(config)
    except KafkaException as error:
        raise RankdriftError(f"cannot set up a Kafka client: {error.args[0].str()}") from None


def connect(connection: Connection) -> AdminClient:
    """Reach the cluster, or say why that failed."""
    causes: list[KafkaError] = []
    admin: AdminClient = _create(
        AdminClient, client_config(connection) | {"error_cb": causes.append}
    )
    step = min(connection.connect_timeout, 2.0)
    for _ in range(round(connection.connect_timeout / step)):
        try:
            admin.list_topics(timeout=step)
            return admin
        except KafkaException:
            admin.poll(0)
            if any(c.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) for c in causes):
                break
    details = [c.str() for c in causes if c.code() != KafkaError._ALL_BROKERS_DOWN]
    raise RankdriftError(
        f"cannot reach Kafka at {connection.brokers}: check that it runs, and check --brokers and "
        f"the tls and sasl settings ({details[-1] if details else 'no answer'})"
    )


def new_consumer(connection: Connection, group: str, **overrides: Any) -> Consumer:
    """A consumer of committed records that commits nothing by itself.

    `overrides` are librdkafka properties, with underscores for dots.
    """
    config = client_config(connection) | {
        "group.id": connection.name(group),
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 100,
    }
    config |= {key.replace("_", "."): value for key, value in overrides.items()}
    consumer: Consumer = _create(Consumer, config)
    return consumer


def to_record(message: Message) -> Record:
    return Record(
        message.offset() or 0, usable_time(message.timestamp()[1]), message.key(), message.value()
    )


def usable_time(timestamp: int) -> int | None:
    """A Kafka timestamp, or None where it is absent (-1) or no date can hold it."""
    return timestamp if 0 <= timestamp <= LATEST_MS else None


class Publisher:
    """An idempotent producer that never lets a lost message pass in silence."""

    def __init__(self, connection: Connection, delivery_seconds: float = 120.0) -> None:
        self._delivery_seconds = delivery_seconds
        self._failure: str | None = None
        config = client_config(connection) | {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # as Java and aiokafka hash
            "message.timeout.ms": int(delivery_seconds * 1000),
            "queue.buffering.max.kbytes": 65_536,
            "delivery.report.only.error": True,
            "on_delivery": self._on_failure,
        }
        self._producer: Producer = _create(Producer, config)

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int = -1,
        headers: list[tuple[str, Any]] | None = None,
    ) -> None:
        """Queue a message, waiting while the queue is full."""
        while True:
            try:
                self._producer.produce(topic, value, key, partition, headers=headers)
            except BufferError:
                self._producer.poll(0.01)
                self.check()
            except KafkaException as error:
                raise RankdriftError(f"cannot write to {topic}: {error.args[0].str()}") from None
            else:
                return

    def check(self) -> None:
        """Raise if any message has failed so far."""
        self._producer.poll(0)
        if self._failure is not None:
            raise RankdriftError(self._failure)

    def flush(self) -> None:
        """Return only when the broker has acknowledged every message."""
        waiting = self._producer.flush(self._delivery_seconds + 5)
        # An empty queue is not enough: failed messages leave it too.
        self.check()
        if waiting:
            raise RankdriftError(f"Kafka did not acknowledge {waiting} messages in time")

    def _on_failure(self, error: KafkaError | None, message: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = f"cannot write to {message.topic()}: {error.str()}"
