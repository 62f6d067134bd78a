"""Decides which items are inactive: those that have missed many more rounds than they usually do.

A round ends when most of the active items have been listed. So a winter without ballots is one
round, and so is a rush of ballots on a few items. An item's `mass` is a fading count of the rounds
that it was in, and the stream's `mass` is the sum over its items.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.durations import parse_inactive_after
from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import NO_TIME, Record, Records

NEVER_MET = -(2**40)
"""The `last_round` of an item whose only ballot was a flood of new items (see `kinds`)."""

_KEPT = 15 / 16
_KEPT_AFTER = _KEPT ** np.arange(256)
_FIELD_SHARE = 0.6
_LONGEST_ROUND_MS = 30 * 86_400_000.0
_FEWEST_ROUNDS = 10
_USUAL_GAPS = 8
_TOP_K_MEMORIES = 4
_TUNED_MEMORY = 128
_LONG_GAPS, _LONG_BALLOTS = 20, 1000  # An item in play is all but never away for both.
_FEWEST_BALLOTS = 100  # for a young stream, whose count of ballots stops once it is full


class Inactivity(NamedTuple):
    """An item is inactive after many rounds if `by_rounds`, or after `limit_ms`.

    A top-k list counts against the items that it leaves out, so among those an item also stays
    until its score has had `fading_ballots` and `fading_ms` to fade.
    """

    by_rounds: bool
    limit_ms: float
    fading_ballots: float = 0.0
    fading_ms: float = 0.0


NEVER_INACTIVE = Inactivity(False, math.inf)


def inactivity_rule(inactive_after: str, forgetting: Forgetting) -> Inactivity:
    if (limit_ms := parse_inactive_after(inactive_after)) is not None:
        return Inactivity(False, limit_ms)
    if forgetting.rho == 1:
        return NEVER_INACTIVE
    ballots = _TUNED_MEMORY if forgetting.auto else 1 / (1 - (forgetting.rho or 0))
    fading = float(ballots), forgetting.half_life_ms or 0.0
    return Inactivity(True, math.inf, *(_TOP_K_MEMORIES * memory for memory in fading))


@routine
def update_rounds(stats: StreamStats, places: Records) -> None:
    """Mark the listed items as present in this round. Call this before listings are counted."""
    counts = stats.counts[0]
    now, met_mass, met_items = counts.round, 0.0, 0
    for place in places:
        item = stats.items[place.row]
        if not item.listed or item.last_round == NEVER_MET:
            item.first_round = now
        elif item.last_round == now:
            continue
        mass = item.mass * _KEPT_AFTER[min(now - item.last_round, len(_KEPT_AFTER) - 1)]
        item.mass, item.last_round = mass + 1, now
        met_mass, met_items = met_mass + mass, met_items + 1
    counts.met_mass += met_mass
    counts.met_items += met_items


@routine
def count_round(counts: Record, listings: float) -> None:
    """Add a ballot's listings to the round, and end that if it is due."""
    counts.round_listings += listings
    if (
        counts.met_mass >= _FIELD_SHARE * counts.mass
        # Most of the field has left at once.
        or counts.round_listings >= 2 * counts.mass + 16 * counts.met_items
        or counts.clock - counts.round_start > max(counts.gap_ms, _LONGEST_ROUND_MS)
    ):
        counts.round, counts.round_start = counts.round + 1, counts.clock
        counts.mass = (counts.mass + counts.met_items) * _KEPT
        counts.met_mass = counts.met_items = counts.round_listings = 0.0


@routine
def is_active(counts: Record, item: Record, inactivity: Inactivity) -> bool:
    if not inactivity.by_rounds:
        seen = counts.first_ts if item.last_ts == NO_TIME else item.last_ts
        return bool(
            float(counts.now) - seen <= inactivity.limit_ms or item.last_event == counts.events
        )
    if item.last_round == NEVER_MET:
        return False
    usual_gap = (item.last_round - item.first_round + 4) / item.listed
    away_ms = counts.clock - item.clock
    if counts.round - item.last_round <= max(_FEWEST_ROUNDS, _USUAL_GAPS * usual_gap):
        return True
    timed = counts.gap_ms > 1e-6 and item.last_ts != NO_TIME
    if not counts.gaps or (timed and away_ms <= 2 * counts.gap_ms):
        return True
    fading = (
        counts.events - item.last_event < inactivity.fading_ballots
        or away_ms < inactivity.fading_ms
    )
    return bool(fading and 2 * counts.recent_top_k > counts.recent_ballots)


def long_unlisted(
    stats: StreamStats, inactive: NDArray[np.bool_], inactivity: Inactivity
) -> NDArray[np.int64]:
    """The rows that are inactive or have missed many usual gaps, the longest unlisted first.

    Where players come and go within a round, rounds grow long, and few are ever inactive.
    """
    events, gap = stats.counts[["events", "gap_ballots"]].item()
    absences = events - stats.items["last_event"][: len(inactive)]
    long = absences > max(_LONG_GAPS * gap, min(_LONG_BALLOTS, max(events / 4, _FEWEST_BALLOTS)))
    rows = np.flatnonzero(inactive | (long & inactivity.by_rounds))
    return rows[np.argsort(-absences[rows], kind="stable")]
