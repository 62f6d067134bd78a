"""What holds for every setting and every kind of ballot."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from tests.models.consensus.voters import (
    SEVEN,
    feed,
    messy_ballots,
    names,
    scores,
    subsets,
    taught,
    votes,
)

SETTINGS = st.fixed_dictionaries(
    {
        "forgetting": st.sampled_from(["auto", 1, 0.9, 1e-9, "1s", "1ms"]),
        "model": st.sampled_from(["auto", "fborda", "pairwise"]),
        "alerts": st.booleans(),
        "inactive_after": st.sampled_from(["auto", "never", "1s"]),
        "max_items": st.sampled_from([2, 5, 35, 10_000]),
    }
)
SEEDS = st.integers(0, 2**32)


def assert_sound(ranker, max_items):
    summary = ranker.summary(top=None)
    numbers = [*summary.scores, *summary.confidence, summary.effective_events]
    numbers += [value for value in (summary.rho, summary.theta) if value is not None]
    assert all(type(number) is float and math.isfinite(number) for number in numbers)
    assert all(0.5 <= level <= 1 for level in summary.confidence)
    assert (
        len(summary.confidence) + 1
        == len(set(summary.ordering))
        == summary.items - summary.inactive - summary.provisional
    )
    assert summary.items <= max_items
    for rank, (own, score) in enumerate(zip(summary.standings, summary.scores, strict=True), 1):
        assert own.item == summary.ordering[rank - 1]
        assert -math.inf < own.lower <= score < own.upper < math.inf
        assert 1 <= own.best_rank <= rank <= own.worst_rank <= len(summary.ordering)
    assert 0 <= ranker.win_probability(summary.ordering[0], "unseen", home="unseen", ts=5) <= 1
    keys = [(-score, item) for score, item in zip(summary.scores, summary.ordering, strict=True)]
    assert keys == sorted(keys)
    assert ranker.predict_one(3) == summary.ordering[:3]
    assert 0.999 <= summary.effective_events <= 2 * ranker.events


@given(SETTINGS, SEEDS)
def test_reading_and_restoring_at_any_point_change_nothing(settings, seed):
    plain, restored = ConsensusRanker(**settings), ConsensusRanker(**settings)
    rng = random.Random(seed)
    for ballot in messy_ballots(seed):
        if rng.random() < 0.3:
            restored = ConsensusRanker.restore(restored.snapshot(), **settings)
        assert restored.learn_one(**ballot) == plain.learn_one(**ballot)
        assert_sound(restored, settings["max_items"])
    assert restored.snapshot() == plain.snapshot()
    assert restored.summary() == plain.summary()


@given(SETTINGS, SEEDS)
def test_the_order_inside_a_tie_changes_nothing(settings, seed):
    first, second = ConsensusRanker(**settings), ConsensusRanker(**settings)
    for ballot in messy_ballots(seed):
        mirrored = ballot | {"ranking": [tie[::-1] for tie in ballot["ranking"]]}
        assert first.learn_one(**ballot) == second.learn_one(**mirrored)
    assert first.snapshot() == second.snapshot()


@given(SETTINGS, SEEDS)
def test_truth_never_touches_the_model(settings, seed):
    told, untold = ConsensusRanker(**settings), ConsensusRanker(**settings)
    for ballot in messy_ballots(seed):
        assert told.learn_one(**ballot) == untold.learn_one(**ballot | {"truth": None})
    assert (told.summary(), told.error) == (untold.summary(), untold.error)


@given(SETTINGS, SETTINGS, SEEDS)
def test_any_state_goes_on_under_any_other_settings(old, new, seed):
    ranker, ballots = ConsensusRanker(**old), list(messy_ballots(seed))
    for ballot in ballots[:50]:
        ranker.learn_one(**ballot)
    ranker = ConsensusRanker.restore(ranker.snapshot(), **new)
    for ballot in ballots[50:]:
        assert_sound(ranker, new["max_items"])
        ranker.learn_one(**ballot)
    assert ranker.events == len(ballots)
    assert ConsensusRanker.restore(ranker.snapshot(), **new).snapshot() == ranker.snapshot()


def test_errors_are_scored_before_learning():
    ranker = ConsensusRanker(1)
    ranker.learn_one(list("abc"), truth=list("abc"))
    assert (ranker.error.total, ranker.truth_error.total) == (0.5, 1.5)
    ranker.learn_one(["c", ["a", "b"]], truth=list("bacz"))
    assert ranker.error == (0.5 + 1.0, 2, 0.75)
    assert ranker.truth_error.total == 1.5 + 1 + 1.5
    ranker.learn_one([["a", "b", "c"]])
    assert ranker.error.scored == 2


@pytest.mark.parametrize("model", ["fborda", "pairwise"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_of_weight_does_not_matter(model, unit):
    rankings = votes(SEVEN, 100) + subsets(votes(SEVEN, 20), 3) + votes([*SEVEN, "z"], 5)
    plain, scaled = taught(rankings, 0.99, model=model), ConsensusRanker(0.99, model=model)
    feed(scaled, rankings, weight=unit)
    assert scores(scaled) == approx(scores(plain))
    assert scaled.summary().confidence == approx(plain.summary().confidence)


@pytest.mark.parametrize("model", ["fborda", "pairwise"])
def test_confidence_grows_with_evidence_and_stays_low_on_a_dead_heat(model):
    levels = [taught([["a", "b"]] * n, 1, model=model).summary().confidence[0] for n in (1, 5, 50)]
    assert levels == sorted(levels)
    assert levels[0] < 0.8
    assert levels[-1] > 0.95
    assert taught([["a", "b"], ["b", "a"]] * 100, 1, model=model).summary().confidence[0] < 0.6


@pytest.mark.parametrize("model", ["fborda", "pairwise"])
def test_the_longest_unseen_items_retire(model):
    ranker, rng, last_seen = (
        ConsensusRanker(model=model, max_items=20, inactive_after="never"),
        random.Random(0),
        {},
    )
    for event in range(500):
        ordering = rng.sample(names(60), 3)
        before = set(ranker.predict_one())
        ranker.learn_one(ordering, unranked="below")
        last_seen.update(dict.fromkeys(ordering, event))
        live = set(ranker.predict_one())
        assert len(live) == min(len(last_seen), 20)
        assert all(last_seen[gone] <= min(map(last_seen.get, live)) for gone in before - live)


def test_a_newcomer_inherits_nothing_from_the_item_it_replaces():
    ranker = taught([["old", "a"]] * 50 + [["a", "b"]], 1, "below", max_items=3)
    ranker.learn_one(["a", "new"], unranked="below")
    assert scores(ranker)["new"] == scores(ranker)["b"] == 1 / 52


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"weight": 0}, "weight"),
        ({"weight": math.nan}, "weight"),
        ({"unranked": "last"}, "unranked"),
        ({"ts": "noon"}, "epoch milliseconds"),
        ({"ts": math.inf}, "epoch milliseconds"),
    ],
)
def test_a_bad_ballot_is_refused_and_changes_nothing(fields, message):
    ranker = taught([SEVEN])
    before = ranker.snapshot()
    with pytest.raises(ValueError, match=message):
        ranker.learn_one(["new", "a"], **fields)
    assert ranker.snapshot() == before


@pytest.mark.parametrize(
    "settings", [{"model": "elo"}, {"max_items": 1}, {"forgetting": 2}, {"inactive_after": "soon"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        ConsensusRanker(**settings)


def test_a_changed_copy_of_a_result_keeps_its_other_fields():
    ranker = taught([SEVEN] * 100)
    (change,) = feed(ranker, [SEVEN[::-1]] * 30)
    assert replace(ranker.summary(), ts=0).standings == ranker.summary().standings != []
    assert replace(change, since_events=0).items == change.items != []
