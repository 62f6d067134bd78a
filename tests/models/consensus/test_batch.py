"""The fit to all ballots at once, against an independent peer."""

import itertools

import choix
import numpy as np
from pytest import approx

from rankdrift.models.consensus.pairwise import batch
from rankdrift.models.runs import Ballot, Run


def fit(ballots, items):
    runs = [Run.of([(ballot, None, None)]) for ballot in ballots]
    return batch.strengths([(run, np.array([*map(int, run.ids)])) for run in runs], items)


def ballot(ordering, ties=None, home=None, weight=1.0):
    return Ballot([*map(str, ordering)], ties, False, weight, 0, home)


def test_duels_agree_with_choix(monkeypatch):
    monkeypatch.setattr(batch, "_PRIOR_VARIANCES", (2.0, 2.0))
    rng = np.random.default_rng(0)
    pairs = (rng.choice(12, 2, replace=False) for _ in range(300))
    duels = [tuple(pair[np.argsort(rng.gumbel(size=2) + pair / 3)]) for pair in pairs]
    assert fit(map(ballot, duels), 12) == approx(choix.opt_pairwise(12, duels, 0.25), abs=1e-3)


def test_a_ballot_counts_as_its_pairs_and_a_tie_as_half_of_each_win(monkeypatch):
    monkeypatch.setattr(batch, "_PRIOR_VARIANCES", (1.0, 1.0))
    pairs = [pair for pair in itertools.combinations(range(5), 2) if pair != (1, 2)]
    # Five items' games weigh a half each, and so does the prior beside games of 1.
    expected = choix.opt_pairwise(5, [*pairs, *pairs, (1, 2), (2, 1)], 2.0)
    assert fit([ballot(range(5), [1, 2, 1, 1])], 5) == approx(expected, abs=1e-3)


def test_wins_at_home_count_for_less():
    level = [ballot(pair, home=str(pair[0])) for pair in [(2, 3), (3, 2)] * 50]
    home, away = ballot((0, 2), home="0"), ballot((1, 2), home="2")
    strengths = fit([*level, home, away], 4)
    assert strengths[1] > strengths[0] + 0.1


def test_a_long_chain_is_ordered():
    assert (np.diff(fit([ballot((n, n + 1)) for n in range(49)], 50)) < 0).all()
