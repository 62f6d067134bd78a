"""How sure FBorda is: of each score, of each order, and of the next ballot."""

import math

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.fborda.points import Sums, mean_weights, presence_of
from rankdrift.models.consensus.model import Floats, Matchup, Rows
from rankdrift.models.consensus.stats.records import (
    NO_ROW,
    StreamStats,
)
from rankdrift.models.consensus.tuner import fade
from rankdrift.models.lanes import Lanes, maximum, minimum, spread, sqrt, total, where

_DOUBT = 3.0  # gives unanimous ballots about the confidence of Laplace's rule of succession
# Of the standard errors, chosen on simulated Plackett-Luce ballots whose strengths wander
_SHORTER, _LAG_PER_EXCESS, _MOST_LAG, _SURELY_MOVING = 3.0, 2.5, 100.0, 100.0


@routine
def standard_errors(
    model: Sums, stats: StreamStats, rows: Rows, ranked: int, errors: Floats
) -> None:
    """The error of sampling, and that of lagging behind a population that moves.

    Shorter memories reveal the lag, by straying from the blend more than sampling explains.
    """
    totals = model.totals[0]
    trust = totals.tuner.trust
    sizes = minimum(tuning.sample_sizes(totals.tuner), max(totals.point_ballots, 1))
    # In units of one ballot's variance: each memory's covariance with the blend, and its own
    shared = spread(0.0, trust)
    for expert in range(len(trust)):
        shared += trust[expert] * 2 / (sizes + sizes[expert])
    blend = total(trust * shared)

    strayed, variance = spread(0.0, trust), 1e-12
    for row in rows[:ranked]:
        means, variances, _ = _moments(model, stats, row)
        apart = means - total(trust * means)
        strayed, variance = strayed + apart * apart, variance + total(trust * variances)
    excess = (strayed / variance - (1 / sizes + blend - 2 * shared)) / blend
    nearness = 1 / (_SHORTER * sizes * blend + 1 / (_SHORTER * sizes * blend))
    nearness *= nearness * nearness * nearness
    lag = _LAG_PER_EXCESS * max(total(nearness * excess) / total(nearness), 0.0)
    # A tuner that forgets has seen movement, the more surely the shorter its memory.
    forgotten = max(1 - 1 / (blend * max(totals.point_ballots, 1)), 0.0) * (len(trust) > 1)
    lag = min(lag, _MOST_LAG) + forgotten * min(_SURELY_MOVING * blend + 0.2, 1.0)

    for index in range(len(rows)):
        _, variances, item_sizes = _moments(model, stats, rows[index])
        thinness = blend * total(trust * sizes / item_sizes)
        # A few ballots may agree by chance.
        doubt = thinness * thinness * (1 + min(thinness, 1.0) * totals.middle_points**2 / 3)
        errors[index] = math.sqrt(total(trust * variances) * thinness * (1 + lag) + doubt)


@routine
def forecast(model: Sums, stats: StreamStats, matchup: Matchup) -> float:
    """Takes the items' points on a ballot to be normal, and a team's to be its members' mean."""
    totals = model.totals[0]
    trust, lead, variance = totals.tuner.trust, matchup.bonus, 0.0
    shuffled = max(totals.middle_points, 1.5) ** 2 / 3
    for seat, row in enumerate(matchup.rows):
        first = matchup.first_seats
        sign = 1 / first if seat < first else 1 / (first - len(matchup.rows))
        if row == NO_ROW:
            # An unseen item was unlisted in top-k lists, and is middling in complete ballots.
            weight = maximum(totals.point_weight, 1e-100)
            points = totals.floor + totals.complete_weight * totals.middle_points
            lead, variance = (
                lead + sign * total(trust * points / weight),
                variance + abs(sign) * shuffled,
            )
        else:
            means, variances, sizes = _moments(model, stats, row)
            lead += sign * total(trust * means)
            variance += abs(sign) * total(trust * (variances + (variances + shuffled) / sizes))
    # A point that one item gains is often one that the other loses.
    variance *= 1 + 1 / max(2 * totals.middle_points - 2, 1.0)
    return 0.5 + 0.5 * math.erf(lead / math.sqrt(2 * variance))


@routine
def confidence(model: Sums, stats: StreamStats, higher: int, lower: int) -> float:
    first, first_error, first_thinness = _uncertainty(model, stats, higher)
    second, second_error, second_thinness = _uncertainty(model, stats, lower)
    gap, thinness = max(first - second, 0.0), max(first_thinness, second_thinness)
    # A point that one item gains is often one that its neighbour loses, so the errors add up.
    variance = (first_error + second_error) ** 2
    variance += _DOUBT * thinness * (gap * gap + 1) * min(1.0, 4 * thinness)
    return 0.5 + 0.5 * math.erf(gap / math.sqrt(2 * variance))


@routine
def _moments(model: Sums, stats: StreamStats, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """The mean and variance of an item's points, and the number of ballots behind them."""
    totals, sums = model.totals[0], model.sums[row]
    tuner, middle = totals.tuner, totals.middle_points
    left = fade(tuner, totals.age - sums.age)
    prior, weight = mean_weights(totals, sums.attended * left, stats.counts[0])
    mean = (sums.points * left + prior * middle + totals.floor) / weight
    square = (sums.squares * left + prior * middle * middle + totals.floor_squares) / weight
    size = minimum(tuning.sample_sizes(tuner), totals.point_ballots) * weight
    size = where(totals.point_weight > 0, size / totals.point_weight, 1.0)
    return mean, maximum(square - mean * mean, 0.0), maximum(size, 1e-3)


@routine
def _uncertainty(model: Sums, stats: StreamStats, row: int) -> tuple[float, float, float]:
    """An item's score, its standard error, and one over the number of ballots behind it."""
    trust, (means, variances, sizes) = model.totals[0].tuner.trust, _moments(model, stats, row)
    share, score = trust / sqrt(sizes), total(trust * means)
    presence = presence_of(stats, row)
    error = total(share * sqrt(variances)) + (1 - presence) * score
    # Short memories keep their trust while ballots are unanimous, but so do the long ones then.
    return presence * score, error, 1 / total(trust * sizes)
