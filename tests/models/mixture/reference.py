"""Plain twins of the compiled kernels, on rankings of the items 0, 1, ..."""

import math

import numpy as np

from rankdrift.models.mixture.em import PreciseMixture


def groups_of(ranking):
    return [entry if isinstance(entry, list) else [entry] for entry in ranking]


def stages(ranking, items):
    """For each stage, how much of every item is in play; and which items win a stage."""
    groups, in_play, won = groups_of(ranking), [], np.zeros(items)
    for number, group in enumerate(groups[:-1]):
        won[group] = 1
        for to_go in range(len(group), 0, -1):
            parts = np.zeros(items)
            parts[[item for later in groups[number + 1 :] for item in later]] = 1
            parts[group] = to_go / len(group)
            in_play.append(parts)
    return np.array(in_play), won


def log_probability(ranking, strengths):
    in_play, won = stages(ranking, len(strengths))
    orders = sum(math.lgamma(len(group) + 1) for group in groups_of(ranking)[:-1])
    return orders + won @ np.log(strengths) - np.log(in_play @ strengths).sum()


def log_joint(ranking, point):
    return np.log(point.weights) + [log_probability(ranking, row) for row in point.strengths]


def log_likelihood(ranking, point):
    return np.logaddexp.reduce(log_joint(ranking, point))


def log_posterior(rankings, prior, point):
    of_prior = (prior.wins * np.log(point.strengths)).sum() + prior.members @ np.log(point.weights)
    return of_prior + sum(log_likelihood(ranking, point) for ranking in rankings)


def em_step(rankings, prior, point):
    """Eq. 3."""
    members, wins = prior.members.copy(), prior.wins.copy()
    exposure = np.zeros_like(wins) + wins.sum(axis=1, keepdims=True)
    for ranking in rankings:
        shares = np.exp(log_joint(ranking, point) - log_likelihood(ranking, point))
        in_play, won = stages(ranking, wins.shape[1])
        members += shares
        wins += np.outer(shares, won)
        exposure += shares[:, None] * (1 / (point.strengths @ in_play.T) @ in_play)
    strengths = wins / exposure
    return PreciseMixture(members / members.sum(), strengths / strengths.sum(axis=1, keepdims=True))


def messy_rankings(count, items, seed=0):
    """Random subsets with random ties, each stating some preference."""
    rng, rankings = np.random.default_rng(seed), []
    for _ in range(count):
        listed = rng.permutation(items)[: rng.integers(2, items + 1)]
        cuts = rng.choice(len(listed) - 1, rng.integers(1, len(listed)), replace=False) + 1
        rankings.append([group.tolist() for group in np.split(listed, np.sort(cuts))])
    return rankings


def random_point(camps, items, seed=0):
    return PreciseMixture.from_logs(np.random.default_rng(seed).normal(size=(camps, items + 1)))
