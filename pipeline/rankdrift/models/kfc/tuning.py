"""The tuner: blends the experts' scores, and moves its trust to those that rank well."""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Buffer, Votes
from rankdrift.models.kfc.confidence import FIRST_CALIBRATION
from rankdrift.models.kfc.voting import FULL_SCORE, Memories
from rankdrift.models.tally import RECENT_WEIGHT, Tally

RATE = 0.1 * math.sqrt(21)
"""The learning rate is this over the root of a ranking's pairs: 0.1 a pair at 7 labels."""
_SLOWEST = 0.3  # the share of that rate that is left when predictions are no better than chance
SHARE = 0.001
"""This much trust is spread evenly after each example, so that a discarded expert can return."""

ERROR, CONSTANT_ERROR, TRUTH_ERROR = range(3)
TOTAL, SCORED, RECENT = range(3)


class Tuner(NamedTuple):
    trust: Floats
    """By expert; it sums to 1."""
    tallies: Floats
    """A row for each kind of error, which holds the fields of a `Tally`."""
    calibration: Floats
    """The sharpness of the confidence, and the curvature that scales its next step."""

    @classmethod
    def blank(cls, experts: int) -> Self:
        return cls(np.full(experts, 1 / experts), np.zeros((3, 3)), np.array(FIRST_CALIBRATION))

    def tally(self, index: int) -> Tally:
        total, scored, recent = self.tallies[index].tolist()
        return Tally(total, int(scored), recent)


@kernel
def blend(scores: Floats, trust: Floats) -> Floats:
    """The mean of the experts' scores, weighted by trust, from about -1 to 1."""
    blended = np.zeros(len(scores))
    for expert in range(len(trust)):
        for label in range(len(scores)):
            blended[label] += trust[expert] * scores[label, expert]
    for label in range(len(scores)):
        blended[label] /= FULL_SCORE
    return blended


@routine
def most_trusted_memory(trust: Floats, memories: Memories) -> int:
    """The memory whose neighbourhoods hold the most `trust`. Of equal ones, the longest."""
    sizes, best, most = memories.sizes.shape[1], 0, 0.0
    for memory in range(len(memories.sizes)):
        total = 0.0
        for size in range(sizes):
            total += trust[memory * sizes + size]
        if total >= most:
            best, most = memory, total
    return best


@kernel
def best_first(scores: Floats) -> Integers:
    """Of equal scores the earlier comes first."""
    order = np.empty(len(scores), np.int64)
    for a in range(len(scores)):
        place = 0
        for b in range(len(scores)):
            place += (scores[b] > scores[a]) | ((scores[b] == scores[a]) & (b < a))
        order[place] = a
    return order


@kernel
def compare(order: Integers, slots: Integers, votes: Buffer) -> tuple[int, float]:
    """A prediction's discordant pairs with a ranking, and its share of the untied pairs wrong.

    Both are slots, best first: `order` predicted, and `slots` ranked, with their `votes`. Slot -1
    is a label that was not predicted: its pairs are half wrong. With no pair the share is -1.
    """
    places = np.empty(len(order), np.int64)
    for place in range(len(order)):
        places[order[place]] = place
    discordant = unknown = untied = 0
    for a in range(len(slots)):
        for b in range(a + 1, len(slots)):
            if votes[a] > votes[b]:
                untied += 1
                if slots[a] < 0 or slots[b] < 0:
                    unknown += 1
                else:
                    discordant += places[slots[a]] > places[slots[b]]
    return discordant, (discordant + unknown / 2) / untied if untied else -1.0


@kernel
def update_trust(tuner: Tuner, scores: Floats, slots: Integers, votes: Votes) -> None:
    """Move trust to the experts whose `scores` agree with this ranking."""
    losses, pairs = _discordant_pairs(scores, slots, votes)
    if pairs:
        # Where predictions are little better than chance, most of a loss is luck: move slowly.
        recent_tau = 1 - 2 * tuner.tallies[ERROR, RECENT]
        rate = RATE / math.sqrt(pairs) * min(max(2 * recent_tau, _SLOWEST), 1.0)
        _fixed_share(tuner.trust, losses, rate)


@kernel
def _discordant_pairs(scores: Floats, slots: Integers, votes: Votes) -> tuple[Floats, int]:
    """By column, where equal scores count half; and the ranking's untied pairs of live labels."""
    losses, pairs = np.zeros(scores.shape[1]), 0
    for a in range(len(slots)):
        for b in range(a + 1, len(slots)):
            better, worse = slots[a], slots[b]
            if votes[a] > votes[b] and better >= 0 and worse >= 0:
                pairs += 1
                for expert in range(len(losses)):
                    margin = scores[better, expert] - scores[worse, expert]
                    losses[expert] += 1.0 if margin < 0 else 0.5 if margin == 0 else 0.0
    return losses, pairs


@kernel
def _fixed_share(trust: Floats, losses: Floats, rate: float) -> None:
    """Exponential weights, of which `SHARE` is then spread evenly."""
    least, total = math.inf, 0.0
    for expert in range(len(trust)):
        least = min(least, losses[expert])  # Without this, long rankings would underflow.
    for expert in range(len(trust)):
        trust[expert] *= math.exp((least - losses[expert]) * rate)
        total += trust[expert]
    for expert in range(len(trust)):
        trust[expert] = (1 - SHARE) * (trust[expert] / total) + SHARE / len(trust)


@kernel
def record(tally: Floats, error: float) -> None:
    """Add an error to the fields of a `Tally`."""
    tally[TOTAL] += error
    tally[SCORED] += 1
    tally[RECENT] += max(RECENT_WEIGHT, 1 / tally[SCORED]) * (error - tally[RECENT])
