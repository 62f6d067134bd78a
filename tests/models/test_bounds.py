import math
from itertools import permutations

import numpy as np
import pytest

from rankdrift.models import bounds
from rankdrift.models.mallows import Mallows, expected_ranks, paper_theta

THETA = paper_theta(7)
MEAN, VARIANCE = (moment[2] for moment in bounds.adjacent_gaps(7, THETA))


def sampled_ranks(runs, ballots):
    model = Mallows(list("0123456"), THETA)
    pool = np.array(model.sample(30_000, seed=0), int).argsort(axis=1) + 1
    return pool.astype(np.int8)[np.random.default_rng(0).integers(30_000, size=(runs, ballots))]


@pytest.mark.parametrize("n", [2, 3, 6])
@pytest.mark.parametrize("theta", [1e-4, 0.6, 30])
def test_gaps_match_enumeration(n, theta):
    model, orderings = Mallows(list(range(n)), theta), list(permutations(range(n)))
    chances = np.exp([model.log_probability(ordering) for ordering in orderings])
    gaps = np.diff(np.argsort(orderings, axis=1), axis=1)
    means, variances = bounds.adjacent_gaps(n, theta)
    assert means == pytest.approx(chances @ gaps)
    assert variances == pytest.approx(chances @ gaps**2 - (chances @ gaps) ** 2, abs=1e-9)


def test_gaps_of_many_items_match_the_closed_form():
    assert bounds.adjacent_gaps(400, 0.02)[0] == pytest.approx(np.diff(expected_ranks(400, 0.02)))


def test_reference_values():
    difficulty = bounds.practical_difficulty(MEAN, VARIANCE, 0.05)
    needed = [bounds.ballots_needed(rho, difficulty) for rho in (0.9, 0.93, 0.95, 0.97, 0.99, 1)]
    assert needed == [None, 35, 38, 49, 106, None]


def test_in_expectation_new_ballots_must_strictly_outweigh_the_old():
    assert [bounds.ballots_needed(rho) for rho in (0.4, 0.5, 0.9)] == [1, 2, 7]


@pytest.mark.parametrize("difficulty", [4, 30, 2000])
def test_the_best_factor_is_near_its_closed_form(difficulty):
    rho, square = bounds.best_rho(difficulty), difficulty**2
    assert 1 - rho == pytest.approx(1 - (square - 0.692) / (square + 0.692), rel=0.15)
    assert bounds.ballots_needed(rho, difficulty) == pytest.approx(1.79 * square, rel=0.02, abs=1)


def test_simulated_swaps_bear_out_both_bounds():
    gaps = np.diff(sampled_ranks(4000, 800)[:, :, 2:4])[:, :, 0]

    def wrong(rho, difficulty):
        ages = np.arange(800)
        signs = np.where(ages < bounds.ballots_needed(rho, difficulty), 1, -1)
        return np.mean(gaps @ (signs * rho**ages) <= 0)

    practical = bounds.practical_difficulty(MEAN, VARIANCE, 0.05)
    assert [wrong(rho, practical) for rho in (0.93, 0.97)] == pytest.approx([0.05] * 2, abs=0.012)
    assert wrong(0.995, bounds.guaranteed_difficulty(7, MEAN, 0.05)) < 0.05


@pytest.mark.parametrize("rho", [0.8, 1])
def test_the_margin_is_hoeffdings_and_holds(rho):
    weights = rho ** np.arange(30.0) / (rho ** np.arange(30.0)).sum()
    margin = bounds.mean_rank_margin(7, rho, 30, 0.05)
    assert 2 * math.exp(-2 * margin**2 / (6**2 * weights @ weights)) == pytest.approx(0.05)
    deviations = weights @ sampled_ranks(2000, 30) - expected_ranks(7, THETA)
    assert (np.abs(deviations) > margin).mean(axis=0).max() < 0.05
