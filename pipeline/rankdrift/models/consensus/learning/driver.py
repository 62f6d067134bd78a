"""The compiled calls, which are the same for every model: above all, learning a run of ballots."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import entry_point, routine
from rankdrift.models.consensus.drift import item_tests, pair_tests
from rankdrift.models.consensus.drift.item_tests import ItemTests
from rankdrift.models.consensus.drift.pair_tests import WATCHED, PairTests, Slots
from rankdrift.models.consensus.model import Floats, Matchup, Model, Rows
from rankdrift.models.consensus.reading import standings
from rankdrift.models.consensus.stats import activity, kinds, pace, records, voters
from rankdrift.models.consensus.stats.activity import Inactivity
from rankdrift.models.consensus.stats.records import (
    NO_ROW,
    PLACE,
    SUBSET,
    CountedBallot,
    StreamStats,
)
from rankdrift.models.half_life import STEP
from rankdrift.models.runs import ENTRY, HEADER, NO_HOME, Records

# Why `learn` stopped early, as bits
NEW_ITEMS, NEW_VOTERS, PAIR_ALARM, ITEM_ALARM, SUBSETS_ARE_COMMON = (1 << bit for bit in range(5))

_USUAL_BURST = 3.0  # a rush on a few items does not end a round
_PAIRS_TESTED_SHARE = 0.25  # a shorter subset compares any one pair too rarely


class StateArrays(NamedTuple):
    """The arrays of a `State`."""

    stats: StreamStats
    model: Model
    pair_tests: PairTests
    item_tests: ItemTests


class RunArrays(NamedTuple):
    """A run as the driver takes it, with its scratch space.

    `rows` holds the row of each of its ids, or NO_ROW. `steps` are the clock's, or empty without a
    half-life. A `recount` adds weight to a ballot that was already counted. Ballots are cut to
    `most_items`.
    """

    headers: Records
    entries: Records
    rows: Rows
    steps: Records
    recount: bool
    most_items: int
    places: Records
    work: Records
    levels: Slots


def learn(
    arrays: StateArrays, run: RunArrays, start: int, stop: int, wanted: int
) -> tuple[int, int]:
    """Score the prediction for each ballot, then learn it. Returns the next ballot, and signals.

    It stops before a ballot that needs room, and after one that gives a `wanted` signal.
    """
    stats, model = arrays.stats, arrays.model
    for index in range(start, stop):
        header = run.headers[index]
        length = min(header.stop - header.start, run.most_items)
        places = run.places[:length]
        if not _fill(places, run.entries[header.start :], run.rows):
            return index, NEW_ITEMS
        if header.voter and wanted & NEW_VOTERS and voters.needs_room(stats):
            return index, NEW_VOTERS
        if header.truth_stop > header.stop:
            truth = run.places[length : length + header.truth_stop - header.stop]
            _fill(truth, run.entries[header.stop :], run.rows)
            _score_truth(stats, model, truth)
        if kinds.is_flood(stats, places):
            places = places[: _drop_new_items(stats, places, header.ts)]

        model.predict(stats, places, run.work)
        ballot = _count(stats, run, index, places)
        if len(places):
            model.learn(stats, ballot)
        if run.recount or not len(places):
            continue
        signals = _test_for_drift(arrays, ballot, run.levels, wanted)
        signals |= kinds.subsets_are_common(stats.counts[0]) * SUBSETS_ARE_COMMON
        records.count_error(stats, ballot)
        if signals & wanted:
            return index + 1, signals & wanted
    return stop, 0


@routine
def _fill(places: Records, entries: Records, rows: Rows) -> bool:
    """Lay a ranking out by rows. False if some item has none."""
    known, start, end = True, 0, 0
    for position, place in enumerate(places):
        if position == end:
            start, end = end, min(entries[position].end, len(places))
        place.row, place.start, place.end = rows[entries[position].item], start, end
        known &= place.row != NO_ROW
    return known


@routine
def _score_truth(stats: StreamStats, model: Model, truth: Records) -> None:
    for place in truth:
        known = place.row != NO_ROW and stats.items[place.row].listed
        place.predicted = model.score(stats, place.row) if known else math.nan
    records.tally(stats.counts[0].truth_error, records.mispredicted_pairs(truth))


@routine
def _drop_new_items(stats: StreamStats, places: Records, ts: int) -> int:
    """Cut a flood down to its known items, and return their number.

    The new ones are counted as listed, but stay inactive until a second ballot lists them.
    """
    kept = start = 0
    for position, place in enumerate(places):
        row, last_of_its_tie = place.row, place.end == position + 1
        item = stats.items[row]
        if item.listed:
            places[kept].row, kept = row, kept + 1
        else:
            records.count_listing(stats, row)
            item.first_event = item.last_event = stats.counts[0].events + 1
            item.last_ts, item.clock, item.last_round = (
                ts,
                stats.counts[0].clock,
                activity.NEVER_MET,
            )
        if last_of_its_tie:
            for tied in places[start:kept]:
                tied.start, tied.end = start, kept
            start = kept
    return kept


@routine
def _count(stats: StreamStats, run: RunArrays, index: int, places: Records) -> CountedBallot:
    """Count a ballot in the statistics, and return it with its kind, weight and time step."""
    counts, header = stats.counts[0], run.headers[index]
    elapsed, discount, gaps, burst = 0.0, 1.0, 0.0, 1.0
    if len(run.steps):
        elapsed, discount = run.steps[index].elapsed, run.steps[index].discount
        records.age_spread(counts, 0.5**elapsed)
    if not run.recount:
        records.count_arrival(counts, header.weight)
        gaps = pace.advance(stats, header.ts)
        if not header.below and len(places) < counts.live:
            burst = pace.count_burst(stats, places)
        pace.update_gaps(stats, places, header.ts)
        kinds.update_credit(stats, places)
        activity.update_rounds(stats, places)
        for place in places:
            records.count_listing(stats, place.row)
    kind = kinds.classify(stats, places, header.below)
    influence, novelty = voters.weigh(stats, header.voter, places, kind)
    header.influence = influence
    if len(places) and not run.recount:
        kinds.count_kind(stats, places, kind)
        activity.count_round(counts, influence * len(places) * min(_USUAL_BURST / burst, 1.0) ** 2)
    home = NO_ROW if header.home == NO_HOME else run.rows[header.home]
    weight = header.weight * discount * influence
    return CountedBallot(
        places, run.work, kind, home, weight, influence, novelty, burst, elapsed, gaps
    )


@routine
def _test_for_drift(arrays: StateArrays, ballot: CountedBallot, levels: Slots, wanted: int) -> int:
    """Run the drift tests that suit this ballot, and return their signals.

    Tests of pairs react soonest, but only where each pair is compared often. Tests of items cover
    short subsets and large catalogues.
    """
    stats, subset, signals = arrays.stats, ballot.kind == SUBSET, 0
    live = stats.counts[0].live
    often = not subset or len(ballot.places) >= _PAIRS_TESTED_SHARE * live
    if wanted & PAIR_ALARM and (often or not wanted & ITEM_ALARM) and ballot.influence > 0.5:
        signals |= PAIR_ALARM * pair_tests.observe(arrays.pair_tests, stats, ballot, levels)
    if wanted & ITEM_ALARM and (subset or live > WATCHED):
        signals |= ITEM_ALARM * item_tests.observe(arrays.item_tests, stats, ballot)
    return signals


def score(
    stats: StreamStats, model: Model, inactivity: Inactivity, rows: Rows, scores: Floats
) -> int:
    """Write the active items' rows and scores, and return their number."""
    count = 0
    for row in range(len(rows)):
        if activity.is_active(stats.counts[0], stats.items[row], inactivity):
            rows[count], scores[count] = row, model.score(stats, row)
            count += 1
    return count


def assess(
    stats: StreamStats, model: Model, table: standings.StandingsTable
) -> tuple[float, float]:
    """Fill in the standings. Returns the model's memory."""
    model.standard_errors(stats, table.rows, table.errors)
    standings.fill(stats, table)
    for position in range(len(table.leaders) - 1):
        higher, lower = table.leaders[position], table.leaders[position + 1]
        table.lines[position].confidence = model.confidence(
            stats, table.rows[higher], table.rows[lower]
        )
    return model.memory(stats)


def forecast(stats: StreamStats, model: Model, matchup: Matchup) -> float:
    return model.forecast(stats, matchup)


def retire(stats: StreamStats, tests: PairTests, row: int) -> None:
    stats.counts[0].regulars -= stats.items[row].regular
    if len(tests.watched):
        pair_tests.forget(tests, stats, row)


class Driver:
    """The functions above, compiled for one layout of one model as they are first needed.

    They check no types, so they must be given the arrays of a `State` and no others.
    """

    def __init__(self, model: Model) -> None:
        self.work = model.work
        self._model = type(model)(*(array[:0].copy() for array in model))
        self._stats, self._pair_tests = StreamStats.blank(0), PairTests.blank(0, alerts=False)

    @cached_property
    def learn(self) -> Callable[[StateArrays, RunArrays, int, int, int], tuple[int, int]]:
        arrays = StateArrays(self._stats, self._model, self._pair_tests, ItemTests.blank(0))
        run = np.zeros(0, HEADER), np.zeros(0, ENTRY), np.zeros(0, np.int64), np.zeros(0, STEP)
        scratch = np.zeros(0, PLACE), np.zeros(0, self.work), np.zeros(0, np.int32)
        return entry_point(learn, arrays, RunArrays(*run, False, 0, *scratch), 0, 0, 0)

    @cached_property
    def score(self) -> Callable[[StreamStats, Model, Inactivity, Rows, Floats], int]:
        results = np.zeros(0, np.int64), np.zeros(0)
        return entry_point(score, self._stats, self._model, activity.NEVER_INACTIVE, *results)

    @cached_property
    def assess(
        self,
    ) -> Callable[[StreamStats, Model, standings.StandingsTable], tuple[float, float]]:
        table = standings.StandingsTable.of(np.zeros(0, np.int64), np.zeros(0), [], relative=True)
        return entry_point(assess, self._stats, self._model, table)

    @cached_property
    def forecast(self) -> Callable[[StreamStats, Model, Matchup], float]:
        return entry_point(forecast, self._stats, self._model, Matchup(0, 0))

    @cached_property
    def retire(self) -> Callable[[StreamStats, PairTests, int], None]:
        return entry_point(retire, self._stats, self._pair_tests, 0)


_DRIVERS: dict[tuple[type[Model], np.dtype[np.void]], Driver] = {}


def driver_for(model: Model) -> Driver:
    key = type(model), next(iter(model)).dtype
    return _DRIVERS.get(key) or _DRIVERS.setdefault(key, Driver(model))
