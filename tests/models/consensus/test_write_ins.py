"""Typos, write-ins, junk and short lists, and the move from one model to the other."""

import random

import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from tests.models.consensus.voters import SEVEN, feed, names, scores, subsets, taught, votes

TEN = names(10)
JUNK = [f"junk{n}" for n in range(1000)]
FORGETTING = pytest.mark.parametrize("forgetting", ["auto", 0.99, 1])


@FORGETTING
@pytest.mark.parametrize("typo", [lambda at: "typo", lambda at: f"typo{at}"])
@pytest.mark.parametrize(
    "places", [(300, 1200, 2100), (500, 501, 502), (0, 1, 2), range(9, 3000, 30)]
)
def test_typos_neither_switch_the_model_nor_outrank_anyone(forgetting, typo, places):
    ranker = ConsensusRanker(forgetting)
    for at, ordering in enumerate(votes(TEN, 3000)):
        ranker.learn_one([typo(at), *ordering[1:]] if at in places else ordering)
        if at > 20 and at in places and at - 1 not in places:
            assert set(ranker.predict_one(10)) == set(TEN)
    assert (ranker.model, ranker.predict_one(10)) == ("fborda", TEN)


@pytest.mark.parametrize("items", [2, 10, 100])
def test_a_write_in_put_first_once_is_last_and_fades(items):
    ranker = taught([names(items)] * 200 + [["write-in", *names(items)]])
    assert ranker.predict_one() == names(items)
    assert ConsensusRanker.restore(ranker.snapshot(), min_ballots=0).predict_one()[-1] == "write-in"
    feed(ranker, [names(items)] * 50)
    assert (ranker.predict_one(), ranker.summary().inactive) == (names(items), 1)


def test_a_typo_on_every_third_ballot_does_not_switch_the_model():
    rankings = votes(TEN, 1500)
    for at, ranking in list(enumerate(rankings))[30::3]:
        ranking[at % 10] = f"typo{at}"
    ranker = taught(rankings)
    assert (ranker.model, ranker.predict_one(10)) == ("fborda", TEN)


def test_a_new_write_in_on_every_ballot_does_not_switch_the_model():
    ranker = taught([[*ordering, f"own{at}"] for at, ordering in enumerate(votes(TEN, 500))])
    assert (ranker.model, ranker.predict_one(10)) == ("fborda", TEN)


@FORGETTING
@pytest.mark.parametrize("junk", [JUNK, [JUNK], JUNK + TEN, TEN[::-1] + JUNK], ids=range(4))
@pytest.mark.parametrize("shape", ["complete", "top-k", "duels"])
def test_a_flood_of_junk_changes_no_leader(forgetting, junk, shape):
    orderings, unranked = votes(TEN, 2000, 1.5), "below" if shape == "top-k" else "unknown"
    rankings = {"complete": orderings, "top-k": [o[:5] for o in orderings]}.get(shape)
    rankings = rankings or subsets(orderings, 2)
    plain = taught(rankings, forgetting, unranked)
    ranker = taught([*rankings[:1000], junk], forgetting, unranked)
    assert not set(ranker.predict_one(3)) & set(JUNK)
    feed(ranker, rankings[1000:], unranked=unranked)
    assert (ranker.model, ranker.predict_one(3)) == (plain.model, plain.predict_one(3))
    assert ranker.summary().inactive >= 1000 * (forgetting != 1)


@pytest.mark.parametrize("model", ["fborda", "pairwise"])
def test_a_flood_may_fill_the_catalogue(model):
    ranker = taught([TEN[:3]] * 20, unranked="below", model=model, max_items=30)
    ranker.learn_one(TEN[:2] + JUNK, unranked="below")
    assert ranker.predict_one() == TEN[:2]


@FORGETTING
def test_junk_as_the_first_ballot_sinks(forgetting):
    ranker = taught([JUNK, *votes(TEN, 200)], forgetting)
    assert (ranker.model, ranker.predict_one(10)) == ("fborda", TEN)


@pytest.mark.parametrize("forgetting", [1, 0.9])
@pytest.mark.parametrize("full", ["below", "unknown"])
@pytest.mark.parametrize("seed", range(5))
def test_a_short_list_scores_as_its_twin_with_the_rest_tied_last(forgetting, full, seed):
    rng, short, twin = random.Random(seed), ConsensusRanker(forgetting), ConsensusRanker(forgetting)
    for at, ordering in enumerate(votes(SEVEN, 60, 0.2, seed)):
        # The first ballots know neither all the items nor how long a ballot can be.
        length = 7 if at == 8 else rng.randint(1, 3 if at < 8 else 7)
        short.learn_one(ordering[:length], unranked=full if length == 7 else "below")
        twin.learn_one([*ordering[:length], *[ordering[length:]] * (length < 7)])
    assert scores(short) == approx(scores(twin))


def test_self_tuning_treats_twins_alike():
    rng, short, twin = random.Random(0), ConsensusRanker(), ConsensusRanker()
    for at, ordering in enumerate(votes(SEVEN, 200, 0.5) + votes(SEVEN[::-1], 30, 0.5)):
        length = rng.randint(1, 7) if at else 7
        short.learn_one(ordering[:length], unranked="below")
        twin.learn_one([*ordering[:length], *[ordering[length:]] * (length < 7)])
    assert scores(short) == approx(scores(twin))


def test_a_first_choice_is_worth_the_same_however_short_its_ballot():
    lists = [["lone"], ["first", "a", "b", "c"], ["d", "e", "f", "g"]]
    ranker = taught([["h", "i", "j", "k"], *lists], 1, "below")
    lone_list_floor = (4 - 1) / 2  # what the lone ballot gave to everyone else
    assert scores(ranker)["lone"] == scores(ranker)["first"] - lone_list_floor / 4 == 1


def test_one_win_before_the_switch_is_worth_one_win():
    races = "Oak Box Bay", "Oak Fir Yew Ivy", "Ash Box Oak Fir", "Box Bay Fir", "Yew Ivy Box"
    rankings = [race.split() for race in races] + [[w, "Ash"] for w in ("Oak", "Box", "Yew", "Fir")]
    ranker = ConsensusRanker()
    for ranking in rankings:
        ranker.learn_one(ranking)
        assert ranker.model == "fborda" or max(map(abs, scores(ranker).values())) < 1.5
    assert 2 <= ranker.predict_one().index("Ash") <= 5


@pytest.mark.parametrize("ballots", [1, 3, 20, 500])
@pytest.mark.parametrize("theta", [0.2, 1, 5])
def test_a_switch_inflates_neither_scores_nor_confidence(ballots, theta):
    rankings = votes(SEVEN, ballots, theta)
    old, native = taught(rankings), taught(rankings, model="pairwise")
    new = ConsensusRanker.restore(old.snapshot(), model="pairwise")
    best, *_, worst = old.predict_one()
    assert new.predict_one() == old.predict_one()
    for sureness in (
        lambda r: r.win_probability(best, worst),
        lambda r: np.mean(r.summary().confidence),
    ):
        assert sureness(new) <= max(sureness(old), sureness(native)) + 0.06


@pytest.mark.parametrize("duels", ["bc bc bc ab", "ab bc ac ab bc", "bc ac ac ab ab ab"])
def test_a_third_player_is_no_write_in(duels):
    assert taught(map(list, duels.split())).predict_one() == ["a", "b", "c"]


def test_the_last_win_keeps_the_winner_first():
    results = (
        "cd df de de ae be bd bf be bc ac af fc ef ad de af fc cf ae db af ce af ca bd bf bf af"
    )
    assert taught(map(list, results.split())).predict_one(1) == ["a"]
