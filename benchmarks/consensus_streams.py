"""Synthetic ballots for the consensus and drift benchmarks, as (ordering, unranked, truth)."""

from itertools import chain, islice

import numpy as np

from rankdrift.models.mallows import Mallows, evolving_mallows
from rankdrift_producers.scenarios import item_names, mallows_ballots, paper_theta


def complete(ordering, rng):
    return ordering, "unknown"


def top_5(ordering, rng):
    return ordering[:5], "below"


def subset_of(size):
    def show(ordering, rng):
        places = sorted(rng.permutation(len(ordering))[:size].tolist())
        return [ordering[place] for place in places], "unknown"

    return show


SHAPES = {
    "7 items": (7, complete),
    "25 items": (25, complete),
    "top 5 of 25": (25, top_5),
    "5 of 25": (25, subset_of(5)),
    "pairs of 25": (25, subset_of(2)),
}


def phases(orderings_and_counts, seed, show=complete, theta=None):
    """Ballots around each consensus in turn, of which voters report what `show` keeps."""
    rng = np.random.default_rng(seed)
    for truth, count in orderings_and_counts:
        model = Mallows(truth, paper_theta(len(truth)) if theta is None else theta)
        for ordering, _ in evolving_mallows([model], count, rng):
            yield *show(ordering, rng), truth


def shuffled_items(n, seed):
    return np.random.default_rng([seed, n]).permutation(item_names(n)).tolist()


def _produced(count, seed, **drift):
    for ballot in islice(mallows_ballots(7, seed=seed, **drift), count):
        yield ballot.ranking, "unknown", ballot.truth


def stationary(seed):
    return _produced(5000, seed, drift="none")


def section_5_1(seed):
    return _produced(2200, seed, drift="gradual", every=100)


def reversals(seed):
    return _produced(5000, seed, drift="abrupt", every=500)


def calm_then_fast(seed):
    """5,000 calm ballots, then a swap every 25, there and back."""
    fast = list(_produced(43 * 25, seed, drift="gradual", every=25))
    return chain(phases([(fast[0][2], 5000 - 25)], seed + 1_000_000), fast)
