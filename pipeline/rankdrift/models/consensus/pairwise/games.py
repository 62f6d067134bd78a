"""A ballot as games between its items, under Davidson's model of wins and ties.

A lead d gives a win, a tie and a loss the odds e^(d/2) : ν : e^(-d/2). Doubt about the two
strengths shrinks d by a factor κ, as in Glickman's Glicko.
"""

import math

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.pairwise.bank import EXPERTS
from rankdrift.models.consensus.stats.records import integers, reals
from rankdrift.models.consensus.tuner import per_expert
from rankdrift.models.lane_math import exp, log
from rankdrift.models.lanes import Lanes, maximum, minimum, spread, sqrt, total
from rankdrift.models.runs import Record, Records

OPPONENTS = 32
"""On a longer ballot each item meets only this many, spread evenly from first to last."""

_LARGEST_LEAD = 20.0
_TIES_KEPT = 1 - 1 / 1024
_SIDE_NOISE, _SLOPE_NOISE = 3e-6, 1e-6

# What holds for all the games of a stream
CONDITIONS = np.dtype(
    reals(
        *("ties", "tie_exposure"),  # ν is their ratio
        *("side", "side_variance"),  # the lead that being at home gives
        *("slope", "slope_variance"),  # the factor on a lead that makes forecasts calibrated
    )
)
FIRST_CONDITIONS = 0.1, 0.5, 0.0, 0.1, 1.0, 0.01

PLAYER = np.dtype(
    [
        *per_expert(EXPERTS, "strength", "variance"),
        *per_expert(EXPERTS, "slope", "curvature"),  # of its games' log-likelihood
        *reals("games"),
        *reals("tie_factor", "tie_slope", "tie_curvature"),  # its own part in ν, and likewise
        *integers("row"),
    ]
)


@routine
def tie_odds(conditions: Record) -> float:
    return float(min(max(conditions.ties / max(conditions.tie_exposure, 1e-9), 1e-6), 1e3))


@routine
def damping(variance: Lanes, ties: float) -> Lanes:
    """κ, from the variance of a lead."""
    return 1 / sqrt(1 + variance * (math.pi / (8 + 4 * ties)))


@routine
def play(
    conditions: Record,
    trust: Lanes,
    players: Records,
    places: Records,
    weight: float,
    unlisted: float,
) -> Lanes:
    """Add every game to its players' derivatives. Returns each expert's log-likelihood.

    Each game has this `weight`. Players beyond the places lose to all of those, and each stands
    for `unlisted` items.
    """
    length, usual_ties = len(places), tie_odds(conditions)
    met = min(length, OPPONENTS)
    everyone, stands_for = met == length, length / met
    fit = spread(0.0, trust)
    games = tied = exposure = pull = curvature = 0.0
    for position in range(length):
        place, player = places[position], players[position]
        listed_chance = unlisted_chance = spread(1.0, trust)
        first, stop = (position + 1) * everyone, met + len(players) - length
        for turn in range(first, stop):
            if turn >= met:
                other, result, share, back = length + turn - met, 1.0, unlisted, unlisted
            else:
                other = turn if everyone else (2 * turn + 1) * length // (2 * met)
                result = ((other >= place.start) + (other >= place.end)) / 2
                share, back = stands_for, 1.0 * everyone
            # Its wins over the whole ballot are known, so only their expectation needs sampling.
            earned = (
                result if everyone or turn >= met else 1 - (place.start + place.end) / (2 * length)
            )
            opponent = players[other]
            ties = min(usual_ties * player.tie_factor * opponent.tie_factor, 1e3)
            kappa = damping(player.variance + opponent.variance, ties)
            lead = kappa * (player.strength - opponent.strength)
            root = exp(minimum(maximum(lead, -_LARGEST_LEAD), _LARGEST_LEAD) / 2)
            loss = 1 / (root * root + ties * root + 1)
            win, tie = root * root * loss, ties * root * loss
            surprise = weight * kappa * (earned - win - tie / 2)
            information = weight * kappa * kappa * (win * loss + tie * (1 - tie) / 4)
            _enter(player, surprise, information, share)
            _enter(opponent, -surprise, information, back)

            if turn >= met:
                unlisted_chance *= win
            elif other != position:
                listed_chance *= win if result == 1 else root * loss if result else loss
                chance = total(trust * tie)
                exposure += chance / usual_ties
                for side, times in ((player, share), (opponent, back)):
                    side.tie_slope += times * ((result == 0.5) - chance)
                    side.tie_curvature += times * chance * (1 - chance)
                games, tied = games + 1, tied + (result == 0.5)
                # A top-k list shows its pairs because both did well, which hides their difference.
                if result != 0.5 and not unlisted:
                    blended = total(trust * lead)
                    forecast = 1 / (1 + math.exp(-conditions.slope * blended))
                    pull += blended * (result - forecast)
                    curvature += blended * blended * forecast * (1 - forecast)
        if first < met:
            fit += log(listed_chance) * (1.0 if everyone else stands_for / 2)
        if met < stop:
            fit += log(unlisted_chance) * unlisted

    if games:
        each = min(weight, 1.0) * (1.0 if everyone else stands_for / 2)
        kept = _TIES_KEPT if games * each == 1 else _TIES_KEPT ** (games * each)
        conditions.ties = max(conditions.ties * kept, 1e-9) + each * tied
        conditions.tie_exposure = conditions.tie_exposure * kept + each * exposure
        variance = 1 / (1 / conditions.slope_variance + each * curvature)
        conditions.slope = min(max(conditions.slope + variance * each * pull, 0.25), 2.0)
        conditions.slope_variance = min(variance + _SLOPE_NOISE * each * (games - tied), 0.01)
    return fit


@routine
def _enter(player: Record, surprise: Lanes, information: Lanes, games: float) -> None:
    player.slope += games * surprise
    player.curvature += games * information
    player.games += games


@routine
def learn_side(conditions: Record, trust: Lanes, player: Record, weight: float) -> None:
    """From the games of the player at home, which had this weight. A heavy ballot counts as one."""
    share = min(1 / weight, 1.0)
    precision = 1 / conditions.side_variance + share * total(trust * player.curvature)
    conditions.side += share * total(trust * player.slope) / precision
    conditions.side_variance = 1 / precision + _SIDE_NOISE
