import random

import pytest

from rankdrift.models.consensus import ConsensusRanker
from support import leagues
from tests.models.consensus.voters import SEVEN, ballots_of, feed, scores, subsets, taught, votes
from tests.shared_data import data_file

DAY = 86_400_000
REST = SEVEN[1:]


@pytest.mark.parametrize("length", [2, 4, 6])
def test_an_item_that_leaves_is_hidden_keeps_its_state_and_returns(length):
    ranker = taught(subsets(votes(SEVEN, 1000, 1.5), 7 if length == 6 else length))
    listed = ballots_of(ranker)[SEVEN[0]]
    feed(ranker, subsets(votes(REST, 200, 1.5), length))
    summary = ranker.summary()
    assert (summary.ordering, summary.inactive, summary.items) == (REST, 1, 7)
    assert ranker.win_probability(SEVEN[0], SEVEN[-1]) > 0.9
    ranker.learn_one([SEVEN[0], SEVEN[-1]])
    summary = ranker.summary()
    place = summary.ordering.index(SEVEN[0])
    assert place <= 1 and not summary.inactive
    assert summary.standings[place].ballots == listed + 1


@pytest.mark.parametrize("settings", [{"forgetting": 1}, {"inactive_after": "never"}])
def test_it_can_be_kept(settings):
    rankings = subsets(votes(SEVEN, 300), 2) + subsets(votes(REST, 2000), 2)
    assert SEVEN[0] in taught(rankings, **settings).predict_one()


@pytest.mark.parametrize("forgetting", ["auto", 1])
def test_a_duration_goes_by_event_time_and_survives_a_wild_one(forgetting):
    ranker = ConsensusRanker(forgetting, inactive_after="30d")

    def ranked_after(pair, day):
        ranker.learn_one(list(pair), ts=day * DAY)
        return "".join(sorted(ranker.predict_one()))

    assert [ranked_after("ab", 1), ranked_after("cd", 31)] == ["ab", "abcd"]
    assert [ranked_after("cd", 32), ranked_after("cd", 32)] == ["cd", "cd"]
    assert ranked_after("ce", 0) == "cde"
    ranked_after("ef", 10**6)
    assert [ranked_after("ce", 33), ranked_after("ef", 34)] == ["cdef", "cdef"]
    assert ranked_after("cd", 70) == "cd"
    assert [own.last_seen for own in ranker.summary().standings] == [70 * DAY] * 2


def test_neither_a_winter_nor_a_rush_on_one_pair_hides_the_field():
    ranker = ConsensusRanker()
    for day, ranking in enumerate(subsets(votes(SEVEN, 300), 2)):
        ranker.learn_one(ranking, ts=day * DAY)
    for second in range(300):
        ranker.learn_one(SEVEN[:2], ts=600 * DAY + second * 1000)
        assert ranker.summary().inactive == 0


def test_a_rare_item_stays():
    ranker, rng = ConsensusRanker(min_ballots=0), random.Random(0)
    for at in range(5000):
        ranker.learn_one(rng.sample(SEVEN, 2) if at % 60 else ["rare", rng.choice(SEVEN)])
        assert "rare" in ranker.predict_one()


def test_a_top_k_leader_fades_before_it_is_hidden():
    ranker = taught([SEVEN[:3]] * 2000, 0.999, "below")
    feed(ranker, [REST[:3]] * 100, unranked="below")
    assert ranker.predict_one(1) == SEVEN[:1]
    feed(ranker, [REST[:3]] * 4000, unranked="below")
    assert SEVEN[0] not in scores(ranker)


def test_formula_1_ranks_those_who_race():
    ballots, ranker = (
        leagues.formula_1(data_file(leagues.FORMULA_1)),
        ConsensusRanker(min_ballots=0),
    )
    for last, ballot in zip([ballots[0], *ballots], ballots, strict=False):
        ranker.learn_one(**ballot)
        assert set(last["ranking"]) <= set(ranker.predict_one())
    assert set(ranker.predict_one()) <= {d for ballot in ballots[-24:] for d in ballot["ranking"]}
    assert set(ranker.predict_one(3)) == {"max-verstappen", "lando-norris", "oscar-piastri"}
