import random

import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from tests.models.consensus import twins
from tests.models.consensus.voters import SEVEN, scores, votes

HOUR = 3_600_000
NOW = 1_700_000_000_000
FAR_FUTURE = 250_000_000_000_000
BOTH = pytest.mark.parametrize("model", ["fborda", "pairwise"])


def timed(ballots, model="auto", unranked="unknown"):
    ranker = ConsensusRanker("1h", model=model)
    for ranking, ts in ballots:
        ranker.learn_one(ranking, ts=ts, unranked=unranked)
    return ranker


def by_formula(ballots):
    latest = max(ts for _, ts in ballots)
    weighed = [(twins.borda_points(r), 0.5 ** ((latest - ts) / HOUR)) for r, ts in ballots]
    total = sum(weight for _, weight in weighed)
    items = {item for points, _ in weighed for item in points}
    return {item: sum(p.get(item, 0) * w for p, w in weighed) / total for item in items}


def each_minute(rankings, start):
    return [(ranking, start + 60_000 * index) for index, ranking in enumerate(rankings)]


@pytest.mark.parametrize("top", [None, 2])
def test_late_ballots_count_as_if_they_had_come_in_order(top):
    rng = random.Random(0)
    ballots = each_minute([ordering[:top] for ordering in votes(SEVEN, 300)], NOW)
    ballots = [(ranking, ts - rng.randrange(3 * HOUR)) for ranking, ts in ballots]
    ballots.insert(200, (SEVEN[::-1][:top], NOW - 10 * HOUR))
    ranker = timed(ballots, unranked="below" if top else "unknown")
    assert scores(ranker) == approx(by_formula(ballots))
    assert ranker.summary().rho is None


@pytest.mark.parametrize("hours", [6, 60])
def test_a_real_gap_is_honoured_exactly_from_its_second_ballot(hours):
    ballots = each_minute(votes(SEVEN, 100), NOW)
    ballots += each_minute(votes(SEVEN[::-1], 2), ballots[-1][1] + hours * HOUR)
    assert scores(timed(ballots)) == approx(by_formula(ballots))
    assert timed(ballots).events == 102


@pytest.mark.parametrize("hours", [70, 100_000])
def test_a_far_gap_is_honoured_exactly_from_its_twentieth_ballot_even_across_a_restore(hours):
    ballots = each_minute(votes(SEVEN, 100), NOW)
    ballots += [(ranking, ballots[-1][1] + hours * HOUR) for ranking in votes(SEVEN[::-1], 20)]
    ranker = ConsensusRanker.restore(timed(ballots[:110]).snapshot())
    ranker.learn_many({"ranking": ranking, "ts": ts} for ranking, ts in ballots[110:])
    assert scores(ranker) == approx(by_formula(ballots))
    assert ranker.snapshot() == timed(ballots).snapshot()


@BOTH
@pytest.mark.parametrize("wild", [FAR_FUTURE, NOW + 100 * HOUR])
@pytest.mark.parametrize("count", [2, 19])
def test_a_run_of_far_future_timestamps_leaves_the_memory(model, wild, count):
    past = each_minute([SEVEN] * 100, NOW)
    ranker = timed(past + each_minute([SEVEN[::-1]] * count, wild), model)
    assert scores(ranker) == approx(
        scores(timed(past + [(SEVEN[::-1], past[-1][1])] * count, model))
    )


@BOTH
def test_a_gap_clears_either_model(model):
    ballots = each_minute([SEVEN] * 500, NOW) + each_minute([SEVEN[::-1]] * 30, NOW + 1000 * HOUR)
    assert timed(ballots, model).predict_one() == SEVEN[::-1]


@BOTH
@pytest.mark.parametrize("wild", [FAR_FUTURE, 0])
@pytest.mark.parametrize("place", [0, 1, 2, 99])
def test_one_wild_timestamp_neither_wipes_nor_freezes_the_memory(model, wild, place):
    ballots = each_minute([SEVEN] * 100 + [SEVEN[::-1]] * 300, NOW)
    ballots[place] = SEVEN, wild
    assert timed(ballots[:100], model).summary().effective_events > 80
    assert timed(ballots[:105], model).predict_one() == SEVEN
    assert timed(ballots, model).predict_one() == SEVEN[::-1]


def test_the_clock_comes_back_after_a_run_of_wild_timestamps():
    ballots = each_minute([SEVEN] * 10, FAR_FUTURE) + each_minute([SEVEN[::-1]] * 50, NOW)
    assert timed(ballots).predict_one() == SEVEN[::-1]


def test_a_half_life_needs_times():
    ranker = ConsensusRanker("7d")
    assert ranker.needs_time
    with pytest.raises(ValueError, match="half-life needs"):
        ranker.learn_one(SEVEN)
