"""What the last checkpoints say of each stream."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct, structs

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.inspection import open_as_stored
from rankdrift.engine.partition import AnyStream
from rankdrift.engine.uploads import UPLOAD
from rankdrift.errors import UsageError
from rankdrift.kafka.state.deployment import Deployment, nearest
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topics import changelog
from rankdrift.messages.records import InputKind
from rankdrift.messages.times import to_datetime


class StreamFacts(Struct):
    """Of one stream on one partition. `bytes` is what it counts for in the budget.

    `events` and `items` are None if it was saved during a rewind. Corrections reach its last
    `journal_reach` ballots, of which the oldest has the time `journal_since`.
    """

    stream: str
    input: InputKind
    partition: int
    events: int | None
    items: int | None
    bytes: int
    offset: int
    split: bool = False
    journal_reach: int | None = None
    journal_since: datetime | None = None
    journal_bytes: int | None = None


def list_streams(deployment: Deployment) -> list[StreamFacts]:
    found = [facts for facts, _ in _saved(deployment, lambda _: True)]
    _mark_splits(found)
    return sorted(found, key=lambda facts: (facts.stream, facts.input, facts.partition))


def describe_stream(deployment: Deployment, wanted: str) -> list[dict[str, object]]:
    """The facts and the details of each of its parts."""
    names: list[str] = []

    def is_wanted(name: str) -> bool:
        names.append(name)
        return name == wanted

    if not (found := list(_saved(deployment, is_wanted))):
        raise UsageError(f"no worker has saved a stream {wanted!r}{nearest(wanted, names)}")
    _mark_splits([facts for facts, _ in found])
    return [structs.asdict(facts) | _details(stream) for facts, stream in found]


def _saved(
    deployment: Deployment, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[StreamFacts, AnyStream]]:
    for kind in deployment.kinds:
        log = deployment.topics[changelog(kind)]
        for number, manifest, stored in stored_partitions(deployment.reader, kind, log):
            for name, snapshot in stored.snapshots():
                if name != UPLOAD and is_wanted(name):
                    stream = open_as_stored(kind, name, snapshot, manifest.shared.max_id_bytes)
                    yield _facts(stream, kind, number), stream


def _facts(stream: AnyStream, kind: InputKind, partition: int) -> StreamFacts:
    events, items = (None, None) if stream.rewinding else (stream.model.events, len(stream.items))
    facts = StreamFacts(
        stream.name, kind, partition, events, items, stream.measure(), stream.last_offset
    )
    if isinstance(stream, BallotStream):
        facts.journal_reach, since = stream.journaled.reach()
        facts.journal_since, facts.journal_bytes = to_datetime(since), stream.journal_size
    return facts


def _mark_splits(found: list[StreamFacts]) -> None:
    parts = Counter((facts.stream, facts.input) for facts in found)
    for facts in found:
        facts.split = parts[facts.stream, facts.input] > 1


def _details(stream: AnyStream) -> dict[str, object]:
    details: dict[str, object] = {
        "repeats": stream.repeats,
        "forgetting": stream.settings.forgetting,
    }
    if isinstance(stream, BallotStream):
        journaled = stream.journaled
        details |= {"bans": len(journaled.banned), "hidden": sorted(journaled.hidden)}
        details |= {"renamed": journaled.aliases, "rewinding": stream.rewinding}
    if stream.rewinding:
        return details
    error = stream.model.error
    details["error"] = error.recent if error.scored else None
    if not isinstance(stream, BallotStream):
        return details | {"labels": stream.items, "features": list(stream.model.feature_weights)}
    consensus = stream.consensus()
    details |= {"model": consensus.model, "ts": consensus.ts, "alerts": stream.model.alert_count}
    return details | {"inactive": consensus.inactive, "ranking": consensus.ranking}
