"""The topics rankdrift uses: their names, their tuning, and the checks made before a run."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar, get_args

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection

logger = logging.getLogger(__name__)

T = TypeVar("T")

DEFAULT_PARTITIONS = 8
NO_TOPIC_ID = "A" * 22  # sixteen zero bytes
_SPREAD_SECONDS = 3.0
_IMPOSSIBLE_REPLICAS = 10_000
INPUTS: tuple[InputKind, ...] = get_args(InputKind)
OUTPUTS = {
    "consensus": "consensus",
    "history": "history",
    "prediction": "predictions",
    "drift": "drift",
    "mixture": "mixtures",
    "rejected": "rejected",
}
"""The topic of each message type."""
OPTIONAL = {"history"}
"""Newer than the first release, whose deployments must keep running without them."""
SOURCE_HEADER = "source"
"""On every output: the id of the input topic, within which its offset counts."""
EXPIRED_HEADER = "expired"
"""On a null value: the `expired` message that it stands for."""
WORKER_GROUP = "worker"
CLAIMS = f"{WORKER_GROUP}-claims"


def changelog(kind: InputKind) -> str:
    return f"{WORKER_GROUP}-{kind}-changelog"


_LATEST_ONLY = {"cleanup.policy": "compact", "segment.ms": "600000"}
_FOR_EVER = {"retention.ms": "-1"}
# Every checkpoint supersedes an earlier one, so these are cleaned early and often. A reader that
# misses a tombstone only sees an old version beside a newer one, which recovery ignores.
_STATE = {
    "cleanup.policy": "compact",
    "segment.ms": "60000",
    "segment.bytes": str(50 << 20),  # the least that Confluent Cloud allows
    "delete.retention.ms": "60000",
    "min.cleanable.dirty.ratio": "0.2",
}
CONFIGS: dict[str, dict[str, str]] = {
    **{name: {} for name in (*INPUTS, *OUTPUTS.values())},
    "consensus": _LATEST_ONLY,
    "history": _FOR_EVER,
    "drift": _FOR_EVER,
    "mixtures": _LATEST_ONLY,
    CLAIMS: _LATEST_ONLY,
    **{changelog(kind): _STATE for kind in INPUTS},
}
REQUIRED = [short for short in CONFIGS if short not in OPTIONAL]


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    id: str
    """Changes when a topic is deleted and created again."""
    replicas: int = 0

    def may_be(self, topic_id: str) -> bool:
        """An old broker gives no ids, and an upgrade then gives each topic its first."""
        return self.id == topic_id or NO_TOPIC_ID in (self.id, topic_id)


def check_topics(
    connection: Connection, admin: AdminClient | None = None, awaited: Collection[str] = CONFIGS
) -> dict[str, Topic]:
    """Return the topics by short name, or raise an error that names the fix."""
    topics = require_topics(connection, admin or connect(connection), awaited)
    for kind in INPUTS:
        source, state = topics[kind], topics[changelog(kind)]
        if source.partitions != state.partitions:
            raise RankdriftError(
                f"{source.name} has {source.partitions} partitions but {state.name} has "
                f"{state.partitions}; they must match: "
                + grow_advice(max(source.partitions, state.partitions))
            )
    return topics


def require_topics(
    connection: Connection, admin: AdminClient, awaited: Collection[str] = REQUIRED
) -> dict[str, Topic]:
    """As `check_topics`, whatever their partitions."""
    topics = _once_spread(connection, admin, awaited, describe_topics)
    _refuse_missing([connection.name(short) for short in REQUIRED if short not in topics])
    return topics


def count_partitions(connection: Connection, *shorts: str) -> dict[str, int]:
    """For a client that uses only these topics, and may not be allowed to see the others."""
    counts = _once_spread(connection, connect(connection), shorts, _list_partitions)
    _refuse_missing([connection.name(short) for short in shorts if short not in counts])
    return {short: counts[short] for short in shorts}


def present_topics(connection: Connection, shorts: Collection[str]) -> list[str]:
    """All but the optional ones that are missing, which get a warning."""
    optional = OPTIONAL.intersection(shorts)
    found = _once_spread(connection, connect(connection), optional, _list_partitions)
    warn_of_missing(connection, optional - found.keys())
    return [short for short in shorts if short in found or short not in optional]


def warn_of_missing(connection: Connection, shorts: Collection[str]) -> None:
    for short in shorts:
        logger.warning(
            "going on without the topic %s: run `rankdrift topics`, then restart",
            connection.name(short),
        )


def _refuse_missing(names: list[str]) -> None:
    if names:
        raise RankdriftError(
            f"missing topics {', '.join(names)}: create them with `rankdrift topics` "
            "(same --brokers and --prefix)"
        )


def _list_partitions(connection: Connection, admin: AdminClient) -> dict[str, int]:
    try:
        # All of them: asking for one by name could create it, with the wrong partition count.
        known = admin.list_topics(timeout=connection.connect_timeout).topics
    except KafkaException as error:
        raise BrokerAwayError(f"cannot list the topics: {error.args[0].str()}") from None
    names = {short: connection.name(short) for short in CONFIGS}
    return {short: len(known[name].partitions) for short, name in names.items() if name in known}


def _once_spread(
    connection: Connection,
    admin: AdminClient,
    shorts: Collection[str],
    look: Callable[[Connection, AdminClient], dict[str, T]],
) -> dict[str, T]:
    """What `look` finds, with none of `shorts` left out that exists.

    Each look may go to another broker, and brokers hear of a new topic one by one. So one broker's
    silence proves nothing, even after another has named the topic: the controller decides.
    """
    found = look(connection, admin)
    exists = _ask_controller(connection, admin, [short for short in shorts if short not in found])
    started = time.monotonic()
    while awaited := [s for s in exists if exists[s] is not False and s not in found]:
        waited = time.monotonic() - started
        if certain := [connection.name(short) for short in awaited if exists[short]]:
            if waited > connection.connect_timeout:
                raise BrokerAwayError(f"a broker has not yet heard of {', '.join(certain)}")
        elif waited > _SPREAD_SECONDS:
            break
        time.sleep(0.05)
        found |= look(connection, admin)
    return found


def _ask_controller(
    connection: Connection, admin: AdminClient, shorts: Collection[str]
) -> dict[str, bool | None]:
    """Whether each topic exists; None if this account may not ask.

    Only a write reaches the controller, so this is a dry run of a creation that could not succeed.
    """
    if not shorts:
        return {}
    probes = [NewTopic(connection.name(short), 1, _IMPOSSIBLE_REPLICAS) for short in shorts]
    timeout = connection.connect_timeout
    answers = admin.create_topics(probes, validate_only=True, request_timeout=timeout)
    meanings = {KafkaError.TOPIC_ALREADY_EXISTS: True, KafkaError.INVALID_REPLICATION_FACTOR: False}
    exists = {}
    for short in shorts:
        error = answers[connection.name(short)].exception()
        exists[short] = False if error is None else meanings.get(error.args[0].code())
    return exists


def reset_advice(kind: InputKind) -> str:
    return (
        f"Stop the workers and run `rankdrift topics --reset-state {kind}` to discard the stored "
        "state and learn again from what the topic holds, or start afresh under another --prefix"
    )


def lost_records_advice(kind: InputKind) -> str:
    return (
        "To keep the state, stop the workers, and run `rankdrift streams export FILE`, "
        f"`rankdrift topics --reset-state {kind}` and `rankdrift streams import FILE`"
    )


def grow_advice(partitions: int) -> str:
    return (
        f"pause the producers, stop the workers and run `rankdrift topics --grow {partitions}`, "
        "which moves each stream's state to its new partition"
    )


def describe_topics(connection: Connection, admin: AdminClient) -> dict[str, Topic]:
    """Those of rankdrift's topics that one broker knows, by short name."""
    names = TopicCollection([connection.name(short) for short in CONFIGS])
    answers = admin.describe_topics(names, request_timeout=connection.connect_timeout)
    topics = {}
    for short in CONFIGS:
        name = connection.name(short)
        try:
            topic = answers[name].result()
        except KafkaException as error:
            code = error.args[0].code()
            hidden = short in OPTIONAL and code == KafkaError.TOPIC_AUTHORIZATION_FAILED
            if hidden or code == KafkaError.UNKNOWN_TOPIC_OR_PART:
                continue
            raise BrokerAwayError(f"cannot describe {name}: {error.args[0].str()}") from None
        replicas = min((len(own.replicas) for own in topic.partitions), default=0)
        topics[short] = Topic(name, len(topic.partitions), str(topic.topic_id), replicas)
    return topics


def existing_topics(connection: Connection, admin: AdminClient) -> dict[str, Topic]:
    """As the controller knows them. A broker may lack a new one, or still name a deleted one."""
    found = _once_spread(connection, admin, CONFIGS, describe_topics)
    exists = _ask_controller(connection, admin, found)
    return {short: topic for short, topic in found.items() if exists[short] is not False}
