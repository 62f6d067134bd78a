from itertools import islice, pairwise

import numpy as np
import pytest

from rankdrift.models.kendall import kendall_distance
from rankdrift.models.mallows import Mallows, paper_theta
from rankdrift_producers.scenarios import (
    item_names,
    label_examples,
    mallows_ballots,
    mixture_ballots,
)


def take(source, count):
    return list(islice(source, count))


@pytest.mark.parametrize("scenario", [mallows_ballots, label_examples, mixture_ballots])
def test_the_seed_fixes_the_stream(scenario):
    assert take(scenario(seed=4), 250) == take(scenario(seed=4), 250) != take(scenario(seed=5), 250)


def test_gradual_drift_reverses_the_order_one_swap_at_a_time_and_returns():
    ballots = take(mallows_ballots(), 4400)
    steps = [kendall_distance(a.truth, b.truth) for a, b in pairwise(ballots)]
    assert steps == [int(i % 100 == 0) for i in range(1, 4400)]
    assert ballots[0].truth == ballots[2100].truth[::-1] == ballots[4200].truth
    distances = [kendall_distance(ballot.ranking, ballot.truth) for ballot in ballots]
    assert np.mean(distances) == pytest.approx(21 / 2 / 3, abs=0.1)


def test_abrupt_drift_reverses_and_none_holds_still():
    truths = [ballot.truth for ballot in take(mallows_ballots(drift="abrupt", every=2), 6)]
    assert truths == [truths[0]] * 2 + [truths[0][::-1]] * 2 + [truths[0]] * 2
    assert len({tuple(b.truth) for b in take(mallows_ballots(drift="none", every=1), 50)}) == 1


def test_spread_drift_changes_theta_alone():
    ballots = take(mallows_ballots(drift="spread", every=1000), 2000)
    fits = [Mallows.fit(b.ranking for b in half) for half in (ballots[:1000], ballots[1000:])]
    assert fits[0].consensus == fits[1].consensus == ballots[-1].truth
    assert [fit.theta for fit in fits] == pytest.approx([paper_theta(7), paper_theta(7) / 2], 0.06)


def test_each_population_has_its_own_features_and_consensus():
    examples = take(label_examples(drift="none"), 2000)
    groups = {}
    for example in examples:
        groups.setdefault(tuple(example.truth), []).append(example.features)
    low, high = sorted(map(np.array, groups.values()), key=np.mean)
    assert [*low.mean(axis=0), *high.mean(axis=0)] == pytest.approx([0, 0, 1, 1], abs=0.04)
    assert [*low.var(axis=0), *high.var(axis=0)] == pytest.approx([0.1] * 4, abs=0.015)
    assert len(low) == pytest.approx(1000, abs=70)


def test_the_mixture_has_the_exact_plackett_luce_probabilities():
    rankings = ["".join(ballot.ranking) for ballot in take(mixture_ballots(3), 10_000)]
    likeliest, least = 3 / 6 * 2 / 3, 1 / 6 * 2 / 5
    assert rankings.count("ABC") / 1e4 == pytest.approx(0.6 * likeliest + 0.4 * least, abs=0.012)
    assert rankings.count("CBA") / 1e4 == pytest.approx(0.4 * likeliest + 0.6 * least, abs=0.012)


def test_item_names_go_on_past_z():
    assert item_names(1000)[25:28] == ["Z", "AA", "AB"]


@pytest.mark.parametrize(
    "options", [{"items": 1}, {"items": ["a", "a"]}, {"every": 0}, {"drift": "slow"}, {"theta": -1}]
)
def test_bad_arguments_fail_at_once(options):
    for scenario in mallows_ballots, label_examples:
        with pytest.raises(ValueError, match=next(iter(options))):
            scenario(**options)
