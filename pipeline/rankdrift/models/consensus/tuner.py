"""Self-tuned forgetting: experts with different memories, trusted by how well they predict.

This is Herbster and Warmuth's fixed-share rule. A fixed ρ or a half-life is one expert.
"""

import math

import numpy as np

from rankdrift.models._compile import routine
from rankdrift.models.consensus.layout import EXPERTS, Floats, Record, Rows

RHOS = np.array([1 - 2.0**-j for j in range(1, EXPERTS)] + [1.0])
RATE = 0.4
SHARE = 0.001

_USUAL_WEIGHT_STEP = 0.01
_NEGLIGIBLE = 1e-150

# _POWERS[d, i] is RHOS ** (i * 64**d), so that any gap decays in three look-ups.
_POWERS = RHOS ** (np.arange(64) * 64 ** np.arange(3)[:, None])[..., None]
_POWERS[_POWERS < _NEGLIGIBLE] = 0.0


@routine
def flushed(value: float) -> float:
    """Zero for a sum that has all but decayed: denormals are slow and never go away."""
    return value if abs(value) > _NEGLIGIBLE else 0.0


@routine
def power(expert: int, gap: int) -> float:
    """RHOS[expert] ** gap."""
    gap = min(gap, 64**3 - 1)
    low, middle, high = gap & 63, gap >> 6 & 63, gap >> 12 & 63
    return float(_POWERS[0, low, expert] * _POWERS[1, middle, expert] * _POWERS[2, high, expert])


@routine
def fade(head: Record, experts: int, expert: int, gap: float) -> float:
    """The share of an expert's memory that is left after `gap` ballots or half-lives."""
    if gap == 0:
        return 1.0
    if gap == 1:
        return float(head.rho[expert])
    return flushed(head.rho[expert] ** gap) if experts == 1 else power(expert, int(gap))


@routine
def fill_discord(scores: Floats, ends: Rows, room: Floats, losses: Floats) -> None:
    """Each expert's discordant pairs, less a constant. `scores` is flat: by position, then expert.

    Comparing it with itself, shifted by whole positions, makes loops long enough to vectorise.
    """
    experts = len(losses)
    for index in range(len(room)):
        room[index] = 0.0
    for shift in range(1, len(ends)):
        lower = scores[shift * experts :]
        for index in range(len(lower)):
            a, b = scores[index], lower[index]
            room[index] += 0.5 if a < b else -0.5 if a > b else 0.0
    for expert in range(experts):
        loss = 0.0
        for position in range(len(ends)):
            index = position * experts + expert
            loss += room[index]
            for tied in range(position + 1, ends[position]):
                a, b = scores[index], scores[tied * experts + expert]
                loss -= 0.5 if a < b else -0.5 if a > b else 0.0
        losses[expert] = loss


@routine
def reweigh(head: Record, losses: Floats, weight: float) -> None:
    """Move trust to the experts with the least loss. A light ballot moves it less."""
    rate = RATE * min(1.0, weight / head.usual_weight)
    least = losses[0]
    for expert in range(len(losses)):
        least = min(least, losses[expert])
    total = 0.0
    for expert in range(len(losses)):
        if losses[expert] > least:
            head.trust[expert] *= math.exp(rate * (least - losses[expert]))
        total += head.trust[expert]
    scale = (1 - SHARE) / total
    for expert in range(len(losses)):
        head.trust[expert] = head.trust[expert] * scale + SHARE / len(losses)


@routine
def note_weight(head: Record, weight: float) -> None:
    """Follow the geometric mean of recent weights: the unit of every prior."""
    if head.events == 1:
        head.usual_weight = weight
    elif weight != head.usual_weight:
        step = max(_USUAL_WEIGHT_STEP, 1 / head.events)
        head.usual_weight *= (weight / head.usual_weight) ** step


@routine
def remember(head: Record, experts: int, weight: float, elapsed: float, reach: float) -> None:
    """Add a ballot to the size of each memory. `reach` is the share of the items that it ages."""
    by_time = 0.5**elapsed if head.timed else 0.0
    for expert in range(experts):
        left = by_time if head.timed else 1 - (1 - head.rho[expert]) * reach
        head.weight[expert] = head.weight[expert] * left + weight
        head.weight_squares[expert] = head.weight_squares[expert] * left * left + weight * weight


@routine
def sample_size(head: Record, expert: int) -> float:
    """Kish's effective sample size of one expert's memory."""
    return float(head.weight[expert] ** 2 / head.weight_squares[expert])


@routine
def effective_events(head: Record, experts: int) -> float:
    """The sample size of the blend, taking the experts' errors to be fully correlated."""
    if experts == 1:
        return sample_size(head, experts - 1)
    error = 0.0
    for expert in range(experts):
        error += head.trust[expert] / math.sqrt(sample_size(head, expert))
    return 1 / (error * error)
