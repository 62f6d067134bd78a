import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from pytest import approx

from rankdrift.errors import RankdriftError
from rankdrift.models.consensus import ConsensusLearner, ConsensusRanker
from rankdrift.models.consensus.storage import format2, snapshot
from rankdrift.models.storage import PackedArray
from tests.models.consensus.voters import (
    SEVEN,
    ballots_of,
    feed,
    names,
    scores,
    subsets,
    taught,
    votes,
)

restore = ConsensusRanker.restore


@pytest.mark.parametrize("model", ["fborda", "pairwise"])
def test_format_1_still_loads_and_goes_on(model):
    """Each sample holds 60 ballots of a, b, c at half-second steps, under a half-life of 10s."""
    ranker = restore((Path(__file__).parent / f"format1-{model}.msgpack").read_bytes(), "10s")
    assert (ranker.model, ranker.events, ranker.predict_one()) == (model, 60, list("abc"))
    assert (ranker.summary().ts, ranker.error.total) == (29_500, 0.5)
    assert ranker.summary().effective_events == approx(44.9, abs=0.1)
    (change,) = feed(ranker, [list("cba")] * 20, ts=60_000)
    assert (change.since_events, change.before) == (60, list("abc"))
    assert ranker.predict_one() == list("cba")


def samples(number):
    """Each is a stream of one shape under one forgetting, and what its release said."""
    data = (Path(__file__).parent / f"format{number}-all.msgpack.zlib").read_bytes()
    return msgspec.msgpack.decode(zlib.decompress(data))


@pytest.mark.parametrize("number", range(1, snapshot.FORMAT + 1))
@pytest.mark.parametrize("index", range(16))
def test_every_stored_model_and_forgetting_opens_with_its_order_and_evidence(number, index):
    sample = samples(number)[index]
    ranker, then = restore(sample["snapshot"], sample["forgetting"]), sample["summary"]
    now = ranker.summary()
    assert (now.ordering, now.model, now.ts) == (then["ordering"], then["model"], then["ts"])
    assert (ranker.events, ranker.alert_count) == (sample["events"], sample["alerts"])
    assert list(ranker.error) == sample["error"]
    assert ballots_of(ranker) == {item: counts[0] for item, counts in sample["listings"].items()}
    replaced = (number, now.model) == (1, "pairwise")
    assert now.scores == approx(np.array(then["scores"]) - np.mean(then["scores"]) * replaced)
    # Confidence is worked out from what was learned, with constants that may be tuned.
    assert now.confidence == approx(then["confidence"], abs=0.25 if replaced else 0.1)
    margin = 0.3 if replaced else 0.1 if (number, now.model) == (2, "pairwise") else 1e-9
    assert now.effective_events == approx(then["effective_events"], rel=margin)

    # One upset moves it little, and what follows is learned.
    best, *_, worst = now.ordering
    ranker.learn_one([worst, best], ts=now.ts)
    assert abs(scores(ranker)[best] - now.scores[0]) < 0.35
    for step in range(3000):
        ranker.learn_one(now.ordering[:: 1 if step < 100 else -1], ts=now.ts + step * 1000)
    assert ranker.predict_one(1) == [worst]
    assert ranker.alert_count > sample["alerts"]


@pytest.mark.parametrize("index", range(16))
def test_every_value_that_format_2_stored_is_in_the_state(index):
    """But for the experts of its pairwise model, which the test above covers."""
    data = samples(2)[index]["snapshot"]
    saved, experts = format2.migrate(data)
    old, new = saved.arrays, msgspec.msgpack.decode(ConsensusLearner.restore(data).snapshot())
    sizes = [len(array.data) for array in old.values()] + [array.nbytes for array in experts]
    assert sum(sizes) > 0.8 * len(data)
    for name, array in old.items():
        then, now = array.records(), PackedArray(*new["arrays"][name]).records()
        for field in then.dtype.names:
            assert then[field].tobytes() == now[field].tobytes(), (name, field)


def test_a_field_that_a_snapshot_lacks_gets_its_default_and_an_unknown_one_is_left_out():
    whole = taught(votes(SEVEN, 50))._learner.snapshot()
    fields = msgspec.msgpack.decode(whole)
    layout, data = fields["arrays"]["stats.counts"]
    fields["arrays"]["stats.counts"] = [layout.replace("earlier_ts:", "gone:"), data]
    del fields["held"]
    assert (
        ConsensusLearner.restore(msgspec.msgpack.encode(fields | {"gone": 1})).snapshot() == whole
    )


def test_items_that_left_before_an_upgrade_go_with_the_next_ballot():
    """The sample is 60 rounds of duels among a, b, c and d, then 60 without a."""
    ranker = restore(
        zlib.decompress((Path(__file__).parent / "format1-left.msgpack.zlib").read_bytes())
    )
    assert ranker.predict_one() == list("abcd")
    ranker.learn_one(["b", "c"], ts=10**6)
    assert ranker.predict_one() == list("bcd")


def test_a_newer_format_says_to_upgrade():
    with pytest.raises(RankdriftError, match=r"format 4.*upgrade"):
        restore(msgspec.msgpack.encode({"format": 4, "model": {"anything": "else"}}))


def test_a_damaged_snapshot_is_refused():
    data = taught([SEVEN])._learner.snapshot()
    fields = msgspec.msgpack.decode(data)
    layouts = [{"stats.items": [layout, b"0" * 56]} for layout in ("listed:O", "listed:9i8", "")]
    changes = [{"ids": SEVEN[:3]}, *({"arrays": fields["arrays"] | one} for one in layouts)]
    for damaged in b"", b"\x90", data[:-9], *(msgspec.msgpack.encode(fields | c) for c in changes):
        with pytest.raises(RankdriftError, match="damaged"):
            ConsensusLearner.restore(damaged)


def test_unused_state_is_not_stored():
    rankings, field_names = votes(names(10), 500), 1500
    assert len(taught(rankings)._learner.snapshot()) < 12_000 + field_names
    assert len(taught(rankings, 0.95, alerts=False)._learner.snapshot()) < 4000 + field_names


def test_from_auto_a_fixed_rho_takes_the_nearest_expert():
    rankings = [ordering[:3] for ordering in votes(SEVEN, 300, 0.3)]
    ranker = restore(taught(rankings, unranked="below").snapshot(), 1)
    assert ranker.summary() == taught(rankings, 1, "below").summary()


@pytest.mark.parametrize("forgetting", ["auto", 0.5, "1h"])
def test_other_forgetting_keeps_the_scores(forgetting):
    old = taught([ordering[:3] for ordering in votes(SEVEN, 300, 0.3)], 0.95, "below")
    assert scores(restore(old.snapshot(), forgetting)) == approx(scores(old))


@pytest.mark.parametrize(("old", "new"), [("fborda", "pairwise"), ("pairwise", "fborda")])
def test_pinning_the_other_model_keeps_the_order(old, new):
    ranker = restore(taught(votes(SEVEN, 300), model=old).snapshot(), model=new)
    assert (ranker.model, ranker.predict_one()) == (new, SEVEN)
    ranker.learn_one(SEVEN[::-1])
    assert ranker.predict_one() == SEVEN


def test_a_lower_limit_retires_the_longest_unseen():
    ranker = taught(subsets(votes(SEVEN, 1000), 3) + [SEVEN[1:5]] * 2)
    ranker = restore(ranker.snapshot(), max_items=4)
    assert ranker.predict_one() == SEVEN[1:5]
    feed(ranker, subsets(votes(SEVEN[1:5], 50), 2))
    assert ranker.predict_one() == SEVEN[1:5]


def test_alerts_can_be_switched_on_and_off():
    ranker = restore(taught([SEVEN] * 50, alerts=False).snapshot(), alerts=True)
    (change,) = feed(ranker, [SEVEN] * 50 + [SEVEN[::-1]] * 50)
    assert (change.since_events, change.before) == (100, SEVEN)
    ranker = restore(ranker.snapshot(), alerts=False)
    assert (feed(ranker, [SEVEN] * 50), ranker.alert_count) == ([], 1)
