"""Asks the cluster which topics exist, and refuses a run that lacks one."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.topics.advice import grow_advice
from rankdrift.kafka.topics.names import CONFIGS, INPUTS, REQUIRED, changelog
from rankdrift.settings.connection import Connection

T = TypeVar("T")

NO_TOPIC_ID = "A" * 22  # sixteen zero bytes
# How long brokers get to hear of a new topic, if this account may not ask the controller.
_SPREAD_SECONDS = 3.0
_IMPOSSIBLE_REPLICAS = 10_000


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
    connection: Connection, admin: AdminClient | None = None, awaited: Collection[str] = REQUIRED
) -> dict[str, Topic]:
    """Return the topics by short name, or raise an error that names the fix."""
    if admin is None:  # A client with an empty queue is false.
        admin = connect(connection)
    topics = require_topics(connection, admin, awaited)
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
    """Return the topics by short name, without comparing their numbers of partitions."""
    topics = _look_until_found(connection, admin, awaited, describe_topics)
    _refuse_missing([connection.name(short) for short in REQUIRED if short not in topics])
    return topics


def count_partitions(connection: Connection, *shorts: str) -> dict[str, int]:
    """For a client that uses only these topics, and may not be allowed to see the others."""
    counts = _look_until_found(connection, connect(connection), shorts, _list_partitions)
    _refuse_missing([connection.name(short) for short in shorts if short not in counts])
    return {short: counts[short] for short in shorts}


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


def _look_until_found(
    connection: Connection,
    admin: AdminClient,
    shorts: Collection[str],
    look: Callable[[Connection, AdminClient], dict[str, T]],
) -> dict[str, T]:
    """Repeat `look` until it has found each of `shorts` that exists.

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
            hidden = short not in REQUIRED and code == KafkaError.TOPIC_AUTHORIZATION_FAILED
            if hidden or code == KafkaError.UNKNOWN_TOPIC_OR_PART:
                continue
            raise BrokerAwayError(f"cannot describe {name}: {error.args[0].str()}") from None
        replicas = min((len(partition.replicas) for partition in topic.partitions), default=0)
        topics[short] = Topic(name, len(topic.partitions), str(topic.topic_id), replicas)
    return topics


def existing_topics(connection: Connection, admin: AdminClient) -> dict[str, Topic]:
    """As the controller knows them. A broker may lack a new one, or still name a deleted one."""
    found = _look_until_found(connection, admin, CONFIGS, describe_topics)
    exists = _ask_controller(connection, admin, found)
    return {short: topic for short, topic in found.items() if exists[short] is not False}
