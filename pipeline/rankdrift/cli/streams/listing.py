"""`streams list` and `streams show`."""

import sys
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec import Struct
from rich.table import Table

from rankdrift.cli.describe import order
from rankdrift.cli.streams.deployment import Deployment, nearest
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.engine.uploads import UPLOAD
from rankdrift.errors import UsageError
from rankdrift.kafka.state.stored import stored_partitions
from rankdrift.kafka.topics import changelog
from rankdrift.messages.records import InputKind
from rankdrift.terminal.common import console, plain


class Facts(Struct):
    """Of one stream on one partition. `bytes` is what it counts for in the budget."""

    stream: str
    input: InputKind
    partition: int
    events: int
    items: int
    bytes: int
    offset: int
    split: bool = False


def print_list(deployment: Deployment, as_json: bool) -> None:
    found = [
        _facts(engine.kind, engine.open(name, snapshot))
        for engine, name, snapshot in _snapshots(deployment)
    ]
    found.sort(key=lambda own: (own.stream, own.input, own.partition))
    parts = Counter((own.stream, own.input) for own in found)
    table = Table("stream", "input", box=None)
    for heading in "partition", "events", "items", "state", "":
        table.add_column(heading, justify="right")
    table.columns[0].overflow = "fold"
    for own in found:
        own.split = parts[own.stream, own.input] > 1
        if as_json:
            sys.stdout.buffer.write(msgspec.json.encode(own) + b"\n")
        numbers = [f"{number:,}" for number in (own.partition, own.events, own.items)]
        table.add_row(plain(own.stream), own.input, *numbers, _size(own.bytes), "split" * own.split)
    if not as_json:
        console().print(table if found else "No worker has saved a stream yet.")


def print_stream(deployment: Deployment, wanted: str, as_json: bool) -> None:
    names, found = [], []
    for engine, name, snapshot in _snapshots(deployment):
        names.append(name)
        found += [(engine.kind, engine.open(name, snapshot))] if name == wanted else []
    if not found:
        raise UsageError(f"no worker has saved a stream {wanted!r}{nearest(wanted, names)}")
    for kind, stream in found:
        facts = _facts(kind, stream)
        facts.split = sum(other == kind for other, _ in found) > 1
        details = msgspec.structs.asdict(facts) | _details(stream)
        if as_json:
            sys.stdout.buffer.write(msgspec.json.encode(details) + b"\n")
            continue
        table = Table(show_header=False, box=None)
        for key, value in (details | {"bytes": _size(facts.bytes)}).items():
            table.add_row(
                key.replace("bytes", "state").replace("_", " "), plain(_words(key, value))
            )
        table.columns[1].overflow = "fold"
        console().print(table, "")


def _snapshots(deployment: Deployment) -> Iterator[tuple[Partition, str, bytes]]:
    for kind in deployment.kinds:
        log = deployment.topics[changelog(kind)]
        for number, _, stored in stored_partitions(deployment.reader, kind, log):
            engine = Partition(kind, number, deployment.settings)
            yield from ((engine, name, own) for name, own in stored.snapshots() if name != UPLOAD)


def _facts(kind: InputKind, stream: AnyStream) -> Facts:
    counts = stream.model.events, len(stream.items), stream.measure(), stream.last_offset
    return Facts(stream.name, kind, stream.source.partition, *counts)


def _details(stream: AnyStream) -> dict[str, object]:
    own, error = stream.settings, stream.model.error
    details: dict[str, object] = {"repeats": stream.repeats, "forgetting": own.forgetting}
    details |= {"expire_after": own.expire_after, "error": error.recent if error.scored else None}
    if not isinstance(stream, BallotStream):
        return details | {"labels": stream.items, "features": list(stream.model.feature_weights)}
    consensus = stream.consensus()
    details |= {"model": consensus.model, "ts": consensus.ts, "alerts": stream.model.alert_count}
    return details | {"inactive": consensus.inactive, "ranking": consensus.ranking}


def _words(key: str, value: object) -> str:
    match value:
        case list():
            return order(value) if key == "ranking" else order(value).replace(" > ", ", ")
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    return "unknown" if value is None else str(value)


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"
