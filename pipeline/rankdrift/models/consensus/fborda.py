"""FBorda: Borda's count with forgetting, from Irurozki, Lobo, Pérez and Del Ser.

Position r of k earns k + 1 - r points, and an item's score is its decayed mean. Each item's sums
decay when it is next touched, so a ballot's cost does not depend on the catalogue.
"""

import math

from rankdrift.models._compile import routine
from rankdrift.models.consensus.layout import Floats, Record, Records, Rows
from rankdrift.models.consensus.tuner import fade, flushed

# memory[row, field, expert]. ATTENDED is the weight of the complete ballots that listed the item.
FIELDS = 3
POINTS, SQUARES, ATTENDED = range(FIELDS)

_PRIOR_BALLOTS = 2.0  # middling ballots that stand in for those that a newcomer missed
_MIDDLE_STEP = 0.01
_RAREST_WINNER = 0.02


@routine
def weights(head: Record, attended: float, expert: int) -> tuple[float, float]:
    """The weight of an item's prior, and of all that its mean is taken over."""
    missed = max(head.complete_weight[expert] - attended, 0.0)
    prior = min(missed, _PRIOR_BALLOTS * head.usual_weight)
    return prior, max(head.point_weight[expert] - missed + prior, 1e-100)


@routine
def fill_means(head: Record, items: Records, memory: Floats, row: int, means: Floats) -> float:
    """Write each expert's mean points for an item, and return their blend."""
    score, gap = 0.0, head.age - items[row].age
    for expert in range(len(means)):
        left = fade(head, len(means), expert, gap)
        prior, weight = weights(head, memory[row, ATTENDED, expert] * left, expert)
        mean = (memory[row, POINTS, expert] * left + prior * head.middle_points) / weight
        means[expert] = mean
        score += head.trust[expert] * mean
    return score


@routine
def fill_winner_losses(means: Floats, losses: Floats) -> None:
    """A top-1 ballot lists no pair. Its item's mean is the chance that an expert gave it."""
    for expert in range(len(losses)):
        losses[expert] = -math.log(max(means[0, expert], 0.0) + _RAREST_WINNER)


@routine
def add_points(
    head: Record,
    items: Records,
    memory: Floats,
    rows: Rows,
    ends: Rows,
    complete: bool,
    weight: float,
) -> None:
    """Learn a complete or top-k ballot."""
    experts, before, attended = memory.shape[2], head.age, weight * complete
    age = head.age = before + (head.overdue if head.timed else 1.0)
    head.overdue = 0.0
    for expert in range(experts):
        left = fade(head, experts, expert, age - before)
        head.point_weight[expert] = head.point_weight[expert] * left + weight
        head.complete_weight[expert] = flushed(head.complete_weight[expert] * left) + attended
    head.point_ballots += 1
    step = max(_MIDDLE_STEP, 1 / head.point_ballots)
    head.middle_points += step * ((len(rows) + 1) / 2 - head.middle_points)

    start = 0
    for position in range(len(rows)):
        if position and ends[position] != ends[position - 1]:
            start = position
        points = len(rows) - (start + ends[position] - 1) / 2
        item, sums, earned = items[rows[position]], memory[rows[position]], weight * points
        gap, item.age = age - item.age, age
        for expert in range(experts):
            left = fade(head, experts, expert, gap)
            sums[POINTS, expert] = sums[POINTS, expert] * left + earned
            sums[SQUARES, expert] = sums[SQUARES, expert] * left + earned * points
            sums[ATTENDED, expert] = flushed(sums[ATTENDED, expert] * left) + attended


@routine
def discount_newcomers(head: Record, memory: Floats, rows: Rows, ends: Rows, weight: float) -> None:
    """Keep the means of items that joined late on the scale of the others.

    An old item's mean holds a point for beating a newcomer only in the part of the memory that
    the newcomer attended. So that a newcomer's mean estimates the same sum, beating another is
    worth 1 - m·m', where m and m' are the shares of the memory that the two missed.
    """
    for expert in range(memory.shape[2]):
        beaten, end = 0.0, len(rows)
        while end:
            start, tied = end, 0.0
            while start and ends[start - 1] == end:
                start -= 1
                tied += _missed_share(head, memory, rows[start], expert)
            for position in range(start, end):
                row = rows[position]
                cut = _missed_share(head, memory, row, expert) * (beaten + tied / 2)
                points = len(rows) - (start + end - 1) / 2
                memory[row, POINTS, expert] -= weight * cut
                memory[row, SQUARES, expert] -= weight * cut * (2 * points - cut)
            beaten, end = beaten + tied, start


@routine
def _missed_share(head: Record, memory: Floats, row: int, expert: int) -> float:
    missed = head.complete_weight[expert] - memory[row, ATTENDED, expert]
    return float(max(missed, 0.0) / head.point_weight[expert])


@routine
def has_newcomer(items: Records, rows: Rows) -> bool:
    late = False
    for position in range(len(rows)):
        late |= items[rows[position]].first_event > 1
    return late


@routine
def nudge(
    head: Record,
    items: Records,
    memory: Floats,
    rows: Rows,
    ends: Rows,
    means: Floats,
    weight: float,
) -> None:
    """Learn from a subset, whose points would depend on who is missing.

    As in Elo's system, each mean moves by the wins that its item was not expected to have.
    """
    stride = (len(rows) + 31) // 32  # long ballots expect against a sample
    start = 0
    for position in range(len(rows)):
        row = rows[position]
        if position and ends[position] != ends[position - 1]:
            start = position
        lead = (len(rows) - start - ends[position]) / 2  # wins above an even result
        unseen_for, items[row].age = head.age - items[row].age, head.age
        for expert in range(memory.shape[2]):
            for field in range(FIELDS):
                memory[row, field, expert] *= fade(head, memory.shape[2], expert, unseen_for)
            mean, expected, sampled = means[position, expert], 0.0, 0
            for other in range(stride // 2, len(rows), stride):
                gap = mean - means[other, expert]
                expected += gap / (2 + 2 * abs(gap))
                sampled += 1
            earlier = min(items[row].listed * head.usual_weight, head.weight[expert])
            move = (lead - expected * len(rows) / sampled) * weight / (weight + earlier)
            _, total = weights(head, memory[row, ATTENDED, expert], expert)
            memory[row, POINTS, expert] += total * move
            memory[row, SQUARES, expert] += total * move * (2 * mean + move)
