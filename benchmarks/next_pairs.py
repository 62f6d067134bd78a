"""Votes on `next_pairs` beside votes on random pairs, among items of known strength."""

import argparse
import sys
import time
from typing import NamedTuple

import numpy as np

from benchmarks.report import exit_status
from rankdrift import ConsensusRanker
from rankdrift.models.pairing import Contenders, PairChooser
from support.arenas import covered, name, races, results

READINGS = 20
COVERAGE = 0.92, 0.995  # intervals that always hold the truth are too wide


class World(NamedTuple):
    """Strengths have this standard deviation, in logits. Voters ask for `batch` pairs at a time."""

    items: int
    spread: float
    votes: int
    batch: int
    seeds: int
    least_saving: float = 0.15


WORLDS = [
    World(15, 1.0, 1000, 5, 120),
    # Among nearly equal items a random pair is already close, so there is less to save.
    World(60, 0.5, 6000, 40, 50, least_saving=0.04),
    World(60, 0.75, 6000, 40, 50, least_saving=0.04),
    World(60, 1.0, 6000, 40, 50),
    World(60, 2.0, 6000, 40, 20),
    World(200, 1.5, 20_000, 150, 6),
    World(1000, 1.0, 80_000, 800, 2),
]


def misordered(summary, strengths):
    """The share of all pairs, and of those that hold one of the true top tenth."""
    scores = np.zeros(len(strengths))
    scores[[int(item[1:]) for item in summary.ordering]] = summary.scores
    wrong = np.subtract.outer(scores, scores) * np.subtract.outer(strengths, strengths) <= 0
    shares = (wrong.sum(axis=1) - 1) / (len(scores) - 1)
    return shares.mean(), shares[strengths >= np.quantile(strengths, 0.9)].mean()


def play(world, seed, follow):
    """At each reading, both errors, the intervals' coverage, and the inactive items.

    Both runs of a seed begin with the same ring of duels, which makes every item known.
    """
    rng, ranker = np.random.default_rng([seed, world.items]), ConsensusRanker()
    strengths = rng.normal(0, world.spread, world.items)
    ring = rng.permutation(world.items)
    duels = results(strengths, np.column_stack([ring, np.roll(ring, 1)]), rng)
    readings, stretch = [], world.votes // READINGS
    for reading in range(1, READINGS + 1):
        while (left := reading * stretch - ranker.events) > 0:
            if ranker.events and follow:
                pairs = ranker.next_pairs(min(left, world.batch), rng.integers(2**63))
                shown = np.array([[int(item[1:]) for item in pair] for pair in pairs])
                duels = results(strengths, shown, rng)
            elif ranker.events:
                duels = races(strengths, left, 2, rng)
            ranker.learn_many({"ranking": [name(a), name(b)]} for a, b in duels.tolist())
        summary = ranker.summary(None)
        held = np.mean(covered(summary, strengths, centred=True) or [(0, 0)], axis=0)[0]
        readings.append([*misordered(summary, strengths), held, summary.inactive])
    return readings


def saving(random, followed):
    """The share of votes that following saves, on average over the second half of random's run."""
    votes = np.log(np.arange(1, READINGS + 1))
    falling = np.minimum.accumulate(followed)
    needed = np.interp(-np.log(random), -np.log(falling), votes)
    return 1 - np.exp((needed - votes)[READINGS // 2 :].mean())


def accuracy(worlds, first_seed):
    for world in worlds:
        seeds = range(first_seed, first_seed + world.seeds)
        random, followed = (
            np.mean([play(world, seed, follow) for seed in seeds], axis=0)
            for follow in (False, True)
        )
        saved, saved_at_top = (saving(random[:, n], followed[:, n]) for n in range(2))
        held = [run[READINGS // 2 :, 2].mean() for run in (random, followed)]
        line = (
            f"{world.items:5} items, spread {world.spread}, {world.votes:6,} votes: misordered "
            f"{random[-1, 0]:.2%} → {followed[-1, 0]:.2%}, {saved:.0%} fewer votes "
            f"({saved_at_top:.0%} for the top tenth); intervals hold {held[0]:.1%} → "
            f"{held[1]:.1%}; {followed[-1, 3] * world.seeds:.0f} became inactive"
        )
        honest = COVERAGE[0] <= held[1] <= COVERAGE[1]
        yield line, saved >= world.least_saving and honest and not followed[-1, 3]


def speed():
    rng, size = np.random.default_rng(0), 100_000
    scores, margins = np.sort(rng.normal(size=size))[::-1], rng.uniform(0.1, 1.5, size)
    groups, seen, everyone = np.zeros(size, int), rng.permutation(size), np.ones(size, bool)
    items = Contenders(
        scores, scores - margins, scores + margins, groups, seen, margins > 1.4, everyone, True
    )
    started = time.process_time()
    for _ in range(50):
        PairChooser(items).draw(100, rng)
    milliseconds = (time.process_time() - started) / 50 * 1000
    yield f"100 pairs among {size:,} items take {milliseconds:.1f} ms", milliseconds < 15


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    first_seed = parser.parse_args().first_seed
    sys.exit(exit_status(accuracy(WORLDS, first_seed)) | exit_status(speed()))
