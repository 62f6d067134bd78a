"""Seeded ballots, and short ways to feed and read a ranker."""

import random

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
