"""One record through a codec, in plain values."""

import json
from collections import Counter
from typing import NamedTuple

from rankdrift.codecs.ballots import BallotCodec
from rankdrift.codecs.examples import ExampleCodec
from rankdrift.messages.records import Record
from rankdrift.models.runs import id_keys
from rankdrift.settings.limits import Limits


class Ballot(NamedTuple):
    ordering: list
    ties: list | None
    below: bool
    weight: float
    ts: int | None
    id: str | None
    truth: list | None


def ballots_of(batch):
    run = batch.run
    for index, ballot in enumerate(run.ballots()):
        header = run.headers[index]
        truth = [run.ids[i] for i in run.entries["item"][header["stop"] : header["truth_stop"]]]
        event_id = json.loads(batch.records[index].value).get("id")
        event_id = None if event_id is None else str(event_id)
        assert header["id"] == id_keys([event_id])[0]
        yield Ballot(*ballot[:4], run.time(index), event_id, truth or None)


def ballot(value, timestamp=None):
    return next(ballots_of(_batch(BallotCodec(Limits(), Counter()), value, timestamp)))


def example(value, timestamp=None):
    return _batch(ExampleCodec(Limits(), Counter()), value, timestamp)[0][1]


def _batch(codec, value, timestamp):
    (batch,), refusals = codec.decode([[Record(0, timestamp, b"s", value)]])
    for _, error in refusals:
        raise error
    return batch
