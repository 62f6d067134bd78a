import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from rankdrift.messages.outputs import (
    MAX_OUTPUT_BYTES,
    Component,
    Consensus,
    Drift,
    Interval,
    Mixture,
    PairShift,
    Prediction,
    decode_output,
    encode_output,
)

PLACE = {"stream": "s", "topic": "t", "partition": 0, "offset": 1}
NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def messages(items):
    interval = Interval(0.5, 0, 1)
    chain = list(pairwise(items))
    camp = Component(1, interval, dict.fromkeys(items, interval), items, chain)
    return [
        Consensus(
            **PLACE,
            ranking=items,
            scores=dict.fromkeys(items, 1.0),
            confidence=[0.5] * (len(items) - 1),
            model="fborda",
            events=1,
            epoch=0,
            effective_events=1.0,
            rho=None,
            theta=None,
            ts=NOON,
            items=len(items),
        ),
        Prediction(**PLACE, id=None, ranking=items, distance=None),
        Drift(
            **PLACE,
            events=9,
            ts=None,
            since_events=1,
            before=items,
            pairs=[PairShift(a, b, 0.1, 0.9) for a, b in chain],
        ),
        Mixture(
            **PLACE,
            rankings=1,
            fitted_at=NOON,
            method="robust",
            converged=True,
            vacuous=False,
            log_likelihood=-1.0,
            components=[camp],
        ),
    ]


@pytest.mark.parametrize("message", messages(["a", "b"]), ids=lambda m: m.type)
def test_every_message_carries_its_identity_and_comes_back_equal(message):
    encoded = encode_output(message)
    assert (PLACE | {"type": message.type, "v": 1}).items() <= json.loads(encoded).items()
    assert decode_output(encoded) == message


def test_times_are_rfc_3339_in_utc():
    assert json.loads(encode_output(messages(["a"])[0]))["ts"] == "2025-03-01T12:00:00Z"


def test_a_message_too_large_for_the_broker_is_cut_and_says_so():
    items = [f"{number:0256}" for number in range(5000)]
    cut = [encode_output(message) for message in messages(items)]
    assert all(len(encoded) <= MAX_OUTPUT_BYTES for encoded in cut)
    consensus, *others = map(decode_output, cut)
    assert all(message.truncated for message in [consensus, *others])
    assert consensus.ranking == list(consensus.scores) == items[: len(consensus.confidence) + 1]
