"""FBorda: Borda's count with forgetting, from Irurozki, Lobo, Pérez and Del Ser.

Position r of k earns k + 1 - r points, and an item's score is its decayed mean. Each item's sums
decay when it is next touched, so a ballot's cost does not depend on the catalogue.
"""

import math
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from rankdrift.models._compile import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.ledger import (
    COMPLETE,
    REGULAR_LISTINGS,
    SUBSET,
    TOP_K,
    Ballot,
    Ledger,
)
from rankdrift.models.consensus.model import Floats, Handover, Rows
from rankdrift.models.consensus.tuner import fade, flushed, per_expert
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lane_math import log
from rankdrift.models.lanes import Lanes, maximum, minimum, spread, sqrt, total
from rankdrift.models.runs import Record, Records

MOST_INHERITED_BALLOTS = 50
"""The most that an order taken from another model is worth."""

_PRIOR_BALLOTS = 2.0  # middling ballots that stand in for those that a newcomer missed
_MIDDLE_STEP = 0.01
_RAREST_WINNER = 0.02
_DOUBT = 3.0  # gives unanimous ballots about the confidence of Laplace's rule of succession
_LOGIT_SCALE = 1.7  # about matches Bradley-Terry strengths on the paper's Mallows ballots
_SAMPLED = 32  # a longer subset's expected wins come from a sample of its items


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
        ("point_ballots", "<i8"),
        ("middle_points", "<f8"),
        ("age", "<f8"),
        ("overdue", "<f8"),  # half-lives that the sums have yet to decay by
    ]
    # `attended` is the weight of the complete ballots that listed the item, as of `age`.
    sums = [*per_expert(experts, "points", "squares", "attended"), ("age", "<f8")]
    return _Layouts(np.dtype(totals), np.dtype(sums), np.dtype(per_expert(experts, "score")))


class FBorda(NamedTuple):
    totals: Records
    sums: Records

    @classmethod
    def empty(cls, forgetting: Forgetting) -> Self:
        return cls.blank(tuning.new_tuner(forgetting), 0)

    @classmethod
    def blank(cls, tuner: Records, items: int) -> Self:
        layout = layouts(tuner.dtype["rho"].shape[0])
        self = cls(np.zeros(1, layout.totals), np.zeros(items, layout.sums))
        self.totals["tuner"] = tuner
        return self

    @property
    def work(self) -> np.dtype[Any]:
        return layouts(self.sums.dtype["points"].shape[0]).work

    def score(self, ledger: Ledger, row: int) -> float:
        totals = self.totals[0]
        return total(totals.tuner.trust * _means(totals, self.sums[row], ledger.counts[0]))

    def predict(self, ledger: Ledger, ballot: Ballot) -> None:
        totals = self.totals[0]
        for position, place in enumerate(ballot.places):
            means = _means(totals, self.sums[place.row], ledger.counts[0])
            ballot.work[position].score = means
            place.predicted = total(totals.tuner.trust * means)

    def learn(self, ledger: Ledger, ballot: Ballot) -> None:
        totals, tuner = self.totals[0], self.totals[0].tuner
        if len(tuner.rho) > 1:
            tuning.reweigh(tuner, _losses(ballot), ballot.weight / ledger.counts[0].usual_weight)
        tuning.remember(tuner, ballot, 1.0)
        totals.overdue += ballot.elapsed
        if ballot.kind == SUBSET:
            _nudge(self, ledger, ballot)
            return
        _add_points(self, ballot)
        if ballot.kind == COMPLETE and _lists_newcomer(ledger, ballot):
            _discount_newcomers(self, ballot)

    def confidence(self, ledger: Ledger, higher: int, lower: int) -> float:
        first, first_error, first_thinness = _uncertainty(self, ledger, higher)
        second, second_error, second_thinness = _uncertainty(self, ledger, lower)
        gap, thinness = first - second, max(first_thinness, second_thinness)
        # A point that one item gains is often one that its neighbour loses, so the errors add up.
        variance = (first_error + second_error) ** 2
        variance += _DOUBT * thinness * (gap * gap + 1) * min(1.0, 4 * thinness)
        return 0.5 + 0.5 * math.erf(gap / math.sqrt(2 * variance))

    def memory(self, ledger: Ledger) -> tuple[float, float]:
        return tuning.memory(self.totals[0].tuner)

    def hand_over(self, ledger: Ledger, scores: Floats) -> Handover:
        totals = self.totals[0]
        low, high = scores.min(initial=0), scores.max(initial=2 * totals["middle_points"])
        shares = (scores - low + 0.01) / (high - low + 0.02)
        strengths = _LOGIT_SCALE * np.log(shares / (1 - shares))
        return Handover(
            strengths, totals["point_ballots"] >= REGULAR_LISTINGS, self.totals["tuner"]
        )

    @classmethod
    def take_over(cls, ledger: Ledger, handover: Handover) -> Self:
        """Start from an order, as if complete ballots had given it."""
        counts, strengths, live = ledger.counts[0], handover.strengths, len(handover.strengths)
        ascending = np.sort(strengths)
        beaten, matched = (ascending.searchsorted(strengths, side) for side in ("left", "right"))
        points = ((beaten + matched + 1) / 2)[:, None]
        weight = handover.tuner["weight"].clip(max=MOST_INHERITED_BALLOTS * counts["usual_weight"])
        self = cls.blank(handover.tuner, len(ledger.items))
        totals, sums = self.totals, self.sums[:live]
        sums["points"], sums["attended"] = weight * points, weight
        # The ballots' spread is unknown, so take the widest that is plausible: that of a shuffle.
        sums["squares"] = weight * (points**2 + live**2 / 12)
        totals["point_weight"] = totals["complete_weight"] = weight
        totals["point_ballots"] = min(counts["events"], MOST_INHERITED_BALLOTS)
        totals["middle_points"] = (live + 1) / 2
        return self

    def forgetting_as(self, forgetting: Forgetting) -> Self:
        old, tuner = self.totals["tuner"], tuning.new_tuner(forgetting)
        if (expert := tuning.heir(old, tuner)) is None:
            return self
        new = self.blank(tuner, len(self.sums))
        tuning.inherit(self.totals, new.totals, expert)
        tuning.inherit(self.sums, new.sums, expert)
        left = old["rho"][0, expert] ** (self.totals["age"] - self.sums["age"])
        for name in ("points", "squares", "attended"):
            new.sums[name] *= left[:, None]
        new.totals["age"] = new.totals["overdue"] = new.sums["age"] = 0
        return new

    def keeping(self, rows: Rows) -> Self:
        return self._replace(sums=self.sums[rows])


MODEL = FBorda


@routine
def _weights(totals: Record, attended: Lanes, counts: Record) -> tuple[Lanes, Lanes]:
    """The weight of an item's prior, and of all that its mean is taken over."""
    missed = maximum(totals.complete_weight - attended, 0.0)
    prior = minimum(missed, _PRIOR_BALLOTS * counts.usual_weight)
    return prior, maximum(totals.point_weight - missed + prior, 1e-100)


@routine
def _means(totals: Record, sums: Record, counts: Record) -> Lanes:
    left = fade(totals.tuner, totals.age - sums.age)
    prior, weight = _weights(totals, sums.attended * left, counts)
    return (sums.points * left + prior * totals.middle_points) / weight


@routine
def _uncertainty(model: FBorda, ledger: Ledger, row: int) -> tuple[float, float, float]:
    """An item's score, its standard error, and one over the number of ballots behind it."""
    totals, sums = model.totals[0], model.sums[row]
    tuner, middle = totals.tuner, totals.middle_points
    left = fade(tuner, totals.age - sums.age)
    prior, weight = _weights(totals, sums.attended * left, ledger.counts[0])
    mean = (sums.points * left + prior * middle) / weight
    square = (sums.squares * left + prior * middle * middle) / weight
    size = minimum(tuning.sample_sizes(tuner), totals.point_ballots)
    share = tuner.trust / sqrt(size * weight / totals.point_weight)
    error = total(share * sqrt(maximum(square - mean * mean, 0.0)))
    return total(tuner.trust * mean), error, total(share) ** 2


@routine
def _losses(ballot: Ballot) -> Lanes:
    if ballot.kind == TOP_K and len(ballot.places) == 1:
        # It lists no pair. Its item's mean is the chance that an expert gave it.
        return -log(maximum(ballot.work[0].score, 0.0) + _RAREST_WINNER)
    return tuning.discordance(ballot)


@routine
def _points(place: Record, length: int) -> float:
    """Tied items share theirs."""
    return float(length - (place.start + place.end - 1) / 2)


@routine
def _add_points(model: FBorda, ballot: Ballot) -> None:
    totals, tuner = model.totals[0], model.totals[0].tuner
    weight, length = ballot.weight, len(ballot.places)
    attended = weight * (ballot.kind == COMPLETE)
    age = totals.age + (totals.overdue if tuner.timed else 1.0)
    left = fade(tuner, age - totals.age)
    totals.age, totals.overdue = age, 0.0
    totals.point_weight = totals.point_weight * left + weight
    totals.complete_weight = flushed(totals.complete_weight * left) + attended
    totals.point_ballots += 1
    step = max(_MIDDLE_STEP, 1 / totals.point_ballots)
    totals.middle_points += step * ((length + 1) / 2 - totals.middle_points)

    for place in ballot.places:
        sums, points = model.sums[place.row], _points(place, length)
        left, sums.age = fade(tuner, age - sums.age), age
        sums.points = sums.points * left + weight * points
        sums.squares = sums.squares * left + weight * points * points
        sums.attended = flushed(sums.attended * left) + attended


@routine
def _lists_newcomer(ledger: Ledger, ballot: Ballot) -> bool:
    late = False
    for place in ballot.places:
        late |= ledger.items[place.row].first_event > 1
    return late


@routine
def _discount_newcomers(model: FBorda, ballot: Ballot) -> None:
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
def _nudge(model: FBorda, ledger: Ledger, ballot: Ballot) -> None:
    """Learn from a subset, whose points would depend on who is missing.

    As in Elo's system, each mean moves by the wins that its item was not expected to have.
    """
    totals, counts, length = model.totals[0], ledger.counts[0], len(ballot.places)
    stride = (length + _SAMPLED - 1) // _SAMPLED
    for position, place in enumerate(ballot.places):
        sums, mean = model.sums[place.row], ballot.work[position].score
        left, sums.age = fade(totals.tuner, totals.age - sums.age), totals.age
        sums.attended *= left
        expected, sampled = spread(0.0, mean), 0
        for other in range(stride // 2, length, stride):
            gap = mean - ballot.work[other].score
            expected += gap / (2 + 2 * abs(gap))
            sampled += 1
        lead = (length - place.start - place.end) / 2  # wins above an even result
        earlier = minimum(totals.tuner.weight, ledger.items[place.row].listed * counts.usual_weight)
        move = (lead - expected * length / sampled) * ballot.weight / (ballot.weight + earlier)
        _, weight = _weights(totals, sums.attended, counts)
        sums.points = sums.points * left + weight * move
        sums.squares = sums.squares * left + weight * move * (2 * mean + move)
