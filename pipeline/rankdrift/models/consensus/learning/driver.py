"""The compiled calls, which are the same for every model: above all, learning a run of ballots."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.compiling import entry_point, routine
from rankdrift.models.consensus.drift import item_tests, pair_tests
from rankdrift.models.consensus.drift.item_tests import ItemTests
from rankdrift.models.consensus.drift.pair_tests import WATCHED, PairTests, Slots
from rankdrift.models.consensus.learning import layout
from rankdrift.models.consensus.learning.layout import RunArrays
from rankdrift.models.consensus.model import Floats, Matchup, Model, Rows
from rankdrift.models.consensus.reading import standings
from rankdrift.models.consensus.reading.standings import StandingsTable
from rankdrift.models.consensus.results import INACTIVE, PROVISIONAL, RANKED
from rankdrift.models.consensus.stats import (
    activity,
    evidence,
    groups,
    kinds,
    pace,
    records,
    voters,
)
from rankdrift.models.consensus.stats.activity import Inactivity
from rankdrift.models.consensus.stats.records import (
    COMPLETE,
    NO_ROW,
    SUBSET,
    CountedBallot,
    StreamStats,
)
from rankdrift.models.runs import Records

# Why `learn` stopped early, as bits: before a ballot, or after one
NEW_ITEMS, NEW_COVARIATES, NEW_VOTERS, NEEDS_PAIRWISE = (1 << bit for bit in range(4))
PAIR_ALARM, ITEM_ALARM, SUBSETS_ARE_COMMON, REFIT_DUE = (1 << bit for bit in range(4, 8))

_USUAL_BURST = 3.0  # a rush on a few items does not end a round
_PAIRS_TESTED_SHARE = 0.25  # a shorter subset compares any one pair too rarely


class StateArrays(NamedTuple):
    """The arrays of a `State`."""

    stats: StreamStats
    model: Model
    pair_tests: PairTests
    item_tests: ItemTests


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
        if wanted & NEEDS_PAIRWISE and (header.teams or header.values_stop > header.values_start):
            return index, NEEDS_PAIRWISE
        if not layout.fill(places, run.entries[header.start :], run.rows, header.teams):
            return index, NEW_ITEMS
        if wanted & NEW_COVARIATES and not layout.has_columns(run, header):
            return index, NEW_COVARIATES
        if header.voter and wanted & NEW_VOTERS and voters.needs_room(stats):
            return index, NEW_VOTERS
        if header.truth_stop > header.stop:
            truth = run.places[length : length + header.truth_stop - header.stop]
            layout.fill(truth, run.entries[header.stop :], run.rows, False)
            _score_truth(stats, model, truth)
        covariates = layout.fill_values(run, header, places)
        if kinds.is_flood(stats, places):
            _set_new_items_aside(stats, places, header.ts)
            places = places[: layout.drop_unknown(places, run.values, covariates)]

        model.predict(stats, places, run.work)
        ballot = _count(stats, run, index, places, covariates)
        if not len(places):
            continue
        signals = REFIT_DUE * model.learn(stats, ballot)
        if run.recount:
            continue
        signals |= _test_for_drift(arrays, ballot, header.teams, run.levels, wanted)
        if wanted & SUBSETS_ARE_COMMON:
            common = kinds.subsets_are_common(stats.counts[0])
            signals |= SUBSETS_ARE_COMMON * (common or kinds.lists_part_timer(stats, places))
        if header.teams:
            records.add_up_teams(places)
        records.count_error(stats, ballot)
        if signals & wanted:
            return index + 1, signals & wanted
    return stop, 0


@routine
def _score_truth(stats: StreamStats, model: Model, truth: Records) -> None:
    for place in truth:
        known = place.row != NO_ROW and stats.items[place.row].listed
        place.predicted = model.score(stats, place.row) if known else math.nan
    records.tally(stats.counts[0].truth_error, records.mispredicted_pairs(truth))


@routine
def _set_new_items_aside(stats: StreamStats, places: Records, ts: int) -> None:
    """A flood's new items are counted as listed, but stay inactive until a second ballot."""
    for place in places:
        item = stats.items[place.row]
        if not item.listed:
            records.count_listing(stats, place.row)
            item.first_event = item.last_event = stats.counts[0].events + 1
            item.last_ts, item.clock = ts, stats.counts[0].clock
            item.last_round, place.row = activity.NEVER_MET, NO_ROW


@routine
def _count(
    stats: StreamStats, run: RunArrays, index: int, places: Records, covariates: int
) -> CountedBallot:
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
    if kind == COMPLETE and (header.teams or header.values_stop > header.values_start):
        kind = SUBSET  # Its result depends on more than which items it lists.
    influence, novelty = voters.weigh(stats, header.voter, places, kind)
    header.influence = influence
    if len(places) and not run.recount:
        kinds.count_kind(stats, places, kind)
        records.count_results(stats, places, influence)
        groups.link(stats, places, header.below)
        activity.count_round(counts, influence * len(places) * min(_USUAL_BURST / burst, 1.0) ** 2)
    weight, columns = header.weight * discount * influence, run.covariates[:covariates]
    return CountedBallot(
        places,
        run.work,
        columns,
        run.values,
        kind,
        weight,
        influence,
        novelty,
        burst,
        elapsed,
        gaps,
    )


@routine
def _test_for_drift(
    arrays: StateArrays, ballot: CountedBallot, teams: bool, levels: Slots, wanted: int
) -> int:
    """Run the drift tests that suit this ballot, and return their signals.

    Tests of pairs react soonest, but only where each pair is compared often. Tests of items cover
    short subsets and large catalogues.
    """
    stats, subset, signals = arrays.stats, ballot.kind == SUBSET, 0
    live = stats.counts[0].live
    often = not subset or len(ballot.places) >= _PAIRS_TESTED_SHARE * live
    suited = (often or not wanted & ITEM_ALARM) and not teams
    if wanted & PAIR_ALARM and suited and ballot.influence > 0.5:
        signals |= PAIR_ALARM * pair_tests.observe(arrays.pair_tests, stats, ballot, levels)
    if wanted & ITEM_ALARM and (subset or live > WATCHED):
        signals |= ITEM_ALARM * item_tests.observe(arrays.item_tests, stats, ballot)
    return signals


def score(
    stats: StreamStats,
    model: Model,
    inactivity: Inactivity,
    min_ballots: int,
    relative: bool,
    statuses: NDArray[np.int8],
    rows: Rows,
    scores: Floats,
) -> int:
    """Write every item's status, and the ranked items' rows and scores. Returns their number."""
    count, needed = 0, evidence.needed(stats, min_ballots, not relative)
    for row, item in enumerate(stats.items[: len(rows)]):
        if not activity.is_active(stats.counts[0], item, inactivity):
            statuses[row] = INACTIVE
        elif needed and evidence.evidence_of(item) < needed:
            statuses[row] = PROVISIONAL
        else:
            statuses[row], rows[count], scores[count] = RANKED, row, model.score(stats, row)
            count += 1
    return count


def assess(stats: StreamStats, model: Model, table: StandingsTable) -> tuple[float, float]:
    """Fill in the standings. Returns the model's memory."""
    standings.fill(stats, model, table)
    return model.memory(stats)


def forecast(stats: StreamStats, model: Model, matchup: Matchup) -> float:
    return model.forecast(stats, matchup)


def retire(stats: StreamStats, tests: PairTests, row: int) -> None:
    stats.counts[0].forgotten += 1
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
        return entry_point(learn, arrays, RunArrays.example(self.work), 0, 0, 0)

    @cached_property
    def score(self) -> Callable[..., int]:
        results = np.zeros(0, np.int8), np.zeros(0, np.int64), np.zeros(0)
        rules = activity.NEVER_INACTIVE, 0, True
        return entry_point(score, self._stats, self._model, *rules, *results)

    @cached_property
    def assess(self) -> Callable[[StreamStats, Model, StandingsTable], tuple[float, float]]:
        rows = np.zeros(0, np.int64)
        table = StandingsTable.of(rows, np.zeros(0), 0.0, rows, relative=True)
        return entry_point(assess, self._stats, self._model, table)

    @cached_property
    def forecast(self) -> Callable[[StreamStats, Model, Matchup], float]:
        return entry_point(forecast, self._stats, self._model, Matchup(np.zeros(0, np.int64)))

    @cached_property
    def retire(self) -> Callable[[StreamStats, PairTests, int], None]:
        return entry_point(retire, self._stats, self._pair_tests, 0)


_DRIVERS: dict[tuple[type[Model], np.dtype[np.void]], Driver] = {}


def driver_for(model: Model) -> Driver:
    key = type(model), next(iter(model)).dtype
    return _DRIVERS.get(key) or _DRIVERS.setdefault(key, Driver(model))
