import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from support.arenas import learn_all, name, races
from tests.models.consensus.voters import SEVEN, feed, names, scores, subsets, taught, votes


@pytest.mark.parametrize(("items", "length"), [(25, 2), (25, 6), (100, 10), (60, 60)])
def test_the_alert_names_the_item_its_scores_the_onset_and_the_new_order(items, length):
    rng, ranker = np.random.default_rng(1), ConsensusRanker()
    strengths, calm = np.linspace(1.5, -1.5, items), 600 * items // length
    faller = items * 2 // 3  # too low for the tests of pairs to watch in a large field
    for step, row in enumerate(races(strengths, calm, length, rng).tolist()):
        assert ranker.learn_one(list(map(name, row)), ts=step * 1000) is None
    before = scores(ranker)
    strengths[faller] -= 1.2
    for step, row in enumerate(races(strengths, calm, length, rng).tolist(), calm):
        if change := ranker.learn_one(list(map(name, row)), ts=step * 1000):
            break
    item, then, now = change.items[0]
    assert (item, now) == (name(faller), scores(ranker)[item])
    assert then == approx(before[item], abs=0.25 if length < items else 1.5)
    assert change.after == ranker.predict_one(100)
    assert change.after.index(item) >= change.before.index(item) + items // 10
    assert change.since_events == approx(calm, rel=0.1)
    assert change.since_ts == change.since_events * 1000
    assert item in change.pairs[0][:2]


def test_a_reversal_of_duels_is_one_quick_alert():
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    strengths = rng.normal(0, 1, 25)
    learn_all(ranker, races(strengths, 10_000, 2, rng))
    ((delay, change),) = learn_all(ranker, races(-strengths, 3000, 2, rng)).items()
    assert delay < 30 and change.items and change.pairs
    assert ranker.predict_one(1) == [name(strengths.argmin())]


@pytest.mark.parametrize("spread", [0, 0.3, 1, 4, 100])
@pytest.mark.parametrize("length", [2, 8])
def test_calm_arenas_stay_quiet_whether_even_or_one_sided(spread, length):
    rng = np.random.default_rng(0)
    assert not learn_all(ConsensusRanker(), races(rng.normal(0, spread, 50), 30_000, length, rng))


@pytest.mark.parametrize("seed", [8, 29, 38])
def test_a_wide_field_does_not_seem_to_drift_while_its_spread_is_learned(seed):
    rng = np.random.default_rng([seed, 25, 2, 1])
    assert not learn_all(ConsensusRanker(), races(rng.normal(0, 3, 25), 50_000, 2, rng))


def test_an_item_that_is_either_first_or_last_raises_no_alarm():
    rng = np.random.default_rng(1)
    rows = races(np.zeros(40), 30_000, 8, rng) + 1
    rows[np.arange(len(rows)), rng.choice([0, -1], len(rows))] = 0
    assert not learn_all(ConsensusRanker(), rows)


def test_alerts_do_not_change_the_ranking():
    items = names(12)
    rankings = subsets(votes(items, 3000, 0.5) + votes(items[1:] + items[:1], 1500, 0.5), 3)
    told, untold = taught(rankings), taught(rankings, alerts=False)
    assert told.alert_count > 0 == untold.alert_count
    assert told.summary() == untold.summary()


def test_an_alert_from_pairs_names_its_items_too():
    ranker = ConsensusRanker()
    for step, ordering in enumerate(votes(SEVEN, 300, 2)):
        ranker.learn_one(ordering, ts=step**2)
    before = scores(ranker)
    (change,) = feed(ranker, votes(SEVEN[1:] + SEVEN[:1], 30, 2), ts=10**6)
    assert change.items[0][:2] == (SEVEN[0], approx(before[SEVEN[0]], abs=0.1))
    assert change.items[0].after < change.items[0].before
    assert (change.since_events, change.since_ts) == (300, 10**6)
