"""What the workers' consumer group says of them."""

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from rankdrift.errors import RankdriftError
from rankdrift.kafka.topics import WORKER_GROUP
from rankdrift.settings.connection import Connection


def workers_run(connection: Connection, admin: AdminClient) -> bool:
    group, timeout = connection.name(WORKER_GROUP), connection.connect_timeout
    try:
        answer = admin.describe_consumer_groups([group], request_timeout=timeout)[group]
        return bool(answer.result().members)
    except KafkaException as error:
        if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
            return False
        if error.args[0].code() == KafkaError._UNSUPPORTED_FEATURE:  # the demo's broker
            return True
        raise RankdriftError(f"cannot describe {group}: {error.args[0].str()}") from None


def require_stopped_workers(connection: Connection, admin: AdminClient) -> None:
    if workers_run(connection, admin):
        group = connection.name(WORKER_GROUP)
        raise RankdriftError(f"{group} still has members: stop the workers first")
