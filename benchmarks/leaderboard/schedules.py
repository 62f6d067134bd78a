"""The live ranking on each of `worlds`, beside a batch fit of the same ballots."""

import time

import numpy as np
from scipy import sparse, special, stats
from scipy.sparse.linalg import cg

from benchmarks.leaderboard import worlds
from rankdrift import ConsensusRanker
from support.arenas import learn_all, learn_run, name, races, run_of

# Each with its number of seeds
STILL = {
    worlds.arena: 8,
    worlds.few: 200,
    worlds.club: 60,
    worlds.ladder: 8,
    worlds.divisions: 12,
    worlds.churn: 4,
    worlds.all_time: 4,
    worlds.long_ladder: 1,
    worlds.matchmade: 1,
    worlds.fives: 4,
    worlds.wordy: 8,
}
# Each with its seeds, the most pairs misordered, and the least that intervals must hold
MOVING = {
    worlds.drift: (8, 0.078, 0.88),
    worlds.fast_drift: (8, 0.064, 0.88),
    worlds.drifting_ladder: (8, 0.058, 0.88),
    worlds.fall: (12, 0.062, 0.88),
    worlds.wake: (8, 0.137, 0.75),
}
PRIOR_VARIANCES = 1, 3, 100


def ballots_of(world, span):
    for number in span:
        players = [*map(name, world.games[number])]
        ballot = {"ranking": players}
        if (size := len(players) // 2) > 1:
            ballot = {"ranking": ["x", "y"], "teams": {"x": players[:size], "y": players[size:]}}
        if world.lengths is not None:
            lengths = dict(zip(ballot["ranking"], world.lengths[number].tolist(), strict=True))
            ballot["covariates"] = {"length": lengths}
        yield ballot


def misordered(scores, strengths):
    return (1 - stats.kendalltau(scores, strengths).statistic) / 2


def live(world):
    """At each check: the pairs misordered, and the intervals that hold the truth."""
    # Every item is judged, so none is left out of the ranking.
    ranker, learned = ConsensusRanker(inactive_after="never", min_ballots=0), 0
    for ballots, items, strengths in world.checks:
        if world.lengths is None and world.games.shape[1] == 2:
            learn_all(ranker, world.games[learned:ballots])
        else:
            ranker.learn_many(ballots_of(world, range(learned, ballots)))
        learned, lines = ballots, {line.item: line for line in ranker.summary(None).standings}
        unseen = -100, 100
        lower, upper = np.array([lines.get(name(n), (0, *unseen))[1:3] for n in items]).T
        scores = (lower + upper) / 2
        truth = strengths - strengths.mean() + scores.mean()
        yield misordered(scores, strengths), np.mean((lower <= truth) & (truth <= upper))


def batch_fit(world, ballots, variance):
    """Bradley-Terry with a normal prior, by Newton's method. It knows of teams and lengths."""
    games, items = world.games[:ballots], world.games.max() + 1
    signs = np.tile(np.repeat([1.0, -1.0], games.shape[1] // 2), ballots)
    starts = np.arange(ballots + 1) * games.shape[1]
    rows = sparse.csr_array((signs, games.ravel().copy(), starts), (ballots, items))
    if world.lengths is not None:
        differences = world.lengths[:ballots] @ [1, -1]
        rows = sparse.hstack([rows, differences[:, None] / differences.std()], "csr")
    fit = np.zeros(rows.shape[1])
    for _ in range(50):
        upsets = special.expit(-(rows @ fit))
        hessian = rows.T @ rows.multiply((upsets * (1 - upsets))[:, None])
        hessian += sparse.eye_array(len(fit)) / variance
        step = cg(hessian, rows.T @ upsets - fit / variance, rtol=1e-8)[0]
        fit += step
        if abs(step).max() < 1e-5:
            break
    return fit


def drawn(make, seeds):
    return [make(np.random.default_rng([seed, *make.__name__.encode()])) for seed in range(seeds)]


def still(options):
    """Pairs misordered, beside a batch fit with its best prior, and how often intervals hold"""
    for make, seeds in STILL.items():
        samples = drawn(make, seeds)
        wrong, held = np.mean([marks for world in samples for marks in live(world)], axis=0)
        batch = min(
            np.mean(
                [
                    misordered(batch_fit(world, ballots, variance)[items], strengths)
                    for world in samples
                    for ballots, items, strengths in world.checks
                ]
            )
            for variance in PRIOR_VARIANCES
        )
        line = (
            f"{make.__name__:16}{wrong:6.1%}, batch {batch:5.1%}, {wrong / batch:.2f}×; {held:.0%}"
        )
        yield line, wrong <= 1.15 * batch and 0.88 <= held <= 0.99


def moving(options):
    """Pairs misordered while strengths move, and how often intervals hold"""
    for make, (seeds, most, least) in MOVING.items():
        marks = [marks for world in drawn(make, seeds) for marks in live(world)]
        wrong, held = np.mean(marks, axis=0)
        yield f"{make.__name__:16}{wrong:6.1%}; {held:.0%}", wrong <= most and least <= held <= 0.99


def costs(options):
    """CPU time for a duel, with its journal and refits, and the longest stall"""
    rng = np.random.default_rng(0)
    cases = {
        "100 items": (races(rng.normal(0, 1, 100), 10**6, 2, rng), 5),
        "1,000 items": (races(rng.normal(0, 1, 1000), 10**6, 2, rng), 5),
        "a ladder of 1,000": (worlds.ladder(rng, 1000, 10**6, 100).games, 5),
        "a ladder of 5,000": (worlds.long_ladder(rng).games, 15),
        "5,000 matchmade": (worlds.matchmade(rng).games, 15),
        "a ladder of 100,000": (worlds.ladder(rng, 100_000, 10**6, 10_000).games, 30),
    }
    learn_all(ConsensusRanker(), cases["100 items"][0][:5000])  # loads the kernels
    for case, (games, most) in cases.items():
        ranker, times = ConsensusRanker(), []
        for run in map(run_of, np.split(games, len(games) // 2000)):
            start = time.process_time()
            learn_run(ranker, run)
            times.append(time.process_time() - start)
        cost = sum(times) / len(games) * 1e6
        yield f"{case:20}{cost:5.1f} µs; {max(times):.2f} s", cost <= most and max(times) < 2
