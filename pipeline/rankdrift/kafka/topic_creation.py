"""Creates the missing topics, as far as a cluster's policies allow them to be tuned."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.topic_configs import check_policies, count_brokers
from rankdrift.kafka.topics import (
    CLAIMS,
    CONFIGS,
    DEFAULT_PARTITIONS,
    INGEST_POSITIONS,
    INPUTS,
    changelog,
    check_topics,
    existing_topics,
    grow_advice,
)
from rankdrift.settings.connection import Connection

_SAFE_REPLICAS = 3
_BROKERS_DEFAULT = -1
_POLICY = "cleanup.policy"
_FEWER = "to have fewer, move the streams to another --prefix with `rankdrift streams export`"
_REFUSALS = KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST


def ensure_topics(
    connection: Connection,
    partitions: int | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> list[str]:
    """Create the missing topics and check them all. Returns the names of those created."""
    admin = connect(connection)
    existing = existing_topics(connection, admin)
    check_policies(connection, admin, existing)
    counts = dict.fromkeys(CONFIGS, partitions or DEFAULT_PARTITIONS)
    counts[CLAIMS] = counts[INGEST_POSITIONS] = 1
    for kind in INPUTS:
        if kind in existing:
            source = existing[kind]
            if partitions is not None and partitions != source.partitions:
                more = f"to have more, {grow_advice(partitions)}"
                way = more if partitions > source.partitions else _FEWER
                raise RankdriftError(
                    f"{source.name} already has {source.partitions} partitions, not {partitions}. "
                    f"Leave out --partitions; or, {way}"
                )
            counts[changelog(kind)] = source.partitions
    missing = [short for short in CONFIGS if short not in existing]
    replicas = connection.replicas or (_default_replicas(connection, admin) if missing else 0)

    def create(configs: dict[str, dict[str, str]], **options: bool) -> dict[str, KafkaError]:
        """The refusals, by topic."""
        topics = [
            NewTopic(connection.name(short), counts[short], replicas, config=config)
            for short, config in configs.items()
        ]
        answers = admin.create_topics(topics, **options) if topics else {}
        errors = {short: error_of(answers[connection.name(short)]) for short in configs}
        exists = KafkaError.TOPIC_ALREADY_EXISTS
        return {short: error for short, error in errors.items() if error and error.code() != exists}

    # An input is never compacted, whatever the broker's own default is.
    wanted = {s: CONFIGS[s] | ({_POLICY: "delete"} if s in INPUTS else {}) for s in missing}
    for short, error in create(wanted).items():
        config = kept = wanted[short]
        if error.code() in _REFUSALS:
            # Only compaction is essential. Each other setting is kept if the cluster accepts it.
            kept = {key: config[key] for key in CONFIGS[short] if key == _POLICY}
            for key in sorted(config.keys() - kept.keys()):
                if not create({short: kept | {key: config[key]}}, validate_only=True):
                    kept[key] = config[key]
        if failure := error if kept == config else create({short: kept}).get(short):
            raise RankdriftError(f"cannot create {connection.name(short)}: {failure.str()}")
        refused = ", ".join(f"{key}={config[key]}" for key in config if key not in kept)
        warn(f"created {connection.name(short)} without {refused}, which the cluster refused")
    check_topics(connection, admin, CONFIGS)
    return [connection.name(short) for short in missing]


def error_of(answer: Future[Any]) -> KafkaError | None:
    error = answer.exception()
    return None if error is None else error.args[0]


def _default_replicas(connection: Connection, admin: AdminClient) -> int:
    """Three, or as many as there are brokers, unless the brokers' own default is higher."""
    safe = min(count_brokers(connection, admin), _SAFE_REPLICAS)
    if safe < _SAFE_REPLICAS:
        return safe if safe > 1 else _BROKERS_DEFAULT
    timeout = connection.connect_timeout
    try:
        number = min(admin.list_topics(timeout=timeout).brokers)
        broker = ConfigResource(ResourceType.BROKER, str(number))
        config = admin.describe_configs([broker], request_timeout=timeout)[broker].result()
        return max(int(config["default.replication.factor"].value), safe)
    except (KafkaException, KeyError, TypeError):  # not every broker or account lets us look
        return safe
