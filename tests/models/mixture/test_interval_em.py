from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from rankdrift.models.mixture import MixtureError, Prior, fit_mixture, interval_em
from rankdrift.models.mixture.box_bounds import log_probability_bounds
from support.mixtures import draw, log_probability, scipy_bound, table_of
from tests.models.mixture import reference

EXACT = 1e-9
RANKS = range(8, 0, -1), range(1, 9)


def random_boxes(count, most_items, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        items = rng.integers(2, most_items + 1)
        lower = np.exp(rng.normal(scale=rng.choice([0.1, 1, 4]), size=items))
        widths = rng.exponential(rng.choice([1e-6, 0.2, 1, 4]), items) * (rng.random(items) > 0.1)
        yield lower, lower * np.exp(widths)


def bounds_of(lower, upper):
    return log_probability_bounds(table_of([list(range(len(lower)))], len(lower)), lower, upper)[
        :, 0
    ]


def ranked_prior(scale=30, spread=0.1, **others):
    """As in the paper: shapes that follow each camp's order."""
    shapes = [
        {
            k: (1 + scale * r * (1 - spread), 1 + scale * r * (1 + spread))
            for k, r in enumerate(ranks)
        }
        for ranks in RANKS
    ]
    return Prior(item_shapes=shapes, **{"concentration": 5, "alpha": [(0.5, 0.5)] * 2} | others)


def test_the_least_probability_matches_vertex_enumeration():
    for lower, upper in random_boxes(1000, 11, seed=1):
        corners = (np.arange(2 ** len(lower))[:, None] >> np.arange(len(lower))) & 1
        least = log_probability(np.where(corners, upper, lower)).min()
        assert bounds_of(lower, upper)[0] == pytest.approx(least, abs=EXACT)


def test_the_greatest_probability_matches_scipy():
    for lower, upper in random_boxes(300, 12, seed=2):
        greatest = scipy_bound(lower, upper, -1, ftol=0, gtol=1e-13)
        assert bounds_of(lower, upper)[1] == pytest.approx(greatest, abs=EXACT)


def test_bounds_of_long_rankings_are_no_worse_than_a_local_optimiser():
    for lower, upper in random_boxes(30, 200, seed=3):
        least, greatest = bounds_of(lower, upper)
        assert -np.inf < least <= scipy_bound(lower, upper, 1) + EXACT
        assert 0 >= greatest >= scipy_bound(lower, upper, -1) - EXACT


def test_the_next_strengths_match_enumeration_of_the_memberships():
    rng = np.random.default_rng(4)
    rankings = [[0, 1, 2, 3], [3, 1], [2, 0, 3], [1, 0], [3, 2, 1, 0], [0, 2, 1]]
    table, prior = table_of(rankings, 4), Prior().pseudo_counts(2, list("0123"))
    shares, strengths = (
        np.sort(rng.random((2, 6, 2)), axis=0),
        np.sort(rng.random((2, 2, 4)), axis=0),
    )
    following = interval_em.maximise(table, prior, shares, strengths)[1]
    in_play, won = zip(*(reference.stages(ranking, 4) for ranking in rankings), strict=True)
    for side, camp in product(range(2), range(2)):
        exposure = np.array([1 / (stage @ strengths[side, camp]) @ stage for stage in in_play])
        corners = np.array(list(product(*shares[:, :, camp].T)))
        wins = (prior.wins_lower, prior.wins_upper)[side][camp] + corners @ np.array(won)
        ratios = wins / (prior.wins[camp].sum() + corners @ exposure)
        expected = ratios.max(axis=0) if side else ratios.min(axis=0)
        np.testing.assert_allclose(following[side, camp], expected, rtol=1e-12)


def test_on_scarce_data_the_boxes_hold_the_fit_under_any_prior_of_the_set():
    rankings, rng = draw(50), np.random.default_rng(5)
    prior = ranked_prior(alpha=[(0.5, 0.7), (0.3, 0.5)])
    fit = fit_mixture(rankings, method="interval-em", prior=prior)
    assert fit.converged and not fit.vacuous
    assert 0.4 < fit.components[0].weight.lower < fit.components[0].weight.upper < 0.7
    for alpha in rng.uniform(0.5, 0.7, 8):
        shapes = [{k: (rng.choice(box),) * 2 for k, box in c.items()} for c in prior.item_shapes]
        one = replace(prior, item_shapes=shapes, alpha=[(alpha, alpha), (1 - alpha, 1 - alpha)])
        precise = fit_mixture(rankings, prior=one)
        for camp in precise.components:
            box = next(other for other in fit.components if other.id == camp.id)
            assert box.weight.lower <= camp.weight.estimate <= box.weight.upper
            unit = sum(shape - 1 for shape, _ in shapes[camp.id - 1].values()) / (30 * 36)
            for item, (_, lower, upper) in box.strengths.items():
                assert lower <= camp.strengths[item].estimate * unit <= upper
            _, lower, upper = fit.membership([2, 0, 5])[camp.id]
            assert 0 < lower <= precise.membership([2, 0, 5])[camp.id].estimate <= upper < 1


@pytest.mark.parametrize(
    ("dominance", "rule"),
    [
        ("interval", lambda a, b: a.lower > b.upper),
        ("endpoints", lambda a, b: a.lower > b.lower and a.upper > b.upper),
    ],
)
def test_each_dominance_rule_asserts_just_what_the_intervals_show(dominance, rule):
    fit = fit_mixture(draw(50), method="interval-em", prior=ranked_prior(), dominance=dominance)
    for camp in fit.components:
        pairs = product(camp.strengths.items(), repeat=2)
        assert camp.asserted() == {(a, b) for (a, x), (b, y) in pairs if rule(x, y)}
    assert (fit.abstained > 0) == (dominance == "interval")


@pytest.mark.parametrize("prior", [ranked_prior(10, 0.15), ranked_prior(10, 1e-9), Prior()])
def test_on_plentiful_data_even_a_tiny_box_is_reported_vacuous(prior):
    fit = fit_mixture(draw(500), 2, method="interval-em", prior=prior, dominance="endpoints")
    assert fit.vacuous and not fit.converged
    assert [camp.weight[1:] for camp in fit.components] == [(0, 1), (0, 1)]
    assert "robust" in fit.notes[0]


def test_boxes_that_still_grow_are_not_called_converged(monkeypatch):
    monkeypatch.setattr(interval_em, "_ITERATIONS", 3)
    fit = fit_mixture(draw(50), method="interval-em", prior=ranked_prior())
    assert fit.vacuous and not fit.converged


def test_a_precise_prior_gives_the_precise_fit():
    fit = fit_mixture(draw(500), method="interval-em", prior=ranked_prior(spread=0))
    assert fit.converged and fit.abstained == 0
    assert all(camp.weight.lower == camp.weight.upper for camp in fit.components)


def test_one_camps_bounds_are_the_limit_of_the_iteration():
    rankings, prior = draw(10), Prior(shape=(5, 6))
    (camp,) = fit_mixture(rankings, 1, method="interval-em", prior=prior).components
    table, counts = table_of(rankings, 8), prior.pseudo_counts(1, list("01234567"))
    strengths = np.full((2, 1, 8), 1 / 8)
    for _ in range(300):
        strengths = interval_em.maximise(table, counts, np.ones((2, 10, 1)), strengths)[1]
    published = [camp.strengths[item][1:] for item in "01234567"]
    np.testing.assert_allclose(published, strengths[:, 0].T, rtol=1e-6)


@pytest.mark.parametrize(("odd", "unranked"), [([0, 1], "below"), ([0, [1, 2]], "unknown")])
def test_top_k_lists_and_ties_are_refused(odd, unranked):
    with pytest.raises(MixtureError, match="top-k lists or ties"):
        fit_mixture([*draw(20), odd], 2, method="interval-em", unranked=unranked)
