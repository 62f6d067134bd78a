"""What one ballot teaches the filters, which take every other column's strength as known."""

import math
from typing import Protocol

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.pairwise import filters, games, scales
from rankdrift.models.consensus.pairwise.filters import COVARIATE_PACE, COVARIATE_VARIANCE, Belief
from rankdrift.models.consensus.pairwise.games import OPPONENTS, Game, Pairings
from rankdrift.models.consensus.stats import voters
from rankdrift.models.consensus.stats.records import (
    NO_ROW,
    TOP_K,
    CountedBallot,
    StreamStats,
    integers,
    reals,
)
from rankdrift.models.lanes import maximum, minimum, spread, sqrt, total
from rankdrift.models.runs import Record, Records

HEAVIEST = 1e6  # in usual weights, so that products of weights stay finite
LEAST_INFLUENCE = 0.01  # A ballot that hardly counts must not move scores by its side effects.

MARK = np.dtype([*integers("events"), *reals("age")])
MARKS = 9, 8
"""Level j holds the ages at the last 8 multiples of 8·4ʲ ballots, from which refits interpolate."""

# The chance, at each ballot, that the rate changes, so that a discredited one can return. More
# widens a calm stream's intervals. Less leaves them narrow for too long once it starts to move.
_SWITCH = 2e-5
# A filter is credited as if it were no further from the blend. So trust follows what many items
# do, and one item's jump is left to the drift tests.
_MOST_APART = 0.3
_PEERS = 16  # A newcomer starts at the mean of so many earlier arrivals, as it resembles them.
_RECENT = 1 - 1 / 1024  # enough ballots to settle the odds of a tie and the spread of weights
_USUAL_BURST = 3.0  # listings of one item within its usual gap, as chance alone gives
_SLOPE_DRIFT = 1e-6  # for each game, so that the slope follows the last few thousand
_LEAST_SLOPE = 0.5  # A forecast that needs more than this is wrong in another way.
_SETTLED_LISTINGS = 50  # After so many, only an upset moves an item by a logit.
_MISFIT_ERRORS = 3.0  # Chance seldom pulls along the probes by so many standard errors.
# So many ballots among newcomers who have settled in are a new group, whose level needs a fit.
_UNFITTED_BALLOTS, _FEW_LISTINGS = 50, 8
_LARGEST_STEP = 3.0  # in logits. Nor is a step longer than a standard error.


class PairwiseArrays(Protocol):
    """The arrays of `Pairwise`."""

    @property
    def totals(self) -> Records: ...
    @property
    def items(self) -> Records: ...
    @property
    def covariates(self) -> Records: ...
    @property
    def scales(self) -> Records: ...
    @property
    def marks(self) -> Records: ...


@routine
def item_at(model: PairwiseArrays, stats: StreamStats, row: int, age: float) -> Belief:
    """What is believed of an item at this age. NO_ROW stands for one that is yet unseen."""
    totals = model.totals[0]
    if row != NO_ROW and filters.is_rated(model.items[row]):
        column = model.items[row]
        return filters.aged(totals, column, age - column.age, totals.centre, totals.spread)
    stop, strengths, peers = stats.counts[0].live if row == NO_ROW else row, 0.0, 0
    for peer in model.items[max(stop - _PEERS, 0) : stop]:
        if filters.is_rated(peer):
            strengths += filters.blend(totals, Belief(peer.means, peer.variances))[0]
            peers += 1
    mean = strengths / peers if peers else totals.centre
    return Belief(spread(mean, totals.rates), spread(totals.spread, totals.rates))


@routine
def covariate_at(model: PairwiseArrays, number: int, age: float) -> Belief:
    totals, column = model.totals[0], model.covariates[number]
    if not filters.is_rated(column):
        return Belief(spread(0.0, totals.rates), spread(COVARIATE_VARIANCE, totals.rates))
    waited = (age - column.age) * COVARIATE_PACE
    return filters.aged(totals, column, waited, 0.0, COVARIATE_VARIANCE)


@routine
def learn(model: PairwiseArrays, stats: StreamStats, ballot: CountedBallot) -> bool:
    """True if a refit should not wait until it is due."""
    totals, counts = model.totals[0], stats.counts[0]
    counted = ballot.influence > LEAST_INFLUENCE
    totals.age += ballot.elapsed if totals.tuner.timed else ballot.gaps * counted
    _mark_age(model, counts.events)
    if not counted:
        totals.seats += len(ballot.places)
        return False
    pairings = games.pair_up(stats, ballot)
    _bring_up_to_date(model, stats, ballot, pairings)
    weight = min(ballot.weight / counts.usual_weight, HEAVIEST)
    totals.weight = totals.weight * _RECENT + weight
    totals.weight_squares = totals.weight_squares * _RECENT + weight * weight
    totals.seats += pairings.sides == 1  # It has no game, but the window must move on.
    _note_advantages(model, ballot, pairings)
    _play(model, ballot, pairings, weight)
    _update(model, ballot, pairings, weight)
    listed = counts.live if pairings.unlisted else len(ballot.places)
    tuning.remember(totals.tuner, ballot, ballot.influence * listed / counts.live)
    if pairings.sides == 2 and not pairings.unlisted and ballot.places[0].end < pairings.items:
        _keep_lead(model, ballot)
    return _is_stale(model, stats, ballot)


@routine
def _is_stale(model: PairwiseArrays, stats: StreamStats, ballot: CountedBallot) -> bool:
    """Whether the ballots since the last refit say something that the filters cannot take in."""
    totals, upset, unfitted = model.totals[0], False, True
    along = spread(0.0, totals.misfit)
    for player in ballot.work[: len(ballot.places)]:
        item = stats.items[player.row]
        # A long run of one result leaves a wide variance, but says more than that of an upset.
        upset |= item.listed > _SETTLED_LISTINGS and abs(player.pull) * player.variance > 1
        # A campaign's first votes look like a jump. The item then gets its past back.
        if model.items[player.row].jump_variance and voters.is_crowded(stats, player.row):
            model.items[player.row].jump_variance, upset = 0.0, True
        unfitted &= item.first_event > totals.refitted_after and item.listed > _FEW_LISTINGS
        along += model.items[player.row].errors * min(max(player.pull, -3.0), 3.0)
    # A probe is a way in which whole groups may be off. Filters cannot move a group.
    totals.misfit += along
    totals.chance_misfit += total(along * along)
    # Where no upset comes, all pulls agree. They must also be enough to move a group by its error.
    needed = max(_MISFIT_ERRORS**2 * totals.chance_misfit, filters.PROBES)
    misfit = total(totals.misfit * totals.misfit) > needed
    totals.unfitted += unfitted
    linked = stats.counts[0].unlinked < totals.unlinked
    return upset or misfit or linked or totals.unfitted > _UNFITTED_BALLOTS


@routine
def _mark_age(model: PairwiseArrays, events: int) -> None:
    spacing = 8
    for level in range(MARKS[0]):
        if events & (spacing - 1):
            break
        mark = model.marks[level, events // spacing % MARKS[1]]
        mark.events, mark.age, spacing = events, model.totals[0].age, 4 * spacing


@routine
def _column_of(
    model: PairwiseArrays, ballot: CountedBallot, pairings: Pairings, player: int
) -> Record:
    row = ballot.work[player].row
    return model.items[row] if player < pairings.items else model.covariates[row]


@routine
def _bring_up_to_date(
    model: PairwiseArrays, stats: StreamStats, ballot: CountedBallot, pairings: Pairings
) -> None:
    """Age each player's filters, or start them, and note their blend."""
    totals, listed, unlisted = model.totals[0], len(ballot.places), 0.0
    forgotten = (1 - totals.kept) * ballot.influence
    # Backwards, so that the unlisted come before the listed.
    for player in range(pairings.items + len(ballot.covariates) - 1, -1, -1):
        work, column = ballot.work[player], _column_of(model, ballot, pairings, player)
        if player < pairings.items:
            means, variances = item_at(model, stats, work.row, totals.age)
            left, prior = 1 - forgotten, totals.spread
        else:
            means, variances = covariate_at(model, work.row, totals.age)
            left, prior = 1 - forgotten * COVARIATE_PACE, COVARIATE_VARIANCE
            model.scales[work.row].last_event = stats.counts[0].events
        if player < listed and pairings.unlisted and not filters.is_rated(column):
            means = spread(unlisted / pairings.unlisted, means)  # It was one of them until now.
        if forgotten:
            variances = filters.faded(variances, left, prior)
        column.means, column.variances, column.age = means, variances, totals.age
        work.strength, work.variance = filters.blend(totals, Belief(means, variances))
        work.pull = work.information = 0.0
        unlisted += work.strength * (listed <= player < pairings.items)


@routine
def _note_advantages(model: PairwiseArrays, ballot: CountedBallot, pairings: Pairings) -> None:
    """Tell the drift tests the lead that covariates gave each side over the first."""
    for number, column in enumerate(ballot.covariates):
        effect = ballot.work[pairings.items + number].strength
        for place in ballot.places:
            difference = ballot.values[place.side, number] - ballot.values[0, number]
            if abs(difference) > 0:
                place.advantage += effect * scales.in_units(model.scales[column], difference)


@routine
def _play(model: PairwiseArrays, ballot: CountedBallot, pairings: Pairings, weight: float) -> None:
    """Add every game to its players' pull and information, and learn its ties and slope.

    On a long ballot all sides meet the same few opponents, who learn nothing from that, and each
    earns its share of the wins over the whole ballot. So the ballot's exact order is kept.
    """
    totals, sides, length = model.totals[0], pairings.sides, len(ballot.places)
    everyone, ties = sides <= OPPONENTS + 1, games.odds_of(totals.ties, totals.tie_exposure)
    met = sides if everyone else OPPONENTS
    played = tied = exposure = pull = information = 0.0
    for first in range(sides):
        place = ballot.places[ballot.work[first].side_start]
        for turn in range((first + 1) * everyone, met + pairings.unlisted):
            sampled = turn < met and not everyone
            second = (2 * turn + 1) * sides // (2 * met) if sampled else turn + sides - met
            game = games.write_game(ballot, pairings, first, second)
            result = game.points
            if sampled:
                share = 1 - (place.start + place.end) / (2 * length)
                game = Game(game.seats, game.first_seats, share, game.weight * sides / met)
            lead, chance = _enter(model, ballot, pairings, game, weight, ties, sampled)
            totals.seats += game.seats
            if turn < met and second != first:
                counted = game.weight * min(weight, 1.0)  # A heavy ballot is one observation.
                played, tied = played + counted, tied + counted * (result == 0.5)
                exposure += counted * chance / ties
                # A top-k list shows its pairs because both did well, which hides their difference.
                if result != 0.5 and ballot.kind != TOP_K:
                    forecast = 1 / (1 + math.exp(-totals.slope * lead))
                    pull += counted * lead * (result - forecast)
                    information += counted * lead * lead * forecast * (1 - forecast)
    kept = _RECENT if played == 1 else _RECENT**played
    totals.ties = max(totals.ties * kept, 1e-9) + tied
    totals.tie_exposure = totals.tie_exposure * kept + exposure
    variance = totals.slope_variance / (1 + totals.slope_variance * information)
    totals.slope = min(max(totals.slope + variance * pull, _LEAST_SLOPE), 1 / _LEAST_SLOPE)
    totals.slope_variance = min(variance + _SLOPE_DRIFT * played, filters.SLOPE_VARIANCE)


@routine
def _enter(
    model: PairwiseArrays,
    ballot: CountedBallot,
    pairings: Pairings,
    game: Game,
    weight: float,
    ties: float,
    one_sided: bool,
) -> tuple[float, float]:
    """Add a game to its players' pull and information. Returns its lead, and a tie's chance."""
    work, lead, variance = ballot.work, 0.0, 0.0
    for seat in work[: game.seats]:
        player = work[seat.player]
        if seat.player >= pairings.items:
            scales.observe(model.scales[player.row], seat.coefficient)
            seat.coefficient = scales.in_units(model.scales[player.row], seat.coefficient)
        lead += seat.coefficient * player.strength
        variance += seat.coefficient * seat.coefficient * player.variance
    damping = games.damping(variance, ties)
    expected, noise, tie = games.outcome(damping * lead, ties)
    pull, information = damping * (game.points - expected), damping * damping * noise
    weight *= game.weight
    if weight > 1:  # Each player of so heavy a game would otherwise make up the whole surprise.
        weight /= 1 + (weight - 1) * information * variance / 2
    for number, seat in enumerate(work[: game.seats]):
        player, share = work[seat.player], weight
        if one_sided and number >= game.first_seats:
            share *= (seat.player >= pairings.items) / 2  # A covariate meets each pair twice.
        player.pull += share * seat.coefficient * pull
        player.information += share * seat.coefficient * seat.coefficient * information
    return damping * lead, tie


@routine
def _update(
    model: PairwiseArrays, ballot: CountedBallot, pairings: Pairings, weight: float
) -> None:
    """Update each player's filters, and trust each rate by how well its filters foresaw this."""
    totals = model.totals[0]
    losses = spread(0.0, totals.rates)
    for player in range(pairings.items + len(ballot.covariates)):
        work, column = ballot.work[player], _column_of(model, ballot, pairings, player)
        apart = minimum(maximum(column.means - work.strength, -_MOST_APART), _MOST_APART)
        losses += apart * (work.information / 2 * apart - work.pull)
        before = Belief(column.means, column.variances)
        means, column.variances = filters.updated(
            before, work.strength, work.pull, work.information
        )
        # Far out in a tail the games look flat, and a step would overshoot.
        most = minimum(sqrt(before.variances * max(weight, 1.0)), _LARGEST_STEP)
        column.means += minimum(maximum(means - column.means, -most), most)
    if totals.rates[0]:
        # Otherwise a run of votes on one item would move the whole stream to its shortest memory.
        update_weight = ballot.novelty * min(_USUAL_BURST / ballot.burst, 1.0) ** 4
        losses *= update_weight / max(weight, 1.0)
        tuning.reweigh(totals.tuner, losses, _SWITCH * update_weight)


@routine
def _keep_lead(model: PairwiseArrays, ballot: CountedBallot) -> None:
    """Drift and a change of trust can outweigh a duel's win. No reader would believe that."""
    lost = 0.0
    for place in ballot.places:
        column = model.items[place.row]
        gain = filters.blend(model.totals[0], Belief(column.means, column.variances))[0]
        gain -= place.predicted
        lost += gain if place.side else -gain
    if lost > 0:
        move = lost / len(ballot.places) + 1e-12
        for place in ballot.places:
            model.items[place.row].means += -move if place.side else move
