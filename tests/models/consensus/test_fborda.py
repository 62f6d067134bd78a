from collections import Counter

import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from tests.models.consensus import twins
from tests.models.consensus.voters import (
    SEVEN,
    feed,
    names,
    scores,
    subsets,
    taught,
    votes,
    with_ties,
)


def test_the_worked_example():
    ranker = taught([list("abc"), list("abc"), list("bca")], 0.5)
    rank_sums = {item: (4 - score) * 1.75 for item, score in scores(ranker).items()}
    assert rank_sums == approx({"a": 3.75, "b": 2.5, "c": 4.25})
    assert ranker.predict_one() == ["b", "a", "c"]


@pytest.mark.parametrize("seed", range(10))
def test_without_forgetting_it_is_exactly_borda(seed):
    rankings = with_ties(votes(names(12), 9, theta=0, seed=seed), seed)
    sums = Counter()
    for ranking in rankings:
        sums.update(twins.borda_points(ranking))
    ranker = taught(rankings, 1)
    assert scores(ranker) == {item: total / 9 for item, total in sums.items()}
    assert ranker.predict_one() == sorted(sums, key=lambda item: (-sums[item], item))


@pytest.mark.parametrize("top", [None, 4])
def test_self_tuning_matches_its_twin(top):
    items = names(15)
    orderings = votes(items, 200, 0.4) + votes(items[::-1], 100, 0.4)
    rankings = with_ties([ordering[:top] for ordering in orderings])
    ranker = taught(rankings, unranked="below" if top else "unknown")
    expected, rho = twins.fborda(rankings, twins.RHOS, top_k=bool(top))
    assert scores(ranker) == approx(expected, rel=1e-3, abs=1e-9)
    assert ranker.summary().rho == approx(rho, rel=1e-3)


def test_lazy_decay_of_weighted_top_k_lists_matches_eager_decay():
    rankings = [ordering[:3] for ordering in votes(names(40), 500, 0.1)]
    weights = np.random.default_rng(0).uniform(0.1, 10, 500).tolist()
    ranker = ConsensusRanker(0.97)
    for ranking, weight in zip(rankings, weights, strict=True):
        ranker.learn_one(ranking, unranked="below", weight=weight)
    assert scores(ranker) == approx(twins.fborda(rankings, np.array([0.97]), weights)[0])


def test_single_votes_tune_the_memory():
    ranker = taught([o[:1] for o in votes(SEVEN, 2000, 0.5)], unranked="below")
    assert ranker.summary().effective_events > 100
    feed(ranker, [o[:1] for o in votes(SEVEN[::-1], 30, 0.5)], unranked="below")
    assert ranker.predict_one(1) == SEVEN[-1:]


@pytest.mark.parametrize("forgetting", ["auto", 0.99, 1])
def test_stray_short_ballots_neither_move_nor_bias_it(forgetting):
    rankings = votes(SEVEN, 2000)
    plain = taught(rankings, forgetting)
    for index in range(1990, 0, -20):
        rankings.insert(index, [item for item in rankings[index] if item in (SEVEN[0], SEVEN[1])])
    ranker = taught(rankings, forgetting)
    assert ranker.model == "fborda"
    assert scores(ranker) == approx(scores(plain), abs=0.05)


@pytest.mark.parametrize("forgetting", ["auto", 0.99, 1])
@pytest.mark.parametrize("place", [0, 3, 7])
def test_newcomers_take_their_true_places(forgetting, place):
    ranker = taught(votes(SEVEN, 3000), forgetting)
    larger = [*SEVEN[:place], "z", "x", "y", *SEVEN[place:]]
    feed(ranker, votes(larger, 400))
    assert (ranker.model, ranker.predict_one()) == ("fborda", larger)


@pytest.mark.parametrize("forgetting", ["auto", 1])
def test_a_write_in_neither_wins_nor_moves_the_model(forgetting):
    ranker = taught([*votes(SEVEN, 300), ["write-in", *SEVEN], *votes(SEVEN, 300)], forgetting)
    assert ranker.model == "fborda"
    assert ranker.predict_one(1) == SEVEN[:1]
    assert [item for item in ranker.predict_one() if item != "write-in"] == SEVEN


def test_a_short_first_ballot_leaves_no_trace():
    ranker = taught([SEVEN[-2:], *votes(SEVEN, 200)], 1)
    assert (ranker.model, ranker.predict_one()) == ("fborda", SEVEN)


def test_pinned_it_still_orders_subsets():
    ranker = taught(subsets(votes(SEVEN, 3000), 3), model="fborda")
    assert (ranker.model, ranker.predict_one()) == ("fborda", SEVEN)


def test_theta_follows_a_change_of_spread_alone():
    ranker = taught(votes(SEVEN, 1000, 1.0))
    assert ranker.summary().theta == approx(1.0, rel=0.1)
    feed(ranker, votes(SEVEN, 500, 0.5))
    assert ranker.summary().theta == approx(0.5, rel=0.15)


def test_theta_is_undefined_on_partial_ballots():
    orderings = votes(SEVEN, 200)
    assert taught([o[:3] for o in orderings], unranked="below").summary().theta is None
    assert taught(subsets(orderings, 3)).summary().theta is None


def test_effective_events_are_kishs():
    assert taught(votes(SEVEN, 50), 1).summary().effective_events == approx(50)
    assert taught(votes(SEVEN, 500), 0.9).summary().effective_events == approx(1.9 / 0.1)


def test_divided_voters_do_not_shorten_the_memory_by_chance():
    for seed in range(10):
        ranker = taught(votes(SEVEN, 300, 0.2, seed))
        for ranking in votes(SEVEN, 300, 0.2, seed + 100):
            ranker.learn_one(ranking)
            assert ranker.predict_one().index(SEVEN[0]) < ranker.predict_one().index(SEVEN[-1])


def test_a_unanimous_change_of_leader_is_sure():
    summary = taught([["a", "b", "c"]] * 100 + [["b", "a", "c"]] * 500).summary()
    assert (summary.ordering[0], summary.standings[0].worst_rank) == ("b", 1)
