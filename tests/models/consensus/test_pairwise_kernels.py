"""The pairwise model's kernels against their twin."""

import random
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from rankdrift.models.consensus.pairwise import filters, rerun, solver, step
from tests.models.consensus import pairwise_twin as twin


@pytest.mark.parametrize("sizes", [(1, 1), (1, 1, 1, 1), (2, 3), (2, 1, 2)])
@pytest.mark.parametrize("tied", [False, True])
def test_a_ballots_step(sizes, tied):
    rng, ranker = random.Random(0), ConsensusRanker(model="pairwise", journal_ballots=0)
    for _ in range(300):
        pair = sorted(rng.sample("abcdefgh", 2), key=lambda item: rng.gauss(ord(item), 3))
        lengths = {"length": {item: rng.random() for item in pair}}
        ranker.learn_one([pair] if rng.random() < 0.2 else pair, covariates=lengths)
    state, members = ranker._learner._state, iter("hbgcfd")
    teams = {f"side {n}": [next(members) for _ in range(size)] for n, size in enumerate(sizes)}
    sides, lengths = [*teams], {side: n * n / 10 for n, side in enumerate(teams)}
    rows = [state.catalogue.rows[item] for team in teams.values() for item in team]
    before = np.append(state.model.items[rows], state.model.covariates[1])
    (totals,), ties = state.model.totals.copy(), state.model.tie_odds

    ranking = [sides[:2], *sides[2:]] if tied else sides
    ranker.learn_one(ranking, teams=teams, covariates={"length": lengths})
    after = np.append(state.model.items[rows], state.model.covariates[1])

    is_item, unit = np.arange(len(before)) < len(rows), state.model.scales["unit"][1]
    values = np.column_stack([np.eye(len(sizes)).repeat(sizes, 1), [*lengths.values()] / unit])
    pairs = [*combinations(range(len(sizes)), 2)]
    means, variances, trust = twin.filter_step(
        before["means"],
        before["variances"],
        totals["tuner"]["trust"],
        (after["age"] - before["age"]) * np.where(is_item, 1, filters.COVARIATE_PACE),
        totals["centre"] * is_item,
        np.where(is_item, totals["spread"], filters.COVARIATE_VARIANCE),
        np.array([values[first] - values[second] for first, second in pairs]),
        np.array([0.5 if tied and pair == (0, 1) else 1 for pair in pairs]),
        3 / (len(sizes) + 1),
        ties,
    )
    assert after["means"] == approx(means, rel=1e-9)
    assert after["variances"] == approx(variances, rel=1e-9)
    trust = trust / trust.sum() * (1 - step._SWITCH) + step._SWITCH / 16
    assert state.model.totals["tuner"]["trust"][0] == approx(trust, rel=1e-9)


def problem(walk):
    """Two divisions of 6 that seldom meet, alone or in pairs, with a covariate and 3 blocks."""
    rng, rows = np.random.default_rng(0), np.zeros((900, 3, 13))
    for number, row in enumerate(rows):
        field = np.arange(12) if number % 60 == 0 else np.arange(6) + 6 * (number % 2)
        size = 1 + (number % 5 == 0)
        row[number // 300, rng.choice(field, 2 * size, replace=False)] = np.repeat([1, -1], size)
        row[number // 300, 12] = np.float32(rng.normal())
    rows = rows.reshape(900, -1)
    points, weights = rng.choice([1, 1, 0.5, 0], 900), rng.uniform(0.5, 2, 900)
    sizes, nodes = np.count_nonzero(rows, axis=1), np.nonzero(rows)[1]
    design = solver.Design(
        np.uint32(sizes), np.uint32(nodes), np.float32(rows[rows != 0]), points, weights
    )
    walks = np.vstack([np.full(13, 100.0), rng.uniform(walk, 2 * walk, (2, 13))])
    return (
        rows,
        design,
        solver.WalkPrior(rng.normal(size=13), np.zeros((13, 16), np.float32), walks),
    )


@pytest.mark.parametrize("walk", [1e-7, 0.1])
def test_the_joint_fit_its_errors_and_the_rerun(walk):
    rows, design, prior = problem(walk)
    effort = solver.Effort(1e-8, 1e9)
    found, derivatives = solver.fit(design, prior, np.zeros(13), 0.4, effort)
    expected, _, precision, hessian = twin.joint_fit(
        rows, design.points, design.weights, prior.means, prior.walk, 0.4
    )
    assert found == approx(expected, abs=1e-6)

    # The probes' errors are (H⁻¹ - M⁻¹) times luck of covariance H, where M holds the chains alone.
    chains = precision + np.diag(np.diag(hessian - precision))
    rest = np.linalg.inv(hessian) - np.linalg.inv(chains)
    apart = np.zeros(39)
    apart[-13:-1] = np.repeat([1, -1], 6) / 6
    errors = solver.inherited_errors(design, prior, derivatives, effort).reshape(39, 16)
    assert (apart @ errors).std() == approx((apart @ rest @ hessian @ rest @ apart) ** 0.5, rel=0.4)

    # The filter whose rate is that of the walk ends at the fit, with its chain's own variance.
    model = ConsensusRanker(model="pairwise")._learner._state.model
    columns, added = np.zeros(13, filters.COLUMN), np.vstack([prior.walk, np.zeros(13)])
    pull, information = (by_node.reshape(3, 13) for by_node in derivatives[1:])
    fitted = rerun.BlockFit(prior.means, found, pull, information, np.zeros(3), added)
    rerun.run_filters(model, columns, fitted, 13, 0)
    assert columns["means"][:, 0] == approx(expected[-1], abs=1e-5)
    assert columns["variances"][:, 0] == approx(np.diag(np.linalg.inv(chains))[-13:], rel=1e-4)


def test_virtual_draws():
    rows, design, _ = problem(1)
    draws = np.append(np.linspace(1, 5, 12), 0)
    by_column = rows.reshape(900, 3, 13).sum(axis=1)
    evens = np.append(np.ones(12), 0.3)
    points, weights = twin.with_virtual_draws(by_column, *design[3:], draws, evens, 0.4)
    design = solver.with_draws(design, 3, draws, evens, 0.4)
    assert (design.points, design.weights) == (approx(points), approx(weights))
