"""Seeded ballots, and short ways to feed and read a ranker."""

import random
from itertools import pairwise

from rankdrift.models.consensus import ConsensusRanker
from rankdrift.models.mallows import Mallows

SEVEN = list("dagbfce")


def names(count):
    items = [f"item{index}" for index in range(count)]
    return random.Random(count).sample(items, count)


def votes(consensus, count, theta=0.85, seed=0):
    return Mallows(consensus, theta).sample(count, seed)


def subsets(orderings, size, seed=0):
    rng = random.Random(seed)
    return [[o[i] for i in sorted(rng.sample(range(len(o)), size))] for o in orderings]


def with_ties(orderings, seed=0):
    rng, rankings = random.Random(seed), []
    for ordering in orderings:
        rankings.append([[ordering[0]]])
        for item in ordering[1:]:
            rankings[-1] += [[]] * (rng.random() < 0.7)
            rankings[-1][-1] = [*rankings[-1][-1], item]
    return rankings


def feed(ranker, rankings, **fields):
    """Returns the alerts."""
    return [change for ranking in rankings if (change := ranker.learn_one(ranking, **fields))]


def taught(rankings, forgetting="auto", unranked="unknown", **settings):
    ranker = ConsensusRanker(forgetting, **settings)
    feed(ranker, rankings, unranked=unranked)
    return ranker


def scores(ranker):
    summary = ranker.summary(top=None)
    return dict(zip(summary.ordering, summary.scores, strict=True))


def messy_ballots(seed, count=120):
    """The arguments of `learn_one`: every kind of ballot, and a reversal half-way."""
    rng, ts = random.Random(seed), 0
    items = names(rng.choice([3, 8, 45]))
    odd = rng.choice([0.02, 0.3, 0.9])
    for index in range(count):
        ordering = items[:: 1 if index < count / 2 else -1]
        if rng.random() < odd:
            ordering = rng.sample([*items, f"new{index}"], rng.randint(1, len(items)))
        ranking = [[item] for item in ordering]
        if rng.random() < odd:
            cuts = sorted({0, len(ordering), *rng.choices(range(len(ordering)), k=3)})
            ranking = [ordering[start:end] for start, end in pairwise(cuts)]
        weight = rng.choice([1e-6, 0.3, 1e6]) if rng.random() < odd else 1.0
        ts += rng.choice([0, 10, 700, 10**7 * (rng.random() < 0.2)])
        stamp = rng.choice([-(10**13), 10**14, ts - 900]) if rng.random() < odd / 3 else ts
        truth = [*items, "never listed"] if rng.random() < 0.3 else None
        unranked = "below" if rng.random() < odd / 2 else "unknown"
        yield {
            "ranking": ranking,
            "unranked": unranked,
            "weight": weight,
            "ts": stamp,
            "truth": truth,
        }


def with_teams_and_covariates(ballot, rng):
    """Some ballots' items are dealt into teams, and some sides get values."""
    ranking, teams, covariates = ballot["ranking"], {}, {}
    if ballot["unranked"] != "below" and rng.random() < 0.3:
        items, ranking = [item for tie in ranking for item in tie], []
        rng.shuffle(items)
        while items:
            size, side = rng.randint(1, 3), f"side {len(items)}"
            teams[side], items = items[:size], items[size:]
            ranking += [[*ranking.pop(), side] if ranking and rng.random() < 0.3 else [side]]
    for name in rng.sample(["length", "a", "style"], rng.choice([0, 0, 0, 1, 3])):
        sides = [side for tie in ranking for side in tie if rng.random() < 0.8]
        covariates[name] = {side: rng.choice([None, True, rng.gauss(0, 50)]) for side in sides}
    return ballot | {"ranking": ranking, "teams": teams, "covariates": covariates}


def ballots_of(ranker):
    summary = ranker.summary(top=None)
    return {line.item: line.ballots for line in summary.standings + summary.provisional_items}
