"""The sampling error of each model's scores, from which the confidence in an order follows."""

import math

from rankdrift.models._compile import routine
from rankdrift.models.consensus import fborda, pairwise, tuner
from rankdrift.models.consensus.fborda import ATTENDED, POINTS, SQUARES
from rankdrift.models.consensus.layout import OPPONENTS, Floats, Record, Records
from rankdrift.models.consensus.pairwise import CUT, GAMES, NOISE, ODDS, PRECISION, WINS
from rankdrift.models.consensus.tuner import fade

_DOUBT = 3.0  # gives unanimous ballots about the confidence of Laplace's rule of succession


@routine
def normal_cdf(z: float) -> float:
    return 0.5 + 0.5 * math.erf(z / math.sqrt(2))


@routine
def fborda_uncertainty(
    head: Record, items: Records, memory: Floats, row: int
) -> tuple[float, float]:
    """The variance of an item's score, and one over the number of ballots behind it."""
    experts, middle = memory.shape[2], head.middle_points
    error = thinness = 0.0
    for expert in range(experts):
        left = fade(head, experts, expert, head.age - items[row].age)
        prior, weight = fborda.weights(head, memory[row, ATTENDED, expert] * left, expert)
        mean = (memory[row, POINTS, expert] * left + prior * middle) / weight
        square = (memory[row, SQUARES, expert] * left + prior * middle * middle) / weight
        size = min(tuner.sample_size(head, expert), float(head.point_ballots))
        share = head.trust[expert] / math.sqrt(size * weight / head.point_weight[expert])
        error += share * math.sqrt(max(square - mean * mean, 0.0))
        thinness += share
    return error * error, thinness * thinness


@routine
def fborda_gap_variance(
    gap: float, first: tuple[float, float], second: tuple[float, float]
) -> float:
    """The variance of the gap between two scores, given each one's uncertainty."""
    # A point that one item gains is often one that its neighbour loses, so the errors add up.
    sampling = (math.sqrt(first[0]) + math.sqrt(second[0])) ** 2
    thinness = max(first[1], second[1])
    return sampling + _DOUBT * thinness * (gap * gap + 1) * min(1.0, 4 * thinness)


@routine
def pairwise_variance(
    head: Record, items: Records, memory: Floats, links: Records, row: int, scratch: Floats
) -> float:
    """The sandwich variance of an item's blended strength."""
    slopes, curvatures, sums = scratch[0], scratch[1], memory[row]
    unseen_for = head.age - items[row].age if head.timed else 0.0
    pairwise.fill_slopes(items, memory, links[row], row, slopes, curvatures)
    prior, error = pairwise.PRIOR * head.usual_weight, 0.0
    for expert in range(len(slopes)):
        left, chance = (
            fade(head, len(slopes), expert, unseen_for),
            pairwise.win_chance(sums[ODDS, expert], 1.0),
        )
        cut = (
            sums[GAMES + CUT, expert]
            * chance
            * (1 - chance)
            * pairwise.CUT_GAMES
            * head.usual_weight
        )
        noise = (sums[NOISE, expert] * left + cut) * left
        information = (sums[PRECISION, expert] + curvatures[expert]) * left + prior
        error += head.trust[expert] * math.sqrt(noise + prior * head.usual_weight) / information
    return error * error


@routine
def head_to_head(
    head: Record, items: Records, memory: Floats, links: Records, row: int, opponent: int
) -> float:
    """An item's lead in its own results against another, in cautious standard errors.

    The sandwich variance grows without bound when one side always wins, which this makes up for.
    """
    link, experts, lead = links[row], memory.shape[2], 0.0
    unseen_for = head.age - items[row].age if head.timed else 0.0
    for place in range(OPPONENTS):
        if link.opponent[place] == opponent and pairwise.is_live(items, link, place):
            for expert in range(experts):
                unit = head.weight_squares[expert] / head.weight[expert]
                scale = fade(head, experts, expert, unseen_for) / max(unit, head.usual_weight)
                wins = memory[row, WINS + place, expert] * scale
                games = memory[row, GAMES + place, expert] * scale
                lead += head.trust[expert] * (2 * wins - games) / math.sqrt(2 * games + 4)
    return lead
