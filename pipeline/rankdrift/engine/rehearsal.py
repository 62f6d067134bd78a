"""Loads or compiles the kernels ahead of the first real record, by running made-up ones."""

from typing import Any

import msgspec

from rankdrift.engine.partition import Partition
from rankdrift.messages.records import InputKind, Record
from rankdrift.settings.load import PerStream, Settings
from rankdrift.settings.stream import StreamSettings


def rehearse_ballots(settings: StreamSettings) -> None:
    # The third one retires an item.
    ballots: list[dict[str, Any]] = [
        {"ranking": ["a", item], "home": "a", "id": n} for n, item in enumerate("bbc")
    ]
    ballots += [{"retract": 0}, {"ranking": ["a", "b"], "replaces": 1}]
    ballots += [{"ranking": ["a", "b"]}, {"ranking": ["b", "a"]}] * 60  # enough for a refit
    small = msgspec.structs.replace(settings, max_live_items=2)
    _run("rankings", small, ballots).consensus("rehearsal")


def rehearse_examples(settings: StreamSettings) -> None:
    examples: list[dict[str, Any]] = [{"features": [n], "ranking": ["a", "b"]} for n in range(3)]
    examples += [{"id": 1, "features": [0]}, {"id": 1, "ranking": ["a"], "truth": ["a"]}]
    _run("examples", settings, examples)


def _run(kind: InputKind, settings: StreamSettings, messages: list[dict[str, Any]]) -> Partition:
    partition = Partition(kind, 0, Settings(streams=PerStream(settings)))
    values = map(msgspec.json.encode, messages)
    partition.apply(Record(n, n, b"rehearsal", value) for n, value in enumerate(values))
    return partition
