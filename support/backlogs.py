"""A backlog that is small on the wire and takes minutes to learn."""

import json

TIED_BALLOTS = 80_000
ALL_TIED = json.dumps({"ranking": [list(range(1000))]}, separators=(",", ":")).encode()


def send_tied_ballots(pipeline, partition, count=TIED_BALLOTS):
    """Under zstd they take less than a megabyte, so one fetch brings them all."""
    producer = pipeline.producer(**{"compression.type": "zstd", "linger.ms": 100})
    pipeline.send("rankings", [("tied", ALL_TIED)] * count, producer, partition=partition)
