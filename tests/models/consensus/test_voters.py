"""What a few votes, or one account, can do."""

import random

import numpy as np
import pytest

from rankdrift.models.consensus import ConsensusRanker
from support import arenas
from support.arenas import learn_all, races
from tests.models.consensus.voters import SEVEN, feed, subsets, taught, votes


def arena(length, count):
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    arenas.learn_all(ranker, arenas.races(np.linspace(1.5, -1.5, 59), count, length, rng))
    return ranker, ranker.predict_one(), random.Random(0)


def rank(ranker, item):
    return ranker.predict_one().index(item) + 1


@pytest.mark.parametrize(("length", "count"), [(2, 9000), (59, 1000)])
@pytest.mark.parametrize("place", [30, 59])
@pytest.mark.parametrize("voter", ["one account", None])
def test_500_votes_count_only_if_they_come_from_many(length, count, place, voter):
    ranker, others, rng = arena(length, count)
    item = others.pop(place - 1)
    for _ in range(500):
        ranker.learn_one([item, *(others if length > 2 else [rng.choice(others)])], voter=voter)
    assert rank(ranker, item) >= place - 6 if voter else rank(ranker, item) <= 10
    assert not (voter and ranker.alert_count)


@pytest.mark.parametrize("seed", range(4))
def test_one_account_cannot_take_over_top_k_lists(seed):
    rng, ranker = np.random.default_rng(seed), ConsensusRanker()
    arenas.learn_all(ranker, arenas.races(np.linspace(2, -2, 59), 3000, 59, rng)[:, :5], below=True)
    item = ranker.predict_one()[29]
    feed(ranker, [[item]] * 500, unranked="below", voter="one account")
    assert rank(ranker, item) >= 24


@pytest.mark.parametrize("judges", [1, 2])
def test_a_lone_judge_is_learned_from_as_a_crowd_is(judges):
    rng, signed, plain = np.random.default_rng(0), ConsensusRanker(), ConsensusRanker()
    arenas.learn_all(plain, rows := arenas.races(rng.normal(0, 1, 30), 3000, 2, rng))
    for at, row in enumerate(rows.tolist()):
        signed.learn_one([*map(arenas.name, row)], voter=at % judges)
    assert arenas.scores_of(signed, 30) == pytest.approx(arenas.scores_of(plain, 30), abs=0.2)


def test_a_judge_who_replaces_the_crowd_is_heard_in_the_end():
    ranker = taught(votes(SEVEN, 500))
    feed(ranker, votes(SEVEN[::-1], 3000), voter="judge")
    assert ranker.predict_one() == SEVEN
    feed(ranker, votes(SEVEN[::-1], 9000), voter="judge")
    assert ranker.predict_one() == SEVEN[::-1]


def test_a_burst_neither_wins_nor_shortens_the_memory():
    ranker, (*others, last), rng = arena(2, 9000)
    memory = ranker.summary().effective_events
    feed(ranker, [[last, rng.choice(others)] for _ in range(25)])
    assert rank(ranker, last) > 30
    assert ranker.summary().effective_events > 0.8 * memory


def test_two_wins_do_not_make_a_newcomer_a_leader():
    ranker, ordering, _ = arena(2, 9000)
    feed(ranker, [["newcomer", loser] for loser in ordering[28:30]])
    summary = ranker.summary(None)
    (newcomer,) = summary.provisional_items
    assert newcomer.item == "newcomer" and summary.scores[10] > newcomer.score > summary.scores[30]


@pytest.mark.parametrize("judges", [1, 2, 5, 60])
@pytest.mark.parametrize("length", [2, 7])
def test_a_few_regular_judges_are_followed_through_a_change(judges, length):
    ranker = ConsensusRanker()
    for at, ranking in enumerate(subsets(votes(SEVEN, 1500) + votes(SEVEN[::-1], 600), length)):
        ranker.learn_one(ranking, voter=at % judges)
    assert ranker.predict_one()[::6] == SEVEN[::-6]
    assert ranker.alert_count


def test_the_table_is_bounded_and_keeps_a_repeater_among_strangers():
    ranker, sizes = taught([["a", "b"], ["b", "a"]] * 50, 1), []
    for at in range(40_000):
        ranker.learn_one(["a", "b"][:: (-1) ** at], voter=at)
        if at > 30_000:
            ranker.learn_one(["b", "a"], voter="repeater")
        if at % 10_000 == 9999:
            sizes.append(len(ranker._learner.snapshot()))
    assert max(sizes) < min(1.01 * sizes[0], 210_000)
    assert ranker.win_probability("b", "a") < 0.505
    assert b"repeater" not in ranker.snapshot()


@pytest.mark.parametrize("junk", ["", 1.5, True, ["x"], {}])
def test_an_unusable_voter_or_home_is_ignored(junk):
    rankings, ranker = subsets(votes(SEVEN, 50), 2), ConsensusRanker()
    feed(ranker, rankings, voter=junk, home=junk)
    assert ranker.snapshot() == taught(rankings).snapshot()


@pytest.mark.parametrize("seed", range(4))
def test_a_rush_of_upsets_does_not_cut_an_item_loose_from_its_past(seed):
    rng, ranker = np.random.default_rng(seed), ConsensusRanker()
    learn_all(ranker, races(np.linspace(1.5, -1.5, 40), 9000, 2, rng))
    best, *_, worst = ranker.predict_one()
    feed(ranker, [[worst, best]] * 25)
    assert rank(ranker, worst) > 15 and rank(ranker, best) < 25


@pytest.mark.parametrize("seed", range(3))
def test_ten_accounts_cannot_fake_a_jump_that_undoes_an_items_past(seed):
    rng, ranker = np.random.default_rng(seed), ConsensusRanker()
    strengths = np.linspace(1.5, -1.5, 59)
    learn_all(ranker, races(strengths, 4500, 2, rng))
    *others, worst = ranker.predict_one()
    for vote, duel in enumerate(races(strengths, 4500, 2, rng)):
        ranker.learn_one([*map(arenas.name, duel)])
        if vote % 9 == 0:
            ranker.learn_one([worst, others[rng.integers(58)]], voter=f"account {vote % 10}")
    assert ranker.alert_count and rank(ranker, worst) > 50
