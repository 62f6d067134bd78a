import json
import math
import pickle
from dataclasses import replace
from itertools import pairwise

import choix
import numpy as np
import pytest

from rankdrift.files import read_events
from rankdrift.models.mixture import MixtureError, Prior, fit_mixture
from rankdrift.models.mixture.identity import warm_start
from rankdrift.models.mixture.information import find_mode
from support.coverage import score_fits, shares
from support.mixtures import PAPER_STRENGTHS, draw, random_strengths, subsets, table_of
from tests.shared_data import data_file

pytestmark = pytest.mark.filterwarnings("ignore:.*unranked:UserWarning")

FLAT = Prior(shape=(1 + 1e-12, 1 + 1e-12))
THREE = np.vstack([PAPER_STRENGTHS, np.array([1, 9, 1, 9, 1, 9, 1, 9]) / 40])


def estimates(camp):
    return [camp.strengths[item].estimate for item in sorted(camp.strengths)]


def assert_finite(fit):
    assert math.isfinite(fit.log_likelihood)
    for camp in fit.components:
        for estimate, lower, upper in (camp.weight, *camp.strengths.values()):
            assert 0 <= lower <= estimate <= upper <= 1


def test_one_camp_matches_choix():
    rankings = subsets(draw(400, 0, random_strengths(1, 8), [1]), 4)
    theirs = np.exp(choix.ilsr_rankings(8, rankings, tol=1e-12))
    (camp,) = fit_mixture(rankings, 1, prior=FLAT).components
    np.testing.assert_allclose(estimates(camp), theirs / theirs.sum(), rtol=1e-8)


def test_dublin_west_as_top_k_lists():
    path = data_file("preflib/00001-00000002.soi")
    events = read_events(path, warn=lambda _: None)
    rankings = [json.loads(event.record.value)["ranking"] for event in events]
    fit = fit_mixture(rankings, 1, unranked="below", prior=FLAT)
    names = [
        line.split(": ")[1].strip() for line in path.read_text().splitlines() if "E NAME " in line
    ]
    strengths = [round(fit.components[0].strengths[name].estimate, 3) for name in names]
    assert strengths == [0.071, 0.163, 0.111, 0.156, 0.180, 0.061, 0.115, 0.022, 0.120]
    assert fit.log_likelihood == pytest.approx(-224071.8, abs=0.05)


def test_the_papers_scenario_is_covered_with_few_errors_and_abstentions():
    coverage, wrong, abstained = shares(score_fits(500, seeds=15))
    assert coverage >= 0.95 and wrong <= 0.005 and abstained <= 0.35


def test_intervals_are_no_wider_than_their_confidence_needs():
    coverage, _, _ = shares(score_fits(1000, seeds=15, confidence=0.5, simultaneous=False))
    assert 0.45 < coverage < 0.7


def test_truly_equal_items_are_not_ordered():
    fits = [fit_mixture(draw(2000, seed, np.ones((1, 6)), [1]), 1) for seed in range(20)]
    assert sum(not fit.vacuous for fit in fits) <= 2


def test_the_prior_range_matches_refits_at_the_corners_of_the_set(monkeypatch):
    monkeypatch.setattr("statistics.NormalDist.inv_cdf", lambda *_: 0.0)  # no sampling error
    prior = Prior(shape=(1.5, 2.5), alpha=[(0.5, 0.9), (0.1, 0.5)], concentration=10)
    camps = fit_mixture(draw(300), prior=prior).components
    table, centre = table_of(draw(300), 8), prior.pseudo_counts(2, list("01234567"))
    start = warm_start(camps, list("01234567"))

    def weight(wins, members):
        one = replace(centre, wins=wins, members=np.array(members, float))
        return find_mode(table, one, start).point.weights[0]

    nudges = 0.1 * np.eye(16).reshape(16, 2, 8)
    rises = [weight(1 + nudge, [6, 2]) > camps[0].weight.estimate for nudge in nudges]
    corner = np.where(rises, 0.5, -0.5).reshape(2, 8)
    reached = weight(1 - corner, [4, 4]), weight(1 + corner, [8, 0])
    np.testing.assert_allclose(camps[0].weight[1:], reached, atol=0.0005)
    assert reached[1] - reached[0] > 0.025


@pytest.mark.filterwarnings("ignore:the fit knows nothing")
def test_membership_intervals_cover_the_true_probability():
    truth = 0.6 * (8 / 18 * 6 / 10) / (0.6 * (8 / 18 * 6 / 10) + 0.4 * (1 / 9 * 3 / 8))
    fits = [fit_mixture(draw(1000, seed), 2, simultaneous=False) for seed in range(10)]
    bounds = np.array([fit.membership([0, "unheard of", 2, 4])[1] for fit in fits])
    assert ((bounds[:, 1] < truth) & (truth < bounds[:, 2])).sum() >= 9
    assert (bounds[:, 2] - bounds[:, 1]).max() < 0.1
    assert fits[0].membership(["x", 0]) == {camp.id: camp.weight for camp in fits[0].components}


def test_weights_shift_the_fit_but_add_no_evidence():
    rankings = [["a", "b"]] * 30 + [["b", "a"]] * 10
    plain = fit_mixture(rankings, 1, prior=FLAT).components[0].strengths["a"]
    heavy = fit_mixture(rankings, 1, prior=FLAT, weights=[1000] * 40).components[0].strengths["a"]
    assert heavy == pytest.approx(plain)
    evened = fit_mixture(rankings, 1, prior=FLAT, weights=[1] * 30 + [3] * 10)
    assert estimates(evened.components[0]) == pytest.approx([0.5, 0.5])
    assert fit_mixture(rankings, 1, weights=[1e6] + [1] * 39).vacuous


def test_the_number_of_camps_follows_the_population_and_ids_follow_the_camps():
    def refit(weights, seed, previous):
        fit = fit_mixture(draw(1500, seed, THREE, weights), previous=previous, held_out=True)
        assert fit.held_out_log_likelihood == pytest.approx(fit.log_likelihood / 1500, abs=0.2)
        gaps = [np.abs(THREE - estimates(camp)).sum(axis=1) for camp in fit.components]
        return fit, {int(gap.argmin()): c.id for gap, c in zip(gaps, fit.components, strict=True)}

    fit = None
    for seed, (weights, ids) in enumerate(
        [
            ([1, 0, 0], {0: 1}),
            ([0.3, 0.7, 0], {0: 1, 1: 2}),
            ([0.4, 0.15, 0.45], {0: 1, 1: 2, 2: 3}),
            ([0, 0.6, 0.4], {1: 2, 2: 3}),
            ([0.5, 0.5, 0], {0: 4, 1: 2}),
        ]
    ):
        fit, found = refit(weights, seed, fit)
        assert found == ids
        assert len(fit.components) == len(ids)


def test_a_box_on_alpha_finds_the_camp_that_suits_it():
    prior = Prior(alpha=[(0.2, 0.3), (0.7, 0.8)], concentration=20)
    for seed in range(4):
        assert fit_mixture(draw(300), prior=prior, seed=seed).components[0].id == 2


def test_above_the_item_limit_the_most_ranked_are_fitted():
    rankings = [[*ranking, f"rare{n}"] for n, ranking in enumerate(draw(100))]
    fit = fit_mixture([*rankings, ["rare1", "rare2"]], 2, max_items=8)
    assert fit.items == list("01234567") and fit.rankings == 100
    assert fit.notes[0] == "Fitted the 8 most ranked of 108 items."
    assert "Left out 1 " in fit.notes[1]
    assert fit.components == fit_mixture(draw(100), 2).components


@pytest.mark.parametrize("method", ["robust", "interval-em"])
@pytest.mark.parametrize(("count", "camps"), [(1, "auto"), (3, "auto"), (2, 2), (6, 5)])
def test_a_few_ballots_assert_nothing(count, camps, method):
    fit = fit_mixture(draw(count), camps, method=method)
    assert_finite(fit)
    assert fit.vacuous and fit.abstained == 1


def test_an_item_that_always_wins_has_a_finite_strength():
    fit = fit_mixture([["best", *ranking] for ranking in draw(500, 0, np.ones((1, 4)), [1])])
    assert_finite(fit)
    assert fit.components[0].asserted() == {("best", item) for item in "0123"}


def test_an_item_that_is_never_compared_is_never_ordered():
    fit = fit_mixture([["a", "b"]] * 5000 + [["alone"]])
    assert_finite(fit)
    assert fit.components[0].asserted() == {("a", "b")}


@pytest.mark.parametrize(("items", "camps"), [(2, "auto"), (10, "auto"), (50, "auto"), (5, 3)])
def test_identical_ballots_give_their_order_to_one_camp(items, camps):
    ordering = [str(item) for item in range(items)]
    fit = fit_mixture([ordering] * 1000, camps)
    assert_finite(fit)
    assert fit.components[0].preferred == list(pairwise(ordering))
    assert [camp.preferred for camp in fit.components[1:]] == ([[], []] if camps == 3 else [])


def test_strengths_beyond_a_floats_range_are_reported_unconverged():
    fit = fit_mixture([list(range(50))] * 30_000, 1)
    assert_finite(fit)
    assert fit.vacuous and not fit.converged and "did not converge" in fit.notes[0]


def test_disconnected_subsets_are_ordered_only_within_themselves():
    fit = fit_mixture([["a", "b"], ["c", "d"]] * 20_000)
    assert_finite(fit)
    assert fit.components[0].asserted() == {("a", "b"), ("c", "d")}
    assert "4 of the pairs" in fit.notes[-1]


@pytest.mark.parametrize(
    ("rankings", "options", "cause"),
    [
        ([], {}, "nothing to fit"),
        ([["a"], [["a", "b"]]], {}, "nothing to fit"),
        ([["a", "b"]], {"components": 2}, "2 camps need"),
        ([["a", "b"], [1, "1"]], {}, "index 1 lists an item more than once"),
        ([["a", "b"]], {"weights": [1, 2]}, "one value for each"),
        ([["a", "b"]], {"weights": [math.nan]}, "`weight` must be from"),
        ([["a", "b"]], {"components": 0}, "components must be"),
        ([["a", "b"]], {"method": "em"}, "method must be"),
        ([["a", "b"]], {"unranked": "last"}, "`unranked` must be"),
        ([["a", "b"]] * 2, {"weights": [1, 2e6]}, "`weight` must be from"),
        ([["a", "b"]], {"components": 3, "prior": Prior(alpha=[(0.5, 0.5)] * 2)}, "for 2 camps"),
    ],
)
def test_what_cannot_be_fitted_gets_a_reason(rankings, options, cause):
    with pytest.raises(MixtureError, match=cause):
        fit_mixture(rankings, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (1, 2)}, "1 < lower"),
        ({"item_shapes": [{"a": (3, 2)}]}, "lower ≤ upper"),
        ({"alpha": [(0.1, 0.5), (0.5, 0.9)], "concentration": 5}, "at least 1"),
        ({"alpha": [(0.6, 0.7), (0.6, 0.7)]}, "sum to 1"),
    ],
)
def test_priors_that_could_turn_an_estimate_negative_are_refused(options, cause):
    with pytest.raises(MixtureError, match=cause):
        Prior(**options)


def test_a_vacuous_fit_can_be_pickled():
    fit = fit_mixture([list("abc")] * 4, 2, voters=[1, 1, 2, 2])
    assert fit.vacuous
    assert pickle.loads(pickle.dumps(fit)).membership(list("abc")) == fit.membership(list("abc"))


def test_an_empty_id_is_refused_without_ties_too():
    with pytest.raises(ValueError, match="An item id is empty"):
        fit_mixture([["a", ""]])
