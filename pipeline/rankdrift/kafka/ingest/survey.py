"""Tries a source's mapping on a few of its records, before any is copied."""

import difflib
import logging
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.fetching.cursors import Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.row_changes import row_change
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.kafka.topics import CONFIGS, Topic
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.games import Pairs
from rankdrift.mapping.sources import no_such_field, optional_fields
from rankdrift.mapping.text import cell_of, field_reader, paths_of
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.connection import Connection

logger = logging.getLogger(__name__)

_PARTITIONS, _RECORDS = 16, 20
_ENOUGH = 3  # Fewer records than this may all be bad by chance.
_ALIKE = 0.7  # `tstamp` and `timestamp` score 0.8.
_MOST_BYTES = 64 << 20

Sample = list[tuple[int, Fetched]]
"""Pairs of a partition and a record."""


def find_topic(connection: Connection, translator: Translator) -> Topic:
    name, where = translator.source.topic, f"[sources.{translator.name}]"
    if name is None:
        raise UsageError(f"{where} needs a topic")
    if name in map(connection.name, CONFIGS):
        raise UsageError(f"{where}: {name} is one of rankdrift's own topics")
    admin = connect(connection)
    try:
        timeout = connection.connect_timeout
        topic = admin.describe_topics(TopicCollection([name]), request_timeout=timeout)[
            name
        ].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise UsageError(f"{where}: there is no topic {name} (no prefix is added)") from None
        raise RankdriftError(f"{where}: cannot describe {name}: {error.args[0].str()}") from None
    return Topic(name, len(topic.partitions), str(topic.topic_id))


def sample(reader: Reader, topic: Topic) -> Sample:
    """The oldest and the newest records of the first partitions, by their timestamps."""
    places = [(topic.name, number) for number in range(min(topic.partitions, _PARTITIONS))]
    found: dict[tuple[int, int], Any] = {}
    held = 0
    for place, (first, end) in reader.spans(places).items():
        for start in {first, max(end - _RECORDS, first)}:
            for record in islice(reader.read(place, Cursor(start), end), _RECORDS):
                held += len(record.value or b"")
                if held <= _MOST_BYTES:
                    found[place[1], record.offset] = record
    records = [(number, record) for (number, _), record in found.items()]
    return sorted(records, key=lambda pair: pair[1].timestamp or 0)


def check_mapping(translator: Translator, records: Sample) -> None:
    """Raises `UsageError` if the mapping is at fault, rather than some of the records."""
    where, events = f"[sources.{translator.name}]", []
    for _, record in records:
        with suppress(BadRecordError):
            change = row_change(translator.event(record))
            if change.operation not in ("delete", "truncate"):  # These may lack the columns.
                events.append(change.row)
    present = {path for event in events for path in paths_of(event)}
    mapping = translator.mapping
    for name in mapping.names if events else ():
        read = field_reader(name)
        # A null object hides its fields.
        known = any(name == path or name.startswith(f"{path}.") for path in present)
        if known or any(read(event) is not None for event in events):
            continue
        # Only a likely misspelling is named, because the keys of a map can be private values.
        alike = difflib.get_close_matches(name, present, cutoff=_ALIKE)
        problem = f"{where}: of {len(events):,} sampled, {no_such_field(name, alike)}"
        if len(events) >= _ENOUGH and name not in optional_fields(mapping):
            raise UsageError(problem)
        logger.warning("%s", problem)

    if isinstance(layout := mapping.layout, Pairs) and layout.by_name:
        for event in events:
            left, right, said = (
                cell_of(field_reader(mapping.names[c])(event)) for c in layout.columns
            )
            # Where 0 or H is a winner, 1 or A may mean the right, and not the left as usual.
            if said in ("0", "H") and said not in (left, right) and layout.verdict(said) is None:
                raise UsageError(
                    f"{where}: the winner {quoted(said)} does not say which item won; set "
                    "winner_values = [LEFT, RIGHT] or [LEFT, RIGHT, TIE]"
                )

    rejections = [bad for pair in records if (bad := translator.translate(*pair).rejected)]
    causes = Counter((rejected.reason, rejected.field) for rejected in rejections)
    if len(rejections) == len(records) >= _ENOUGH and len({field for _, field in causes}) == 1:
        raise UsageError(f"{where}: none of {len(records):,} sampled fits. {rejections[-1].detail}")
    if rejections:
        counts = len(rejections), len(records)
        logger.warning("%s: %d of %d sampled do not fit. %s", where, *counts, rejections[-1].detail)
