"""rankdrift's settings, as Faust takes them."""

import ssl
from typing import Any

import faust
from aiokafka.helpers import create_ssl_context

from rankdrift.errors import UsageError
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import Settings


def app_options(settings: Settings) -> dict[str, Any]:
    connection, session = settings.connection, settings.service.session_seconds
    return {
        "broker": [f"kafka://{address}" for address in connection.addresses],
        "broker_client_id": "rankdrift-worker",
        "broker_credentials": _credentials(connection),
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
