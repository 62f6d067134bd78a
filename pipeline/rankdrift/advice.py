"""Which fixed ρ follows a change soonest, and how many ballots others need."""

import msgspec

from rankdrift.models import bounds
from rankdrift.models.mallows import paper_theta


class Choice(msgspec.Struct):
    """The ballots that a factor needs after a swap, or None where no number is enough."""

    rho: float
    on_average: int | None
    practical: int | None
    guaranteed: int | None


class Advice(msgspec.Struct):
    items: int
    theta: float
    delta: float
    rho: float
    ballots: int | None
    guaranteed_rho: float
    guaranteed_ballots: int | None
    choices: list[Choice]


def work_out_advice(n: int, theta: float | None, delta: float, rhos: list[float]) -> Advice:
    """For `n` items under a Mallows θ, at a risk of `delta`. `rhos` are compared with the best."""
    theta = paper_theta(n) if theta is None else theta
    means, variances = bounds.adjacent_gaps(n, theta)
    # Each difficulty is that of the hardest pair, so that the advice holds for any swap.
    practical = max(
        bounds.practical_difficulty(mean, variance, delta)
        for mean, variance in zip(means.tolist(), variances.tolist(), strict=True)
    )
    guaranteed = bounds.guaranteed_difficulty(n, float(means.min()), delta)
    best, surest = bounds.best_rho(practical), bounds.best_rho(guaranteed)
    choices = [
        Choice(rho, *(bounds.ballots_needed(rho, k) for k in (0, practical, guaranteed)))
        for rho in sorted({*rhos, best, surest})
    ]
    ballots = bounds.ballots_needed(best, practical), bounds.ballots_needed(surest, guaranteed)
    return Advice(n, theta, delta, best, ballots[0], surest, ballots[1], choices)
