"""FBorda's decayed sums of points, and what each kind of ballot adds to them."""

from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.stats import kinds
from rankdrift.models.consensus.stats.records import (
    TOP_K,
    CountedBallot,
    StreamStats,
)
from rankdrift.models.consensus.tuner import fade, flushed, per_expert
from rankdrift.models.lanes import Lanes, maximum, minimum, spread
from rankdrift.models.runs import Record, Records

_PRIOR_BALLOTS = 2.0  # middling ballots that stand in for those that a newcomer missed
_MIDDLE_STEP = 0.01
_PRESENT_CREDIT = 5.0
_SAMPLED = 32  # a longer subset's expected wins come from a sample of its items


class Sums(Protocol):
    @property
    def totals(self) -> Records: ...

    @property
    def sums(self) -> Records: ...


class _Layouts(NamedTuple):
    totals: np.dtype[Any]
    sums: np.dtype[Any]
    work: np.dtype[Any]


@cache
def layouts(experts: int) -> _Layouts:
    totals = [
        ("tuner", tuning.layout(experts)),
        # Of the ballots that gave points: their weight, and that of the complete ones
        *per_expert(experts, "point_weight", "complete_weight"),
        # What top-k lists gave to every item, and the longest ballot and the places that it assumes
        *per_expert(experts, "floor", "floor_squares"),
        ("longest", "<i8"),
        ("places", "<i8"),
        ("point_ballots", "<i8"),
        ("middle_points", "<f8"),
        ("age", "<f8"),
        ("overdue", "<f8"),  # half-lives, or a part of a ballot, that the sums have yet to decay by
    ]
    # As of `age`: its points above the floor, and the weight of the complete ballots that it
    # `attended` and of the top-k lists that `listed` it.
    sums = [*per_expert(experts, "points", "squares", "attended", "listed"), ("age", "<f8")]
    return _Layouts(np.dtype(totals), np.dtype(sums), np.dtype(per_expert(experts, "score")))


@routine
def mean_weights(totals: Record, attended: Lanes, counts: Record) -> tuple[Lanes, Lanes]:
    """The weight of an item's prior, and of all that its mean is taken over."""
    missed = maximum(totals.complete_weight - attended, 0.0)
    prior = minimum(missed, _PRIOR_BALLOTS * counts.usual_weight)
    return prior, maximum(totals.point_weight - missed + prior, 1e-100)


@routine
def means_of(totals: Record, sums: Record, counts: Record) -> Lanes:
    left = fade(totals.tuner, totals.age - sums.age)
    prior, weight = mean_weights(totals, sums.attended * left, counts)
    return (sums.points * left + prior * totals.middle_points + totals.floor) / weight


@routine
def presence_of(stats: StreamStats, row: int) -> float:
    """The factor on a score. Among complete ballots it is 0 for a write-in, and 1 for a fixture."""
    counts, credit = stats.counts[0], kinds.credit(stats.counts[0], stats.items[row])
    if kinds.is_young_league(counts):
        return 1.0
    if counts.events < kinds.YOUNG_EVENTS:  # when credit is soon lost
        credit = float(stats.items[row].listed)
    partial = counts.recent_top_k + counts.recent_subsets
    if 2 * credit >= counts.events or 2 * partial >= counts.recent_ballots:
        return 1.0
    return min(max(credit - 1, 0.0) / (_PRESENT_CREDIT - 1), 1.0)


@routine
def lengthen(model: Sums, longest: int, places: int) -> None:
    """Count the past top-k lists again, as if ballots had always been this long.

    Position r earns `longest` + 1 - r. The unlisted share what is left of the `places`, which are
    one more than `longest` unless some ballot has listed every item.
    """
    totals = model.totals[0]
    if longest == totals.longest and places == totals.places:
        return
    listed_rise = longest - totals.longest
    floor_rise = listed_rise - (places - totals.places) / 2
    weight = maximum(totals.point_weight - totals.complete_weight, 0.0)
    floor = totals.floor / maximum(weight, 1e-100)
    for sums in model.sums:
        in_lists = sums.points * sums.listed / maximum(sums.listed + sums.attended, 1e-100)
        rises = (listed_rise - floor_rise) * (2 * floor + listed_rise + floor_rise)
        sums.squares += 2 * listed_rise * in_lists + sums.listed * rises
        sums.points += (listed_rise - floor_rise) * sums.listed
    totals.floor_squares += floor_rise * (2 * totals.floor + floor_rise * weight)
    totals.floor += floor_rise * weight
    totals.longest, totals.places = longest, places


@routine
def _points(place: Record, length: int) -> float:
    """Tied items share theirs."""
    return float(length - (place.start + place.end - 1) / 2)


@routine
def add_points(model: Sums, ballot: CountedBallot) -> None:
    totals, tuner = model.totals[0], model.totals[0].tuner
    weight, length = ballot.weight, len(ballot.places)
    top_k = ballot.kind == TOP_K
    attended, listed = weight * (not top_k), weight * top_k
    top = totals.longest if top_k else length
    floor = (totals.longest - (totals.places + length - 1) / 2) * top_k
    # A discounted ballot ages the others only as much as it counts.
    totals.overdue += ballot.influence * (not tuner.timed)
    passed = totals.overdue if tuner.timed else totals.overdue // 1
    age, left = totals.age + passed, fade(tuner, passed)
    totals.age, totals.overdue = age, totals.overdue - passed
    totals.point_weight = totals.point_weight * left + weight
    totals.complete_weight = flushed(totals.complete_weight * left) + attended
    totals.floor = flushed(totals.floor * left) + weight * floor
    totals.floor_squares = flushed(totals.floor_squares * left) + weight * floor * floor
    totals.point_ballots += 1
    step = max(_MIDDLE_STEP, 1 / totals.point_ballots)
    totals.middle_points += step * ((top + 1) / 2 - totals.middle_points)

    for place in ballot.places:
        sums, points = model.sums[place.row], _points(place, top)
        left, sums.age = fade(tuner, age - sums.age), age
        sums.points = sums.points * left + weight * (points - floor)
        sums.squares = sums.squares * left + weight * (points * points - floor * floor)
        sums.attended = flushed(sums.attended * left) + attended
        sums.listed = flushed(sums.listed * left) + listed


@routine
def lists_newcomer(stats: StreamStats, ballot: CountedBallot) -> bool:
    late = False
    for place in ballot.places:
        late |= stats.items[place.row].first_event > 1
    return late


@routine
def discount_newcomers(model: Sums, ballot: CountedBallot) -> None:
    """Keep the means of items that joined late on the scale of the others.

    An old item's mean holds a point for beating a newcomer only in the part of the memory that
    the newcomer attended. So that a newcomer's mean estimates the same sum, beating another is
    worth 1 - m·m', where m and m' are the shares of the memory that the two missed.
    """
    totals, places = model.totals[0], ballot.places
    beaten, end = spread(0.0, totals.point_weight), len(places)
    while end:
        equals, tied = places[places[end - 1].start : end], spread(0.0, beaten)
        for place in equals:
            tied += _missed_share(totals, model.sums[place.row])
        for place in equals:
            sums = model.sums[place.row]
            cut = _missed_share(totals, sums) * (beaten + tied / 2)
            sums.points -= ballot.weight * cut
            sums.squares -= ballot.weight * cut * (2 * _points(place, len(places)) - cut)
        beaten, end = beaten + tied, end - len(equals)


@routine
def _missed_share(totals: Record, sums: Record) -> Lanes:
    return maximum(totals.complete_weight - sums.attended, 0.0) / totals.point_weight


@routine
def nudge(model: Sums, stats: StreamStats, ballot: CountedBallot) -> None:
    """Learn from a subset, whose points would depend on who is missing.

    As in Elo's system, each mean moves by the wins that its item was not expected to have.
    """
    totals, counts, length = model.totals[0], stats.counts[0], len(ballot.places)
    stride = (length + _SAMPLED - 1) // _SAMPLED
    for position, place in enumerate(ballot.places):
        sums, mean = model.sums[place.row], ballot.work[position].score
        left, sums.age = fade(totals.tuner, totals.age - sums.age), totals.age
        sums.attended, sums.listed = sums.attended * left, sums.listed * left
        expected, sampled = spread(0.0, mean), 0
        for other in range(stride // 2, length, stride):
            gap = mean - ballot.work[other].score
            expected += gap / (2 + 2 * abs(gap))
            sampled += 1
        lead = (length - place.start - place.end) / 2  # wins above an even result
        listings = stats.items[place.row].listed - 1
        earlier = minimum(totals.tuner.weight, listings * counts.usual_weight)
        move = (lead - expected * length / sampled) * ballot.weight / (ballot.weight + earlier)
        _, weight = mean_weights(totals, sums.attended, counts)
        sums.points = sums.points * left + weight * move
        sums.squares = sums.squares * left + weight * move * (2 * mean + move)
