"""Self-tuned forgetting: experts with different memories, trusted by how well they predict.

This is Herbster and Warmuth's fixed-share rule. In FBorda a fixed ρ or a half-life is one expert.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import NEGLIGIBLE, CountedBallot
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lane_math import exp
from rankdrift.models.lanes import Lanes, count, least, load, spread, sqrt, total, where
from rankdrift.models.runs import Record, Records

RHOS = np.array([1 - 2.0**-j for j in range(1, 10)] + [1.0])

# _POWERS[d, i] is RHOS ** (i * 64**d), so that any gap decays in three look-ups.
_POWERS = RHOS ** (np.arange(64) * 64 ** np.arange(3)[:, None])[..., None]
_POWERS[_POWERS < NEGLIGIBLE] = 0.0


def per_expert(experts: int, *names: str) -> list[Any]:
    """Fields of a record that hold a number for each expert."""
    return [(name, "<f8", (experts,)) for name in names]


@cache
def layout(experts: int) -> np.dtype[Any]:
    """`rho` is the decay per unit of age: a ballot, or if `timed` a half-life."""
    fields = per_expert(experts, "rho", "trust", "weight", "weight_squares")
    return np.dtype([*fields, ("timed", "<i8")])


@lru_cache(64)
def new_tuner(forgetting: Forgetting) -> Records:
    """It is shared, so it is read-only."""
    tuner = tuner_of(RHOS if forgetting.auto else np.array([forgetting.rho or 0.5]), forgetting)
    tuner.flags.writeable = False
    return tuner


def tuner_of(rhos: Records, forgetting: Forgetting) -> Records:
    tuner = np.zeros(1, layout(len(rhos)))
    tuner["rho"], tuner["trust"] = rhos, 1 / len(rhos)
    tuner["timed"] = forgetting.half_life_ms is not None
    return tuner


def same_memories(old: Records, new: Records) -> bool:
    return all(old[name].tolist() == new[name].tolist() for name in ("timed", "rho"))


def nearest_expert(old: Records, new: Records) -> int:
    """The old expert whose memory all the new ones start with.

    A fixed ρ keeps the nearest, and a half-life the most trusted.
    """
    distances = -old["trust"] if new["timed"] else np.abs(old["rho"] - new["rho"][0, 0])
    return int(distances.argmin())


def transfer_trust(old: Records, new: Records) -> None:
    """Each old expert hands its trust, and the size of its memory, to the new ones nearest in ρ."""
    apart = np.abs(np.log(1.001 - new["rho"].T) - np.log(1.001 - old["rho"]))
    heirs = apart == apart.min(axis=0)
    # A new expert that inherits nothing takes the size of the nearest old one.
    shares = heirs * old["trust"] / heirs.sum(axis=0) + 1e-6 * (apart == apart.min(axis=1)[:, None])
    new["trust"] = shares.sum(axis=1) / shares.sum()
    for name in "weight", "weight_squares":
        new[name] = (shares * old[name]).sum(axis=1) / shares.sum(axis=1)


def copy_expert(old: Records, new: Records, expert: int) -> None:
    """Copy records into those of another number of experts, giving each this one's values."""
    for name in new.dtype.names or ():
        if name == "tuner":
            for sums in ("weight", "weight_squares"):
                new[name][sums] = old[name][sums][:, expert, None]
        else:
            new[name] = old[name][..., expert, None] if new.dtype[name].shape else old[name]


@routine
def flushed(sums: Lanes) -> Lanes:
    """Zero for sums that have all but decayed: denormals are slow and never go away."""
    return where(abs(sums) > NEGLIGIBLE, sums, 0.0)


@routine
def power(expert: int, gap: int) -> float:
    """RHOS[expert] ** gap."""
    if gap < 64:
        return float(_POWERS[0, gap, expert])
    gap = min(gap, 64**3 - 1)
    low, middle, high = gap & 63, gap >> 6 & 63, gap >> 12
    return float(_POWERS[0, low, expert] * _POWERS[1, middle, expert] * _POWERS[2, high, expert])


@routine
def fade(tuner: Record, age: float) -> Lanes:
    """The share of each expert's memory that is left at this age."""
    rho = tuner.rho
    if age == 0 or age == 1:
        return rho if age else spread(1.0, rho)
    if len(rho) == 1:
        return flushed(spread(rho[0] ** age, rho))
    gap = min(int(age), 64**3 - 1)
    low, middle, high = _POWERS[0, gap & 63], _POWERS[1, gap >> 6 & 63], _POWERS[2, gap >> 12]
    return load(low, rho) * load(middle, rho) * load(high, rho)


@routine
def discordance(ballot: CountedBallot) -> Lanes:
    """The pairs that each expert's `work.score` has wrong, less a constant."""
    work = ballot.work
    losses = spread(0.0, work[0].score)
    for position, place in enumerate(ballot.places):
        higher = work[position].score
        # Summed apart from `losses`, so that the processor can work on several places at once.
        wrong = spread(0.0, higher)
        for lower in work[place.end : len(ballot.places)]:
            step = where(higher > lower.score, wrong - 1, wrong)
            wrong = where(higher < lower.score, wrong + 1, step)
        losses += wrong
    return losses / 2


@routine
def reweigh(tuner: Record, losses: Lanes, share: float) -> None:
    """Move trust to the experts with the least loss, then spread a share of it evenly."""
    trust = tuner.trust * exp(least(losses) - losses)
    tuner.trust = trust * ((1 - share) / total(trust)) + (share / len(trust) + NEGLIGIBLE)


@routine
def remember(tuner: Record, ballot: CountedBallot, reach: float) -> None:
    """Add a ballot to the size of each memory. `reach` is the share of the items that it ages."""
    left = spread(0.5**ballot.elapsed, tuner.rho) if tuner.timed else 1 - (1 - tuner.rho) * reach
    tuner.weight = tuner.weight * left + ballot.weight
    tuner.weight_squares = tuner.weight_squares * left * left + ballot.weight * ballot.weight


@routine
def sample_sizes(tuner: Record) -> Lanes:
    """Kish's effective sample size of each expert's memory."""
    return tuner.weight * tuner.weight / tuner.weight_squares


@routine
def memory(tuner: Record) -> tuple[float, float]:
    """The sample size and ρ of the blend, taking the experts' errors to be fully correlated."""
    sizes = sample_sizes(tuner)
    size = sizes[0] if len(sizes) == 1 else total(tuner.trust / sqrt(sizes)) ** -2
    fixed = not count(tuner.rho != tuner.rho[0])
    return size, tuner.rho[0] if fixed else min(total(tuner.trust * tuner.rho), 1.0)
