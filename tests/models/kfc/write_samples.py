"""Writes this release's samples of KFC's snapshots. It never changes one that exists.

Format 1's come from commit df0db94, which had no named features, and format 2's from 7d0a5d4.
"""

import json
import random
import zlib
from itertools import islice
from pathlib import Path

import msgspec

from rankdrift import KFC
from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from rankdrift_producers.scenarios import label_examples

FORGETTING = "auto", 0.95, 1, "1m"
SETTINGS = [
    {"forgetting": forgetting, **others}
    for forgetting in FORGETTING
    for others in ({}, {"rule": "count", "size": 5}, {"rule": "budget", "scale": "none"})
]
QUERIES = [[0, 0], [1, 1]]
STREAM_SETTINGS = [
    {"forgetting": forgetting, "kfc_rule": rule, "kfc_window": 40}
    for forgetting in FORGETTING
    for rule in ("fraction", "count", "budget")
]


def path_of(number, kind="all"):
    return Path(__file__).with_name(f"format{number}-{kind}.msgpack.zlib")


def model_samples():
    for settings in SETTINGS:
        model = KFC(**settings)
        for step, example in enumerate(islice(label_examples(4, drift="none", seed=5), 50)):
            model.learn_one(example.features, example.ranking, ts=step * 1000)
        facts = {"answers": [*map(model.predict_one, QUERIES)], "error": model.error}
        yield {"settings": settings, "snapshot": model.snapshot(), **facts}


def stream_records():
    """Named features with categories and gaps, ties, partial rankings, a repeat and a query."""
    rng, messages = random.Random(0), []
    for step in range(60):
        city = rng.choice(["Oslo", "Lima"])
        features = {"city": city, "age": rng.choice([None, rng.random(), rng.random()])}
        truth = list("abcd" if city == "Oslo" else "dcba")
        ranking = rng.choice([truth, truth[1:], [truth[:2], *truth[2:]]])
        messages.append({"id": step, "features": features, "ranking": ranking, "truth": truth})
    messages += [messages[-1], {"id": "waiting", "features": {"city": "Lima", "age": 0.5}}]
    return [
        Record(offset, offset * 1000, b"s", json.dumps(message).encode())
        for offset, message in enumerate(messages, 7)
    ]


def stream_samples():
    for settings in STREAM_SETTINGS:
        partition = Partition("examples", 0, load_settings(**settings))
        *_, answer = partition.apply(stream_records())
        stream = partition.streams["s"]
        errors = stream.model.error, stream.model.constant_error, stream.model.truth_error
        facts = {"answer": answer, "errors": errors, "weights": stream.model.feature_weights}
        yield {"settings": settings, "snapshot": stream.snapshot(), **facts}


def numbered_records(first_offset):
    """Enough ids to seal a block of them."""
    messages = (
        {"id": n, "ts": n, "features": {"x": n % 7, "y": "z"}, "ranking": ["a", "b"]}
        for n in range(1030)
    )
    return [
        Record(n, 0, b"s", json.dumps(m).encode()) for n, m in enumerate(messages, first_offset)
    ]


def id_samples():
    settings = {"kfc_window": 10}
    partition = Partition("examples", 0, load_settings(**settings))
    partition.apply(numbered_records(0))
    yield {"settings": settings, "snapshot": partition.streams["s"].snapshot()}


if __name__ == "__main__":
    number = msgspec.msgpack.decode(KFC().snapshot())["format"]
    kinds = {"all": model_samples(), "streams": stream_samples(), "ids": id_samples()}
    for kind, samples in kinds.items():
        if not (path := path_of(number, kind)).exists():
            path.write_bytes(zlib.compress(msgspec.msgpack.encode(list(samples)), 9))
