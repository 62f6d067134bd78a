"""The consensus models in plain Python: eager, in logarithms, and slow."""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np

RHOS = np.array([1 - 2.0**-j for j in range(1, 10)] + [1.0])


def levels_of(ranking):
    groups = [entry if isinstance(entry, list) else [entry] for entry in ranking]
    return {item: level for level, group in enumerate(groups) for item in group}


def borda_points(ranking):
    levels = levels_of(ranking)
    return {
        item: 0.5 + sum((level < other) + (level == other) / 2 for other in levels.values())
        for item, level in levels.items()
    }


def discordant(scores, ranking):
    """Per expert, where the scores are arrays."""
    levels = levels_of(ranking)
    return sum(
        (scores[a] < scores[b]) + (scores[a] == scores[b]) / 2
        for a, b in combinations(levels, 2)
        if levels[a] < levels[b]
    )


def reweighed(trust, losses):
    trust = trust * np.exp(-0.4 * (losses - np.min(losses)))
    return 0.999 * trust / trust.sum() + 0.001 / len(trust)


def fborda(rankings, rhos, weights=None, top_k=False):
    """The blended scores and ρ after complete or top-k rankings."""
    sums, total = defaultdict(lambda: np.zeros(len(rhos))), np.zeros(len(rhos))
    trust, listed = np.full(len(rhos), 1 / len(rhos)), sums.copy()
    for ranking, weight in zip(rankings, weights or [1] * len(rankings), strict=True):
        points, losses = borda_points(ranking), discordant(sums, ranking)
        if top_k:
            losses = losses - sum(
                np.log(listed[item] / total.clip(min=1e-9) + 0.02) for item in points
            )
        trust, total = reweighed(trust, losses), total * rhos + weight
        for item in sums.keys() | points.keys():
            sums[item] = sums[item] * rhos + weight * points.get(item, 0)
            listed[item] = listed[item] * rhos + weight * (item in points)
    return {item: trust @ (sums[item] / total) for item in sums}, trust @ rhos


def alarms(rankings):
    """The count of ballots at each alarm, and at its onset, over at most 30 items."""
    found, history, sums = [], defaultdict(list), defaultdict(lambda: (0.0, None))
    for before, ranking in enumerate(rankings):
        levels, largest = levels_of(ranking), (0.0, None)
        compared = [(a, b) for a, b in combinations(sorted(levels), 2) if levels[a] != levels[b]]
        for a, b in compared:
            won, past = levels[a] < levels[b], history[a, b]
            share = (sum(past) + 1) / (len(past) + 2)
            for shift in (0.5, 1.5, 4, -0.5, -1.5, -4) if len(past) >= 20 else ():
                total, onset = sums[a, b, shift]
                onset = onset if total else before
                total += shift * won - math.log(1 - share + share * math.exp(shift))
                sums[a, b, shift] = max(total, 0.0), onset
                largest = max(largest, (total, onset), key=lambda test: test[0])
            past.append(won)
        if compared and largest[0] > 12 + math.log(len(compared)):
            found.append((before + 1, largest[1]))
            history.clear()
            sums.clear()
    return found
