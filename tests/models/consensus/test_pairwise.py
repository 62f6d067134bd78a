import random
from itertools import pairwise

import choix
import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from rankdrift.models.kendall import kendall_distance
from support import arenas
from tests.models.consensus.voters import SEVEN, feed, names, scores, subsets, taught, votes

DAY = 86_400_000


def duels(items, pairs, gap):
    """Bradley-Terry results between these places, whose strengths fall by `gap` a place."""
    rng = random.Random("results")
    for a, b in pairs:
        won = rng.random() < 1 / (1 + np.exp(gap * (a - b)))
        yield [items[a], items[b]] if won else [items[b], items[a]]


def test_a_calm_stream_is_ordered_as_well_as_by_a_batch_fit():
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    strengths = rng.normal(0, 1, 60)
    arenas.learn_all(ranker, rows := arenas.races(strengths, 30_000, 2, rng))
    batch = choix.ilsr_pairwise(60, rows.tolist())
    ours, theirs = (arenas.misordered(s, strengths) for s in (arenas.scores_of(ranker, 60), batch))
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize("forgetting", ["auto", 1, 0.9, "1h"])
def test_a_ballots_own_step_never_lowers_the_winners_lead(forgetting):
    """A refit may, and without a journal there is none."""
    ranker, rng, ts = (
        ConsensusRanker(forgetting, model="pairwise", journal_ballots=0),
        random.Random(0),
        0,
    )
    for step in range(1500):
        winner, loser = sorted(
            rng.sample(range(8), 2), key=lambda i: rng.gauss(i * (-1) ** (step // 200), 2)
        )
        ts += rng.choice([0, 1000, 10**7])
        before = scores(ranker)
        ranker.learn_one([winner, loser], ts=ts, home=rng.choice([winner, loser, None]))
        winner, loser, after = str(winner), str(loser), scores(ranker)
        if winner in before and loser in before:
            assert after[winner] - after[loser] >= before[winner] - before[loser]


def test_the_side_advantage_is_learned_and_kept_out_of_the_scores():
    ranker, rng = ConsensusRanker(), random.Random(0)
    for _ in range(4000):
        pair = rng.sample("abcd", 2)
        home, away = sorted(pair) if rng.random() < 0.8 else pair  # a is at home most
        ranker.learn_one([home, away] if rng.random() < 0.7 else [away, home], home=home)
    assert ranker.win_probability("b", "c", home="b") == approx(0.7, abs=0.05)
    assert ranker.win_probability("x", "y", home="y") == approx(0.3, abs=0.04)
    assert ranker.win_probability("a", "d") == approx(0.5, abs=0.05)
    assert ranker.win_probability("x", "y", home="nobody") == 0.5


def test_a_forecast_grows_less_sure_with_time():
    ranker, rng = ConsensusRanker(), random.Random(0)
    for day in range(3000):
        pair = sorted(rng.sample(range(6), 2), key=lambda i: rng.gauss(i * (-1) ** (day // 150), 1))
        ranker.learn_one(pair, ts=day * DAY)
    best, *_, worst = ranker.predict_one()
    soon, later = (ranker.win_probability(best, worst, ts=day * DAY) for day in (3000, 3100))
    assert soon > later > 0.5


@pytest.mark.parametrize("wild", [0, 250_000_000_000_000])
@pytest.mark.parametrize("place", [0, 1, 1500])
def test_a_wild_timestamp_does_little_harm(wild, place):
    items, rng = names(10), random.Random(0)
    results = list(duels(items, (rng.sample(range(10), 2) for _ in range(2000)), 0.3))
    plain, upset = ConsensusRanker(), ConsensusRanker()
    for step, result in enumerate(results):
        plain.learn_one(result, ts=10**12 + step * 60_000)
        upset.learn_one(result, ts=wild if step == place else 10**12 + step * 60_000)
    assert scores(upset) == approx(scores(plain), abs=0.05)


def test_scores_stay_in_bounds_however_one_sided_the_results():
    ranker, strengths = ConsensusRanker(), np.array([0, 50, 100, 150])
    arenas.learn_all(ranker, arenas.races(strengths, 300_000, 2, np.random.default_rng(0)))
    assert (
        np.diff(arenas.scores_of(ranker, 4)).min() > 0 and np.ptp(arenas.scores_of(ranker, 4)) < 60
    )


def test_top_k_lists_leave_forecasts_calibrated():
    ranker, rows = (
        ConsensusRanker(model="pairwise"),
        arenas.races(np.linspace(2, -2, 10), 3000, 10, np.random.default_rng(0)),
    )
    arenas.learn_all(ranker, rows[:, :3], below=True)
    assert ranker.win_probability("m000", "m009") == approx(1 / (1 + np.exp(-4)), abs=0.02)


def test_uneven_weights_widen_the_intervals():
    items, rng = names(10), random.Random(0)
    even, uneven = ConsensusRanker(1), ConsensusRanker(1)
    for result in duels(items, (rng.sample(range(10), 2) for _ in range(3000)), 0.2):
        even.learn_one(result)
        uneven.learn_one(result, weight=rng.choice([1, 1, 1, 10]))
    widths = [np.mean([s.upper - s.lower for s in r.summary().standings]) for r in (even, uneven)]
    assert widths[1] / widths[0] == approx((103 / 4) ** 0.5 / (13 / 4), rel=0.1)  # Kish's factor


def test_a_long_ballot_keeps_its_exact_order():
    items = names(1000)
    assert taught([items] * 3, model="pairwise").predict_one() == items


def test_without_forgetting_it_is_near_the_batch_estimate():
    items, rng = names(20), random.Random(0)
    results = list(duels(items, (rng.sample(range(20), 2) for _ in range(5000)), 0.15))
    batch = choix.ilsr_pairwise(20, [tuple(map(items.index, result)) for result in results])
    online = np.array([*map(scores(taught(results, 1)).get, items)])
    assert online - online.mean() == approx(batch, abs=0.1)


def test_a_stream_of_pairs_is_right_from_the_start():
    ranker = ConsensusRanker()
    for count, pair in enumerate(pairwise(SEVEN), 1):
        ranker.learn_one(pair)
        assert (ranker.predict_one()[0], ranker.predict_one()[-1]) == (SEVEN[0], SEVEN[count])
    assert ranker.model == "pairwise"


def test_the_move_from_fborda_keeps_the_order():
    ranker = taught(votes(SEVEN, 500))
    for ranking in subsets(votes(SEVEN, 100, seed=1), 3):
        ranker.learn_one(ranking)
        assert ranker.predict_one() == SEVEN
    assert ranker.model == "pairwise"


def test_it_orders_items_that_meet_only_their_neighbours():
    items, rng = names(20), random.Random(0)
    pairs = [(a, a + 1) for a in rng.choices(range(19), k=8000)]
    assert kendall_distance(taught(duels(items, pairs, 0.4)).predict_one(), items) <= 3


def test_frequent_exposure_is_not_preference():
    items, rng = names(8), random.Random(0)
    pairs = [(5, other) for other in rng.choices([0, 1, 2, 3, 4, 6, 7], k=4000)]
    pairs += [rng.sample(range(8), 2) for _ in range(1000)]
    rng.shuffle(pairs)
    assert taught(duels(items, pairs, 0.6)).predict_one() == items


@pytest.mark.parametrize("size", [5, 12, 60])
def test_it_orders_subsets_of_any_length(size):
    items = names(80)
    ranker = taught(subsets(votes(items, 30_000 // size, 0.3), size))
    assert kendall_distance(ranker.predict_one(), items) < 32  # of 3,160 pairs


@pytest.mark.parametrize("size", [3, 50])
def test_items_that_are_always_tied_get_one_score(size):
    tied = names(size)
    found = scores(taught([["first", tied, "last"]] * 30, model="pairwise"))
    assert [found[item] for item in tied] == approx(
        [found[tied[0]]] * size, abs=1e-9 if size < 30 else 1e-3
    )
    assert found["first"] > found[tied[0]] > found["last"]


def test_top_k_lists_among_pairs_count_against_unlisted_items():
    items = names(12)
    ranker = ConsensusRanker()
    for index, ordering in enumerate(votes(items, 4000, 0.6)):
        if index % 2:
            ranker.learn_one(ordering[:3], unranked="below")
        else:
            ranker.learn_one(subsets([ordering], 2, index)[0])
    assert ranker.model == "pairwise"
    assert kendall_distance(ranker.predict_one(), items) <= 2
    ranker.learn_one(["unheard-of", *items[:2]], unranked="below")
    assert ranker.predict_one(2) == items[:2]
    feed(ranker, [items[1:4]] * 300, unranked="below")
    assert ranker.predict_one(3) == items[1:4]


def test_groups_that_never_meet_get_no_confidence_between_them():
    summary = taught([["a", "b"], ["x", "y", "z"]] * 200).summary()
    for (higher, lower), level in zip(pairwise(summary.ordering), summary.confidence, strict=True):
        assert (level == 0.5) == ((higher < "m") != (lower < "m"))
