"""FBorda: Borda's count with forgetting, from Irurozki, Lobo, Pérez and Del Ser.

Position r of k earns k + 1 - r points, and an item's score is its decayed mean. A top-k list counts
as the longest ballot so far, with the rest tied last. Each item's sums decay when it is next
touched, so a ballot's cost does not depend on the catalogue.
"""

import math
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from rankdrift.models._compile import routine
from rankdrift.models.consensus import kinds
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.ledger import (
    COMPLETE,
    NO_ROW,
    SUBSET,
    TOP_K,
    Ballot,
    Ledger,
)
from rankdrift.models.consensus.model import Floats, Handover, Matchup, Rows
from rankdrift.models.consensus.tuner import fade, flushed, per_expert
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lane_math import log
from rankdrift.models.lanes import Lanes, maximum, minimum, spread, sqrt, total, where
from rankdrift.models.runs import Record, Records

MOST_INHERITED_BALLOTS = 50
"""The most that an order taken from another model is worth."""

_PRIOR_BALLOTS = 2.0  # middling ballots that stand in for those that a newcomer missed
_MIDDLE_STEP = 0.01
_RAREST_LISTING = 0.02
_DOUBT = 3.0  # gives unanimous ballots about the confidence of Laplace's rule of succession
_RATE, _SHARE = 0.4, 0.001  # of the tuner
# Of the standard errors, chosen on simulated Plackett-Luce ballots whose strengths wander
_SHORTER, _LAG_PER_EXCESS, _MOST_LAG, _SURELY_MOVING = 3.0, 2.5, 100.0, 100.0
_PRESENT_CREDIT = 5.0
_INFORMATION_PER_GAME = 0.25
_LOGIT_SCALE = 1.15  # makes up for the half place that pads each end of a share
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


class FBorda(NamedTuple):
    totals: Records
    sums: Records

    @classmethod
    def blank(cls, forgetting: Forgetting, items: int) -> Self:
        tuner = tuning.new_tuner(forgetting)
        layout = layouts(tuner.dtype["rho"].shape[0])
        self = cls(np.zeros(1, layout.totals), np.zeros(items, layout.sums))
        self.totals["tuner"] = tuner
        return self

    @property
    def work(self) -> np.dtype[Any]:
        return layouts(self.sums.dtype["points"].shape[0]).work

    @property
    def relative(self) -> bool:
        return False

    def score(self, ledger: Ledger, row: int) -> float:
        totals = self.totals[0]
        means = _means(totals, self.sums[row], ledger.counts[0])
        return total(totals.tuner.trust * means) * _presence(ledger, row)

    def predict(self, ledger: Ledger, places: Records, work: Records) -> None:
        totals = self.totals[0]
        for position, place in enumerate(places):
            means = _means(totals, self.sums[place.row], ledger.counts[0])
            work[position].score = means
            place.predicted = total(totals.tuner.trust * means) * _presence(ledger, place.row)

    def learn(self, ledger: Ledger, ballot: Ballot) -> None:
        totals, tuner, counts = self.totals[0], self.totals[0].tuner, ledger.counts[0]
        if len(tuner.rho) > 1:
            say = ballot.novelty * min(1.0, ballot.weight / counts.usual_weight)
            losses = _RATE * say * _losses(self, ledger, ballot)
            tuning.reweigh(tuner, losses, _SHARE * ballot.novelty)
        tuning.remember(tuner, ballot, ballot.influence)
        totals.overdue += ballot.elapsed
        _lengthen(self, counts.longest, min(counts.live, counts.longest + 1))
        if ballot.kind == SUBSET:
            _nudge(self, ledger, ballot)
            return
        _add_points(self, ballot)
        if ballot.kind == COMPLETE and _lists_newcomer(ledger, ballot):
            _discount_newcomers(self, ballot)

    def standard_errors(self, ledger: Ledger, rows: Rows, errors: Floats) -> None:
        """The error of sampling, and that of lagging behind a population that moves.

        Shorter memories reveal the lag, by straying from the blend more than sampling explains.
        """
        totals = self.totals[0]
        trust = totals.tuner.trust
        sizes = minimum(tuning.sample_sizes(totals.tuner), max(totals.point_ballots, 1))
        # In units of one ballot's variance: each memory's covariance with the blend, and its own
        shared = spread(0.0, trust)
        for expert in range(len(trust)):
            shared += trust[expert] * 2 / (sizes + sizes[expert])
        blend = total(trust * shared)

        strayed, variance = spread(0.0, trust), 1e-12
        for row in rows:
            means, variances, _ = _moments(self, ledger, row)
            apart = means - total(trust * means)
            strayed, variance = strayed + apart * apart, variance + total(trust * variances)
        excess = (strayed / variance - (1 / sizes + blend - 2 * shared)) / blend
        nearness = 1 / (_SHORTER * sizes * blend + 1 / (_SHORTER * sizes * blend))
        nearness *= nearness * nearness * nearness
        lag = _LAG_PER_EXCESS * max(total(nearness * excess) / total(nearness), 0.0)
        # A tuner that forgets has seen movement, the more surely the shorter its memory.
        forgotten = max(1 - 1 / (blend * max(totals.point_ballots, 1)), 0.0) * (len(trust) > 1)
        lag = min(lag, _MOST_LAG) + forgotten * min(_SURELY_MOVING * blend + 0.2, 1.0)

        for index in range(len(rows)):
            _, variances, own_sizes = _moments(self, ledger, rows[index])
            thinness = blend * total(trust * sizes / own_sizes)
            # A few ballots may agree by chance.
            doubt = thinness * thinness * (1 + min(thinness, 1.0) * totals.middle_points**2 / 3)
            errors[index] = math.sqrt(total(trust * variances) * thinness * (1 + lag) + doubt)

    def forecast(self, ledger: Ledger, matchup: Matchup) -> float:
        """Takes the two items' points on a ballot to be normal."""
        totals = self.totals[0]
        trust, lead, variance = totals.tuner.trust, matchup.bonus, 0.0
        shuffled = max(totals.middle_points, 1.5) ** 2 / 3
        for row, sign in ((matchup.first, 1.0), (matchup.second, -1.0)):
            if row == NO_ROW:
                # An unseen item was unlisted in top-k lists, and is middling in complete ballots.
                weight = maximum(totals.point_weight, 1e-100)
                points = totals.floor + totals.complete_weight * totals.middle_points
                lead, variance = lead + sign * total(trust * points / weight), variance + shuffled
            else:
                means, variances, sizes = _moments(self, ledger, row)
                lead += sign * total(trust * means)
                variance += total(trust * (variances + (variances + shuffled) / sizes))
        # A point that one item gains is often one that the other loses.
        variance *= 1 + 1 / max(2 * totals.middle_points - 2, 1.0)
        return 0.5 + 0.5 * math.erf(lead / math.sqrt(2 * variance))

    def confidence(self, ledger: Ledger, higher: int, lower: int) -> float:
        first, first_error, first_thinness = _uncertainty(self, ledger, higher)
        second, second_error, second_thinness = _uncertainty(self, ledger, lower)
        gap, thinness = max(first - second, 0.0), max(first_thinness, second_thinness)
        # A point that one item gains is often one that its neighbour loses, so the errors add up.
        variance = (first_error + second_error) ** 2
        variance += _DOUBT * thinness * (gap * gap + 1) * min(1.0, 4 * thinness)
        return 0.5 + 0.5 * math.erf(gap / math.sqrt(2 * variance))

    def memory(self, ledger: Ledger) -> tuple[float, float]:
        return tuning.memory(self.totals[0].tuner)

    def shift(self, row: int, move: float, variance: float) -> None:
        pass

    def hand_over(self, ledger: Ledger, scores: Floats) -> Handover:
        """Log-strengths from shares of the points, shrunk where few ballots stand behind them."""
        totals, items, unit = (
            self.totals[0],
            ledger.items[: len(scores)],
            ledger.counts["usual_weight"],
        )
        low, high = scores.min(initial=1), scores.max(initial=2 * totals["middle_points"] - 1)
        shares = (scores - low + 0.5) / (high - low + 1)
        remembered = (totals["tuner"]["trust"] * totals["tuner"]["weight"]).sum() / unit
        ballots = np.minimum(items["listed"], remembered).clip(max=MOST_INHERITED_BALLOTS)
        length = max(items["listed"].sum() / max(ledger.counts["events"][0], 1), 2)
        games = ballots * 3 * (length - 1) / (length + 1)
        logits = _LOGIT_SCALE * np.log(shares / (1 - shares)) * games / (games + 2)
        # Shrinking must not change the order.
        ascending = np.sort(scores)
        places = (ascending.searchsorted(scores) + ascending.searchsorted(scores, "right") - 1) // 2
        strengths = np.sort(logits)[places] + 1e-6 * shares
        linked = totals["point_ballots"] >= 3
        components = items["first_event"] * (not linked)
        information = _INFORMATION_PER_GAME * games
        return Handover(strengths, information, components, self.totals["tuner"])

    @classmethod
    def take_over(cls, ledger: Ledger, handover: Handover, forgetting: Forgetting) -> Self:
        """Start from an order, as if complete ballots had given it."""
        counts, strengths, live = ledger.counts[0], handover.strengths, len(handover.strengths)
        ascending = np.sort(strengths)
        beaten, matched = (ascending.searchsorted(strengths, side) for side in ("left", "right"))
        points = ((beaten + matched + 1) / 2)[:, None]
        self = cls.blank(forgetting, len(ledger.items))
        totals, sums = self.totals, self.sums[:live]
        tuning.succeed(handover.tuner, totals["tuner"])
        weight = totals["tuner"]["weight"].clip(max=MOST_INHERITED_BALLOTS * counts["usual_weight"])
        sums["points"], sums["attended"] = weight * points, weight
        # The ballots' spread is unknown, so take the widest that is plausible: that of a shuffle.
        sums["squares"] = weight * (points**2 + live**2 / 12)
        totals["point_weight"] = totals["complete_weight"] = weight
        totals["point_ballots"] = min(counts["events"], MOST_INHERITED_BALLOTS)
        totals["middle_points"] = (live + 1) / 2
        return self

    def forgetting_as(self, ledger: Ledger, scores: Floats, forgetting: Forgetting) -> Self:
        old = self.totals["tuner"]
        if tuning.alike(old, tuning.new_tuner(forgetting)):
            return self
        new = self.blank(forgetting, len(self.sums))
        expert = tuning.heir(old, new.totals["tuner"])
        tuning.inherit(self.totals, new.totals, expert)
        tuning.inherit(self.sums, new.sums, expert)
        left = old["rho"][0, expert] ** (self.totals["age"] - self.sums["age"])
        for name in "points", "squares", "attended", "listed":
            new.sums[name] *= left[:, None]
        new.totals["age"] = new.totals["overdue"] = new.sums["age"] = 0
        return new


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
    return (sums.points * left + prior * totals.middle_points + totals.floor) / weight


@routine
def _presence(ledger: Ledger, row: int) -> float:
    """The factor on a score. Among complete ballots it is 0 for a write-in, and 1 for a fixture."""
    counts, credit = ledger.counts[0], kinds.credit(ledger.counts[0], ledger.items[row])
    partial = counts.recent_top_k + counts.recent_subsets
    if 2 * credit >= counts.events or 2 * partial >= counts.recent_ballots:
        return 1.0
    return min(max(credit - 1, 0.0) / (_PRESENT_CREDIT - 1), 1.0)


@routine
def _moments(model: FBorda, ledger: Ledger, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """The mean and variance of an item's points, and the number of ballots behind them."""
    totals, sums = model.totals[0], model.sums[row]
    tuner, middle = totals.tuner, totals.middle_points
    left = fade(tuner, totals.age - sums.age)
    prior, weight = _weights(totals, sums.attended * left, ledger.counts[0])
    mean = (sums.points * left + prior * middle + totals.floor) / weight
    square = (sums.squares * left + prior * middle * middle + totals.floor_squares) / weight
    size = minimum(tuning.sample_sizes(tuner), totals.point_ballots) * weight
    size = where(totals.point_weight > 0, size / totals.point_weight, 1.0)
    return mean, maximum(square - mean * mean, 0.0), maximum(size, 1e-3)


@routine
def _uncertainty(model: FBorda, ledger: Ledger, row: int) -> tuple[float, float, float]:
    """An item's score, its standard error, and one over the number of ballots behind it."""
    trust, (means, variances, sizes) = model.totals[0].tuner.trust, _moments(model, ledger, row)
    share, score = trust / sqrt(sizes), total(trust * means)
    presence = _presence(ledger, row)
    error = total(share * sqrt(variances)) + (1 - presence) * score
    return presence * score, error, total(share) ** 2


@routine
def _losses(model: FBorda, ledger: Ledger, ballot: Ballot) -> Lanes:
    totals, counts, length = model.totals[0], ledger.counts[0], len(ballot.places)
    for position in range(length * (ballot.kind == COMPLETE)):
        if ledger.items[ballot.places[position].row].listed == 1:
            ballot.work[position].score = math.nan  # no expert has a view on it
    losses = tuning.discordance(ballot)
    if ballot.kind != TOP_K:
        return losses
    if 1 < counts.longest >= counts.live:  # as if the unlisted had been listed, tied last
        for row in range(counts.live):
            if ledger.items[row].last_event != counts.events:
                unlisted = _means(totals, model.sums[row], counts)
                for listed in ballot.work[:length]:
                    wrong = where(listed.score < unlisted, losses + 0.5, losses)
                    losses = where(listed.score > unlisted, losses - 0.5, wrong)
        return losses
    # Which items it lists says more than their order does. Every expert's chances have one sum.
    chances, weight = spread(1.0, losses), maximum(totals.point_weight, 1e-100)
    for position, place in enumerate(ballot.places):
        sums = model.sums[place.row]
        listed = (sums.listed + sums.attended) * fade(totals.tuner, totals.age - sums.age)
        chances *= listed / weight + _RAREST_LISTING
        if position % 64 == 63 or position == length - 1:  # before the product underflows
            losses, chances = losses - log(chances), spread(1.0, losses)
    return losses


@routine
def _lengthen(model: FBorda, longest: int, places: int) -> None:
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
def _add_points(model: FBorda, ballot: Ballot) -> None:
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
        sums.attended, sums.listed = sums.attended * left, sums.listed * left
        expected, sampled = spread(0.0, mean), 0
        for other in range(stride // 2, length, stride):
            gap = mean - ballot.work[other].score
            expected += gap / (2 + 2 * abs(gap))
            sampled += 1
        lead = (length - place.start - place.end) / 2  # wins above an even result
        listings = ledger.items[place.row].listed - 1
        earlier = minimum(totals.tuner.weight, listings * counts.usual_weight)
        move = (lead - expected * length / sampled) * ballot.weight / (ballot.weight + earlier)
        _, weight = _weights(totals, sums.attended, counts)
        sums.points = sums.points * left + weight * move
        sums.squares = sums.squares * left + weight * move * (2 * mean + move)
