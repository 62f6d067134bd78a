"""The pairwise model in plain NumPy, with dense matrices, as docs/pairwise.md states it.

A game is a row of coefficients on columns, and the points of its positive side.
"""

import numpy as np

RATES = 0.2 / 3.0 ** np.arange(16)


def davidson(leads, ties):
    """The expected points, their variance, and the chance of a tie."""
    odds = np.stack([np.exp(leads / 2), ties + 0 * leads, np.exp(-leads / 2)])
    chances, points = odds / odds.sum(axis=0), np.array([1, 0.5, 0])
    expected = points @ chances
    return expected, points**2 @ chances - expected**2, chances[1]


def filter_step(means, variances, trust, waits, centres, priors, rows, points, weight, ties):
    """One ballot. `means` and `variances` are by column and rate. Returns them, and the trust."""
    left = 1 / (1 + RATES * (waits / (2 * priors))[:, None])
    means = centres[:, None] + (means - centres[:, None]) * left
    variances = priors[:, None] + (variances - priors[:, None]) * left**2

    strengths = means @ trust
    apart = means - strengths[:, None]
    damping = (1 + np.pi * rows**2 @ ((variances + apart**2) @ trust) / (8 + 4 * ties)) ** -0.5
    expected, noise, _ = davidson(damping * (rows @ strengths), ties)
    pull = (weight * damping * (points - expected) @ rows)[:, None]
    information = (weight * damping**2 * noise @ rows**2)[:, None]

    variances = variances / (1 + variances * information)
    credited = apart.clip(-0.3, 0.3)
    evidence = (pull * credited - information * credited**2 / 2).sum(axis=0)
    return means + variances * (pull - information * apart), variances, trust * np.exp(evidence)


def joint_fit(rows, points, weights, start, walk, ties):
    """The likeliest nodes, and their covariance. Columns `start` there, and step by `walk`."""
    columns, nodes = len(start), walk.size
    steps = np.eye(nodes) - np.eye(nodes, k=-columns)
    precision, prior = steps.T @ (steps / walk.reshape(-1, 1)), np.tile(start, len(walk))
    fit = prior.copy()
    for _ in range(30):
        expected, noise, _ = davidson(rows @ fit, ties)
        hessian = precision + rows.T @ (rows * (weights * noise)[:, None])
        slope = weights * (points - expected) @ rows - precision @ (fit - prior)
        fit += np.linalg.solve(hessian, slope)
    return fit.reshape(walk.shape), np.linalg.inv(hessian), precision, hessian


def with_virtual_draws(rows, points, weights, draws, evens, ties):
    added = (rows != 0) @ (draws / (weights @ (rows != 0))) * 2 / ((rows != 0) @ np.sign(draws))
    return (points + added * davidson(rows @ evens, ties)[0]) / (1 + added), weights * (1 + added)
