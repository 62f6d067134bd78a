"""A Bradley-Terry model that moves with time, for duels, races, teams and covariates.

`step` teaches each ballot to the `filters` of its columns. Filters alone cannot carry a level up a
ladder, so now and then `refit` reads a `window` of past ballots as `games`, has `solver` fit all
columns to them jointly, and runs the filters again. docs/pairwise.md has the equations.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.model import Floats, Matchup, Rows, Strengths
from rankdrift.models.consensus.pairwise import filters, games, scales, step
from rankdrift.models.consensus.pairwise.filters import COLUMN, LEAST_SPREAD, PROBES
from rankdrift.models.consensus.stats.records import CountedBallot, StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lanes import spread, total
from rankdrift.models.runs import Record, Records

FIRST_REFIT_SEATS = 100
"""The fewest seats between two refits, which is 50 duels. Even a small ladder needs them."""

# Filters that disagree are the first sign of movement, so in an error that counts so many times.
_DISAGREEMENT = 6.0


class Pairwise(NamedTuple):
    """A COLUMN for each item and each covariate, and a SCALE for each covariate."""

    totals: Records
    items: Records
    covariates: Records
    scales: Records
    marks: Records

    @classmethod
    def blank(cls, forgetting: Forgetting, items: int) -> Self:
        totals, marks = filters.new_totals(forgetting), np.zeros(step.MARKS, step.MARK)
        totals["refit_at"] = FIRST_REFIT_SEATS
        home = np.zeros(1, COLUMN), np.zeros(1, scales.SCALE)
        return cls(totals, np.zeros(items, COLUMN), *home, marks)

    @property
    def work(self) -> np.dtype[Any]:
        return games.WORK

    @property
    def relative(self) -> bool:
        return True

    def score(self, stats: StreamStats, row: int) -> float:
        totals = self.totals[0]
        return filters.blend(totals, step.item_at(self, stats, row, totals.age))[0]

    def predict(self, stats: StreamStats, places: Records, work: Records) -> None:
        for place in places:
            place.predicted = self.score(stats, place.row)

    def learn(self, stats: StreamStats, ballot: CountedBallot) -> bool:
        totals, stale = self.totals[0], step.learn(self, stats, ballot)
        return bool(totals.seats >= totals.refit_at or (stale and totals.seats >= totals.hurry_at))

    def standard_errors(self, stats: StreamStats, rows: Rows, ranked: int, errors: Floats) -> None:
        """About the mean of the ranked items, which takes up a part of each one's error."""
        totals, share = self.totals[0], 1 / max(ranked, 2)
        shared = spread(0.0, self.covariates[0].errors)
        for row in rows[:ranked]:
            shared += self.items[row].errors * (1 / ranked)
        for index, row in enumerate(rows):
            inherited = self.items[row].errors - shared
            variance = _own_variance(self, stats, row) * (1 - share) ** 2
            variance += total(inherited * inherited) / PROBES
            errors[index] = math.sqrt(_widened(totals, variance, totals.spread))

    def confidence(self, stats: StreamStats, higher: int, lower: int) -> float:
        inherited = self.items[higher].errors - self.items[lower].errors
        variance = _own_variance(self, stats, higher) + _own_variance(self, stats, lower)
        variance += total(inherited * inherited) / PROBES
        lead = max(self.score(stats, higher) - self.score(stats, lower), 0.0)
        variance = _widened(self.totals[0], variance, 2 * self.totals[0].spread)
        return 0.5 + 0.5 * math.erf(lead / math.sqrt(2 * variance))

    def forecast(self, stats: StreamStats, matchup: Matchup) -> float:
        totals, lead, variance = self.totals[0], matchup.bonus, 0.0
        age = totals.age + (matchup.elapsed if totals.tuner.timed else matchup.gaps)
        for seat, row in enumerate(matchup.rows):
            mean, doubt = filters.blend(totals, step.item_at(self, stats, row, age))
            lead, variance = (
                lead + (mean if seat < matchup.first_seats else -mean),
                variance + doubt,
            )
        for column, difference in enumerate(matchup.differences):
            mean, doubt = filters.blend(totals, step.covariate_at(self, column, age))
            units = scales.in_units(self.scales[column], difference)
            lead, variance = lead + units * mean, variance + units * units * doubt
        lead *= games.damping(variance, games.odds_of(totals.ties, totals.tie_exposure))
        return 0.5 + 0.5 * math.tanh(totals.slope * lead / 2)

    def memory(self, stats: StreamStats) -> tuple[float, float]:
        return tuning.memory(self.totals[0].tuner)

    @property
    def tie_odds(self) -> float:
        return games.odds_of(*self.totals[["ties", "tie_exposure"]].item())

    def effects(self) -> list[tuple[float, float]]:
        """For each covariate, the effect of 1 more and its error, which is infinite if unknown."""
        units = self.scales["unit"].tolist()
        if not any(units):
            return [(0.0, math.inf)] * len(units)
        means, variances = self.blended(self.covariates)
        variances += (self.covariates["errors"].astype(float) ** 2).mean(axis=1)
        variances *= unevenness(*self.totals[["weight", "weight_squares"]].item())
        found = zip(means.tolist(), np.sqrt(variances).tolist(), units, strict=True)
        return [(m / unit, error / unit) if unit else (0.0, math.inf) for m, error, unit in found]

    def note_jump(self, rows: Rows, onset: int, move: float, square: float) -> None:
        """These items jumped after `onset` ballots, by about the root of `square`.

        Until a refit weighs that, their filters take the `move` that they still lack, and doubt it.
        """
        self.items["means"][rows] += move
        self.items["variances"][rows] += square / 8 * (self.items["variances"][rows] > 0)
        if square:
            self.items["jump_variance"][rows] += square
            self.items["jump_after"][rows] = onset

    def with_covariates(self, count: int) -> Self:
        """With blank columns added, up to this number."""
        added = count - len(self.covariates)
        return self._replace(
            covariates=np.append(self.covariates, np.zeros(added, COLUMN)),
            scales=np.append(self.scales, np.zeros(added, scales.SCALE)),
        )

    def blended(self, columns: Records) -> tuple[Floats, Floats]:
        """The mean and the variance of each of these columns, as of its last ballot."""
        trust = self.totals["tuner"]["trust"]
        means = (columns["means"] * trust).sum(axis=1)
        apart = columns["means"] - means[:, None]
        return means, ((columns["variances"] + apart * apart) * trust).sum(axis=1)

    def export_strengths(self, stats: StreamStats, scores: Floats) -> Strengths:
        prior, (_, variances) = self.totals["spread"], self.blended(self.items[: len(scores)])
        information = 1 / np.where(variances > 0, variances, prior) - 1 / prior
        return Strengths(scores, information.clip(min=0), self.totals["tuner"])

    @classmethod
    def from_strengths(
        cls, stats: StreamStats, exported: Strengths, forgetting: Forgetting
    ) -> Self:
        self, strengths = cls.blank(forgetting, len(stats.items)), exported.strengths
        tuning.transfer_trust(exported.tuner, self.totals["tuner"])
        if len(strengths):
            self.totals["centre"] = strengths.mean()
            self.totals["spread"] = max(LEAST_SPREAD + strengths.var(), 1.0)
        columns = self.items[: len(strengths)]
        columns["means"] = strengths[:, None]
        columns["variances"] = 1 / (exported.information[:, None] + 1 / self.totals["spread"])
        return self

    def forgetting_as(self, stats: StreamStats, scores: Floats, forgetting: Forgetting) -> Self:
        if tuning.same_memories(self.totals["tuner"], filters.new_totals(forgetting)["tuner"]):
            return self
        new = self.from_strengths(stats, self.export_strengths(stats, scores), forgetting)
        new = new.with_covariates(len(self.covariates))._replace(scales=self.scales)
        means, variances = self.blended(self.covariates)
        new.covariates["means"], new.covariates["variances"] = means[:, None], variances[:, None]
        new.items["errors"], new.covariates["errors"] = (
            self.items["errors"],
            self.covariates["errors"],
        )
        for name in "ties", "tie_exposure", "slope", "weight", "weight_squares":
            new.totals[name] = self.totals[name]
        return new


MODEL = Pairwise


@routine
def unevenness(weight: float, weight_squares: float) -> float:
    """The factor on variances: the filters take a heavy ballot for many, but it is one."""
    return max(weight_squares / max(weight, 1e-100), 1.0)


@routine
def _widened(totals: Record, variance: float, prior: float) -> float:
    """Uneven weights cannot leave more doubt than there was before any ballot."""
    return min(variance * unevenness(totals.weight, totals.weight_squares), max(variance, prior))


@routine
def _own_variance(model: Pairwise, stats: StreamStats, row: int) -> float:
    totals, trust = model.totals[0], model.totals[0].tuner.trust
    means, variances = step.item_at(model, stats, row, totals.age)
    apart = means - total(trust * means)
    return float(min(total(trust * (variances + _DISAGREEMENT * apart * apart)), totals.spread))
