"""Carries camps from one fit to the next: as a place to start, and as ids."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.mixture.em import PreciseMixture
from rankdrift.models.mixture.matching import cheapest_pairs
from rankdrift.models.mixture.result import Camp

# The mean gap between two camps' chances of putting a before b, past which they are not the same.
_SAME_CAMP = 0.15


def warm_start(previous: Sequence[Camp], items: list[str]) -> PreciseMixture | None:
    """The previous camps over these items. A new item starts at its camp's median strength."""
    rows = []
    for camp in previous:
        known = [camp.strengths[item].estimate for item in items if item in camp.strengths]
        if len(known) < 2:
            return None
        median = float(np.median(known))
        strengths = [camp.strengths[i].estimate if i in camp.strengths else median for i in items]
        rows.append([*strengths, camp.weight.estimate])
    return PreciseMixture.from_logs(np.log(np.maximum(rows, 1e-300))) if rows else None


def assign_ids(
    previous: Sequence[Camp], items: list[str], point: PreciseMixture, first_new_id: int
) -> list[int]:
    """Give each camp the id of its match among the previous ones, or else the next new id."""
    gaps = np.array([[_gap(old, items, new) for old in previous] for new in point.strengths])
    # Capped, so that hopeless pairs cannot decide who gets the good ones.
    matches = cheapest_pairs(np.minimum(gaps, _SAME_CAMP))
    kept = {new: previous[old].id for new, old in matches if gaps[new, old] < _SAME_CAMP}
    fresh = count(max([first_new_id, *(camp.id + 1 for camp in previous)]))
    return [kept[camp] if camp in kept else next(fresh) for camp in range(len(gaps))]


def _gap(old: Camp, items: list[str], strengths: Floats) -> float:
    shared = [place for place, item in enumerate(items) if item in old.strengths]
    if len(shared) < 2:
        return 1.0
    before = np.maximum([old.strengths[items[place]].estimate for place in shared], 1e-300)
    chances = [side[:, None] / (side[:, None] + side) for side in (before, strengths[shared])]
    return float(np.abs(chances[0] - chances[1]).sum() / (len(shared) * (len(shared) - 1)))
