"""A Bradley-Terry model that moves with time, for ballots that rank a subset or a pair.

Each expert of `bank` filters every item's strength through the `games` of its ballots. They are
trusted by how well they forecast those, and scores are their blend.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.model import SPARE_WORK, Floats, Matchup, Rows, Strengths
from rankdrift.models.consensus.pairwise import bank as experts
from rankdrift.models.consensus.pairwise import games
from rankdrift.models.consensus.pairwise.bank import (
    BANK,
    RATING,
    belief_at,
    strength_at,
    variance_of,
)
from rankdrift.models.consensus.stats.records import NO_ROW, TOP_K, CountedBallot, StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lane_math import log
from rankdrift.models.lanes import Lanes, maximum, minimum, spread, sqrt, total
from rankdrift.models.runs import Record, Records

_SHARE = 3e-5
_USUAL_BURST = 3.0
_LARGEST_STEP, _STEP_IN_DEVIATIONS = 3.0, 1.0
_HEAVIEST = 1e6
_WEIGHTS_KEPT = 1 - 1 / 1024
_LEAST_INFLUENCE = 0.01
_DISAGREEMENT = 4.0
_TIE_PRIOR = 10.0
_NEWCOMER_LISTINGS, _NEWCOMER_STEP = 16, 1 / 24

# `sweep` is the last row that a top-k list was played against.
TOTALS = np.dtype([("bank", BANK), ("conditions", games.CONDITIONS), ("sweep", "<i8")])


class Pairwise(NamedTuple):
    totals: Records
    ratings: Records

    @classmethod
    def blank(cls, forgetting: Forgetting, items: int) -> Self:
        self = cls(np.zeros(1, TOTALS), np.zeros(items, RATING))
        self.totals["bank"] = experts.new_bank(forgetting)
        self.totals["conditions"] = games.FIRST_CONDITIONS
        return self

    @property
    def work(self) -> np.dtype[Any]:
        return games.PLAYER

    @property
    def relative(self) -> bool:
        return True

    def score(self, stats: StreamStats, row: int) -> float:
        bank = self.totals[0].bank
        return total(bank.tuner.trust * strength_at(bank, self.ratings[row], bank.age))

    def predict(self, stats: StreamStats, places: Records, work: Records) -> None:
        for place in places:
            place.predicted = self.score(stats, place.row)

    def learn(self, stats: StreamStats, ballot: CountedBallot) -> None:
        totals, counts, length = self.totals[0], stats.counts[0], len(ballot.places)
        bank, tuner = totals.bank, totals.bank.tuner
        # A ballot that hardly counts must not move scores by its side effects either.
        counted = ballot.influence > _LEAST_INFLUENCE
        bank.age += ballot.elapsed if tuner.timed else ballot.gaps * counted
        if not counted:
            return
        players = ballot.work[: _line_up(self, stats, ballot)]
        # A ballot of k items holds k(k - 1)/2 games, but those say only as much as about 3k/2.
        field = counts.live if ballot.kind == TOP_K else length
        weight = min(ballot.weight / counts.usual_weight, _HEAVIEST)
        each, unlisted = 3 / (field + 1), (field - length) / max(len(players) - length, 1)
        fit = games.play(
            totals.conditions, tuner.trust, players, ballot.places, each * weight, unlisted
        )

        bank.weight = bank.weight * _WEIGHTS_KEPT + weight
        bank.weight_squares = bank.weight_squares * _WEIGHTS_KEPT + weight * weight
        _update_players(self, stats, ballot, players, each, weight)

        # Otherwise a run of votes on one item would move the whole stream to its shortest memory.
        update_weight = ballot.novelty * min(_USUAL_BURST / ballot.burst, 1.0) ** 4
        tuning.reweigh(
            tuner, fit * (-each * min(weight, 1.0) * update_weight), _SHARE * update_weight
        )
        tuning.remember(tuner, ballot, ballot.influence * field / counts.live)
        if length == 2 and ballot.places[0].end == 1:
            _keep_lead(self, stats, ballot.places[0], ballot.places[1])

    def standard_errors(self, stats: StreamStats, rows: Rows, errors: Floats) -> None:
        bank = self.totals[0].bank
        trust, centre = bank.tuner.trust, spread(0.0, bank.pool)
        for row in rows:
            centre += strength_at(bank, self.ratings[row], bank.age) / len(rows)
        # The centre takes up a part of each item's variance.
        own = (1 - 1 / max(len(rows), 2)) * _unevenness(bank)
        for index in range(len(rows)):
            belief = belief_at(bank, self.ratings[rows[index]], bank.age)
            errors[index] = _error(
                trust, belief.level + belief.form - centre, variance_of(belief) * own
            )

    def confidence(self, stats: StreamStats, higher: int, lower: int) -> float:
        if self.ratings[higher].component != self.ratings[lower].component:
            return 0.5
        bank = self.totals[0].bank
        lead, variance = _lead(self, higher, lower, bank.age)
        variance *= _unevenness(bank)
        mean, error = (
            max(total(bank.tuner.trust * lead), 0.0),
            _error(bank.tuner.trust, lead, variance),
        )
        return 0.5 + 0.5 * math.erf(mean / (error * math.sqrt(2)))

    def forecast(self, stats: StreamStats, matchup: Matchup) -> float:
        bank, conditions = self.totals[0].bank, self.totals[0].conditions
        age = bank.age + (matchup.elapsed if bank.tuner.timed else matchup.gaps)
        lead, variance = _lead(self, matchup.first, matchup.second, age)
        lead += matchup.side * conditions.side + matchup.bonus
        blended = total(
            bank.tuner.trust * lead * games.damping(variance, games.tie_odds(conditions))
        )
        return 0.5 + 0.5 * math.tanh(conditions.slope * blended / 2)

    def memory(self, stats: StreamStats) -> tuple[float, float]:
        return tuning.memory(self.totals[0].bank.tuner)

    def shift(self, row: int, move: float, variance: float) -> None:
        if self.totals["bank"]["speed"].any():  # a memory that the user has set is left alone
            self.ratings["level"][row] += move
            self.ratings["level_variance"][row] += variance

    def export_strengths(self, stats: StreamStats, scores: Floats) -> Strengths:
        bank, ratings = self.totals["bank"][0], self.ratings[: len(scores)]
        variances = ratings["level_variance"] + 2 * ratings["covariance"] + ratings["form_variance"]
        priors = bank["level_prior"] + bank["form_prior"]
        information = 1 / np.where(variances > 0, variances, priors) - 1 / priors
        blended = (information * bank["tuner"]["trust"]).sum(axis=1).clip(min=0)
        return Strengths(scores, blended, ratings["component"], self.totals["bank"]["tuner"])

    @classmethod
    def from_strengths(
        cls, stats: StreamStats, exported: Strengths, forgetting: Forgetting
    ) -> Self:
        self = cls.blank(forgetting, len(stats.items))
        bank, ratings = self.totals["bank"], self.ratings[: len(exported.strengths)]
        tuning.transfer_trust(exported.tuner, bank["tuner"])
        # Evidence tells of the sum of level and form alone.
        level, form = bank["level_prior"], bank["form_prior"]
        information = exported.information[:, None]
        explained = information / (1 + information * (level + form))
        ratings["level"], ratings["component"] = exported.strengths[:, None], exported.components
        ratings["level_variance"] = level - level * level * explained
        ratings["covariance"] = -level * form * explained
        ratings["form_variance"] = form - form * form * explained
        bank["pool"] = exported.strengths.mean() if len(ratings) else 0.0
        return self

    def forgetting_as(self, stats: StreamStats, scores: Floats, forgetting: Forgetting) -> Self:
        if tuning.same_memories(
            self.totals["bank"]["tuner"], experts.new_bank(forgetting)["tuner"]
        ):
            return self
        new = self.from_strengths(stats, self.export_strengths(stats, scores), forgetting)
        new.totals["conditions"] = self.totals["conditions"]
        return new


MODEL = Pairwise


@routine
def _line_up(model: Pairwise, stats: StreamStats, ballot: CountedBallot) -> int:
    """Make players of the listed items and, for a top-k list, of a few unlisted ones in turn."""
    totals, counts, length = model.totals[0], stats.counts[0], len(ballot.places)
    bank, count = totals.bank, length
    for position in range(length):
        ballot.work[position].row = ballot.places[position].row
    start, unlisted = bank.pool + bank.newcomer_offset, spread(0.0, bank.pool)
    for _ in range(counts.live * (ballot.kind == TOP_K)):
        if count == length + SPARE_WORK:
            break
        totals.sweep = (totals.sweep + 1) % counts.live
        if stats.items[totals.sweep].last_event != counts.events:
            ballot.work[count].row, count = totals.sweep, count + 1
            unlisted += strength_at(bank, model.ratings[totals.sweep], bank.age)
            start = unlisted / (count - length)  # a newcomer was one of them until now

    players, component = ballot.work[:count], counts.events
    for player in players:
        rating = model.ratings[player.row]
        rated = experts.is_rated(rating)
        experts.hold(rating, belief_at(bank, rating, bank.age), bank.age)
        if rated:
            experts.rejoin(bank, rating)
            component = min(component, rating.component)
        else:
            rating.level = start
        if bank.kept < 1 and count > 1:
            kept = 1 - (1 - bank.kept) * ballot.influence
            rating.level_variance = experts.faded(bank, rating.level_variance, kept)
        at_home = player.row == ballot.home
        player.strength = rating.level + rating.form + at_home * totals.conditions.side
        player.variance = rating.level_variance + 2 * rating.covariance + rating.form_variance
        player.slope, player.curvature, player.games = 0.0, 0.0, 0.0
        player.tie_factor = math.exp(min(rating.ties, 5.0))
        player.tie_slope = player.tie_curvature = 0.0
    for player in players:
        model.ratings[player.row].component = component
    return count


@routine
def _update_players(
    model: Pairwise,
    stats: StreamStats,
    ballot: CountedBallot,
    players: Records,
    each: float,
    weight: float,
) -> None:
    totals, bank = model.totals[0], model.totals[0].bank
    # A heavy ballot is one observation of all but the strengths.
    share, others, moved = min(weight, 1.0), max(len(players) - 1, 1), spread(0.0, bank.follow)
    for player in players:
        moved += model.ratings[player.row].movement
    for player in players:
        rating = model.ratings[player.row]
        if player.row == ballot.home:
            games.learn_side(totals.conditions, bank.tuner.trust, player, weight)
        step, kept = _update(rating, player, weight)
        opponents = (moved - rating.movement) / others
        # Foregone games tie it to no one.
        closeness = minimum(player.curvature * (6 + 5 * player.variance), share)
        experts.follow(bank, rating, step, kept, opponents, closeness)
        rating.tie_information += each * share * player.tie_curvature
        rating.ties += each * share * player.tie_slope / (rating.tie_information + _TIE_PRIOR)
        if ballot.kind != TOP_K:
            young = stats.items[player.row].listed <= _NEWCOMER_LISTINGS
            lesson = step * (young * min(_NEWCOMER_STEP, 1 / len(players)))
            experts.survey(bank, player.strength, player.variance, lesson, ballot.influence)


@routine
def _update(rating: Record, player: Record, weight: float) -> tuple[Lanes, Lanes]:
    """Returns the step in strength, and the share of its variance that is left."""
    # κ has allowed for the item's own variance in one game, but not in the others.
    others = 1 - 1 / max(player.games * max(weight, 1.0), 1.0)
    gain = player.variance * player.curvature
    share = 1 / maximum(1 + gain * others, gain * (1 + 1e-6))
    # Far out in a tail the games look flat, and a normal belief overshoots.
    limit = min(_STEP_IN_DEVIATIONS * max(weight, 1.0), 1e3) / sqrt(player.variance)
    limit = minimum(limit, _LARGEST_STEP / player.variance)
    slope = minimum(maximum(player.slope * share, -limit), limit)
    experts.update(rating, slope, player.curvature * share)
    return slope * player.variance, 1 - gain * share


@routine
def _keep_lead(model: Pairwise, stats: StreamStats, winner: Record, loser: Record) -> None:
    """Fading form and a change of trust can outweigh a win. No reader would believe that."""
    lead = model.score(stats, winner.row) - model.score(stats, loser.row)
    lost = winner.predicted - loser.predicted - lead
    if lost > 0:
        model.ratings[winner.row].level += lost / 2 + 1e-12
        model.ratings[loser.row].level -= lost / 2 + 1e-12


@routine
def _lead(model: Pairwise, first: int, second: int, age: float) -> tuple[Lanes, Lanes]:
    """Its mean and variance, for each expert."""
    bank = model.totals[0].bank
    lead = variance = spread(0.0, bank.pool)
    for row, sign in ((first, 1.0), (second, -1.0)):
        known = row != NO_ROW
        belief = belief_at(bank, model.ratings[row], age) if known else experts.newcomer(bank)
        lead, variance = lead + sign * (belief.level + belief.form), variance + variance_of(belief)
    return lead, variance


@routine
def _unevenness(bank: Record) -> float:
    """The factor on variances: the filters take a heavy ballot for many, but it is one."""
    return float(max(bank.weight_squares / max(bank.weight, 1e-100), 1.0))


@routine
def _error(trust: Lanes, means: Lanes, variances: Lanes) -> float:
    """The standard error of a blend: the experts' own, and their disagreement.

    Experts that doubt much would widen a calm stream's intervals, and those of one that moves
    disagree more than they doubt. Hence the geometric mean, and the factor, chosen on simulations.
    """
    apart = means - total(trust * means)
    own = math.exp(total(trust * log(maximum(variances, 1e-18))))
    return math.sqrt(own + _DISAGREEMENT * total(trust * apart * apart))
