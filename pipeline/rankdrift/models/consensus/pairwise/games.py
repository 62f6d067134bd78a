"""A ballot as games. A game is a row of seats, each of which is a player and its coefficient.

A player is an item or a covariate, and the game's lead is the sum of coefficient times strength.
Results follow Davidson's model: a lead d gives a win, a tie and a loss the odds
e^(d/2) : ν : e^(-d/2). The filters and the refit both take their games from here.
"""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import (
    TOP_K,
    CountedBallot,
    StreamStats,
    integers,
    reals,
)

OPPONENTS = 32
"""On a longer ballot each side meets only this many, which bounds the cost for each place."""
UNLISTED = 8
"""A top-k list is played against this many rows of the catalogue, which stand for all."""

_LARGEST_LEAD = 40.0  # Beyond it the chance of an upset is lost in rounding.
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # Its multiples fill the unit interval evenly.

# The three groups of fields are separate lists, which share one scratch array.
WORK = np.dtype(
    [
        # The players: listed items, then unlisted ones, and then covariates
        *integers("row"),
        *reals("strength", "variance", "pull", "information"),
        # The first player of each side, and then the number of items
        *integers("side_start"),
        # The seats of one game
        *integers("player"),
        *reals("coefficient"),
    ]
)


class Pairings(NamedTuple):
    """A ballot has `sides`, and then `unlisted` sides of one item each, with `items` in all.

    Each game has this `weight`, and one against an unlisted item `stands_for` so many. `phase`
    varies from one ballot to the next, between 0 and 1.
    """

    sides: int
    unlisted: int
    items: int
    weight: float
    stands_for: float
    phase: float


class Game(NamedTuple):
    """`points` go to the first side, whose players hold the first `first_seats` of the `seats`."""

    seats: int
    first_seats: int
    points: float
    weight: float


@routine
def pair_up(stats: StreamStats, ballot: CountedBallot) -> Pairings:
    """Write the players' rows and the sides to the ballot's `work`."""
    counts, work, items, sides = stats.counts[0], ballot.work, len(ballot.places), 0
    for position, place in enumerate(ballot.places):
        work[position].row = place.row
        if place.side == position:
            work[sides].side_start, sides = position, sides + 1
    phase, field, unlisted = counts.events * _GOLDEN_RATIO % 1, sides, 0
    sampled = min(UNLISTED, counts.live) * (ballot.kind == TOP_K)
    for turn in range(sampled):
        row = (int(phase * counts.live) + turn) % counts.live
        if stats.items[row].last_event != counts.events:
            work[items].row, work[sides + unlisted].side_start = row, items
            items, unlisted = items + 1, unlisted + 1
    if sampled:
        field += max(counts.live - len(ballot.places), 0)
    work[sides + unlisted].side_start = items
    for number, column in enumerate(ballot.covariates):
        work[items + number].row = column
    # A ballot of k sides holds k(k - 1)/2 games, but those say only as much as about 3k/2.
    return Pairings(sides, unlisted, items, 3 / (field + 1), counts.live / max(sampled, 1), phase)


@routine
def write_game(ballot: CountedBallot, pairings: Pairings, first: int, second: int) -> Game:
    """Write the seats of the game between two sides. A covariate's coefficient is not scaled."""
    work, seats = ballot.work, 0
    start, other = work[first].side_start, work[second].side_start
    for side, sign in ((first, 1.0), (second, -1.0)):
        for player in range(work[side].side_start, work[side + 1].side_start):
            work[seats].player, work[seats].coefficient, seats = player, sign, seats + 1
    first_seats = work[first + 1].side_start - start
    if second >= pairings.sides:
        return Game(seats, first_seats, 1.0, pairings.weight * pairings.stands_for)
    for number in range(len(ballot.covariates)):
        difference = ballot.values[start, number] - ballot.values[other, number]
        if abs(difference) > 0:  # A missing value is NaN, and so counts as equal.
            work[seats].player, work[seats].coefficient = pairings.items + number, difference
            seats += 1
    place = ballot.places[start]
    points = ((other >= place.start) + (other >= place.end)) / 2
    return Game(seats, first_seats, points, pairings.weight)


@routine
def odds_of(ties: float, exposure: float) -> float:
    """ν, within bounds that keep every result possible."""
    return min(max(ties / max(exposure, 1e-9), 1e-6), 1e3)


@routine
def damping(variance: float, ties: float) -> float:
    """The factor by which doubt about a lead shrinks it, as in Glickman's Glicko."""
    return 1 / math.sqrt(1 + variance * (math.pi / (8 + 4 * ties)))


@routine
def outcome(lead: float, ties: float) -> tuple[float, float, float]:
    """The expected points, their variance, and the chance of a tie."""
    root = math.exp(min(max(lead, -_LARGEST_LEAD), _LARGEST_LEAD) / 2)
    loss = 1 / (root * root + ties * root + 1)
    win, tie = root * root * loss, ties * root * loss
    return win + tie / 2, win * loss + tie * (1 - tie) / 4, tie
