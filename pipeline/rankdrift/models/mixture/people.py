"""What a fit says of people: their camps, and how they would rank the rest."""

from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.mixture.ballots import Ballots
from rankdrift.models.mixture.em import PreciseMixture, log_joint, softmax
from rankdrift.models.mixture.table import rows_of, voter_numbers


class Assignment(NamedTuple):
    """The id of the likeliest camp, and its probability. Both are None for a row with no ballot."""

    camp: int | None
    probability: float | None


class Completion(NamedTuple):
    """The items that are left, likeliest next choice first, with the chance of each being next.

    `preferred` holds each (a, b) that every camp which the person may be in asserts.
    """

    ranking: list[str]
    next_choice: dict[str, float]
    preferred: list[tuple[str, str]]


def camp_shares(ballots: Ballots, items: list[str], point: PreciseMixture) -> Floats:
    """By ballot and camp. A voter's ballots all get the voter's."""
    table, useful = rows_of(ballots, items)
    voters = voter_numbers(ballots.voters)
    logs = np.zeros((voters.max(initial=-1) + 1, len(point.weights)))
    np.add.at(logs, voters[useful], log_joint(table, point) - np.log(point.weights))
    return softmax(logs + np.log(point.weights))[voters] if len(logs) else logs


def plausible(upper_shares: dict[int, float], threshold: float) -> list[int]:
    """All camps but the least likely, as long as those hold at most 1 - threshold together."""
    rising = sorted(upper_shares, key=upper_shares.__getitem__)
    dropped = np.cumsum([upper_shares[camp] for camp in rising]) <= 1 - threshold
    return rising[int(dropped.sum()) :]
