"""How many ballots FBorda needs to follow a swap of two neighbours in a Mallows consensus.

Theorems 3 and 6 and Lemma 5 of Irurozki, Lobo, Pérez and Del Ser, in corrected form. A swap's
*difficulty* K is the noise of one ballot over the signal that it carries, at a risk δ.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

# Factors that are easy to write down: 1 - ρ has two significant digits.
_RHOS: list[float] = sorted({round(1 - d / 10**k, k) for k in range(2, 15) for d in range(10, 100)})


def adjacent_gaps(n: int, theta: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each pair of neighbours in the consensus, the mean and variance of their rank gap.

    >>> means, variances = adjacent_gaps(7, 0.852634)
    >>> round(float(means[2]), 4), round(float(variances[2]), 3)
    (0.8195, 4.757)
    """
    # A ballot's first place takes one of m items, and the rest is a ballot of m - 1. So moments
    # grow with m: `alone` holds E[x] and E[x²] for each item's rank, `apart` for each pair's
    # distance, which is the rank among the rest of the one that is left when the other is taken.
    alone, apart = np.ones((2, 1)), np.zeros((2, 0))
    for m in range(2, n + 1):
        first = np.exp(-theta * np.arange(m))
        first /= first.sum()
        better, worse = first.cumsum()[:-1], first[::-1].cumsum()[-2::-1]
        wider = (first[:-1] + first[1:]) * alone
        wider[:, 1:] += better[:-1] * apart
        wider[:, :-1] += worse[1:] * apart
        one_lower = np.stack([alone[0] + 1, alone[1] + 2 * alone[0] + 1])
        apart, alone = wider, np.stack([first, first])
        alone[:, 1:] += better * one_lower
        alone[:, :-1] += worse * one_lower
    # Wherever two neighbours stand, the odds that they are in order are e^θ to 1.
    means = apart[0] * math.tanh(theta / 2)
    return means, np.maximum(apart[1] - means**2, 0)


def practical_difficulty(mean: float, variance: float, delta: float) -> float:
    """K by the normal approximation, from a pair's gap."""
    return -NormalDist().inv_cdf(delta) * math.sqrt(variance) / mean


def guaranteed_difficulty(n: int, mean: float, delta: float) -> float:
    """K by Hoeffding's inequality, which knows only that a gap lies within ±(n - 1)."""
    return (n - 1) * math.sqrt(-2 * math.log(delta)) / mean


def ballots_needed(rho: float, difficulty: float = 0.0) -> int | None:
    """The ballots after a swap from which on the pair is right, or None if it stays too noisy.

    That is Theorem 6. With no difficulty it is Theorem 3: the pair is right in expectation. Both
    suppose a long calm before the swap, which ρ = 1 never outweighs.

    >>> ballots_needed(0.95), ballots_needed(0.95, 4.38), ballots_needed(0.9, 4.38)
    (14, 38, None)
    """
    noise = difficulty * math.sqrt((1 - rho) / (1 + rho))
    if noise >= 1 or rho == 1:
        return None
    return math.floor(math.log((1 - noise) / 2) / math.log(rho)) + 1


def best_rho(difficulty: float) -> float:
    """The factor that needs the fewest ballots; of equals the highest, which is the steadiest."""
    return min(_RHOS, key=lambda rho: (ballots_needed(rho, difficulty) or math.inf, -rho))


def mean_rank_margin(n: int, rho: float, ballots: int, delta: float) -> float:
    """Lemma 5: an item's weighted mean rank is this close to its expectation, at a risk δ."""
    last = rho**ballots
    share = 1 / ballots if rho == 1 else (1 - rho) * (1 + last) / ((1 + rho) * (1 - last))
    return (n - 1) * math.sqrt(share * math.log(2 / delta) / 2)
