"""The records of a stream's statistics, and a ballot as the kernels see it."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.compiling import routine
from rankdrift.models.runs import NO_TIME, Record, Records
from rankdrift.models.tally import RECENT_WEIGHT

COMPLETE, TOP_K, SUBSET = range(3)
NO_ROW = -1
HOME = 0
"""The column of the covariate that a ballot's `home` gives."""

NEGLIGIBLE = 1e-150
RECENT = 1 - RECENT_WEIGHT

_USUAL_WEIGHT_STEP = 0.01


def integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "<i8") for name in names]


def reals(*names: str) -> list[tuple[str, str]]:
    return [(name, "<f8") for name in names]


TALLY = np.dtype(reals("total", "scored", "recent"))

COUNTS = np.dtype(
    [
        *integers("events", "live", "forgotten"),
        *reals("usual_weight"),  # the geometric mean of recent weights: the unit of every prior
        ("error", TALLY),
        ("truth_error", TALLY),
        # The share of pairs that complete ballots put the other way, from which θ follows
        *integers("spread_items"),
        *reals("spread_sum", "spread_weight", "spread_rho"),
        # Each group below is kept, and described, by the module that is named above it.
        # kinds
        *integers("regulars", "longest"),
        *reals("recent_ballots", "recent_subsets", "recent_complete", "recent_top_k"),
        # pace
        *integers("first_ts", "earlier_ts", "last_ts", "now", "gaps"),
        *reals("clock", "gap_ballots", "gap_ms"),
        # activity
        *integers("round"),
        *reals("mass", "met_mass", "met_items", "round_listings", "round_start"),
        # voters
        *integers("voter_entries"),
        *reals("usual_count", "signed_weight", "discounted"),
        # groups
        *integers("unlinked"),  # one less than their number
    ]
)

ITEM = np.dtype(
    [
        *integers("listed", "first_event", "last_event"),
        *reals("credit"),  # kinds
        *integers("regular"),
        *integers("last_ts"),  # pace
        *reals("clock", "burst"),
        *integers("first_round", "last_round"),  # activity
        *reals("mass"),
        *reals("discounted"),  # evidence: the part of its listings that the bound on voters took
        *integers("parent"),  # groups
        *integers("wins", "ties", "losses"),
    ]
)

VOTER = np.dtype([("key", "<u4"), ("count", "<f4"), ("at", "<u4")])
VOTER_WAYS = 4
MARKS = 7, 16

PLACE = np.dtype(
    [
        ("row", "i8"),
        ("start", "i8"),  # the positions start:end are tied with this one
        ("end", "i8"),
        ("side", "i8"),  # the position of the first member of its team, or else its own
        ("predicted", "f8"),  # the item's score before this ballot
        ("advantage", "f8"),  # the lead that covariates gave its side
        # Scratch space for `item_tests`
        *reals("expected", "slope", "side_strength", "side_variance", "side_size"),
    ]
)


class StreamStats(NamedTuple):
    """What a stream counts, whichever model it uses.

    `counts` is one COUNTS, and `items` has an ITEM for each row of the catalogue. `voters` is the
    table of the `voters` module, and `marks` are the past ballots' times that `pace` keeps.
    """

    counts: Records
    items: Records
    voters: Records
    marks: NDArray[np.int64]

    @classmethod
    def blank(cls, items: int, voter_sets: int = 0) -> Self:
        voters, marks = np.zeros((voter_sets, VOTER_WAYS), VOTER), np.full(MARKS, NO_TIME, "<i8")
        self = cls(np.zeros(1, COUNTS), np.zeros(items, ITEM), voters, marks)
        for name in "first_ts", "earlier_ts", "last_ts", "now":
            self.counts[name] = NO_TIME
        return self


class CountedBallot(NamedTuple):
    """The ballot that a kernel is learning. `work` is the model's scratch space."""

    places: Records
    work: Records
    covariates: NDArray[np.int64]
    """The columns of those that it has."""
    values: NDArray[np.float64]
    """By a side's first position and then as in `covariates`. A missing one is NaN."""
    kind: int
    weight: float
    """The ballot's own weight, times its `influence` and any discount for being late."""
    influence: float
    """How much of a ballot it counts as, which is less if its voter votes too often."""
    novelty: float
    """How far it may change the stream's memory, which is less for a voter who has just voted."""
    burst: float
    """The most listings that one of its items has had within its usual gap."""
    elapsed: float
    """The half-lives since the last ballot."""
    gaps: float
    """The time since the last ballot, in mean gaps between an item's listings."""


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
def count_listing(stats: StreamStats, row: int) -> None:
    counts, item = stats.counts[0], stats.items[row]
    if not item.listed:
        item.first_event = counts.events
        for new in range(counts.live, row + 1):
            stats.items[new].parent, counts.unlinked = new, counts.unlinked + (new > 0)
        counts.live = max(counts.live, row + 1)
    item.listed += 1
    item.last_event = counts.events


@routine
def count_results(stats: StreamStats, places: Records, influence: float) -> None:
    """Add a ballot to its items' records, once for each other side."""
    sides = above = tied = 0
    for position, place in enumerate(places):
        sides += place.side == position
    for position, place in enumerate(places):
        if place.start == position:
            above, tied = above + tied, 0
            for equal in range(position, place.end):
                tied += places[equal].side == equal
        item = stats.items[place.row]
        item.wins, item.losses = item.wins + sides - above - tied, item.losses + above
        item.ties, item.discounted = item.ties + tied - 1, item.discounted + (1 - influence)


@routine
def add_up_teams(places: Records) -> None:
    """Give each member the `predicted` score of its whole team."""
    for position, place in enumerate(places):
        places[place.side].predicted += place.predicted * (place.side != position)
    for place in places:
        place.predicted = places[place.side].predicted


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
def count_error(stats: StreamStats, ballot: CountedBallot) -> None:
    counts, length, untied = stats.counts[0], len(ballot.places), 0
    for place in ballot.places:
        untied += length - place.end
        if stats.items[place.row].listed == 1:
            place.predicted = math.nan
    if not untied:
        return
    wrong = mispredicted_pairs(ballot.places)
    tally(counts.error, wrong / untied)
    complete = ballot.kind == COMPLETE or length == counts.live
    if complete and counts.events > 1 and 2 * untied == length * (length - 1):
        age_spread(counts, counts.spread_rho)
        counts.spread_items = length
        counts.spread_sum += ballot.weight * wrong / untied
        counts.spread_weight += ballot.weight
