"""A `Connection`, as aiokafka's consumer takes it. It trusts what librdkafka trusts."""

import asyncio
import logging
import ssl
from typing import Any

from aiokafka.abc import AbstractTokenProvider

from rankdrift.errors import UsageError
from rankdrift.kafka.tokens import token_for
from rankdrift.settings.connection import Connection

logging.getLogger("aiokafka").addHandler(logging.NullHandler())

# The `client_properties` that aiokafka has a name for
_TEXTS = {"client.id": "client_id", "client.rack": "client_rack"}
_NUMBERS = {
    "connections.max.idle.ms": "connections_max_idle_ms",
    "fetch.max.bytes": "fetch_max_bytes",
    "max.partition.fetch.bytes": "max_partition_fetch_bytes",
    "metadata.max.age.ms": "metadata_max_age_ms",
}


def consumer_options(connection: Connection, client_id: str) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": connection.addresses,
        "client_id": client_id,
        "security_protocol": connection.protocol,
        "ssl_context": _tls_context(connection) if connection.tls else None,
        "enable_auto_commit": False,
        "auto_offset_reset": "none",  # a position out of range must be reported, not replaced
        "isolation_level": "read_committed",
        "fetch_max_wait_ms": 100,
    }
    if connection.sasl_mechanism:
        options |= {
            "sasl_mechanism": connection.sasl_mechanism,
            "sasl_plain_username": connection.sasl_username,
            "sasl_plain_password": connection.sasl_password,
            "sasl_oauth_token_provider": _Tokens(connection),
        }
    given = connection.properties
    options |= {ours: given[key] for key, ours in _TEXTS.items() if key in given}
    # librdkafka has checked them, and takes 0 for "never".
    numbers = {ours: int(given[key]) for key, ours in _NUMBERS.items() if key in given}
    return options | {ours: number for ours, number in numbers.items() if number}


def _tls_context(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.tls_ca_file)
        if connection.tls_cert_file:
            key = connection.tls_key_file, connection.tls_key_password or ""
            context.load_cert_chain(connection.tls_cert_file, *key)
    except ssl.SSLError as error:
        raise UsageError(f"cannot load the tls files: {error}") from None
    # Python 3.13 made it the default, and so refuses the authority that plain `openssl req` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    names = connection.properties.get("ssl.endpoint.identification.algorithm")
    context.check_hostname = names != "none"
    return context


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def token(self) -> str:
        return (await asyncio.to_thread(token_for, self._connection)).value

    def extensions(self) -> dict[str, str]:
        return self._connection.extensions
