"""Writes this release's samples of KFC's snapshots. Never change one that exists.

Format 1's come from running this under commit df0db94.
"""

import zlib
from itertools import islice
from pathlib import Path

import msgspec

from rankdrift import KFC
from rankdrift_producers.scenarios import label_examples

SETTINGS = [
    {"forgetting": forgetting, **others}
    for forgetting in ("auto", 0.95, 1, "1m")
    for others in ({}, {"rule": "count", "size": 5}, {"rule": "budget", "scale": "none"})
]
QUERIES = [[0, 0], [1, 1]]


def path_of(number):
    return Path(__file__).with_name(f"format{number}-all.msgpack.zlib")


if __name__ == "__main__":
    samples = []
    for settings in SETTINGS:
        model = KFC(**settings)
        for step, own in enumerate(islice(label_examples(4, drift="none", seed=5), 50)):
            model.learn_one(own.features, own.ranking, ts=step * 1000)
        facts = {"answers": [*map(model.predict_one, QUERIES)], "error": model.error}
        samples.append({"settings": settings, "snapshot": model.snapshot(), **facts})
    number = msgspec.msgpack.decode(samples[0]["snapshot"])["format"]
    with path_of(number).open("xb") as file:
        file.write(zlib.compress(msgspec.msgpack.encode(samples), 9))
