"""The tuner: blends the experts' scores, and moves its trust to those that rank well."""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Buffer, Floats, Integers, Votes
from rankdrift.models.kfc.voting import FULL_SCORE, Memories
from rankdrift.models.tally import RECENT_WEIGHT, Tally

RATE = 0.1 * math.sqrt(21)  # 0.1 a pair at 7 labels, falling with the root of the pairs
_SLOWEST = 0.3
SHARE = 0.001  # spread evenly after each example, so that a discarded expert can return


class Tuner(NamedTuple):
    trust: Floats
    """By expert; it sums to 1."""
    tallies: Floats
    """The fields of three `Tally`s: KFC's error, the constant ranking's, and that against truth."""
    calibration: Floats
    """Of `confidence`."""

    def tally(self, index: int) -> Tally:
        total, scored, recent = self.tallies[index].tolist()
        return Tally(total, int(scored), recent)


@kernel
def blend(scores: Floats, trust: Floats) -> Floats:
    """The trusted mean of the experts' scores, from about -1 to 1."""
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
def judge(
    scores: Floats, order: Integers, tuner: Tuner, slots: Integers, votes: Votes, late: float
) -> int:
    """Learn from the ranking whom to trust. Returns the distance of the predicted `order`.

    The tallies get its error, or else `late`, that of an earlier answer, unless that is NaN; and
    the error of the last column of `scores`.
    """
    losses, pairs = _discordant_pairs(scores, slots, votes)
    if pairs:
        # Where predictions are little better than chance, most of a loss is luck: move slowly.
        recent_tau = 1 - 2 * tuner.tallies[0, 2]
        rate = RATE / math.sqrt(pairs) * min(max(2 * recent_tau, _SLOWEST), 1.0)
        _fixed_share(tuner.trust, losses, rate)

    distance, error = compare(order, slots, votes)
    error = error if math.isnan(late) else late
    if error >= 0:
        record(tuner.tallies[0], error)
        record(tuner.tallies[1], compare(best_first(scores[:, -1]), slots, votes)[1])
    return distance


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
        least = min(least, losses[expert])  # subtracted, or long rankings underflow
    for expert in range(len(trust)):
        trust[expert] *= math.exp((least - losses[expert]) * rate)
        total += trust[expert]
    for expert in range(len(trust)):
        trust[expert] = (1 - SHARE) * (trust[expert] / total) + SHARE / len(trust)


@kernel
def record(tally: Floats, error: float) -> None:
    """Add an error to the fields of a `Tally`."""
    tally[0] += error
    tally[1] += 1
    tally[2] += max(RECENT_WEIGHT, 1 / tally[1]) * (error - tally[2])
