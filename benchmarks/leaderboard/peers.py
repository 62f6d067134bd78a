"""Elo and Glicko-2, run for a whole grid of settings at once, with all the help of hindsight.

Ratings are in logits. A race is every pair's game, at a weight that the grid also chooses.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from support.leagues import pair_weights

SIDES = 0.0, 0.1, 0.35, 0.6


class Elo:
    def __init__(self, items, races):
        self.k, self.side = np.array(list(product(np.geomspace(0.005, 1.5, 24), SIDES))).T
        self.ratings = np.zeros((items, len(self.k)))

    def leads(self, rows, gaps):
        return self.ratings[rows, None] - self.ratings[rows]

    def learn(self, rows, gaps, results, sides):
        expected = expit(self.leads(rows, gaps) + sides * self.side)
        self.ratings[rows] += self.k * (results - expected).sum(axis=1) / (len(rows) - 1)


class Glicko2:
    """From Glickman's "Example of the Glicko-2 system". Each ballot is a rating period."""

    TAU = 0.5

    def __init__(self, items, races):
        deviations, volatilities = (0.2, 0.35, 0.6, 1, 1.5, 2.2), np.geomspace(0.003, 0.3, 10)
        weights, sides = ((0.1, 0.2, 0.4, 1), (0,)) if races else ((1,), SIDES)
        grid = np.array(list(product(deviations, volatilities, sides, weights))).T
        deviation, volatility, self.side, self.weight = grid
        self.means = np.zeros((items, grid.shape[1]))
        self.variances = self.means + deviation**2
        self.noises = self.means + volatility**2
        self.most_variance = np.maximum(deviation, 2) ** 2

    def _variances(self, rows, gaps):
        return np.minimum(self.variances[rows] + gaps * self.noises[rows], self.most_variance)

    def leads(self, rows, gaps):
        variances = self._variances(rows, gaps)
        return (self.means[rows, None] - self.means[rows]) * _g(variances[:, None] + variances)

    def learn(self, rows, gaps, results, sides):
        variances, means, noises = self._variances(rows, gaps), self.means[rows], self.noises[rows]
        g = _g(variances) * (1 - np.eye(len(rows)))[..., None]
        expected = expit(g * (means[:, None] - means + sides * self.side))
        v = 1 / (self.weight * g * g * expected * (1 - expected)).sum(axis=1).clip(min=1e-9)
        surprise = (self.weight * g * (results - expected)).sum(axis=1)
        # The volatility's equation, by one step from the old value, which it barely leaves
        spread = variances + v + noises
        rise = self.TAU**2 * noises * ((v * surprise) ** 2 - spread) / (2 * spread**2)
        self.noises[rows] = noises * np.exp(rise.clip(max=1))
        self.variances[rows] = 1 / (1 / variances + 1 / v)
        self.means[rows] += self.variances[rows] * surprise


def _g(variance):
    return 1 / np.sqrt(1 + 3 * variance / np.pi**2)


def _laid_out(ballots):
    """Each ballot's items, their waits in mean gaps, and its results and sides as matrices."""
    numbers, last, laid = {}, {}, []
    for step, ballot in enumerate(ballots):
        groups = [entry if isinstance(entry, list) else [entry] for entry in ballot["ranking"]]
        items = [item for group in groups for item in group]
        levels = np.repeat(range(len(groups)), [*map(len, groups)])
        time, home = (
            ballot.get("ts", step),
            np.array([i == ballot.get("home") for i in items], float),
        )
        waits = np.array([time - last.get(item, np.nan) for item in items])
        last |= dict.fromkeys(items, time)
        rows = np.array([numbers.setdefault(item, len(numbers)) for item in items])
        results = (np.sign(levels - levels[:, None]) + 1) / 2
        laid.append([rows, waits, results[..., None], (home[:, None] - home)[..., None]])
    mean_gap = np.nanmean(np.concatenate([ballot[1] for ballot in laid]))
    for ballot in laid:
        ballot[1] = np.nan_to_num(ballot[1] / mean_gap)[:, None]
    return len(numbers), laid


def tuned_loss(peer, ballots):
    """At the best point of its grid, with a slope and a side advantage fitted afterwards."""
    items, laid = _laid_out(ballots)
    system, leads, sides = peer(items, races=len(laid[0][0]) > 2), [], []
    for rows, gaps, results, side in laid:
        won = results[..., 0] == 1
        leads.append(system.leads(rows, gaps)[won].astype(np.float32))
        sides.append(side[won, 0])
        system.learn(rows, gaps, results, side)
    leads, sides = np.concatenate(leads), np.concatenate(sides)
    weights = pair_weights(ballots)
    return min(_linked_loss(np.array([lead, sides]), weights) for lead in leads.T)


def _linked_loss(terms, weights):
    def loss(factors):
        odds = factors @ terms
        return np.logaddexp(0, -odds) @ weights, -terms @ (expit(-odds) * weights)

    return minimize(loss, [1.0, 0.0], jac=True).fun
