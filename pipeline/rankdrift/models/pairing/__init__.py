"""Chooses the pairs whose votes would teach the most. It needs NumPy alone, so `serve` can use it.

A pair's worth is how much one vote on it is expected to lower the number of misordered pairs.
Pairs are drawn at random by their worth, so that callers who hold the same standings differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# A pair's chance follows these powers of its items' need and of its vote's information. The first
# was chosen among 30 and 300 items, and the second on the worlds of benchmarks/next_pairs.py. At 8
# it saves a few more votes, but items meet only their neighbours, and intervals hold only 88%.
NEED_POWER, INFORMATION_POWER = 4, 4
# An item that stands far from the rest has little need, but without votes it would become inactive.
# So this much of the pairs' weight is shared equally among the items, whatever their need.
EQUAL_SHARE = 0.5
# And this share of the pairs goes to items by this power of how long they have waited. Those pairs
# also keep votes coming if the caller cannot show the ones that are wanted most.
WAITING_SHARE, WAITING_POWER = 0.2, 4
# The pairs that are weighed for each one that is asked for, and the fewest that are weighed.
POOL_PER_PAIR, LEAST_POOL = 16, 2048
# The half-width of a 95% interval, in standard errors.
Z_95 = 1.96


class Contenders(NamedTuple):
    """A column for each fact about the items. Hidden items must not be among them.

    `lower` and `upper` bound the 95% interval of a score. `groups` are equal for items that a
    chain of ballots links. `last_seen` is the time or the number of an item's last ballot. Items
    that are not `active` are never chosen. Scores are `logits` under the pairwise model, and
    points under fborda.
    """

    scores: Floats
    lower: Floats
    upper: Floats
    groups: Indices
    last_seen: Indices
    provisional: NDArray[np.bool_]
    active: NDArray[np.bool_]
    logits: bool


class PairChooser:
    """Does once the work that grows with the number of items, so that each `draw` is quick."""

    def __init__(self, items: Contenders) -> None:
        self._active = active = np.flatnonzero(items.active)
        if (size := len(active)) < 2:
            return
        self._scores, self._groups = items.scores[active], items.groups[active]
        self._provisional, self._logits = items.provisional[active], items.logits
        self._sorted_scores = np.sort(self._scores)
        errors, seen = (items.upper - items.lower)[active] / (2 * Z_95), items.last_seen[active]
        # An error that is not known counts as large.
        self._variances = variances = np.fmin(errors, 1e3).clip(1e-4) ** 2
        self._mean_variance = variances.mean()
        self._waiting = (1.0 + (seen.max() - seen)) ** WAITING_POWER
        # A group that holds most of the items is the median one. The others need a link to it.
        unlinked = self._groups != np.partition(self._groups, size // 2)[size // 2]
        chances = np.full(size, 1 / size)
        for weights in np.square(variances**2), self._provisional | unlinked, self._waiting:
            chances += weights / (weights.sum() or 1)
        self._chances = chances / chances.sum()
        self._borders = self._chances.cumsum()[:-1]

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """`count` distinct pairs of indices, one to a row, or every pair if there are fewer.

        Pairs that hold a provisional item, or that link two groups, come first. The order within a
        pair is random, so that no item is favoured by the side on which it is shown.
        """
        size = len(self._active)
        count = min(count, size * (size - 1) // 2)
        if count <= 0:
            return np.empty((0, 2), np.int64)
        pairs, log_inclusion = self._pool(max(LEAST_POOL, POOL_PER_PAIR * count), rng)
        if self._logits:
            # A vote on a lead d has the information 1 / (2 + 2 cosh d).
            lead = (self._scores[pairs[:, 0]] - self._scores[pairs[:, 1]]).clip(-20, 20)
            log_information = -INFORMATION_POWER * np.log1p(np.cosh(lead))
            log_worth = log_information + NEED_POWER * self._log_need(pairs)
        else:
            # Borda's points compare items only if all meet the same mix of opponents. So each side
            # is drawn by its own uncertainty, and never for being close to the other.
            log_information = np.zeros(len(pairs))
            log_worth = np.log(self._variances[pairs]).sum(axis=1)
        links = self._groups[pairs[:, 0]] != self._groups[pairs[:, 1]]
        priority = self._provisional[pairs].any(axis=1).astype(int) + links

        worth = np.exp(log_worth - log_worth.max() - log_inclusion)
        shares = _shares(pairs, np.exp(log_information - log_inclusion))
        weights = (1 - EQUAL_SHARE) * worth / worth.sum()
        weights += EQUAL_SHARE * shares.sum(axis=1) / shares.sum()

        # Sorting by weight over exponential noise draws by weight, without replacement.
        noise = rng.exponential(size=(2, len(pairs)))
        wanted = np.lexsort((-weights / noise[0], -priority))
        wanted = wanted[: count - rng.binomial(count, WAITING_SHARE)]
        overdue = np.argsort(-(shares * self._waiting[pairs]).sum(axis=1) / noise[1])
        chosen = np.concatenate([wanted, overdue[~np.isin(overdue, wanted)]])[:count]
        return rng.permuted(self._active[pairs[chosen]], axis=1)

    def _pool(self, draws: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Distinct pairs to choose among, and the log of the chance that each had to be among them.

        A large field has too many pairs to weigh. So one side is drawn evenly, and the other from
        an equal mix of all items, the uncertain ones, the urgent ones and those that have waited.
        """
        size = len(self._active)
        if size * (size - 1) // 2 <= draws:
            pairs = np.column_stack(np.triu_indices(size, 1))
            return pairs, np.zeros(len(pairs))
        first = self._borders.searchsorted(rng.random(draws), "right")
        second = (first + rng.integers(1, size, draws)) % size
        codes = np.unique(np.minimum(first, second) * size + np.maximum(first, second))
        pairs = np.column_stack(np.divmod(codes, size))
        return pairs, np.log(-np.expm1(-draws * self._chances[pairs].sum(axis=1) / (size - 1)))

    def _log_need(self, pairs: Indices) -> Floats:
        """How many misordered pairs a unit of information on both sides would put right.

        It lowers a side's variance by that variance squared. The gain is that times the density of
        the items with which the side may be confused.
        """
        scores, variances = self._scores[pairs], self._variances[pairs]
        reach = 2 * np.sqrt(variances + self._mean_variance)
        lowest, highest = self._sorted_scores.searchsorted([scores - reach, scores + reach])
        gain = (variances**2 * (highest - lowest) / reach).sum(axis=1)
        log_need: Floats = np.log(gain / (4 + variances.sum(axis=1)))
        return log_need


def _shares(pairs: Indices, weights: Floats) -> Floats:
    """For each side of each pair, the pair's share of the weight of all that side's pairs."""
    return weights[:, None] / np.bincount(pairs.ravel(), weights.repeat(2))[pairs]
