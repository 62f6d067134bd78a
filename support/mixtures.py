"""Synthetic mixtures, and the general optimiser that the exact bounds replace."""

import numpy as np
from scipy.optimize import minimize

from rankdrift.models.mixture.ballots import BallotLog
from rankdrift.models.mixture.table import tabulate

# Section 3 of the paper: eight items, and two camps with opposite strengths.
PAPER_STRENGTHS = np.array([np.arange(8.0, 0, -1), np.arange(1.0, 9)]) / 36
PAPER_WEIGHTS = np.array([0.6, 0.4])


def draw(count, seed=0, strengths=PAPER_STRENGTHS, weights=PAPER_WEIGHTS):
    """Complete orderings of the items 0, 1, ..., as lists."""
    rng = np.random.default_rng(seed)
    camps = rng.choice(len(weights), count, p=weights)
    arrivals = rng.exponential(size=(count, strengths.shape[1])) / strengths[camps]
    return np.argsort(arrivals, axis=1).tolist()


def random_strengths(camps, items, seed=0):
    strengths = np.exp(np.random.default_rng(seed).normal(size=(camps, items)))
    return strengths / strengths.sum(axis=1, keepdims=True)


def subsets(orderings, size, seed=0):
    """Each ordering, cut down to a random subset of its items."""
    rng = np.random.default_rng(seed)
    return [[o[i] for i in sorted(rng.choice(len(o), size, replace=False))] for o in orderings]


def table_of(rankings, items, below=False):
    log = BallotLog()
    log.extend(rankings, below)
    return tabulate(log.freeze(), [str(item) for item in range(items)])


def log_probability(strengths):
    """Of the ordering whose items have these strengths, along the last axis."""
    in_play = np.cumsum(strengths[..., ::-1], axis=-1)[..., ::-1]
    return np.log(strengths / in_play).sum(axis=-1)


def scipy_bound(lower, upper, sign, **options):
    """L-BFGS-B in the log strengths, with exact gradients. `sign` 1 minimises, -1 maximises."""

    def objective(logs):
        strengths = np.exp(logs)
        in_play = np.cumsum(strengths[::-1])[::-1]
        value = (logs - np.log(in_play)).sum()
        return sign * value, sign * (1 - strengths * np.cumsum(1 / in_play))

    box = np.log(np.column_stack([lower, upper]))
    return sign * minimize(objective, box.mean(axis=1), jac=True, bounds=box, options=options).fun
