"""Gives the inputs more partitions, and moves each stream's state to where its records will go.

The state travels as changes on the inputs. Workers refuse to start until the manifests name the
new count, which is the last step, so an attempt that is cut short can simply be run again.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import NamedTuple

import msgspec
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions

from rankdrift.engine.partition import Shared
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import Publisher, connect
from rankdrift.kafka.fetching.cursors import NO_EPOCH, Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.groups import require_stopped_workers
from rankdrift.kafka.state.changelog import Changelog
from rankdrift.kafka.state.changing import ChangeSender
from rankdrift.kafka.state.gathering import GatheredStream, Gathering, empty_stay
from rankdrift.kafka.state.manifest import Manifest
from rankdrift.kafka.state.placement import Partitioner, place
from rankdrift.kafka.state.stored import stored_partitions, whole_record_reader
from rankdrift.kafka.topic_configs import largest_batch
from rankdrift.kafka.topic_creation import error_of
from rankdrift.kafka.topics import INPUTS, Topic, changelog, describe_topics, require_topics
from rankdrift.messages.changes import Leave
from rankdrift.messages.outputs import Stay
from rankdrift.messages.records import InputKind
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import Settings

_MOST_STAYS = 8


class Growth(NamedTuple):
    moved: int
    partitioners: set[Partitioner]
    """Those that put the streams where they now are."""


def grow(
    settings: Settings, partitions: int, given: Partitioner | None, warn: Callable[[str], None]
) -> Growth:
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
    with whole_record_reader(settings) as reader:
        # Every stream is placed first, so that a doubt about the partitioner changes nothing.
        moves: dict[Gathering, dict[str, int]] = {}
        partitioners: set[Partitioner] = set()
        for kind in INPUTS:
            gathering = Gathering(reader, kind, topics, warn, growing_to=counts[kind])
            held = {stream.name: stream.starts.keys() for stream, _ in gathering}
            earlier = gathering.placed_among, topics[kind].partitions
            homes, used = place(held, earlier, counts[kind], given)
            moves[gathering] = {name: home for name, home in homes.items() if held[name] != {home}}
            partitioners |= used if moves[gathering] else set()
        for kind in INPUTS:
            _note_count(settings, reader, kind, topics)
        topics = _add_partitions(connection, admin, topics, counts)
        with closing(ChangeSender(settings, reader)) as sender:
            for gathering, homes in moves.items():
                _move(reader, sender, gathering, homes, counts[gathering.kind])
        for kind in INPUTS:
            _write_new_count(settings, reader, kind, topics)
    return Growth(sum(map(len, moves.values())), partitioners)


def _add_partitions(
    connection: Connection, admin: AdminClient, topics: dict[str, Topic], counts: dict[str, int]
) -> dict[str, Topic]:
    lacking = [short for short, count in counts.items() if topics[short].partitions < count]
    wanted = [NewPartitions(topics[short].name, counts[short]) for short in lacking]
    for name, answer in (admin.create_partitions(wanted) if wanted else {}).items():
        if error := error_of(answer):
            raise RankdriftError(f"cannot add partitions to {name}: {error.str()}")
    deadline = time.monotonic() + connection.connect_timeout
    while any(topics[short].partitions < counts[short] for short in lacking):
        if time.monotonic() > deadline:
            raise RankdriftError("the brokers have not yet heard of the new partitions: try again")
        time.sleep(0.05)
        topics = describe_topics(connection, admin)
    return topics


def _move(
    reader: Reader, sender: ChangeSender, gathering: Gathering, homes: dict[str, int], count: int
) -> None:
    moving = [
        (stream, copy, homes[stream.name]) for stream, copy in gathering if stream.name in homes
    ]
    ends = dict.fromkeys(range(count), 0) | gathering.ends
    _require_quiet(reader, gathering.topic.name, ends, homes)
    for stream, copy, home in moving:
        for piece in copy.pieces(sender.piece_bytes, _stays(stream, home, ends), moving=True):
            sender.send(stream.kind, home, stream.name, piece)
    sender.flush()  # so that no stream leaves before it has arrived
    _require_quiet(reader, gathering.topic.name, ends, homes)
    for stream, _, home in moving:
        for number in stream.starts.keys() - {home}:
            sender.send(stream.kind, number, stream.name, Leave())
    sender.flush()


def _stays(stream: GatheredStream, home: int, ends: dict[int, int]) -> list[Stay]:
    stays = [*stream.moved_from, Stay(stream.home, max(stream.epoch, 0), ends[stream.home] - 1)]
    stays += [empty_stay(n, ends[n]) for n in sorted(stream.starts.keys() - {stream.home, home})]
    return list({(stay.partition, stay.first): stay for stay in stays}.values())[-_MOST_STAYS:]


def _require_quiet(reader: Reader, topic: str, ends: dict[int, int], names: Iterable[str]) -> None:
    """A move would overwrite any record that came after `ends`, where the streams were copied."""
    keys = {name.encode() for name in names}
    for (_, number), (_, end) in reader.spans([(topic, n) for n in ends if keys]).items():
        if any(r.key in keys for r in reader.read((topic, number), Cursor(ends[number]), end)):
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


def _write_new_count(
    settings: Settings, reader: Reader, kind: InputKind, topics: dict[str, Topic]
) -> None:
    """Write each manifest again with the new number of partitions, so that workers start."""
    connection, log, count = settings.connection, topics[changelog(kind)], topics[kind].partitions
    batch_bytes = largest_batch(connection, [changelog(kind)])
    publisher = Publisher(connection, settings.service.delivery_seconds, batch_bytes=batch_bytes)
    for number, manifest, stored in stored_partitions(reader, kind, log, batch_bytes):
        if manifest.partitions != count:
            for entry in stored.write_manifest(msgspec.structs.replace(manifest, partitions=count)):
                publisher.send(log.name, *entry, number)
    publisher.flush()
