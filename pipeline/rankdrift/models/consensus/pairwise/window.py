"""A window of past ballots, read as the games of a joint fit.

The journal keeps ballots as they were sent. So each one's voter is weighed here again, by the same
rule as when it came, with counts that start at the window's first ballot.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.messages.inputs import MAX_COVARIATES
from rankdrift.models.compiling import entry_point, routine
from rankdrift.models.consensus.learning import layout
from rankdrift.models.consensus.learning.layout import RunArrays
from rankdrift.models.consensus.model import Floats, Rows
from rankdrift.models.consensus.pairwise import games
from rankdrift.models.consensus.pairwise.games import OPPONENTS, UNLISTED, Game, Pairings
from rankdrift.models.consensus.pairwise.solver import Design
from rankdrift.models.consensus.pairwise.step import HEAVIEST, LEAST_INFLUENCE
from rankdrift.models.consensus.stats import voters
from rankdrift.models.consensus.stats.records import (
    SUBSET,
    TOP_K,
    CountedBallot,
    StreamStats,
)
from rankdrift.models.runs import Records, Run

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_SLOT_BITS = 14  # so that the table of games that were seen stays in the processor's cache
_SLOT = np.dtype([("key", "u8"), ("game", "i8")])


class BallotWindow(NamedTuple):
    """Ballots up to the latest, the rows of their items, and the columns of their covariates.

    In a fit, the `live` items come first. Then come those that were forgotten, which stay as
    opponents, up to `items`, and then the covariates, with these `units`. A live item counts from
    the ballot whose number is its `first_events`. Before that its column is the `former`, if any.
    """

    run: Run
    rows: Rows
    covariates: Rows
    first_events: Rows
    former: Rows
    items: int
    units: Floats

    @property
    def live(self) -> int:
        return len(self.former)


class WindowGames(NamedTuple):
    """`listings` is by block and column. `ties` is the weight of the tied games.

    `in_teams` marks the columns that have had a teammate.
    """

    design: Design
    listings: Floats
    ties: float
    in_teams: NDArray[np.bool_]


class _Reading(NamedTuple):
    """What the kernel needs beside a run. `blocks` and `weights` are those of the run's ballots."""

    stats: StreamStats
    first_events: Rows
    former: Rows
    items: int
    units: Floats
    most_sides: int
    listings: Floats
    ties: Floats
    in_teams: NDArray[np.bool_]
    blocks: NDArray[np.int64]
    weights: Floats
    slots: Records


def read(
    window: BallotWindow,
    stats: StreamStats,
    blocks: NDArray[np.int64],
    weights: Floats,
    most_sides: int = OPPONENTS + 1,
) -> WindowGames:
    """`blocks` and `weights` are each ballot's. Up to `most_sides` sides all meet each other."""
    run, rows, covariates, first_events, former, items, units = window
    counted = StreamStats.blank(items, len(stats.voters))
    counted.counts["events"] = earlier = max(stats.counts["events"].item() - len(blocks), 0)
    counted.counts["live"] = np.count_nonzero(first_events <= earlier)
    listings, ties = np.zeros((blocks[-1] + 1, items + len(units))), np.zeros(1)
    in_teams = np.zeros(listings.shape[1], np.bool_)
    slots = np.zeros(1 << min((4 * len(blocks)).bit_length(), _MOST_SLOT_BITS), _SLOT)
    reading = _Reading(
        counted,
        first_events,
        former,
        items,
        units,
        most_sides,
        listings,
        ties,
        in_teams,
        blocks,
        weights,
        slots,
    )
    most = most_games(run, most_sides)
    design = _empty_design(most, most * (3 + min(len(covariates), MAX_COVARIATES)))
    count, seats = _compiled()(RunArrays.of(run, rows, covariates, games.WORK), reading, design)
    sizes, nodes, coefficients, points, weights = design
    by_game = points[:count] / weights[:count], weights[:count]
    design = Design(sizes[:count], nodes[:seats], coefficients[:seats], *by_game)
    return WindowGames(design, listings, ties.item(), in_teams)


def most_games(run: Run, most_sides: int) -> int:
    """As if no items were teams, whose games are fewer, and have no more seats in all."""
    ballots = np.bincount(run.headers["stop"] - run.headers["start"])
    length = np.arange(len(ballots))
    met = np.where(length > most_sides, OPPONENTS, length - 1)
    met += 2 * UNLISTED * run.headers["below"].any()
    return int((ballots * ((length * met + 1) // 2)).sum())


def _empty_design(count: int, seats: int) -> Design:
    by_seat = np.empty(seats, np.uint32), np.empty(seats, np.float32)
    return Design(np.empty(count, np.uint32), *by_seat, np.empty(count), np.empty(count))


@cache
def _compiled() -> Callable[..., Any]:
    rows, floats = np.zeros(0, np.int64), np.zeros(0)
    slots = np.zeros(0, _SLOT)
    reading = _Reading(
        StreamStats.blank(0),
        rows,
        rows,
        0,
        floats,
        0,
        np.zeros((0, 0)),
        floats,
        np.zeros(0, np.bool_),
        rows,
        floats,
        slots,
    )
    run, design = RunArrays.example(games.WORK), _empty_design(0, 0)
    return entry_point(_read_run, run, reading, design)


def _read_run(run: RunArrays, reading: _Reading, design: Design) -> tuple[int, int]:
    """Write its games, with `points` times their weights. Returns the games and seats used."""
    stats, counts, used = reading.stats, reading.stats.counts[0], (0, 0)
    live = len(reading.former)
    for index, header in enumerate(run.headers):
        counts.events += 1
        places = run.places[: header.stop - header.start]
        layout.fill(places, run.entries[header.start :], run.rows, header.teams)
        covariates = run.covariates[: layout.fill_values(run, header, places)]
        for place in places:
            if 0 <= place.row < live and reading.first_events[place.row] > counts.events:
                place.row = reading.former[place.row]
        places = places[: layout.drop_unknown(places, run.values, len(covariates))]
        for place in places:
            item = stats.items[place.row]
            item.listed, item.last_event = item.listed + 1, counts.events
            if place.row < live:
                counts.live = max(counts.live, place.row + 1)
        kind, influence = TOP_K if header.below else SUBSET, 1.0
        if len(stats.voters):
            influence = voters.weigh(stats, header.voter, places, kind)[0]
        if influence <= LEAST_INFLUENCE or not len(places):
            continue
        weight = min(reading.weights[index] * influence, HEAVIEST)
        ballot = CountedBallot(
            places, run.work, covariates, run.values, kind, weight, influence, 0.0, 0.0, 0.0, 0.0
        )
        used = _read_ballot(reading, ballot, reading.blocks[index], design, used)
    return used


@routine
def _read_ballot(
    reading: _Reading, ballot: CountedBallot, block: int, design: Design, used: tuple[int, int]
) -> tuple[int, int]:
    """On a long ballot, each side meets those that are certain distances below it, in a ring."""
    pairings = games.pair_up(reading.stats, ballot)
    for player in ballot.work[: pairings.items]:
        reading.listings[block, player.row] += ballot.influence
    for position, place in enumerate(ballot.places):
        if place.side != position:
            reading.in_teams[place.row] = reading.in_teams[ballot.places[place.side].row] = True
    for column in ballot.covariates:
        reading.listings[block, reading.items + column] += ballot.influence
    sides = pairings.sides
    everyone = sides <= reading.most_sides
    met = sides if everyone else OPPONENTS // 2
    for first in range(sides):
        for turn in range((first + 1) * everyone, met + pairings.unlisted):
            second, weight = turn + sides - met, ballot.weight
            if turn < met and not everyone:
                stands_for = (sides - 1) / OPPONENTS
                second = (first + 1 + int((turn + pairings.phase) * stands_for)) % sides
                weight *= stands_for
            game = games.write_game(ballot, pairings, first, second)
            game = Game(game.seats, game.first_seats, game.points, game.weight * weight)
            used = _add_game(reading, ballot, pairings, game, block, design, used)
    return used


@routine
def _add_game(
    reading: _Reading,
    ballot: CountedBallot,
    pairings: Pairings,
    game: Game,
    block: int,
    design: Design,
    used: tuple[int, int],
) -> tuple[int, int]:
    """A game that equals a recent one is added to that. A small field then has few to fit."""
    count, start = used
    key = np.uint64(1)
    for number, seat in enumerate(ballot.work[: game.seats]):
        column, coefficient = ballot.work[seat.player].row, seat.coefficient
        if seat.player >= pairings.items:
            coefficient = min(max(coefficient / reading.units[column], -1e30), 1e30)
            column += reading.items
        node = block * reading.listings.shape[1] + column
        design.nodes[start + number], design.coefficients[start + number] = node, coefficient
        key = (key ^ np.uint64(node) ^ np.float64(coefficient).view(np.uint64)) * _MIXER
        key = (key ^ key >> np.uint64(32)) * _MIXER
    reading.ties[0] += game.weight * (game.points == 0.5)
    slot = reading.slots[(key >> np.uint64(40)) & np.uint64(len(reading.slots) - 1)]
    if slot.key != key:
        slot.key, slot.game = key, count
        design.sizes[count], design.points[count], design.weights[count] = game.seats, 0, 0
        used = count + 1, start + game.seats
    design.points[slot.game] += game.weight * game.points
    design.weights[slot.game] += game.weight
    return used
