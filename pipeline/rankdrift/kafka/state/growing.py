"""Gives the inputs more partitions, and moves each stream's state to where its records will go.

The state travels as changes on the inputs. Workers refuse to start until the manifests name the
new count, which is the last step, so an attempt that is cut short can simply be run again.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

import msgspec
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions

from rankdrift.engine.partition import AnyStream, Shared
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.kafka.fetching.cursors import NO_EPOCH, Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.groups import require_stopped_workers
from rankdrift.kafka.state.changelog import Changelog
from rankdrift.kafka.state.changing import Changes
from rankdrift.kafka.state.gathering import Gathered, Gathering
from rankdrift.kafka.state.manifest import Manifest
from rankdrift.kafka.state.placement import Partitioner, place
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topic_configs import largest_batch
from rankdrift.kafka.topic_creation import error_of
from rankdrift.kafka.topics import INPUTS, Topic, changelog, describe_topics, require_topics
from rankdrift.messages.changes import Leave
from rankdrift.messages.outputs import Stay
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import Settings

_MOST_STAYS = 8


def grow(
    settings: Settings, partitions: int, given: Partitioner | None, warn: Callable[[str], None]
) -> Counter[Partitioner | None]:
    """Returns how many streams moved, by the partitioner that placed them."""
    connection = settings.connection
    admin = connect(connection)
    topics = require_topics(connection, admin)
    if partitions < (least := min(topics[kind].partitions for kind in INPUTS)):
        raise UsageError(f"the inputs already have {least} partitions, and Kafka removes none")
    require_stopped_workers(connection, admin)
    counts = {
        short: max(partitions, topics[kind].partitions, topics[changelog(kind)].partitions)
        for kind in INPUTS
        for short in (kind, changelog(kind))
    }
    moved: Counter[Partitioner | None] = Counter()
    with Reader(settings) as reader:
        for kind in INPUTS:
            _note_count(settings, reader, kind, topics)
        topics = _add_partitions(connection, admin, topics, counts)
        with closing(Changes(settings, reader)) as changes:
            for kind in INPUTS:
                gathering = Gathering(reader, settings, kind, topics, warn)
                moved += _move(reader, changes, gathering, given, warn)
        for kind in INPUTS:
            _accept(settings, reader, kind, topics)
    return moved


def _add_partitions(
    connection: Connection, admin: AdminClient, topics: dict[str, Topic], counts: dict[str, int]
) -> dict[str, Topic]:
    short = [own for own, count in counts.items() if topics[own].partitions < count]
    wanted = [NewPartitions(topics[own].name, counts[own]) for own in short]
    for name, answer in (admin.create_partitions(wanted) if wanted else {}).items():
        if error := error_of(answer):
            raise RankdriftError(f"cannot add partitions to {name}: {error.str()}")
    deadline = time.monotonic() + connection.connect_timeout
    while any(topics[own].partitions < counts[own] for own in short):
        if time.monotonic() > deadline:
            raise RankdriftError("the brokers have not yet heard of the new partitions: try again")
        time.sleep(0.05)
        topics = describe_topics(connection, admin)
    return topics


def _move(
    reader: Reader,
    changes: Changes,
    gathering: Gathering,
    given: Partitioner | None,
    warn: Callable[[str], None],
) -> Counter[Partitioner | None]:
    held = {own.name: own.starts.keys() for own, _ in gathering}
    places = place(held, gathering.placed_among, gathering.topic.partitions, given)
    for name in [name for name, (_, partitioner) in places.items() if partitioner is None][:10]:
        warn(f"no known partitioner explains where {name!r} is, so it stays; see --partitioner")
    moving = {name: home for name, (home, _) in places.items() if held[name] != {home}}
    _require_quiet(reader, gathering, moving)
    for own, stream in gathering:
        if (home := moving.get(own.name)) is not None:
            stream.moved_from = _stays(own, stream, home, gathering.ends)
            changes.send_state(gathering.kind, home, own.name, stream.snapshot(), moving=True)
    changes.flush()  # so that no stream leaves before it has arrived
    _require_quiet(reader, gathering, moving)
    for name, home in moving.items():
        for number in held[name] - {home}:
            changes.send(gathering.kind, number, name, Leave())
    changes.flush()
    return Counter(places[name][1] for name in moving)


def empty_stay(partition: int, end: int) -> Stay:
    """Tells readers that a part has ended, and that its outputs do not describe the stream."""
    return Stay(partition, end, end - 1)


def _stays(own: Gathered, stream: AnyStream, home: int, ends: dict[int, int]) -> list[Stay]:
    stays = [*stream.moved_from, Stay(own.home, max(own.epoch, 0), ends[own.home] - 1)]
    stays += [empty_stay(n, ends[n]) for n in sorted(own.starts.keys() - {own.home, home})]
    return list({(stay.partition, stay.first): stay for stay in stays}.values())[-_MOST_STAYS:]


def _require_quiet(reader: Reader, gathering: Gathering, moving: dict[str, int]) -> None:
    """A record that came after the state was gathered would be replaced by it."""
    keys, topic = {name.encode() for name in moving}, gathering.topic.name
    places = [(topic, number) for number in gathering.ends] if keys else []
    for own, (_, end) in reader.spans(places).items():
        if any(r.key in keys for r in reader.read(own, Cursor(gathering.ends[own[1]]), end)):
            raise RankdriftError(
                f"producers are still writing to {topic}. Pause them and run this again before "
                "you start a worker; nothing is lost"
            )


def _note_count(
    settings: Settings, reader: Reader, kind: InputKind, topics: dict[str, Topic]
) -> None:
    """If no worker has saved anything, nothing else says how the records so far were placed."""
    topic, log = topics[kind], topics[changelog(kind)]
    if next(stored_partitions(reader, kind, log), None) is None:
        empty = Manifest(0, NO_EPOCH, topic.id, topic.id, topic.partitions, Shared(), [])
        publisher = Publisher(settings.connection, settings.service.delivery_seconds)
        for entry in Changelog().write_manifest(empty):
            publisher.send(log.name, *entry, 0)
        publisher.flush()


def _accept(settings: Settings, reader: Reader, kind: InputKind, topics: dict[str, Topic]) -> None:
    connection, log, count = settings.connection, topics[changelog(kind)], topics[kind].partitions
    batch_bytes = largest_batch(connection, [changelog(kind)])
    publisher = Publisher(connection, settings.service.delivery_seconds, batch_bytes=batch_bytes)
    for number, manifest, stored in stored_partitions(reader, kind, log, batch_bytes):
        if manifest.partitions != count:
            for entry in stored.write_manifest(msgspec.structs.replace(manifest, partitions=count)):
                publisher.send(log.name, *entry, number)
    publisher.flush()
