"""One voter's ballots share a camp; and what a fit says of people."""

import numpy as np
import pandas as pd
import pytest

from rankdrift import MixtureError, Prior, fit_mixture, read_events
from rankdrift.models.mixture.em import PreciseMixture, step
from rankdrift.models.mixture.given import packed
from rankdrift.models.mixture.information import information
from rankdrift.models.mixture.table import tabulate
from support.mixtures import PAPER_STRENGTHS, draw, subsets
from tests.models.mixture import reference
from tests.shared_data import data_file


def panel(voters=300, pairs=30):
    camps = np.arange(voters) % 2
    orderings = [
        o for n, camp in enumerate(camps) for o in draw(pairs, n, PAPER_STRENGTHS[[camp]], [1])
    ]
    return subsets(orderings, 2), np.arange(voters).repeat(pairs), camps


def test_pairs_reveal_camps_only_with_voters():
    rankings, voters, camps = panel()
    fit = fit_mixture(rankings, voters=voters)
    assert (len(fit.components), fit.voters, fit.rankings) == (2, 300, 9000)
    assigned = np.array([each.camp for each in fit.assign(rankings, voters=voters)]).reshape(
        300, 30
    )
    assert (assigned == assigned[:, :1]).all()
    assert abs(np.mean(assigned[:, 0] - 1 == camps) - 0.5) > 0.45
    assert "unless each has a `voter`" in fit_mixture(rankings).notes[0]


def test_a_voter_who_repeats_a_ballot_is_still_one_witness():
    def width(rankings, voters):
        strength = fit_mixture(rankings, 1, voters=voters).components[0].strengths["0"]
        return strength.upper - strength.lower

    once = draw(100, 0, PAPER_STRENGTHS[:1], [1])
    assert width(once * 20, [*range(100)] * 20) == pytest.approx(width(once, None), rel=0.25)
    assert width(once * 20, None) < width(once, None) / 3
    assert fit_mixture(once, 1, voters=["me"] * 100).vacuous


def test_the_grouped_posterior_and_its_derivatives_match_the_definition():
    rankings, voters = reference.messy_rankings(12, 5), [1, 2, 3, 1, 2, 1, 4, 4, None, 3, 1, None]
    items, point = list("01234"), reference.random_point(2, 5)
    table, prior = (
        tabulate(packed(rankings, None, voters)[0], items),
        Prior().pseudo_counts(2, items),
    )
    groups = [[r for r, v in zip(rankings, voters, strict=True) if v == n] for n in range(1, 5)]
    groups += [[rankings[8]], [rankings[11]]]

    def by_voter(at):
        alone = [PreciseMixture(np.ones(1), each[None]) for each in at.strengths]
        logs = [
            [sum(reference.log_likelihood(r, camp) for r in g) for camp in alone] for g in groups
        ]
        return np.logaddexp.reduce(logs + np.log(at.weights), axis=1)

    def slopes(function):
        nudges = 1e-4 * np.eye(12).reshape(-1, 2, 6)
        ends = [
            [function(PreciseMixture.from_logs(point.logs + s * n)) for n in nudges]
            for s in (1, -1)
        ]
        return np.subtract(*ends) / 2e-4

    def posterior(at):
        return by_voter(at).sum() + reference.log_posterior([], prior, at)

    local = information(table, prior, point)
    assert step(table, prior, point)[0] == pytest.approx(posterior(point))
    np.testing.assert_allclose(local.gradient, slopes(posterior), atol=1e-5)
    np.testing.assert_allclose(local.scatter, slopes(by_voter) @ slopes(by_voter).T, atol=1e-5)
    contrast = np.random.default_rng(0).normal(size=(2, 6))
    contrast[:, :5] -= contrast[:, :5].mean(axis=1, keepdims=True)
    contrast[:, 5] -= contrast[:, 5].mean()
    hessian = slopes(lambda at: information(table, prior, at).gradient)
    np.testing.assert_allclose(
        local.curvature @ contrast.ravel(), -hessian @ contrast.ravel(), atol=1e-5
    )


def test_counts_are_repeats():
    rankings, counts = draw(40), np.arange(40) % 7
    repeated = [each for each, count in zip(rankings, counts, strict=True) for _ in range(count)]
    counted, plain = fit_mixture(rankings, 1, counts=counts), fit_mixture(repeated, 1)
    assert counted.rankings == len(repeated)
    assert counted.components[0].strengths["0"] == pytest.approx(plain.components[0].strengths["0"])
    with pytest.raises(MixtureError, match="whole numbers"):
        fit_mixture(rankings, counts=counts / 2)


def test_bulk_assignment_is_membership_and_the_rest_is_predicted_cautiously():
    rankings = draw(2000)
    fit = fit_mixture(rankings, 2)
    for ranking, (camp, chance) in zip(rankings[:20], fit.assign(rankings), strict=False):
        assert fit.membership(ranking)[camp].estimate == pytest.approx(chance)
    assert fit.complete([]).preferred == []
    rest = fit.complete([0, 1, 2])
    assert (rest.ranking[0], sum(rest.next_choice.values())) == ("3", pytest.approx(1))
    assert ("3", "7") in rest.preferred and ("7", "3") not in rest.preferred
    with pytest.warns(UserWarning, match="knows nothing of 'typo'"):
        fit.membership([0, "typo"])


def test_the_count_is_steady_on_few_ballots_and_says_that_it_is_uncertain():
    ballots = read_events(data_file("preflib/00009-00000001.soc"), in_order=True)
    fits = [fit_mixture(ballots, seed=seed) for seed in range(5)]
    assert [len(fit.components) for fit in fits] == [2] * 5
    assert [each.camps for each in fits[0].evidence] == [2, 3]
    assert "uncertain" in fits[0].notes[0]


def test_dublin_west_second_choices_are_predicted_from_the_first():
    events = read_events(data_file("preflib/00001-00000002.soi"), unranked="below")
    ballots = [each["ranking"] for each in events]
    np.random.default_rng(0).shuffle(ballots)
    fit = fit_mixture(ballots[5000:], unranked="below")
    second = {item: fit.complete([item]).ranking[0] for item in fit.items}
    assert np.mean([second[each[0]] == each[1] for each in ballots[:5000] if len(each) > 1]) >= 0.39


def test_missing_and_empty_voters_are_nobody_in_particular():
    voters = [None, float("nan"), pd.NA, "", 0]
    ballots = packed([["a", "b"]] * 5, None, voters)[0]
    assert (ballots.voters > 0).tolist() == [False, False, False, False, True]
