from statistics import fmean

import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from tests.models.consensus import twins
from tests.models.consensus.voters import SEVEN, feed, names, taught, votes, with_ties

SWAPPED = [*SEVEN[:2], SEVEN[3], SEVEN[2], *SEVEN[4:]]


@pytest.mark.parametrize("shape", [list, with_ties])
def test_alarms_and_onsets_match_the_twin(shape):
    phases = [SEVEN, SWAPPED, SEVEN[::-1], SEVEN]
    rankings = shape([o for seed, phase in enumerate(phases) for o in votes(phase, 400, 1, seed)])
    ranker = ConsensusRanker()
    found = [(ranker.events, c.since_events) for r in rankings if (c := ranker.learn_one(r))]
    assert found == twins.alarms(rankings)
    assert len(found) == 3


def test_one_alert_says_what_moved_how_far_and_since_when():
    ranker = taught(votes(SEVEN, 2000))
    later = votes(SWAPPED, 2000, seed=1)
    ((end, change),) = [(ranker.events, c) for r in later if (c := ranker.learn_one(r, ts=1234))]
    ahead = [r.index(SEVEN[2]) < r.index(SEVEN[3]) for r in votes(SEVEN, 2000) + later]
    before, after = fmean(ahead[: change.since_events]), fmean(ahead[change.since_events : end])
    assert change.since_events == approx(2000, abs=15)
    assert change.before == SEVEN
    assert change.pairs[0] == (SEVEN[2], SEVEN[3], approx(before), approx(after))
    assert ranker.alert_count == 1


def test_before_is_the_old_consensus_though_the_model_has_long_moved_on():
    items = names(12)
    swapped = [items[1], items[0], *items[2:]]
    ranker, published = ConsensusRanker(0.99), [[]]
    for ordering in votes(items, 1000, 0.4) + votes(swapped, 2000, 0.4, seed=1):
        if change := ranker.learn_one(ordering):
            break
        published.append(ranker.predict_one())
    assert change.before in published[change.since_events - 64 : change.since_events + 1]
    assert change.before[0] == items[0] != ranker.predict_one()[0]


def test_a_large_change_is_reported_within_bounds():
    items = names(150)
    ranker = taught(votes(items, 100, 2))
    (change,) = feed(ranker, votes(items[::-1], 15, 2))
    moves = [abs(after - before) for *_, before, after in change.pairs]
    assert (len(change.before), len(moves)) == (100, 20)
    assert moves == sorted(moves, reverse=True)


@pytest.mark.parametrize("catalogue", [8, 300])
def test_a_new_hit_in_top_k_lists_is_reported(catalogue):
    items = names(catalogue)
    lists = [ordering[:5] for ordering in votes(items, 1100, 0.15)]
    ranker = taught(lists[:1000], unranked="below")
    changes = feed(ranker, [["hit", *top[:4]] for top in lists[1000:]], unranked="below")
    assert len(changes) == 1
    assert changes[0].pairs[0][1] == "hit"
    assert changes[0].since_events == approx(1000, abs=10)


def test_the_watch_follows_the_leaders_of_a_large_catalogue():
    ranker = taught([[f"early{i}", f"early{i + 1}"] for i in range(100)], unranked="below")
    feed(ranker, [ordering[:4] for ordering in votes(SEVEN, 500)], unranked="below")
    (change,) = feed(ranker, [o[:4] for o in votes(SEVEN[::-1], 30)], unranked="below")
    assert change.before[:4] == SEVEN[:4]


def test_a_heavy_ballot_is_one_observation():
    ranker = taught(votes(SEVEN, 500))
    assert ranker.learn_one(SEVEN[::-1], weight=1e6) is None
    assert ranker.predict_one() == SEVEN[::-1]
    assert max(ranker.summary().confidence) < 0.8


def test_stationary_streams_stay_quiet():
    assert taught(votes(SEVEN, 20_000)).alert_count == 0
    assert taught([SEVEN] * 70_000).alert_count == 0


def test_alerts_can_be_off():
    assert taught([SEVEN] * 100 + [SEVEN[::-1]] * 100, alerts=False).alert_count == 0
