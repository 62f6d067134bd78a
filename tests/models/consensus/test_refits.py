"""What joint refits are for, and what they must not undo."""

import choix
import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from rankdrift.models.consensus.pairwise import refit
from support.arenas import learn_all, learn_run, misordered, name, races, results, run_of, scores_of
from tests.models.consensus.voters import feed, scores

HOUR = 3_600_000


def ladder(count, seed=0, items=30):
    """The strengths, and duels between those that are at most 3 places apart."""
    rng, strengths = np.random.default_rng(seed), np.linspace(-3, 3, items)
    low = rng.integers(items - 3, size=count)
    pairs = np.column_stack([low, low + rng.integers(1, 4, count)])
    return strengths, results(strengths, pairs, rng)


@pytest.mark.parametrize("forgetting", ["auto", 1, 0.999, "100d"])
@pytest.mark.parametrize("journal_ballots", [10**6, 3000])
def test_a_ladder_spreads_out_as_in_a_batch_fit(forgetting, journal_ballots):
    strengths, duels = ladder(12_000)
    ranker, run = ConsensusRanker(forgetting, journal_ballots=journal_ballots), run_of(duels)
    run.headers["ts"] = np.arange(len(duels)) * 60_000
    learn_run(ranker, run)
    batch = choix.ilsr_pairwise(30, duels.tolist(), max_iter=1000)
    assert scores_of(ranker, 30) == approx(batch, abs=0.25 if journal_ballots > 3000 else 0.5)
    lines = sorted(ranker.summary().standings)
    held = np.mean([s.lower < x < s.upper for s, x in zip(lines, strengths, strict=True)])
    # A short window freezes the ladder's length, whose error all its items share.
    assert held > (0.85 if journal_ballots > 3000 else 0.6)
    assert ranker._consensus.ballots.held <= 2 * journal_ballots


def test_without_a_journal_it_does_not():
    ranker = ConsensusRanker(journal_ballots=0)
    learn_all(ranker, ladder(12_000)[1])
    assert np.ptp(scores_of(ranker, 30)) < 5


def test_intervals_allow_for_the_doubt_that_divisions_share():
    errors = []
    for seed in range(12):
        rng, ranker = np.random.default_rng(seed), ConsensusRanker()
        pairs = races(np.zeros(10), 6000, 2, rng) + 10 * rng.integers(2, size=(6000, 1))
        pairs[::200, 0] = (pairs[::200, 0] + 10) % 20
        learn_all(ranker, results(strengths := np.repeat([-0.5, 0.5], 10), pairs, rng))
        for line, strength in zip(sorted(ranker.summary().standings), strengths, strict=True):
            errors.append(((line.lower + line.upper) / 2 - strength) / (line.upper - line.lower))
    assert np.std(errors) * 2 * 1.96 == approx(1, abs=0.35)


def test_a_refit_keeps_the_rule_of_a_half_life():
    """The order reverses after a pause of three half-lives, and is soon the newer one."""
    ranker, rng, strengths = ConsensusRanker("1h"), np.random.default_rng(0), np.linspace(1, -1, 6)
    old, new = races(strengths, 4000, 2, rng), races(-strengths, 1500, 2, rng)
    run = run_of(duels := np.concatenate([old, new]))
    run.headers["ts"] = times = np.arange(5500) * 100 + 3 * HOUR * (np.arange(5500) >= 4000)
    learn_run(ranker, run)
    wins = np.zeros((6, 6))
    np.add.at(wins, tuple(duels.T), 0.5 ** ((times[-1] - times) / HOUR))
    assert scores_of(ranker, 6) == approx(choix.ilsr_pairwise_dense(wins), abs=0.08)


def test_a_refit_keeps_weights_and_the_bound_on_a_voter():
    _, duels = ladder(3000, items=10)
    plain, spammed = ConsensusRanker(), ConsensusRanker()
    for number, duel in enumerate(duels.tolist()):
        for ranker in plain, spammed:
            ranker.learn_one([*map(name, duel)], voter=number, weight=7)
        if 1000 < number < 2000:
            spammed.learn_one([name(0), name(1 + number % 9)], voter="spammer", weight=7)
            spammed.learn_one([name(1), name(9)], weight=0.001)
    assert scores_of(spammed, 10) == approx(scores_of(plain, 10), abs=0.6)


def test_games_against_a_forgotten_item_still_count_and_it_returns_as_new():
    ranker, rng = ConsensusRanker(inactive_after="never", min_ballots=0), np.random.default_rng(0)
    learn_all(ranker, races(np.zeros(5), 300, 2, rng))
    feed(
        ranker,
        [["star", "gone"], ["gone", name(0)], [name(0), "gone"]] * 30 + [["gone", "dud"]] * 30,
    )
    ranker._consensus.retire(["gone"])
    ranker.learn_one([["gone", name(1)]])
    learn_all(ranker, races(np.zeros(5), 1000, 2, rng))
    order = ranker.predict_one()
    assert (order[0], order[-1]) == ("star", "dud")
    assert ranker.summary().standings[order.index("gone")].upper > 0.8


def test_an_alert_moves_the_score_at_once_and_a_storm_of_them_forces_few_refits(monkeypatch):
    refits, real = [], refit.refit
    monkeypatch.setattr(refit, "refit", lambda *given: refits.append(1) or real(*given))
    rng, ranker, strengths = np.random.default_rng(0), ConsensusRanker(), np.linspace(2, -2, 12)
    learn_all(ranker, races(strengths, 30_000, 2, rng))
    strengths[0], refits[:] = -2, []
    (alert,) = [*learn_all(ranker, races(strengths, 400, 2, rng)).values()][:1]
    assert alert.after.index(name(0)) > 5
    for _ in range(20):
        learn_all(ranker, races(strengths := -strengths, 300, 2, rng))
    assert ranker.alert_count > 10 and len(refits) <= 4


def test_a_ban_that_reaches_only_the_window_does_not_depend_on_when_rewinds_are_done():
    _, duels = ladder(2600, items=8)
    ballots = [
        {"ranking": duel, "id": n, "voter": "early" if 700 < n < 900 and n % 3 else n}
        for n, duel in enumerate(duels.tolist())
    ]
    snapshots = []
    for eager in False, True:
        ranker = ConsensusRanker(journal_ballots=1500)
        ranker.learn_many(ballots)
        ranker.retract(1200)
        if eager:
            ranker.summary()
        assert ranker.ban("early").ballots == 0
        ranker.retract(2590)
        snapshots.append(ranker.snapshot())
    assert snapshots[0] == snapshots[1]


def test_a_fit_at_once_is_the_batch_fit_whatever_the_order():
    strengths, duels = ladder(5000)
    fits = []
    for order in duels, duels[np.lexsort(duels.T)]:
        learn_all(ranker := ConsensusRanker(1), order)
        assert ranker._consensus.fit_at_once()
        fits.append(scores_of(ranker, 30))
    batch = choix.ilsr_pairwise(30, duels.tolist(), max_iter=1000)
    assert fits[0] == approx(fits[1], abs=1e-3) and fits[0] == approx(batch, abs=0.1)
    assert misordered(fits[0], strengths) < 0.02


def test_a_fit_at_once_orders_a_long_chain_and_long_ballots_exactly():
    for rankings in [[n, n + 1] for n in range(49)], [[*range(300)]] * 2:
        feed(ranker := ConsensusRanker(1, model="pairwise"), rankings)
        ranker._consensus.fit_at_once()
        assert [*map(int, scores(ranker))] == sorted(map(int, scores(ranker)))


@pytest.mark.parametrize("late", [True, False])
def test_a_group_that_joins_late_or_first_meets_the_others_finds_its_level_soon(late):
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    strengths = np.repeat([0.0, 2.0], 10)

    def play(count, groups, across=0):
        pairs = races(np.zeros(10), count, 2, rng) + 10 * rng.choice(groups, (count, 1))
        pairs[:across, 0] = (pairs[:across, 0] + 10) % 20
        learn_all(ranker, results(strengths, rng.permutation(pairs), rng))

    play(40_000, [0] if late else [0, 1])
    ranker._learner._state.model.totals["refit_at"] *= 10
    play(1500, [0, 1], across=80)
    assert np.diff(scores_of(ranker, 20).reshape(2, 10).mean(axis=1)) == approx(2, abs=0.9)
