"""Chooses the pairs whose votes would teach the most. It needs NumPy alone, so `serve` can use it.

A pair's worth is how much one vote on it is expected to lower the number of misordered pairs.
Pairs are drawn at random by their worth, so that callers who hold the same standings differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# A pair's chance follows this power of its worth.
SHARPNESS = 4
# The share of pairs that are drawn evenly. They show when an item that seems settled has changed,
# and they keep votes coming if the caller cannot show the pairs that are wanted most.
EVEN_SHARE = 0.1
# The pairs that are weighed for each one that is asked for, and the fewest that are weighed.
POOL_PER_PAIR, LEAST_POOL = 16, 2048
# The half-width of a 95% interval, in standard errors.
Z_95 = 1.96


class Contenders(NamedTuple):
    """A column for each fact about the items. Hidden items must not be among them.

    `lower` and `upper` bound the 95% interval of a score. `groups` are equal for items that a
    chain of ballots links. Items that are not `active` are never chosen. Scores are `logits`
    under the pairwise model, and points under fborda.
    """

    scores: Floats
    lower: Floats
    upper: Floats
    groups: Indices
    provisional: NDArray[np.bool_]
    active: NDArray[np.bool_]
    logits: bool


def next_pairs(items: Contenders, count: int, rng: np.random.Generator) -> Indices:
    """`count` distinct pairs of indices, one to a row, or every pair if there are fewer.

    Pairs that hold a provisional item, or that link two groups, come first. The order within a
    pair is random, so that no item is favoured by the side on which it is shown.
    """
    active = np.flatnonzero(items.active)
    size = len(active)
    count = min(count, size * (size - 1) // 2)
    if count <= 0:
        return np.empty((0, 2), np.int64)
    scores, groups = items.scores[active], items.groups[active]
    provisional = items.provisional[active]
    errors = (items.upper - items.lower)[active] / (2 * Z_95)
    variances = np.nan_to_num(errors, nan=1e3).clip(1e-4, 1e3) ** 2

    # A group that holds most of the items is the median one. The others need a link to it.
    urgent = provisional | (groups != np.partition(groups, size // 2)[size // 2])
    a, b, log_inclusion = _pool(variances, urgent, max(LEAST_POOL, POOL_PER_PAIR * count), rng)
    if items.logits:
        log_weights = SHARPNESS * _log_worth(scores, variances, a, b)
    else:
        # Borda's points compare items only if all meet the same mix of opponents. So each side is
        # drawn by its own uncertainty, and never for being close to the other.
        log_weights = np.log(variances[a] * variances[b])
    priority = (provisional[a] | provisional[b]).astype(int) + (groups[a] != groups[b])

    # Sorting by log weight plus Gumbel noise draws in proportion to weight, without replacement.
    keys = rng.gumbel(size=len(a)) - log_inclusion
    order = np.lexsort((-(keys + log_weights), -priority))
    wanted = count - rng.binomial(count, EVEN_SHARE)
    rest = order[wanted:]
    evenly = rest[np.argsort(log_inclusion[rest] - rng.gumbel(size=len(rest)))[: count - wanted]]
    chosen = np.concatenate([order[:wanted], evenly])
    return rng.permuted(active[np.column_stack([a[chosen], b[chosen]])], axis=1)


def _pool(
    variances: Floats, urgent: NDArray[np.bool_], draws: int, rng: np.random.Generator
) -> tuple[Indices, Indices, Floats]:
    """Distinct pairs to choose among, and the log of the chance that each had to be one of them.

    A large field has too many pairs to weigh. So one side is drawn evenly, and the other from an
    equal mix of all items, the uncertain ones and the urgent ones.
    """
    size = len(variances)
    if size * (size - 1) // 2 <= draws:
        a, b = np.triu_indices(size, 1)
        return a, b, np.zeros(len(a))
    uncertainty = (variances / variances.max()) ** SHARPNESS
    chances = 1 / size + uncertainty / uncertainty.sum() + urgent / max(urgent.sum(), 1)
    chances /= chances.sum()
    first = rng.choice(size, draws, p=chances)
    second = (first + rng.integers(1, size, draws)) % size
    a, b = np.divmod(np.unique(np.minimum(first, second) * size + np.maximum(first, second)), size)
    return a, b, np.log(-np.expm1(-draws * (chances[a] + chances[b]) / (size - 1)))


def _log_worth(scores: Floats, variances: Floats, a: Indices, b: Indices) -> Floats:
    """How much a vote narrows each side's variance, times how many items it may be confused with.

    A vote between items that are a lead d apart carries the information 1 / (2 + 2 cosh d).
    """
    sides = np.stack([a, b])
    reach = 2 * np.sqrt(variances[sides] + variances.mean())
    ordered = np.sort(scores)
    nearby = ordered.searchsorted(scores[sides] + reach, "right") - ordered.searchsorted(
        scores[sides] - reach
    )
    need = (variances[sides] ** 2 * nearby / reach).sum(axis=0)
    lead = (scores[a] - scores[b]).clip(-50, 50)
    log_worth: Floats = np.log(need / (2 + 2 * np.cosh(lead) + variances[sides].sum(axis=0)))
    return log_worth
