"""confluent-kafka clients, all configured from one `Connection`."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from rankdrift.errors import RankdriftError
from rankdrift.kafka.embedded_admin import EmbeddedAdmin, is_embedded
from rankdrift.kafka.tokens import token_for
from rankdrift.settings.connection import Connection

Client = TypeVar("Client")

USUAL_BATCH_BYTES = 1_000_000

_client_log = logging.getLogger("librdkafka")
_client_log.addHandler(logging.NullHandler())
# No user can act on these warnings: a property is experimental, one of `client_properties` is for
# another kind of client, or a new broker needs a moment.
_NOISE = re.compile(
    "property enable.gapless|and will be ignored by this|Coordinator load in progress: retrying"
)
_client_log.addFilter(lambda record: not _NOISE.search(record.getMessage()))

# The settings behind the properties that librdkafka names in its errors.
_TLS_FILES = {
    "ssl.ca.location": "tls_ca_file",
    "ssl.certificate.location": "tls_cert_file",
    "ssl.key.location": "tls_key_file and tls_key_password",
}


def client_config(connection: Connection) -> dict[str, Any]:
    config: dict[str, Any] = {
        "bootstrap.servers": connection.brokers,
        "client.id": "rankdrift",
        "logger": _client_log,
        "security.protocol": connection.protocol,
        "ssl.ca.location": connection.tls_ca_file,
        "ssl.certificate.location": connection.tls_cert_file,
        "ssl.key.location": connection.tls_key_file,
        "ssl.key.password": connection.tls_key_password,
        "sasl.mechanism": connection.sasl_mechanism,
    }
    if connection.sasl_mechanism == "OAUTHBEARER":
        token_for(connection)  # A failure here is reported. In the callback it would hang.
        config["oauth_cb"] = lambda _: (*token_for(connection)[:2], "", connection.extensions)
    else:
        config["sasl.username"] = connection.sasl_username
        config["sasl.password"] = connection.sasl_password
    config = {key: value for key, value in config.items() if value is not None}
    return config | connection.properties


def _create(kind: Callable[[dict[str, Any]], Client], config: dict[str, Any]) -> Client:
    try:
        return kind(config)
    except KafkaException as error:
        cause = error.args[0].str()
        advice = next((f"check {ours} " for key, ours in _TLS_FILES.items() if key in cause), "")
        advice = advice or "check client_properties " * ("onfiguration property" in cause)
        raise RankdriftError(f"cannot set up a Kafka client: {advice}({cause})") from None


def connect(connection: Connection) -> AdminClient:
    """Reach the cluster, or say why that failed."""
    causes: list[KafkaError] = []
    config = client_config(connection)
    admin = _create(AdminClient, config | {"error_cb": causes.append})
    advice, detail = "check that it runs, and check --brokers and the tls and sasl settings", None
    deadline = time.monotonic() + connection.connect_timeout
    while (left := deadline - time.monotonic()) > 0:
        with suppress(KafkaException):
            cluster = admin.list_topics(timeout=min(left, 2.0))
            return EmbeddedAdmin(config) if is_embedded(cluster) else admin
        admin.poll(0.05)  # The wait matters: a broker that hangs up fails the call at once.
        while causes:
            if (cause := causes.pop(0)).code() == KafkaError._ALL_BROKERS_DOWN:
                continue
            detail = cause.str()
            if refusal := _explain_refusal(cause):
                advice, deadline = refusal, 0
                break
    raise RankdriftError(
        f"cannot reach Kafka at {connection.brokers}: {advice} ({detail or 'no answer'})"
    )


def _explain_refusal(cause: KafkaError) -> str | None:
    """What to change, if trying again cannot help."""
    if cause.code() == KafkaError._AUTHENTICATION:
        return (
            "it refused the login; check sasl_username, the password or token, and sasl_mechanism"
        )
    if "SSL alert" in cause.str() and "certificate" in cause.str():
        return "it wants a client certificate that it trusts; check tls_cert_file"
    if cause.code() == KafkaError._SSL:
        return "TLS failed; check tls_ca_file, and that the broker's certificate names this host"
    return None


def new_consumer(
    connection: Connection,
    group: str,
    on_error: Callable[[KafkaError], None] | None = None,
    **overrides: Any,
) -> Consumer:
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
    config |= connection.properties
    return _create(Consumer, config | ({"error_cb": on_error} if on_error else {}))


def new_producer(connection: Connection, overrides: dict[str, Any]) -> Producer:
    config = client_config(connection) | {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",  # as Java and aiokafka hash
        "queue.buffering.max.kbytes": 65_536,
        "delivery.report.only.error": True,
    }
    return _create(Producer, config | overrides | connection.properties)


class _Listener:
    """A logger for librdkafka that also tells of its fatal error."""

    def __init__(self, on_fatal: Callable[[str], None]) -> None:
        self._on_fatal = on_fatal

    def log(self, level: int, template: str, *parts: str) -> None:
        if parts[0] == "FATAL":
            self._on_fatal(parts[-1].partition("Fatal error: ")[2] or parts[-1])
        _client_log.log(level, template, *parts)


class Publisher:
    """An idempotent producer that never lets a lost message pass in silence.

    With `gapless`, no message is delivered after an earlier one has failed. None then times out by
    itself, so the caller must `flush` often.
    """

    def __init__(
        self,
        connection: Connection,
        delivery_seconds: float = 120.0,
        *,
        gapless: bool = False,
        batch_bytes: int = USUAL_BATCH_BYTES,
    ) -> None:
        self.batch_bytes = batch_bytes
        self._delivery_seconds = delivery_seconds
        self._failure: str | None = None
        config = {
            "message.timeout.ms": int(delivery_seconds * 1000),
            "batch.size": batch_bytes,
            "on_delivery": self._on_failure,
            "logger": _Listener(self._on_fatal),
        }
        if gapless:
            config |= {"enable.gapless.guarantee": True, "message.timeout.ms": 0}
        self._producer = new_producer(connection, config)

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int = -1,
        headers: list[tuple[str, Any]] | None = None,
    ) -> None:
        """Queue a message, waiting while the queue is full."""
        waits = 0
        while True:
            try:
                # The arguments go by position, as keywords would cost a third more.
                self._producer.produce(topic, value, key, partition, None, None, 0, headers)
            except BufferError:
                time.sleep(0.01)
                self.check()
                if (waits := waits + 1) > 100 * (self._delivery_seconds + 5):
                    raise RankdriftError(f"cannot write to {topic}: Kafka takes nothing") from None
            except KafkaException as error:
                if error.args[0].code() == KafkaError._FATAL:
                    self.check()  # This raises with the cause, which only the log has.
                raise RankdriftError(f"cannot write to {topic}: {error.args[0].str()}") from None
            else:
                return

    def check(self) -> None:
        """Raise if any message has failed so far."""
        with self._raising_failures():
            self._producer.poll(0)

    def flush(self) -> None:
        """Return only when the broker has acknowledged every message."""
        # An empty queue is not enough: failed messages leave it too.
        with self._raising_failures():
            waiting = self._producer.flush(self._delivery_seconds + 5)
            self._producer.poll(0)
        if waiting:
            raise RankdriftError(f"cannot write to Kafka: {waiting} messages got no answer in time")

    @contextmanager
    def _raising_failures(self) -> Iterator[None]:
        try:
            yield
        # A fatal error comes mangled when a delivery report is served in the same call.
        except (KafkaException, SystemError) as error:
            self._failure = self._failure or _explained(f"cannot write to Kafka: {error}")
        if self._failure is not None:
            raise RankdriftError(self._failure)

    def _on_fatal(self, line: str) -> None:
        """Only the log is sure to name the cause. Delivery reports may say just "purged"."""
        self._failure = _explained(f"cannot write to Kafka: {line}")

    def _on_failure(self, error: KafkaError | None, message: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = _explained(f"cannot write to {message.topic()}: {error.str()}")


def _explained(failure: str) -> str:
    advice = (
        ". Raise that topic's max.message.bytes, or grant DescribeConfigs so that batches fit it"
    )
    return failure + advice * ("Message size too large" in failure)
