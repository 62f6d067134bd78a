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


def fborda(rankings, rhos, weights=None):
    """The blended scores and ρ after complete or top-k rankings."""
    sums, total = defaultdict(lambda: np.zeros(len(rhos))), np.zeros(len(rhos))
    trust = np.full(len(rhos), 1 / len(rhos))
    for ranking, weight in zip(rankings, weights or [1] * len(rankings), strict=True):
        trust = reweighed(trust, discordant(sums, ranking))
        points, total = borda_points(ranking), total * rhos + weight
        for item in sums.keys() | points.keys():
            sums[item] = sums[item] * rhos + weight * points.get(item, 0)
    return {item: trust @ (sums[item] / total) for item in sums}, trust @ rhos


def bradley_terry(orderings, rhos):
    """The blended strengths after short untied orderings."""
    zeros = lambda: np.zeros(len(rhos))  # noqa: E731
    strength, precision, pull = defaultdict(zeros), defaultdict(zeros), defaultdict(zeros)
    opponents, trust = defaultdict(dict), np.full(len(rhos), 1 / len(rhos))

    def chance(a, b):
        return 1 / (1 + np.exp(strength[b] - strength[a]))

    for ordering in orderings:
        k = len(ordering)
        losses = -np.log(chance(*ordering)) / 2 if k == 2 else discordant(strength, ordering)
        trust = reweighed(trust, losses)
        for i in ordering:
            precision[i], pull[i] = precision[i] * rhos, pull[i] * rhos
            met = opponents[i] = {j: (w * rhos, m * rhos) for j, (w, m) in opponents[i].items()}
            for j in (j for j in ordering if j != i):
                wins, games = met.pop(j, (0, 0))
                met[j] = wins + 2 / k * (ordering.index(i) < ordering.index(j)), games + 2 / k
                if len(met) > 8:
                    wins, games = met.pop(oldest := next(iter(met)))
                    p = chance(i, oldest)
                    precision[i] += games * p * (1 - p)
                    pull[i] += games * p * (1 - p) * strength[i] + wins - games * p
            slope = pull[i] - (precision[i] + 0.005) * strength[i]
            curvature = precision[i] + 0.505
            for j, (wins, games) in met.items():
                slope = slope + wins - games * chance(i, j)
                curvature = curvature + games * chance(i, j) * chance(j, i)
            strength[i] = strength[i] + np.clip(slope / curvature, -2, 2)
    return {item: trust @ value for item, value in strength.items()}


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
