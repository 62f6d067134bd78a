"""The Mallows model: a ranking's probability falls as exp(-θ · its distance from the consensus).

Fligner and Verducci, "Distance based ranking models" (1986), with the Kendall distance. The
evolving form is from Irurozki, Lobo, Pérez and Del Ser, "Online Ranking with Concept Drifts in
Streaming Data".
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rankdrift.models.compiling import kernel
from rankdrift.models.kendall import kendall_distance
from rankdrift.models.rankings import Ranking, flatten

MAX_THETA = 20.0
"""The estimate for unanimous rankings, whose likelihood has no maximum."""

_NEARLY_UNIFORM = 1e-3  # below this n·θ the closed forms cancel, and a series takes over
_SAMPLES_AT_ONCE = 50

Seed = int | np.random.Generator | None


def log_normaliser(n: int, theta: float) -> float:
    """ln ψ, where ψ sums exp(-θ · distance) over all rankings of n items.

    >>> round(math.exp(log_normaliser(3, math.log(2))), 9)
    2.625
    """
    if theta == 0:
        return math.lgamma(n + 1)
    return math.fsum(math.log(math.expm1(-j * theta) / math.expm1(-theta)) for j in range(1, n + 1))


@register_jitable  # type: ignore[untyped-decorator]
def _distance_moments(n: int, theta: float) -> tuple[float, float]:
    """The mean and variance of the distance from the consensus."""
    if n * theta < _NEARLY_UNIFORM:
        variance = n * (n - 1.0) * (2.0 * n + 5.0) / 72.0
        return n * (n - 1.0) / 4.0 - theta * variance, variance
    first = math.expm1(min(theta, 300.0))
    mean = (n - 1) / first
    variance = mean * (1.0 + 1.0 / first)
    grown = first
    for j in range(2, n + 1):
        grown += first + grown * first  # e^(jθ) - 1
        term = j / grown
        mean -= term
        variance -= term * (j + term)
        if term < 1e-18 * mean:
            break
    return mean, variance


def expected_distance(n: int, theta: float) -> float:
    """E[D], the mean Kendall distance of a ranking of n items from the consensus.

    >>> round(expected_distance(5, 1.0), 6)
    1.749137
    """
    return float(_distance_moments(n, theta)[0])


def solve_theta(n: int, mean_distance: float) -> float:
    """The θ at which E[D] is `mean_distance`: its maximum-likelihood estimate.

    It is 0 at or beyond the uniform distribution's distance, and never above `MAX_THETA`.

    >>> round(solve_theta(7, 3.5), 6)
    0.852634
    """
    if not mean_distance < n * (n - 1.0) / 4.0 or n < 2:
        return 0.0
    if mean_distance <= (n - 1) / math.expm1(MAX_THETA):
        return MAX_THETA
    # E[D] is convex and falling, so Newton's steps from below the root never pass it. The start
    # lies above the root, so the first step lands below.
    theta = math.log1p((n - 1) / mean_distance)
    for _ in range(100):
        mean, variance = _distance_moments(n, theta)
        step = (mean - mean_distance) / variance
        theta = max(theta + step, 0.0)
        if abs(step) <= 1e-8 * theta:  # the error left is about the square of this
            break
    return theta


theta_for_distance = kernel(solve_theta)
"""`solve_theta` compiled, for hot paths and other kernels. One-off callers skip the compiler."""


def paper_theta(n: int) -> float:
    """The θ of the paper's experiments: E[D] is a third of the uniform distribution's."""
    return solve_theta(n, n * (n - 1) / 12)


def expected_ranks(n: int, theta: float) -> NDArray[np.float64]:
    """The mean rank (1 = best) of the item at each position of the consensus.

    >>> expected_ranks(5, math.log(2)).round(2).tolist()
    [1.84, 2.4, 3.0, 3.6, 4.16]
    """
    position = np.arange(1.0, n + 1)
    if n * theta < _NEARLY_UNIFORM:
        return np.asarray((n + 1) / 2 + theta * (n + 1) * (2 * position - n - 1) / 12)
    tail = position * np.exp(-position * theta) / -np.expm1(-position * theta)
    return np.asarray(position + tail - tail[::-1])


class Mallows:
    """Rankings scattered around a `consensus` (item ids, best first); higher `theta` is tighter.

    >>> model = Mallows(["ada", "bo", "cy", "di"], theta=1.0)
    >>> fitted = Mallows.fit(model.sample(2000, seed=1))
    >>> fitted.consensus, round(fitted.theta, 1)
    (['ada', 'bo', 'cy', 'di'], 1.0)
    """

    def __init__(self, consensus: Ranking, theta: float) -> None:
        if not 0 <= theta < math.inf:
            raise ValueError(f"theta must be a finite number of at least 0, not {theta!r}")
        self.consensus = _strict(consensus)
        self.theta = float(theta)

    def __repr__(self) -> str:
        return f"Mallows({self.consensus!r}, theta={self.theta!r})"

    @classmethod
    def fit(cls, rankings: Iterable[Ranking]) -> "Mallows":
        """Take Borda's consensus of complete rankings, and the most likely θ around it."""
        orderings = [_strict(ranking) for ranking in rankings]
        if not orderings:
            raise ValueError("there are no rankings to fit")
        rank_sums = dict.fromkeys(orderings[0], 0)
        for ordering in orderings:
            _require_items(ordering, orderings[0])
            for rank, item in enumerate(ordering):
                rank_sums[item] += rank
        consensus = sorted(rank_sums, key=lambda item: (rank_sums[item], item))
        total = sum(kendall_distance(consensus, ordering) for ordering in orderings)
        return cls(consensus, solve_theta(len(consensus), total / len(orderings)))

    @property
    def expected_distance(self) -> float:
        """The mean Kendall distance of a sample from the consensus."""
        return expected_distance(len(self.consensus), self.theta)

    @property
    def expected_ranks(self) -> dict[str, float]:
        """Each item's mean rank; 1 is best."""
        ranks = expected_ranks(len(self.consensus), self.theta)
        return dict(zip(self.consensus, ranks.tolist(), strict=True))

    def log_probability(self, ranking: Ranking) -> float:
        """The natural logarithm of a complete ranking's probability."""
        ordering = _strict(ranking)
        _require_items(ordering, self.consensus)
        distance = kendall_distance(self.consensus, ordering)
        return -self.theta * distance - log_normaliser(len(ordering), self.theta)

    def sample(self, count: int, seed: Seed = None) -> list[list[str]]:
        """Draw `count` rankings, exactly."""
        # Each place takes the v-th best item left, v being geometric and cut at the items left.
        left = np.arange(len(self.consensus), 0, -1)
        uniform = np.random.default_rng(seed).random((count, len(left)))
        if self.theta < 1e-100:
            skips = uniform * left
        else:
            skips = np.log1p(uniform * np.expm1(-self.theta * left)) / -self.theta
        rows = np.minimum(skips.astype(np.int64), left - 1).tolist()
        return [list(map(self.consensus.copy().pop, row)) for row in rows]


def evolving_mallows(
    models: Iterable[Mallows], every: int, seed: Seed = None
) -> Iterator[tuple[list[str], Mallows]]:
    """Draw `every` rankings from each model in turn. Yields each with the model that made it."""
    rng = np.random.default_rng(seed)
    for model in models:
        for done in range(0, every, _SAMPLES_AT_ONCE):
            for ordering in model.sample(min(_SAMPLES_AT_ONCE, every - done), rng):
                yield ordering, model


def reversal_path(start: Sequence[str], seed: Seed = None) -> Iterator[list[str]]:
    """The orderings from `start` to its reverse, each one random adjacent swap further away.

    >>> [" ".join(ordering) for ordering in reversal_path(["a", "b", "c"], seed=1)]
    ['a b c', 'b a c', 'b c a', 'c b a']
    """
    rng = np.random.default_rng(seed)
    places = list(range(len(start)))
    while True:
        yield [start[place] for place in places]
        unswapped = [i for i in range(len(places) - 1) if places[i] < places[i + 1]]
        if not unswapped:
            return
        i = unswapped[rng.integers(len(unswapped))]
        places[i], places[i + 1] = places[i + 1], places[i]


def _strict(ranking: Ranking) -> list[str]:
    ordering, ties = flatten(ranking)
    if ties is not None:
        raise ValueError("the Mallows model has no ties")
    return ordering


def _require_items(ordering: list[str], items: list[str]) -> None:
    if odd := set(ordering) ^ set(items):
        raise ValueError(f"Mallows rankings list the same items, but one differs in {min(odd)!r}")
