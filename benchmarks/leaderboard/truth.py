"""The ranking and its intervals, against strengths that are known."""

import choix
import numpy as np

from rankdrift import ConsensusRanker
from support.arenas import (
    covered,
    expected_points,
    learn_all,
    misordered,
    races,
    results,
    scores_of,
)

COVERAGE = 0.92, 0.995  # intervals that always hold the truth are too wide


def calm(options):
    """Pairs misordered in a calm stream, beside a batch Bradley-Terry fit (choix), 5 seeds"""
    for items, votes in (50, 10_000), (100, 50_000), (200, 200_000):
        errors = []
        for seed in range(5):
            rng, ranker = np.random.default_rng([seed, items]), ConsensusRanker()
            strengths = rng.normal(0, 0.5, items)
            learn_all(ranker, duels := races(strengths, votes, 2, rng))
            fits = scores_of(ranker, items), batch_fit(duels, items)
            errors.append([misordered(scores, strengths) for scores in fits])
        ours, batch = np.mean(errors, axis=0)
        line = f"{items} items, {votes:,} votes: {ours:.2%}, batch {batch:.2%}, {ours / batch:.2f}×"
        yield line, ours <= 1.12 * batch
    figures = [
        [misordered(scores, strengths) for scores in (scores_of(ranker, 60), batch_fit(duels, 60))]
        + [np.mean(covered(ranker.summary(None), strengths, centred=True), axis=0)[0]]
        for ranker, strengths, duels in map(ladder, range(5))
    ]
    ours, batch, held = np.mean(figures, axis=0)
    line = f"a strict ladder of 60: {ours:.2%}, batch {batch:.2%}; intervals hold {held:.0%}"
    yield line, ours <= 0.095 and held >= 0.55


def steady(items, length, walk, ballots, seed, spread=1.0):
    """Strengths walk by this much over the whole run, in 200 steps. Read 20 times."""
    rng, ranker = np.random.default_rng([seed, items, length]), ConsensusRanker(alerts=False)
    strengths, complete = rng.normal(0, spread, items), length == items
    for step in range(1, 201):
        strengths = strengths + rng.normal(0, walk / 200**0.5, items)
        learn_all(ranker, races(strengths, ballots // 200, length, rng))
        if step % 10 == 0:
            truth = expected_points(strengths) if complete else strengths
            yield from covered(ranker.summary(None), truth, centred=not complete)


def churning(seed):
    """40 in play. Every 500 votes the oldest gives way to a newcomer; like meets like."""
    rng, ranker = np.random.default_rng(seed), ConsensusRanker(alerts=False)
    strengths = rng.normal(0, 1, 140) + np.arange(140) / 100
    for step in range(100):
        ladder = step + np.argsort(strengths[step : step + 40] + rng.normal(0, 0.5, 40))
        lower = rng.integers(39, size=500)
        shown = np.column_stack([lower, np.minimum(lower + rng.integers(1, 9, 500), 39)])
        learn_all(ranker, results(strengths, ladder[shown], rng))
        if step % 5 == 4:
            yield from covered(ranker.summary(None), strengths, centred=True)


def ladder(seed):
    """60 items, each meeting only the seven above and below it by a rough guess at its strength."""
    rng, ranker = np.random.default_rng(seed), ConsensusRanker(alerts=False)
    strengths, lower = rng.normal(0, 1.5, 60), rng.integers(59, size=20_000)
    shown = np.column_stack([lower, np.minimum(lower + rng.integers(1, 8, len(lower)), 59)])
    rungs = np.argsort(strengths + rng.normal(0, 0.5, 60))
    learn_all(ranker, duels := results(strengths, rungs[shown], rng))
    return ranker, strengths, duels


def batch_fit(duels, items):
    wins = np.zeros((items, items))
    np.add.at(wins, tuple(duels.T), 1)
    return choix.ilsr_pairwise_dense(wins, max_iter=1000, tol=1e-6)


def coverage(options):
    """How often the 95% intervals hold the true score, and the rank ranges the true rank"""
    shapes = {
        "duels of 50": (50, 2, 20_000),
        "duels of 10": (10, 2, 2000),
        "races of 5 of 50": (50, 5, 6000),
        "complete, 30 items": (30, 30, 2000),
        "complete, 10 items": (10, 10, 2000),
    }
    for name, (items, length, ballots) in shapes.items():
        for motion, walk in {"calm": 0, "drifting": 0.5, "drifting fast": 1.5}.items():
            seeds = range(400 // items)
            runs = [
                hit for seed in seeds for hit in steady(items, length, walk, ballots, seed, 0.5)
            ]
            shares = np.mean(runs, axis=0)
            yield coverage_result(f"{name:19} {motion:14}", shares)
    shares = np.mean([hit for seed in range(5) for hit in churning(seed)], axis=0)
    yield coverage_result("duels with churn and matchmaking", shares)


def coverage_result(case, shares):
    line = f"{case:34} scores {shares[0]:.1%}  ranks {shares[1]:.1%}"
    return line, COVERAGE[0] <= shares.min() and shares.max() <= COVERAGE[1]
