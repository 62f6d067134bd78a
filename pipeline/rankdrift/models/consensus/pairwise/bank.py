"""The pairwise model's experts: Gaussian filters that differ in how far and fast strengths move.

To an expert, an item's strength is a level, which wanders slowly, plus a form, which fades back to
0. Time is counted in the stream's mean gap between an item's listings. Under a fixed factor or a
half-life nothing wanders: what is known of the level fades instead.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.stats.records import integers, reals
from rankdrift.models.consensus.tuner import per_expert
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lanes import Lanes, maximum, minimum, padded, spread, tail, total
from rankdrift.models.runs import Record, Records

# Each expert's prior variance, the gaps over which its form fades (infinity is no form), and how
# fast it follows its opponents. The last three are for fields that are very wide, or matchmade.
GRID = [*product((0.1, 0.5, 2.5), (np.inf, 4, 16, 64, 256, 1024, 4096), [0.0])]
GRID += [(10.0, np.inf, 0.0), (10.0, np.inf, 0.25), (10.0, 4096, 0.1)]
EXPERTS = len(GRID)
FOLLOWERS = 2
"""The last experts, which alone follow their opponents."""

_LEVEL_SLOWER = 16
_LARGEST_VARIANCE = 12.0
_GAME_INFORMATION = 0.2
_DISCARDED_TRUST = 5e-5
_FOLLOWED = 0.995  # under 1, or a field could chase itself for ever
_POOL_STEP = 1 / 256
_HEAD_START_LOST = 1 / 4096

BANK = np.dtype(
    [
        ("tuner", tuning.layout(EXPERTS)),
        # A newcomer's variances, and how fast form fades
        *per_expert(EXPERTS, "level_prior", "form_prior", "speed"),
        *per_expert(FOLLOWERS, "follow"),
        # The mean and variance of the strengths in play, and what newcomers differ from that by
        *per_expert(EXPERTS, "pool", "pool_variance", "newcomer_offset"),
        *reals("weight", "weight_squares"),  # of recent ballots, in the usual weight
        *reals("age", "kept"),  # `kept` is the fixed factor, or 1
    ]
)

RATING = np.dtype(
    [
        *per_expert(EXPERTS, "level", "form", "level_variance", "covariance", "form_variance"),
        # How far it has moved since its games, on average, and its opponents as far as it knows
        *per_expert(FOLLOWERS, "movement", "followed"),
        *reals("age"),
        *reals("ties", "tie_information"),  # the logarithm of its part in the odds of a tie
        *integers("component"),  # items with one label are linked by a chain of ballots
    ]
)


class Belief(NamedTuple):
    """The experts' normal distributions over one item's level and form."""

    level: Lanes
    form: Lanes
    level_variance: Lanes
    covariance: Lanes
    form_variance: Lanes


def new_bank(forgetting: Forgetting) -> Records:
    bank = np.zeros(1, BANK)
    variance, gaps, follow = np.array(GRID).T
    bank["follow"] = follow[-FOLLOWERS:]
    bank["level_prior"], bank["kept"] = variance, forgetting.rho or 1.0
    rhos = np.full(EXPERTS, forgetting.rho or 0.5)
    if forgetting.auto:
        bank["form_prior"], bank["speed"] = variance * np.isfinite(gaps), 1 / gaps
        # A filter in its steady state forgets as this factor does.
        rhos = 1 - np.sqrt(2 * variance / gaps * _GAME_INFORMATION)
    bank["pool_variance"] = bank["level_prior"] + bank["form_prior"]
    bank["tuner"] = tuning.tuner_of(rhos, forgetting)
    return bank


@routine
def is_rated(rating: Record) -> bool:
    return bool(rating.level_variance[0] > 0)


@routine
def newcomer(bank: Record) -> Belief:
    zero = spread(0.0, bank.pool)
    form = minimum(bank.form_prior, bank.pool_variance / 2)
    level = minimum(bank.pool_variance - form, _LARGEST_VARIANCE)
    return Belief(bank.pool + bank.newcomer_offset, zero, level, zero, form)


@routine
def survey(bank: Record, strength: Lanes, variance: Lanes, lesson: Lanes, influence: float) -> None:
    """Add a listed item to the pool, and what it taught about newcomers to their offset."""
    apart, share = strength - bank.pool, _POOL_STEP * influence
    bank.pool += share * apart
    bank.pool_variance += share * (apart * apart + variance - bank.pool_variance)
    # A head start must keep being earned, or chance could put a newcomer among the leaders.
    offset = bank.newcomer_offset + lesson
    bank.newcomer_offset = tuning.flushed(offset - _HEAD_START_LOST * maximum(offset, 0.0))


@routine
def strength_at(bank: Record, rating: Record, age: float) -> Lanes:
    """The mean of `belief_at`, at less cost."""
    if not is_rated(rating):
        return bank.pool + bank.newcomer_offset
    return rating.level + rating.form * (1 / (1 + (age - rating.age) * bank.speed))


@routine
def belief_at(bank: Record, rating: Record, age: float) -> Belief:
    if not is_rated(rating):
        return newcomer(bank)
    gaps = age - rating.age
    left = 1 / (1 + gaps * bank.speed)
    wandered = rating.level_variance + gaps / _LEVEL_SLOWER * bank.speed * bank.form_prior
    return Belief(
        rating.level,
        rating.form * left,
        faded(bank, wandered, 0.5**gaps)
        if bank.tuner.timed
        else minimum(wandered, _LARGEST_VARIANCE),
        rating.covariance * left,
        rating.form_variance * left * left + bank.form_prior * (1 - left * left),
    )


@routine
def faded(bank: Record, level_variance: Lanes, left: float) -> Lanes:
    """The variance once only this share of the evidence is left."""
    return level_variance / (left + (1 - left) * level_variance / bank.level_prior)


@routine
def variance_of(belief: Belief) -> Lanes:
    return belief.level_variance + 2 * belief.covariance + belief.form_variance


@routine
def hold(rating: Record, belief: Belief, age: float) -> None:
    rating.movement += tail(belief.form - rating.form, rating.movement)
    rating.level, rating.form, rating.age = belief.level, tuning.flushed(belief.form), age
    rating.level_variance, rating.form_variance = belief.level_variance, belief.form_variance
    rating.covariance = tuning.flushed(belief.covariance)


@routine
def update(rating: Record, slope: Lanes, curvature: Lanes) -> None:
    """Kalman's step, from the derivatives of the evidence with respect to the mean strength."""
    level_gain = rating.level_variance + rating.covariance
    form_gain = rating.covariance + rating.form_variance
    rating.level += level_gain * slope
    rating.form += form_gain * slope
    rating.level_variance -= level_gain * level_gain * curvature
    rating.covariance -= level_gain * form_gain * curvature
    rating.form_variance -= form_gain * form_gain * curvature


@routine
def follow(
    bank: Record, rating: Record, step: Lanes, kept: Lanes, opponents: Lanes, share: Lanes
) -> None:
    """Move with the item's past opponents, for whom the present ones' movement stands in.

    Its games only placed it relative to them. Without this, a ladder on which like meets like would
    take very long to spread out. `kept` is the weight left to its earlier games by this `step`.
    """
    step, kept, share = tail(step, opponents), tail(kept, opponents), tail(share, opponents)
    extra = share * bank.follow * (_FOLLOWED * opponents - kept * rating.followed)
    rating.followed = tuning.flushed(kept * rating.followed + extra)
    rating.movement = kept * rating.movement + step + extra
    rating.level += padded(extra, rating.level)


@routine
def rejoin(bank: Record, rating: Record) -> None:
    """Discarded experts take up the blend's strength, so that old errors do not keep them out."""
    trust = bank.tuner.trust
    blend, share = (
        total(trust * (rating.level + rating.form)),
        _DISCARDED_TRUST / (_DISCARDED_TRUST + trust),
    )
    rating.level += share * (blend - rating.level)
    rating.form -= share * rating.form
