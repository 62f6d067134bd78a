"""FBorda: Borda's count with forgetting, from Irurozki, Lobo, Pérez and Del Ser.

Position r of k earns k + 1 - r points, and an item's score is its decayed mean. A top-k list counts
as the longest ballot so far, with the rest tied last. Each item's sums decay when it is next
touched, so a ballot's cost does not depend on the catalogue.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.fborda import uncertainty
from rankdrift.models.consensus.fborda.points import (
    add_points,
    discount_newcomers,
    layouts,
    lengthen,
    lists_newcomer,
    means_of,
    nudge,
    presence_of,
)
from rankdrift.models.consensus.model import Floats, Matchup, Rows, Strengths
from rankdrift.models.consensus.stats.records import (
    COMPLETE,
    SUBSET,
    TOP_K,
    CountedBallot,
    StreamStats,
)
from rankdrift.models.consensus.tuner import fade
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lane_math import log
from rankdrift.models.lanes import Lanes, maximum, spread, total, where
from rankdrift.models.runs import Record, Records

MOST_INHERITED_BALLOTS = 50
"""The most that an order taken from another model is worth."""

_RAREST_LISTING = 0.02
_RATE, _SHARE = 0.4, 0.001  # of the tuner
# The rate falls once about a third of pairs are mispredicted. Otherwise a few lucky ballots among
# divided voters would hand all trust to the shortest memory.
_CLEAR_AGREEMENT, _LEAST_SHARE, _SETTLED_BALLOTS = 0.18, 0.3, 20
_INFORMATION_PER_GAME, _PRIOR_GAMES = 0.2, 3.0
_LOGIT_SCALE = 1.15  # makes up for the half place that pads each end of a share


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

    def score(self, stats: StreamStats, row: int) -> float:
        totals = self.totals[0]
        means = means_of(totals, self.sums[row], stats.counts[0])
        return total(totals.tuner.trust * means) * presence_of(stats, row)

    def predict(self, stats: StreamStats, places: Records, work: Records) -> None:
        totals = self.totals[0]
        for position, place in enumerate(places):
            means = means_of(totals, self.sums[place.row], stats.counts[0])
            work[position].score = means
            place.predicted = total(totals.tuner.trust * means) * presence_of(stats, place.row)

    def learn(self, stats: StreamStats, ballot: CountedBallot) -> bool:
        totals, tuner, counts = self.totals[0], self.totals[0].tuner, stats.counts[0]
        if len(tuner.rho) > 1:
            update_weight = ballot.novelty * min(1.0, ballot.weight / counts.usual_weight)
            losses = _rate(counts.error, ballot.kind) * update_weight * _losses(self, stats, ballot)
            tuning.reweigh(tuner, losses, _SHARE * ballot.novelty)
        tuning.remember(tuner, ballot, ballot.influence)
        totals.overdue += ballot.elapsed
        lengthen(self, counts.longest, min(counts.live, counts.longest + 1))
        if ballot.kind == SUBSET:
            nudge(self, stats, ballot)
            return False
        add_points(self, ballot)
        if ballot.kind == COMPLETE and lists_newcomer(stats, ballot):
            discount_newcomers(self, ballot)
        return False

    def standard_errors(self, stats: StreamStats, rows: Rows, ranked: int, errors: Floats) -> None:
        uncertainty.standard_errors(self, stats, rows, ranked, errors)

    def forecast(self, stats: StreamStats, matchup: Matchup) -> float:
        return uncertainty.forecast(self, stats, matchup)

    def confidence(self, stats: StreamStats, higher: int, lower: int) -> float:
        return uncertainty.confidence(self, stats, higher, lower)

    def memory(self, stats: StreamStats) -> tuple[float, float]:
        return tuning.memory(self.totals[0].tuner)

    def export_strengths(self, stats: StreamStats, scores: Floats) -> Strengths:
        """Log-strengths from shares of the points, shrunk where few ballots stand behind them."""
        totals, items = self.totals[0], stats.items[: len(scores)]
        unit = stats.counts["usual_weight"].item() or 1.0
        low, high = scores.min(initial=1), scores.max(initial=2 * totals["middle_points"] - 1)
        shares = (scores - low + 0.5) / (high - low + 1)
        remembered = (totals["tuner"]["trust"] * totals["tuner"]["weight"]).sum() / unit
        ballots = np.minimum(items["listed"], remembered).clip(max=MOST_INHERITED_BALLOTS)
        length = max(items["listed"].sum() / max(stats.counts["events"][0], 1), 2)
        games = ballots * 3 * (length - 1) / (length + 1)
        logits = _LOGIT_SCALE * np.log(shares / (1 - shares)) * games / (games + _PRIOR_GAMES)
        # Shrinking must not change the order.
        ascending = np.sort(scores)
        places = (ascending.searchsorted(scores) + ascending.searchsorted(scores, "right") - 1) // 2
        strengths = np.sort(logits)[places] + 1e-6 * shares
        information = _INFORMATION_PER_GAME * games
        return Strengths(strengths, information, self.totals["tuner"])

    @classmethod
    def from_strengths(
        cls, stats: StreamStats, exported: Strengths, forgetting: Forgetting
    ) -> Self:
        """Start from an order, as if complete ballots had given it."""
        counts, strengths, live = stats.counts[0], exported.strengths, len(exported.strengths)
        ascending = np.sort(strengths)
        beaten, matched = (ascending.searchsorted(strengths, side) for side in ("left", "right"))
        points = ((beaten + matched + 1) / 2)[:, None]
        self = cls.blank(forgetting, len(stats.items))
        totals, sums = self.totals, self.sums[:live]
        tuning.transfer_trust(exported.tuner, totals["tuner"])
        weight = totals["tuner"]["weight"].clip(max=MOST_INHERITED_BALLOTS * counts["usual_weight"])
        sums["points"], sums["attended"] = weight * points, weight
        # The ballots' spread is unknown, so take the widest that is plausible: that of a shuffle.
        sums["squares"] = weight * (points**2 + live**2 / 12)
        totals["point_weight"] = totals["complete_weight"] = weight
        totals["point_ballots"] = min(counts["events"], MOST_INHERITED_BALLOTS)
        totals["middle_points"] = (live + 1) / 2
        return self

    def forgetting_as(self, stats: StreamStats, scores: Floats, forgetting: Forgetting) -> Self:
        old = self.totals["tuner"]
        if tuning.same_memories(old, tuning.new_tuner(forgetting)):
            return self
        new = self.blank(forgetting, len(self.sums))
        expert = tuning.nearest_expert(old, new.totals["tuner"])
        tuning.copy_expert(self.totals, new.totals, expert)
        tuning.copy_expert(self.sums, new.sums, expert)
        left = old["rho"][0, expert] ** (self.totals["age"] - self.sums["age"])
        for name in "points", "squares", "attended", "listed":
            new.sums[name] *= left[:, None]
        new.totals["age"] = new.totals["overdue"] = new.sums["age"] = 0
        return new


MODEL = FBorda


@routine
def _rate(error: Record, kind: int) -> float:
    """The less that voters agree, the less one ballot says of which memory is right."""
    if kind == TOP_K or error.scored < _SETTLED_BALLOTS:
        return _RATE
    return float(_RATE * min(max((0.5 - error.recent) / _CLEAR_AGREEMENT, _LEAST_SHARE), 1.0) ** 2)


@routine
def _losses(model: FBorda, stats: StreamStats, ballot: CountedBallot) -> Lanes:
    totals, counts, length = model.totals[0], stats.counts[0], len(ballot.places)
    for position in range(length * (ballot.kind == COMPLETE)):
        if stats.items[ballot.places[position].row].listed == 1:
            ballot.work[position].score = math.nan  # no expert has a view on it
    losses = tuning.discordance(ballot)
    if ballot.kind != TOP_K:
        return losses
    if 1 < counts.longest >= counts.live:  # as if the unlisted had been listed, tied last
        for row in range(counts.live):
            if stats.items[row].last_event != counts.events:
                unlisted = means_of(totals, model.sums[row], counts)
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
