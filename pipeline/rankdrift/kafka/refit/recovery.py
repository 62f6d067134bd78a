"""What a refit worker reads back from Kafka when it takes over a partition.

The streams come from the workers' last checkpoint, and their last mixtures from its own topic. It
stores nothing else but a committed offset. That carries a digest of the settings, since under
others the published mixtures are out of date.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping

import msgspec

from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.partition import Partition
from rankdrift.engine.rehearsal import rehearse_ballots
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topics import Topic, changelog
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Expired, Mixture, Moved
from rankdrift.settings.load import Settings

GROUP = "refit"
_decode_mixture = msgspec.json.Decoder(Mixture).decode


def settings_digest(settings: Settings) -> str:
    """Covers all that decides a window or its fit."""
    streams, mixtures = settings.streams, settings.mixtures
    decisive = [
        settings.limits,
        [
            (glob, s.recent_ids, s.forgetting, s.expire_after, s.journal_ballots)
            for glob, s in [("", streams.default), *streams.overrides]
        ],
        [
            (glob, msgspec.structs.replace(s, refit_seconds=1.0))
            for glob, s in [("", mixtures.default), *mixtures.overrides]
        ],
    ]
    return hashlib.sha256(msgspec.json.encode(decisive)).hexdigest()[:16]


def recover(
    settings: Settings, topics: Mapping[str, Topic], commits: Mapping[int, int | None]
) -> list[Schedule]:
    """A schedule for each partition, at its last checkpoint or else at offset 0.

    `commits` has each partition's committed offset, or None if that is of other settings.
    """
    rehearse_ballots(settings.streams.default)  # Compiling must not hold up the caller's thread.
    with Reader(settings) as reader:
        engines = _stored_engines(reader, settings, topics, commits)
        source = topics["rankings"].name
        published = [m for m in _published(reader, topics["mixtures"]) if m.topic == source]
        schedules = {}
        for (_, number), (_, end) in reader.spans([(source, n) for n in commits]).items():
            engine, commit = engines.get(number), commits[number]
            if engine is None or engine.position > end:  # The input may have been truncated.
                engine = Partition("rankings", number, settings)
            schedules[number] = Schedule(engine, settings, end)
            schedules[number].recall(published, same_settings=commit is not None and commit <= end)
        _note_ends(reader, topics["consensus"], schedules, published)
    return list(schedules.values())


def _stored_engines(
    reader: Reader, settings: Settings, topics: Mapping[str, Topic], numbers: Collection[int]
) -> dict[int, Partition]:
    engines, log = {}, topics[changelog("rankings")]
    for number, manifest, stored in stored_partitions(reader, "rankings", log, only=numbers):
        if topics["rankings"].may_be(manifest.topic_id):
            engines[number] = Partition("rankings", number, settings)
            engines[number].restore(manifest.position, manifest.shared, stored.snapshots())
    return engines


def _note_ends(
    reader: Reader, consensus: Topic, schedules: Mapping[int, Schedule], published: list[Mixture]
) -> None:
    """Tell the schedules of the streams that left between their last fit and the checkpoint."""
    gone = [
        (schedule, message)
        for message in published
        if (schedule := schedules.get(message.partition))
        and message.offset < schedule.position
        and message.stream not in schedule.engine.streams
    ]
    # One that still has a consensus lives on elsewhere, and its mixture may be from there by now.
    records = reader.read_topic(consensus.name, consensus.partitions) if gone else ()
    live = {record.key: record.value is not None for _, record in records}
    for schedule, last in gone:
        kind = Moved if live.get(last.stream.encode()) else Expired
        schedule.note_end(
            kind(stream=last.stream, topic=last.topic, partition=last.partition, offset=last.offset)
        )


def _published(reader: Reader, topic: Topic) -> Iterator[Mixture]:
    """The last mixture of each stream from each input partition."""
    latest: dict[bytes | None, dict[int, Mixture]] = {}
    for _, record in reader.read_topic(topic.name, topic.partitions):
        if record.value is None:
            latest.pop(record.key, None)
        elif mixture := _usable(record.value):
            latest.setdefault(record.key, {})[mixture.partition] = mixture
    return (message for by_partition in latest.values() for message in by_partition.values())


def _usable(value: bytes) -> Mixture | None:
    try:
        message = _decode_mixture(value if len(value) <= MAX_OUTPUT_BYTES else b"")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    pairs = ((camp, pair) for camp in message.components for pair in camp.preferred)
    return message if all(camp.strengths.keys() >= set(pair) for camp, pair in pairs) else None
