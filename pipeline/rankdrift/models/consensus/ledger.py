"""What a stream counts whichever model it uses: its ballots, their kinds and errors, its items."""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models._compile import routine
from rankdrift.models.runs import Record, Records
from rankdrift.models.tally import RECENT_WEIGHT

COMPLETE, TOP_K, SUBSET = range(3)

REGULAR_LISTINGS = 3
"""An item listed fewer times may be a write-in, which a complete ballot need not list."""

NEGLIGIBLE = 1e-150
RECENT = 1 - RECENT_WEIGHT

_COMPLETE_SHARE = 0.75
_SUBSET_SHARE = 0.2
_STRAY_SUBSETS = 2.0
_USUAL_WEIGHT_STEP = 0.01

_TALLY = [("total", "<f8"), ("scored", "<f8"), ("recent", "<f8")]

COUNTS = np.dtype(
    [
        ("events", "<i8"),
        ("live", "<i8"),
        ("regulars", "<i8"),
        ("usual_weight", "<f8"),  # the geometric mean of recent weights: the unit of every prior
        ("recent_ballots", "<f8"),
        ("recent_subsets", "<f8"),
        ("recent_complete", "<f8"),
        # The share of pairs that complete ballots put the other way, from which θ follows
        ("spread_items", "<i8"),
        ("spread_sum", "<f8"),
        ("spread_weight", "<f8"),
        ("spread_rho", "<f8"),
        ("error", _TALLY),
        ("truth_error", _TALLY),
    ]
)

ITEM = np.dtype([("listed", "<i8"), ("first_event", "<i8"), ("last_event", "<i8")])

PLACE = np.dtype(
    [
        ("row", "i8"),
        ("start", "i8"),  # the positions start:end are tied with this one
        ("end", "i8"),
        ("predicted", "f8"),  # the item's score before this ballot
    ]
)


class Ledger(NamedTuple):
    """One COUNTS, and an ITEM for each row of the catalogue."""

    counts: Records
    items: Records


class Ballot(NamedTuple):
    """The ballot that a kernel is learning. `work` is the model's scratch space for each place.

    `elapsed` is in half-lives. A `recount` adds weight to a ballot that was already counted.
    """

    places: Records
    work: Records
    kind: int
    weight: float
    elapsed: float
    recount: bool


@routine
def flushed(value: float) -> float:
    """Zero for a sum that has all but decayed: denormals are slow and never go away."""
    return value if abs(value) > NEGLIGIBLE else 0.0


@routine
def count_arrival(counts: Record, weight: float) -> None:
    counts.events += 1
    if counts.events == 1:
        counts.usual_weight = weight
    elif weight != counts.usual_weight:
        step = max(_USUAL_WEIGHT_STEP, 1 / counts.events)
        counts.usual_weight *= (weight / counts.usual_weight) ** step


@routine
def classify(ledger: Ledger, places: Records, below: bool) -> int:
    """Enter a ballot's new items, and return its kind."""
    counts, regulars = ledger.counts[0], 0
    for place in places:
        item = ledger.items[place.row]
        regulars += item.listed >= REGULAR_LISTINGS
        if not item.listed:
            item.first_event = counts.events
            counts.live = max(counts.live, place.row + 1)
    if below:
        return TOP_K
    if regulars == counts.regulars and len(places) >= _COMPLETE_SHARE * counts.live:
        return COMPLETE
    return SUBSET


@routine
def mispredicted_pairs(places: Records) -> float:
    """Untied pairs that the scores put the wrong way round. Equal or NaN scores count half."""
    halves = 0
    for higher in places:
        score = higher.predicted
        for lower in places[higher.end :]:
            halves += 1 + (score < lower.predicted) - (score > lower.predicted)
    return halves / 2


@routine
def tally(errors: Record, error: float) -> None:
    errors.total += error
    errors.scored += 1
    errors.recent += max(RECENT_WEIGHT, 1 / errors.scored) * (error - errors.recent)


@routine
def age_spread(counts: Record, left: float) -> None:
    counts.spread_sum = flushed(counts.spread_sum * left)
    counts.spread_weight = flushed(counts.spread_weight * left)


@routine
def count_ballot(ledger: Ledger, ballot: Ballot) -> None:
    """Count a ballot that has been predicted and learned."""
    counts, length, untied = ledger.counts[0], len(ballot.places), 0
    for place in ballot.places:
        untied += length - place.end
        item = ledger.items[place.row]
        if not item.listed:
            place.predicted = math.nan
        item.listed += 1
        item.last_event = counts.events
        counts.regulars += item.listed == REGULAR_LISTINGS
    complete = ballot.kind == COMPLETE or length == counts.live
    subset = ballot.kind == SUBSET and length > 1
    counts.recent_ballots = counts.recent_ballots * RECENT + 1
    counts.recent_subsets = flushed(counts.recent_subsets * RECENT) + subset
    counts.recent_complete = flushed(counts.recent_complete * RECENT) + complete
    if not untied:
        return
    wrong = mispredicted_pairs(ballot.places)
    tally(counts.error, wrong / untied)
    if complete and counts.events > 1 and 2 * untied == length * (length - 1):
        age_spread(counts, counts.spread_rho)
        counts.spread_items = length
        counts.spread_sum += ballot.weight * wrong / untied
        counts.spread_weight += ballot.weight


@routine
def subsets_are_common(counts: Record) -> bool:
    return bool(counts.recent_subsets >= _SUBSET_SHARE * counts.recent_ballots + _STRAY_SUBSETS)
