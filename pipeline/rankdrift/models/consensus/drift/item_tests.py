"""Drift by item: Page's CUSUM tests on each item's share of the wins that a ballot could give it.

Each test asks whether the log-odds of that share have shifted from a reference that does not move
with time. For a subset the reference is a Bradley-Terry filter, so that opponents are allowed for;
for other ballots it is the item's mean share. Two more tests ask whether the whole order has
dissolved or reversed. A share lies between 0 and 1, so its test is valid as that of one game.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import (
    SUBSET,
    TOP_K,
    CountedBallot,
    StreamStats,
    integers,
    reals,
)
from rankdrift.models.lane_math import exp, log
from rankdrift.models.lanes import count, load, maximum, minimum, where
from rankdrift.models.runs import Record, Records

SHIFTS = np.array([0.5, 1.0, 2.0, -0.5, -1.0, -2.0])
HANDICAPS = np.array([0.0, 1.0, 2.0] * 2)  # tests for large shifts start afresh more often
THRESHOLD = 10.3
WHOLE_THRESHOLD = 13.8
PRIOR_VARIANCE = 8.0

_WARM_UP = 20
_MOST_EVIDENCE = 3.0  # from one ballot, so that a few odd ones raise no alarm
# A reference lags behind an item that never loses. Without a leak that would look like a rise.
_LEAKS = 0.002 * SHIFTS**2
_USUAL_BURST = 5.0
_OPPONENTS = 16
_EARLY_GAMES = 200
_SCALE_GAIN, _SCALE_PRIOR = 4.0, 80.0
_LEAST_SCALE, _MOST_SCALE = 0.01, 2.0  # where no upset ever comes, it would grow without end
_DISPERSION_STEP = 1 / 128
_TIES_STEP = 1 / 256

_BY_SHIFT = len(SHIFTS)
TESTS = np.dtype(
    [
        ("evidence", "<f8", (_BY_SHIFT,)),
        ("onset", "<i8", (_BY_SHIFT,)),  # the ballots counted before the evidence began
        ("before", "<f8", (_BY_SHIFT,)),  # the item's score then
        *reals("strength", "variance", "subsets"),
        *reals("wins", "ballots"),
        *integers("top_k_lists"),  # the stream's, when this item was last on one
        *reals("squares", "expected_squares"),  # of its surprises on longer ballots
    ]
)
WHOLE = np.dtype(
    [
        *reals("dissolved", "reversed"),
        *integers("dissolved_onset", "reversed_onset", "top_k_lists"),
        *reals("tie_share"),
        *reals("stretch", "information"),  # all strengths are scaled by 1 + stretch
        # Of the last ballot
        *reals("threshold"),
        *integers("kind"),
    ]
)


class ItemTests(NamedTuple):
    """One WHOLE, and TESTS for each row of the catalogue. Zeros are a fresh start."""

    whole: Records
    items: Records

    @classmethod
    def blank(cls, items: int) -> Self:
        return cls(np.zeros(1, WHOLE), np.zeros(items, TESTS))


@routine
def observe(tests: ItemTests, stats: StreamStats, ballot: CountedBallot) -> bool:
    """True on an alarm."""
    whole, places, length = tests.whole[0], ballot.places, len(ballot.places)
    subset, top_k = ballot.kind == SUBSET, ballot.kind == TOP_K
    if not (places[-1].side or top_k):  # It has only one side.
        return False
    whole.threshold, whole.kind = THRESHOLD + math.log(max(length / 2, 2)), ballot.kind
    whole.top_k_lists += top_k
    if length == 2:
        whole.tie_share += _TIES_STEP * ((places[0].end == 2) - whole.tie_share) + 1e-100
    update_weight = ballot.influence * min(_USUAL_BURST / ballot.burst, 1.0) ** 4
    earlier, alarm = stats.counts[0].events - 1, False
    _add_up_sides(tests, places)
    for position in range(length * subset):
        _expect(places, position)

    dissolved = reversal = outward = information = 0.0
    for place in places:
        item, size = tests.items[place.row], places[place.side].side_size
        middle = (place.start + place.end - size) / 2
        share = 1 - middle / (2 * length if top_k else length - size)
        missed = whole.top_k_lists - item.top_k_lists - 1 if top_k else 0
        if subset:
            expected, ready = place.expected, item.subsets >= _WARM_UP
        else:
            item.ballots, item.top_k_lists = item.ballots + missed, whole.top_k_lists
            expected, ready = (item.wins + 1) / (item.ballots + 2), item.ballots >= _WARM_UP
            item.wins, item.ballots = (
                item.wins + update_weight * share,
                item.ballots + update_weight,
            )
        games = update_weight * (1.0 if top_k else _games(whole, item, length, share, expected))
        if ready:
            alarm |= _test(item, place, whole.threshold, earlier, share, expected, games, missed)
        if subset:
            _learn_reference(item, place, share, games, 1 + whole.stretch)
            item.subsets += update_weight
            if ready:
                games /= size  # A team's members all tell of the same games.
                lost = math.log(1 - expected)
                odds = math.log(expected) - lost
                # Among equals, the reference's own errors would look like an order that has gone.
                noise = 2 * size * item.variance * place.slope
                dissolved += games * (-math.log(2) - lost - share * odds - noise)
                reversal += games * (odds * (1 - 2 * share) - 2 * noise)
                outward += games * odds * (share - expected) / 2
                information += games * odds * odds * expected * (1 - expected) / 2
    if information:
        _learn_scale(whole, outward, information)

    if not whole.dissolved:
        whole.dissolved_onset = earlier
    if not whole.reversed:
        whole.reversed_onset = earlier
    # Halved, as each game was counted from both sides.
    whole.dissolved = max(whole.dissolved + min(dissolved / 2, _MOST_EVIDENCE), 0.0)
    whole.reversed = max(whole.reversed + min(reversal / 2, _MOST_EVIDENCE), 0.0)
    return bool(alarm or max(whole.dissolved, whole.reversed) > WHOLE_THRESHOLD)


@routine
def _add_up_sides(tests: ItemTests, places: Records) -> None:
    """Write the reference's strength and variance for each side, at the place of its first."""
    scale = 1 + tests.whole[0].stretch
    for position, place in enumerate(places):
        item, first = tests.items[place.row], places[place.side]
        if place.side == position:
            first.side_strength, first.side_variance, first.side_size = place.advantage, 0.0, 0.0
        first.side_strength += scale * item.strength
        first.side_variance += item.variance or PRIOR_VARIANCE
        first.side_size += 1


@routine
def _expect(places: Records, position: int) -> None:
    """Write a place's expected share, and its slope in the item's strength."""
    place, length = places[position], len(places)
    side, met = places[place.side], min(length, _OPPONENTS)
    wins = slope = 0.0
    games = 1e-100
    for turn in range(met):
        other = places[turn if met == length else (2 * turn + 1) * length // (2 * met)].side
        if other != place.side or (met < length and side.side_size == 1):
            rival = places[other]
            kappa = 1 / math.sqrt(1 + (side.side_variance + rival.side_variance) * (math.pi / 8))
            chance = 1 / (1 + math.exp(kappa * (rival.side_strength - side.side_strength)))
            wins, slope, games = wins + chance, slope + kappa * chance * (1 - chance), games + 1
    place.expected, place.slope = min(max(wins / games, 1e-6), 1 - 1e-6), slope / games


@routine
def _games(whole: Record, item: Record, length: int, share: float, expected: float) -> float:
    """How many games a share is worth: fewer for an item that is often first or last."""
    if length == 2:
        return float(1 + whole.tie_share * (1 + whole.tie_share))  # just under 1 / (1 - ties)
    games = item.expected_squares / item.squares if item.squares else 1.0
    item.squares += _DISPERSION_STEP * ((share - expected) ** 2 - item.squares) + 1e-100
    item.expected_squares += _DISPERSION_STEP * (expected * (1 - expected) - item.expected_squares)
    return float(min(max(games, 1.0), 3 * (length - 1) / (length + 1)))


@routine
def _test(
    item: Record,
    place: Record,
    threshold: float,
    earlier: int,
    share: float,
    expected: float,
    games: float,
    missed: int,
) -> bool:
    """Add the top-k lists that it `missed`, then this ballot."""
    shifts = load(SHIFTS, item.evidence)
    cost = log(1 + expected * (exp(shifts) - 1))
    evidence = maximum(item.evidence - missed * cost, 0.0)
    fresh = (item.evidence == 0) | (evidence == 0)
    item.onset = where(
        fresh, where(evidence > 0, item.onset * 0 + earlier - missed, earlier), item.onset
    )
    item.before = where(fresh, place.predicted, item.before)
    step = games * (share * shifts - cost - load(_LEAKS, shifts))
    item.evidence = maximum(evidence + minimum(step, _MOST_EVIDENCE), 0.0)
    return count(item.evidence - load(HANDICAPS, shifts) > threshold) > 0


@routine
def _learn_reference(item: Record, place: Record, share: float, games: float, scale: float) -> None:
    spread = place.expected * (1 - place.expected)
    variance, pull = item.variance or PRIOR_VARIANCE, games * place.slope / spread
    # Early games were judged against strengths yet to spread out, so what they said fades.
    variance *= 1 + _EARLY_GAMES / ((item.subsets + 1) * (item.subsets + _EARLY_GAMES))
    item.variance = variance / (1 + variance * pull * place.slope)
    item.strength += item.variance * pull * (share - place.expected) / scale


@routine
def _learn_scale(whole: Record, outward: float, information: float) -> None:
    """A Newton step. One by one, strengths spread so slowly that a wide field seems to drift."""
    whole.information += information / _SCALE_GAIN
    step = min(max(outward / (whole.information + _SCALE_PRIOR), -0.1), 0.1)
    whole.stretch = min(max((1 + whole.stretch) * (1 + step), _LEAST_SCALE), _MOST_SCALE) - 1
