"""The topics rankdrift uses: their names, their creation, and the checks made before a run."""

import time
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection

DEFAULT_PARTITIONS = 8
_SPREAD_SECONDS = 3.0
INPUTS: tuple[InputKind, ...] = get_args(InputKind)
OUTPUTS = {
    "consensus": "consensus",
    "prediction": "predictions",
    "drift": "drift",
    "mixture": "mixtures",
    "rejected": "rejected",
}
"""The topic of each message type."""
SOURCE_HEADER = "source"
"""On every output: the id of the input topic, within which its offset counts."""
EXPIRED_HEADER = "expired"
"""On a null consensus: the `expired` message that it stands for."""
WORKER_GROUP = "worker"
CLAIMS = f"{WORKER_GROUP}-claims"


def changelog(kind: InputKind) -> str:
    return f"{WORKER_GROUP}-{kind}-changelog"


_LATEST_ONLY = {"cleanup.policy": "compact", "segment.ms": "600000"}
# Every checkpoint supersedes an earlier one, so these are cleaned early and often. A reader that
# misses a tombstone only sees an old version beside a newer one, which recovery ignores.
_STATE = {
    "cleanup.policy": "compact",
    "segment.ms": "60000",
    "segment.bytes": str(32 << 20),
    "delete.retention.ms": "60000",
    "min.cleanable.dirty.ratio": "0.2",
}
CONFIGS: dict[str, dict[str, str]] = {
    **{name: {} for name in (*INPUTS, *OUTPUTS.values())},
    "consensus": _LATEST_ONLY,
    "mixtures": _LATEST_ONLY,
    CLAIMS: _LATEST_ONLY,
    **{changelog(kind): _STATE for kind in INPUTS},
}


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    id: str
    """Changes when a topic is deleted and created again."""


class BrokerAwayError(RankdriftError):
    """The cluster did not answer. That says nothing about the topics."""


def check_topics(connection: Connection, admin: AdminClient | None = None) -> dict[str, Topic]:
    """Return all topics by short name, or raise an error that names the fix."""
    admin = admin or connect(connection)
    # Each request may go to another broker, and one may not yet have heard of new topics.
    deadline = time.monotonic() + _SPREAD_SECONDS
    while len(topics := describe_topics(connection, admin)) < len(CONFIGS):
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    _refuse_missing([connection.name(short) for short in CONFIGS if short not in topics])
    for kind in INPUTS:
        source, state = topics[kind], topics[changelog(kind)]
        if source.partitions != state.partitions:
            raise RankdriftError(
                f"{source.name} has {source.partitions} partitions but {state.name} has "
                f"{state.partitions}; they must match. {reset_advice(kind)}"
            )
    return topics


def count_partitions(connection: Connection, *shorts: str) -> dict[str, int]:
    """For a client that uses only these topics, and may not be allowed to see the others."""
    known = list_topics(connection).topics
    _refuse_missing([name for name in map(connection.name, shorts) if name not in known])
    return {short: len(known[connection.name(short)].partitions) for short in shorts}


def _refuse_missing(names: list[str]) -> None:
    if names:
        raise RankdriftError(
            f"missing topics {', '.join(names)}: create them with `rankdrift topics` "
            "(same --brokers and --prefix)"
        )


def list_topics(connection: Connection) -> ClusterMetadata:
    """All of them: asking for one by name could create it, with the wrong partition count."""
    try:
        return connect(connection).list_topics(timeout=connection.connect_timeout)
    except KafkaException as error:
        raise BrokerAwayError(f"cannot list the topics: {error.args[0].str()}") from None


def reset_advice(kind: InputKind) -> str:
    return (
        f"Stop the workers and run `rankdrift topics --reset-state {kind}` to discard the stored "
        "state and learn again from what the topic holds, or start afresh under another --prefix"
    )


def describe_topics(connection: Connection, admin: AdminClient) -> dict[str, Topic]:
    """Those of rankdrift's topics that exist, by short name."""
    if embedded := _embedded_topics(connection):
        return embedded
    names = TopicCollection([connection.name(short) for short in CONFIGS])
    answers = admin.describe_topics(names, request_timeout=connection.connect_timeout)
    topics = {}
    for short in CONFIGS:
        name = connection.name(short)
        try:
            topic = answers[name].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                continue
            raise BrokerAwayError(f"cannot describe {name}: {error.args[0].str()}") from None
        topics[short] = Topic(name, len(topic.partitions), str(topic.topic_id))
    return topics


def ensure_topics(
    connection: Connection, partitions: int | None = None, replicas: int | None = None
) -> list[str]:
    """Create the missing topics and check them all. Returns the names of those created."""
    admin = connect(connection)
    existing = describe_topics(connection, admin)
    counts = dict.fromkeys(CONFIGS, partitions or DEFAULT_PARTITIONS) | {CLAIMS: 1}
    for kind in INPUTS:
        if kind in existing:
            source = existing[kind]
            if partitions not in (None, source.partitions):
                raise RankdriftError(
                    f"{source.name} already has {source.partitions} partitions, not {partitions}. "
                    "Another count would move streams away from their state: leave out "
                    "--partitions, or start afresh under another --prefix"
                )
            counts[changelog(kind)] = source.partitions
    wanted = [
        NewTopic(connection.name(short), counts[short], replicas or -1, config=config)
        for short, config in CONFIGS.items()
        if short not in existing
    ]
    if wanted:
        _wait_for(admin.create_topics(wanted), "create", KafkaError.TOPIC_ALREADY_EXISTS)
        _await_metadata(connection, admin, set(CONFIGS), present=True)
    check_topics(connection, admin)
    check_compaction(connection, admin, [s for s in existing if CONFIGS[s]])
    return [topic.topic for topic in wanted]


def check_compaction(connection: Connection, admin: AdminClient, shorts: list[str]) -> None:
    """Refuse topics whose policy would delete the only copy of an idle stream's state."""
    resources = [ConfigResource(ResourceType.TOPIC, connection.name(short)) for short in shorts]
    if not resources or _embedded_topics(connection):
        return
    answers = admin.describe_configs(resources, request_timeout=connection.connect_timeout)
    for resource, answer in answers.items():
        try:
            policy = answer.result()["cleanup.policy"].value
        except KafkaException:
            continue  # Not every broker or account lets us look.
        if policy != "compact":
            raise RankdriftError(
                f"{resource.name} has cleanup.policy={policy}, which loses data as it ages: "
                "set cleanup.policy=compact on it"
            )


def delete_state(connection: Connection, kind: InputKind) -> None:
    """Discard all that workers have learned from one input."""
    admin = connect(connection)
    group = connection.name(WORKER_GROUP)
    try:
        running = admin.describe_consumer_groups([group])[group].result().members
    except KafkaException as error:
        if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
            raise RankdriftError(f"cannot describe {group}: {error.args[0].str()}") from None
        running = []
    if running:
        raise RankdriftError(f"{group} still has members: stop the workers first")
    # Workers claim their streams again when they start.
    doomed = {changelog(kind), CLAIMS}
    answers = admin.delete_topics([connection.name(short) for short in doomed])
    _wait_for(answers, "delete", KafkaError.UNKNOWN_TOPIC_OR_PART)
    _await_metadata(connection, admin, doomed, present=False)


@cache
def _embedded_topics(connection: Connection) -> dict[str, Topic]:
    """The topics, if this is librdkafka's mock cluster: it answers no admin request."""
    cluster = list_topics(connection)
    if not str(cluster.cluster_id).startswith("mockCluster"):
        return {}
    return {
        short: Topic(name, len(cluster.topics[name].partitions), str(cluster.cluster_id))
        for short in CONFIGS
        if (name := connection.name(short)) in cluster.topics
    }


def _wait_for(answers: dict[str, Any], verb: str, harmless: int) -> None:
    for name, answer in answers.items():
        try:
            answer.result()
        except KafkaException as error:
            if error.args[0].code() != harmless:
                raise RankdriftError(f"cannot {verb} {name}: {error.args[0].str()}") from None


def _await_metadata(
    connection: Connection, admin: AdminClient, shorts: set[str], *, present: bool
) -> None:
    """Brokers learn of a change a moment after the controller confirms it."""
    deadline = time.monotonic() + connection.connect_timeout
    while time.monotonic() < deadline:
        known = describe_topics(connection, admin)
        if all((short in known) == present for short in shorts):
            return
        time.sleep(0.05)
