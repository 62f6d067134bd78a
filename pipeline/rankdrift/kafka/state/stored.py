"""Reads a partition's state as of its last checkpoint, outside any worker."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rankdrift.engine.copies import MOST_RECORD_BYTES
from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import USUAL_BATCH_BYTES
from rankdrift.kafka.fetching.cursors import Cursor, Place
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.state.changelog import Changelog
from rankdrift.kafka.state.manifest import DamagedStateError, Manifest
from rankdrift.kafka.topics import Topic, reset_advice
from rankdrift.messages.records import InputKind, Record
from rankdrift.settings.limits import Limits
from rankdrift.settings.load import Settings


class StoredPartition(NamedTuple):
    partition: int
    manifest: Manifest
    changelog: Changelog


def whole_record_reader(settings: Settings) -> Reader:
    """A reader that ignores the command's `max_record_bytes`, which could cut a record short."""
    return Reader(replace(settings, limits=Limits(max_record_bytes=MOST_RECORD_BYTES)))


def stored_partitions(
    reader: Reader,
    kind: InputKind,
    topic: Topic,
    batch_bytes: int = USUAL_BATCH_BYTES,
    only: Container[int] | None = None,
) -> Iterator[StoredPartition]:
    """Those of this changelog that have had a checkpoint, one at a time; or `only` these."""
    places = [(topic.name, n) for n in range(topic.partitions) if only is None or n in only]
    for place, (first, end) in reader.spans(places).items():
        changelog = Changelog(batch_bytes)
        with naming_the_changelog(kind, place):
            for record in reader.read(place, Cursor(first), end):
                changelog.read(record)
            manifest = changelog.recover(partial(read_whole, reader, place))
        if manifest is not None:
            yield StoredPartition(place[1], manifest, changelog)


def read_whole(reader: Reader, place: Place) -> Iterator[Record]:
    first, end = reader.spans([place])[place]
    return reader.read(place, Cursor(first), end)


@contextmanager
def naming_the_changelog(kind: InputKind, place: Place) -> Iterator[None]:
    try:
        yield
    except DamagedStateError as error:
        raise RankdriftError(
            f"{place[0]}[{place[1]}] is damaged: {error}. {reset_advice(kind)}"
        ) from None
