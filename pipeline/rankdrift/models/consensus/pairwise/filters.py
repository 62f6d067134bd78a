"""Each column's bank of one-number Kalman filters, one for each rate of drift.

A column is an item or a covariate. Under `forgetting = auto`, age is counted in gaps: the stream's
mean wait between two listings of an item. Under a half-life it is counted in half-lives. Under that
or a fixed factor nothing drifts, and what is known fades instead.

docs/pairwise.md has the equations. Unless a comment says otherwise, the constants of this package
were chosen on the worlds and the four public sets of `benchmarks/leaderboard`.
"""

from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.stats.records import integers, reals
from rankdrift.models.consensus.tuner import per_expert
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lanes import Lanes, total
from rankdrift.models.runs import Record, Records

RATES = 0.2 / 3.0 ** np.arange(16)
"""The variance that drift adds in a gap: from Formula 1's pace down to as good as none."""
PROBES = 16
"""Simulated errors for each column. So many tell the size of a shared error to about a fifth."""
COVARIATE_PACE = 0.01
"""A covariate ages at this share of an item's pace, as home advantage moves far more slowly."""
COVARIATE_VARIANCE = 0.25
"""The filters' prior of an effect: a large difference of values is worth about half a logit."""
SLOPE_VARIANCE = 0.01
"""The prior of the factor that calibrates forecasts, which is seldom off 1 by over a fifth."""
LEAST_SPREAD = 0.25
"""Added to the variance of the field, so that a level field can still learn that it is not."""

_GAME_INFORMATION = 0.2  # what a fairly even game says of a strength

COLUMN = np.dtype(
    [
        *per_expert(len(RATES), "means", "variances"),  # as of `age`. Zeros mark a new column.
        *reals("age"),
        ("errors", "<f4", (PROBES,)),  # what it inherits from its opponents' errors
        # All that was known of it before the window. A variance of zero means nothing.
        *reals("summary_mean", "summary_variance"),
        ("summary_errors", "<f4", (PROBES,)),
        # A drift test found that it jumped, by this variance, after so many ballots.
        *reals("jump_variance"),
        *integers("jump_after"),
    ]
)

TOTALS = np.dtype(
    [
        ("tuner", tuning.layout(len(RATES))),
        *per_expert(len(RATES), "rates"),
        *reals("kept"),  # the fixed factor, or 1
        *reals("age", "summary_age"),
        *reals("centre", "spread"),  # the mean and the variance of the field's strengths
        *reals("ties", "tie_exposure"),  # Davidson's ν is their ratio
        *reals("slope", "slope_variance"),  # the factor on a lead that keeps forecasts calibrated
        *reals("weight", "weight_squares"),  # of recent ballots, in the usual weight
        # The seats of the window's games. A refit is due at `refit_at`. One that is not due may
        # come from `hurry_at` on, and the earlier such ones are made up for at `repaid_at`.
        *integers("seats", "refit_at", "hurry_at", "repaid_at"),
        # The stream's ballots and unlinked groups at the last refit. Since then: the ballots among
        # newcomers alone, the pull along each probe, and the square that chance would give that.
        *integers("refitted_after", "unlinked", "unfitted"),
        ("misfit", "<f4", (PROBES,)),
        *reals("chance_misfit"),
        *reals("growth"),  # the share by which the last refit let the window grow
    ]
)


class Belief(NamedTuple):
    """Each filter's normal distribution over one column's strength."""

    means: Lanes
    variances: Lanes


def new_totals(forgetting: Forgetting) -> Records:
    totals = np.zeros(1, TOTALS)
    # A filter in its steady state forgets as this factor does.
    tuned = 1 - np.sqrt(RATES * _GAME_INFORMATION)
    rhos = tuned if forgetting.auto else np.full_like(RATES, forgetting.rho or 0.5)
    totals["tuner"] = tuning.tuner_of(rhos, forgetting)
    totals["rates"], totals["kept"] = RATES * forgetting.auto, forgetting.rho or 1.0
    totals["spread"], totals["slope"], totals["slope_variance"] = 1.0, 1.0, SLOPE_VARIANCE
    totals["ties"], totals["tie_exposure"] = 0.1, 0.5  # a guess that is worth about one game
    return totals


@routine
def is_rated(column: Record) -> bool:
    return bool(column.variances[0] > 0)


@routine
def faded(variances: Lanes, left: Lanes, prior: Lanes) -> Lanes:
    """The variances once only this share of the evidence is left."""
    return variances / (left + (1 - left) * variances / prior)


@routine
def aged(totals: Record, column: Record, waited: float, centre: float, prior: float) -> Belief:
    """Drift reshuffles a field but does not widen it, so in the end only the prior is left."""
    if totals.tuner.timed:
        return Belief(column.means, faded(column.variances, 0.5**waited, prior))
    left = 1 / (1 + totals.rates * (waited / (2 * prior)))
    return Belief(
        column.means + (1 - left) * (centre - column.means),
        column.variances * left * left + prior * (1 - left * left),
    )


@routine
def updated(belief: Belief, strength: float, pull: float, information: float) -> Belief:
    """Kalman's step, from the slope and the curvature of the log-likelihood at `strength`."""
    variances = belief.variances / (1 + belief.variances * information)
    step = variances * (pull - information * (belief.means - strength))
    return Belief(belief.means + step, variances)


@routine
def blend(totals: Record, belief: Belief) -> tuple[float, float]:
    """The mean and the variance of the filters' mixture."""
    trust = totals.tuner.trust
    mean = total(trust * belief.means)
    apart = belief.means - mean
    return mean, total(trust * (belief.variances + apart * apart))
