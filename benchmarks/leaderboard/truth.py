"""The ranking and its intervals, against strengths that are known."""

import numpy as np

from rankdrift import ConsensusRanker
from support.arenas import (
    covered,
    expected_points,
    learn_all,
    races,
    results,
)

COVERAGE = 0.92, 0.995  # intervals that always hold the truth are too wide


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
