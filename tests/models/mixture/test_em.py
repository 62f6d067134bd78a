from itertools import permutations

import numpy as np
import pytest

from rankdrift.models.mixture import Prior
from rankdrift.models.mixture.em import PreciseMixture, climb, expect, step
from rankdrift.models.mixture.information import find_mode, information
from support.mixtures import draw, log_probability, table_of
from tests.models.mixture import reference
from tests.models.mixture.reference import messy_rankings, random_point


def prior_of(camps, items):
    return Prior().pseudo_counts(camps, [str(item) for item in range(items)])


def probability(rankings, strengths, below=False):
    point = PreciseMixture(np.ones(1), np.array([strengths]) / sum(strengths))
    return np.exp(expect(table_of(rankings, len(strengths), below), point).log_likelihoods.sum())


def test_the_papers_first_example():
    a, b, c, d = strengths = 1.0, 2.0, 3.0, 5.0
    first = b / (b + d + c + a) * d / (d + c + a) * c / (c + a)
    second = b / (b + a + c) * a / (a + c)
    assert probability([[1, 3, 2, 0], [1, 0, 2]], strengths) == pytest.approx(first * second)


def test_a_top_k_list_has_the_probability_of_all_its_completions():
    strengths = np.array([1.0, 2, 3, 5, 8])
    completions = np.array([(3, 0, *rest) for rest in permutations([1, 2, 4])])
    exact = np.exp(log_probability(strengths[completions])).sum()
    assert probability([[3, 0]], strengths, below=True) == pytest.approx(exact)


@pytest.mark.parametrize(("tied", "error"), [((2, 2, 2), 1e-12), ((2, 2.5, 3), 0.03)])
def test_a_tie_has_about_the_probability_of_all_its_orders(tied, error):
    strengths = np.array([5.0, *tied, 1, 4])
    orders = np.array([(0, *middle, 5, 4) for middle in permutations([1, 2, 3])])
    exact = np.exp(log_probability(strengths[orders])).sum()
    assert probability([[0, [1, 2, 3], 5, 4]], strengths) == pytest.approx(exact, rel=error)


def test_a_step_matches_the_plain_twin():
    rankings, prior, point = messy_rankings(150, 6), prior_of(3, 6), random_point(3, 6)
    objective, logs = step(table_of(rankings, 6), prior, point)
    assert objective == pytest.approx(reference.log_posterior(rankings, prior, point), rel=1e-12)
    np.testing.assert_allclose(logs, reference.em_step(rankings, prior, point).logs, atol=1e-12)


def test_probabilities_too_small_for_a_float_keep_their_logs():
    ranking, slope = list(range(100)), np.linspace(0, 30, 101)
    point = PreciseMixture.from_logs(np.array([slope, slope * 0.999]))
    (computed,) = expect(table_of([ranking], 100), point).log_likelihoods
    assert computed == pytest.approx(reference.log_likelihood(ranking, point))
    assert computed < -1000


def test_acceleration_never_lowers_the_posterior():
    table, prior, start = table_of(draw(200), 8), prior_of(4, 8), random_point(4, 8)
    objectives = [climb(table, prior, start, 0, steps)[0] for steps in range(30)]
    assert np.diff(objectives).min() > -1e-9
    assert objectives[-1] > objectives[0] + 10


@pytest.mark.parametrize("camps", [1, 2])
def test_information_matches_numerical_derivatives(camps):
    rankings, prior, point = messy_rankings(12, 5), prior_of(camps, 5), random_point(camps, 5)
    local = information(table_of(rankings, 5), prior, point)
    nudges = 1e-4 * np.eye(camps * 6).reshape(-1, camps, 6)

    def slopes(function):
        ends = [
            [function(PreciseMixture.from_logs(point.logs + s * n)) for n in nudges]
            for s in (1, -1)
        ]
        return np.subtract(*ends) / 2e-4

    gradient = slopes(lambda at: reference.log_posterior(rankings, prior, at))
    np.testing.assert_allclose(local.gradient, gradient, atol=1e-6)
    hessian = slopes(lambda at: information(table_of(rankings, 5), prior, at).gradient)
    scales = np.array([np.eye(camps + 1)[[camp] * 5 + [-1]] for camp in range(camps)])
    scales = scales.reshape(-1, camps + 1)
    pins = scales / scales.sum(axis=0) @ scales.T
    np.testing.assert_allclose(local.curvature - pins, -hessian, atol=1e-6)
    scores = slopes(lambda at: [reference.log_likelihood(ranking, at) for ranking in rankings])
    np.testing.assert_allclose(local.scatter, scores @ scores.T, atol=1e-6)


def test_the_mode_is_not_the_saddle_where_all_camps_are_equal():
    equal = PreciseMixture.from_logs(np.zeros((2, 9)))
    mode = find_mode(table_of(draw(500), 8), prior_of(2, 8), equal)
    assert mode.converged
    assert sorted(mode.point.strengths.argmin(axis=1)) == [0, 7]
