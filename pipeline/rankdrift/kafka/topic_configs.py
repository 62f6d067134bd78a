"""What the topics' own settings allow: their cleanup policies, message sizes and replicas."""

from collections.abc import Collection, Mapping

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import USUAL_BATCH_BYTES, connect
from rankdrift.kafka.topics import CONFIGS, INPUTS, Topic, changelog
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES
from rankdrift.settings.connection import Connection


def check_policies(connection: Connection, admin: AdminClient, shorts: Collection[str]) -> None:
    """Refuse an input that Kafka would compact, and state that it would let age out."""
    for short, policy in _read(connection, admin, shorts, "cleanup.policy").items():
        if short in INPUTS and "compact" in policy:
            loss, wanted = "keeps only the last record of each stream", "delete"
        elif "cleanup.policy" in CONFIGS[short] and policy != "compact":
            loss, wanted = "loses data as it ages", "compact"
        else:
            continue
        raise RankdriftError(
            f"{connection.name(short)} has cleanup.policy={policy}, which {loss}: "
            f"set cleanup.policy={wanted} on it"
        )


def message_limits(
    connection: Connection, shorts: Collection[str], admin: AdminClient | None = None
) -> dict[str, int]:
    """The most bytes that a producer's batch may take, for each of these topics."""
    admin = connect(connection) if admin is None else admin
    limits = _read(connection, admin, shorts, "max.message.bytes")
    return {
        short: min(int(limits.get(short, USUAL_BATCH_BYTES)), USUAL_BATCH_BYTES) for short in shorts
    }


def largest_batch(
    connection: Connection, shorts: Collection[str], admin: AdminClient | None = None
) -> int:
    return min(message_limits(connection, shorts, admin).values())


def largest_value(limit: int) -> int:
    """With room left for a record's key and headers."""
    return min(limit * 15 // 16 - 512, MAX_OUTPUT_BYTES)


def replication_warning(
    connection: Connection, admin: AdminClient, topics: Mapping[str, Topic]
) -> str | None:
    lone = [topic.name for kind in INPUTS if (topic := topics[changelog(kind)]).replicas == 1]
    if not lone or (brokers := count_brokers(connection, admin)) < 2:
        return None
    return (
        f"{' and '.join(lone)} keep one replica, on a cluster of {brokers} brokers: the loss of "
        "one disk loses the state. Add replicas with kafka-reassign-partitions"
    )


def count_brokers(connection: Connection, admin: AdminClient) -> int:
    try:
        return len(admin.list_topics(timeout=connection.connect_timeout).brokers)
    except KafkaException:
        return 0


def _read(
    connection: Connection, admin: AdminClient, shorts: Collection[str], key: str
) -> dict[str, str]:
    """Not every broker or account lets us look, and then a topic is left out."""
    resources = {s: ConfigResource(ResourceType.TOPIC, connection.name(s)) for s in shorts}
    if not resources:
        return {}
    timeout = connection.connect_timeout
    answers = admin.describe_configs(list(resources.values()), request_timeout=timeout)
    return {
        short: value
        for short, resource in resources.items()
        if answers[resource].exception() is None
        and (entry := answers[resource].result().get(key)) is not None
        and (value := entry.value) is not None
    }
