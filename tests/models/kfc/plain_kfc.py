"""KFC written plainly from its definition: the twin of the compiled kernels."""

import math
from itertools import combinations

import numpy as np

RHOS = [0.9, 0.95, 0.98, 0.99, 0.995, 1]
SIZES = {"fraction": [0.002, 0.015, 0.05, 0.15, 0.4], "count": [3, 10, 25, 70, 200]}


def votes_of(ranks):
    unit = 32767 // (len(ranks) + 1)
    return {a: unit * sum(np.sign(ranks[b] - ranks[a]) for b in ranks) for a in ranks}


def neighbours(nearest, weights, rule, size):
    nearest = [age for age in nearest if weights[age] > 1e-6 * weights.max()]
    held = np.cumsum(weights[nearest])
    if rule == "fraction":
        return nearest[: np.searchsorted(held, size * held[-1] * (1 - 1e-12)) + 1]
    return nearest[: size if rule == "count" else max(1, (held <= size).sum())]


class PlainKFC:
    """Unscaled. Rankings are dicts of ranks; labels never retire."""

    def __init__(self, forgetting="auto", rule="fraction", size=None, window=1400):
        self.rhos = RHOS if forgetting == "auto" else [forgetting]
        self.sizes = [size] if size else [*SIZES.get(rule, SIZES["count"]), None]
        self.rule, self.window = rule, window
        self.trust = np.full(len(self.rhos) * len(self.sizes), 1 / len(self.rhos) / len(self.sizes))
        self.features, self.votes, self.labels = [], [], []

    def expert_scores(self, query):
        distances = ((np.array(self.features[: self.window]) - query) ** 2).sum(axis=1)
        nearest = distances.argsort(kind="stable")
        votes = np.array([[v.get(label, 0) for label in self.labels] for v in self.votes])
        listed = np.array([[label in v for label in self.labels] for v in self.votes])
        scores = []
        for rho in self.rhos:
            weights = float(rho) ** np.arange(1, len(votes) + 1)
            for size in self.sizes:
                ages = neighbours(nearest, weights, self.rule, size) if size else slice(None)
                w = weights[ages]
                scores.append((w @ votes[ages] / (w @ listed[ages] + 0.2 * w.sum())).round(7))
        return np.array(scores)

    def update(self, features, ranks, recent_error):
        """Returns the scores, by label, from before the example."""
        blended = {}
        if self.labels:
            scores = self.expert_scores(features)
            blended = dict(zip(self.labels, self.trust @ scores, strict=True))
            column = dict(zip(self.labels, scores.T, strict=True))
            known = sorted(ranks.keys() & column.keys(), key=ranks.get)
            pairs = [(a, b) for a, b in combinations(known, 2) if ranks[a] < ranks[b]]
            if pairs:
                losses = sum((1 - np.sign(column[a] - column[b])) / 2 for a, b in pairs)
                rate = 0.1 * math.sqrt(21 / len(pairs)) * np.clip(2 - 4 * recent_error, 0.3, 1)
                self.trust *= np.exp(-rate * losses)
                self.trust = 0.999 * self.trust / self.trust.sum() + 0.001 / len(self.trust)
        self.features.insert(0, features)
        self.votes.insert(0, votes_of(ranks))
        self.labels = sorted({*self.labels, *ranks})
        return blended
