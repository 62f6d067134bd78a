"""The compiled calls, which are the same for every model: above all, learning a run of ballots."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankdrift.models.clock import STEP
from rankdrift.models.compiling import entry_point, routine
from rankdrift.models.consensus import (
    activity,
    item_tests,
    kinds,
    pace,
    pair_tests,
    standings,
    voters,
)
from rankdrift.models.consensus import ledger as books
from rankdrift.models.consensus.activity import Patience
from rankdrift.models.consensus.item_tests import ItemTests
from rankdrift.models.consensus.ledger import NO_ROW, PLACE, SUBSET, Ballot, Ledger
from rankdrift.models.consensus.model import Floats, Matchup, Model, Rows
from rankdrift.models.consensus.pair_tests import WATCHED, PairTests, Slots
from rankdrift.models.runs import ENTRY, HEADER, NO_HOME, Records

# Why `learn` stopped early, as bits
NEW_ITEMS, NEW_VOTERS, PAIR_ALARM, ITEM_ALARM, SUBSETS_ARE_COMMON = (1 << bit for bit in range(5))

_USUAL_BURST = 3.0  # a rush on a few items does not end a round
_PAIRS_TESTED_SHARE = 0.25  # a shorter subset compares any one pair too rarely


class Stream(NamedTuple):
    """The arrays of a `State`."""

    ledger: Ledger
    model: Model
    pair_tests: PairTests
    item_tests: ItemTests


class Job(NamedTuple):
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


def learn(stream: Stream, job: Job, start: int, stop: int, wanted: int) -> tuple[int, int]:
    """Score the prediction for each ballot, then learn it. Returns the next ballot, and signals.

    It stops before a ballot that needs room, and after one that gives a `wanted` signal.
    """
    ledger, model = stream.ledger, stream.model
    for index in range(start, stop):
        header = job.headers[index]
        length = min(header.stop - header.start, job.most_items)
        places = job.places[:length]
        if not _fill(places, job.entries[header.start :], job.rows):
            return index, NEW_ITEMS
        if header.voter and wanted & NEW_VOTERS and voters.needs_room(ledger):
            return index, NEW_VOTERS
        if header.truth_stop > header.stop:
            truth = job.places[length : length + header.truth_stop - header.stop]
            _fill(truth, job.entries[header.stop :], job.rows)
            _score_truth(ledger, model, truth)
        if kinds.is_flood(ledger, places):
            places = places[: _drop_strangers(ledger, places, header.ts)]

        model.predict(ledger, places, job.work)
        ballot = _count(ledger, job, index, places)
        if len(places):
            model.learn(ledger, ballot)
        if job.recount or not len(places):
            continue
        signals = _test_for_drift(stream, ballot, job.levels, wanted)
        signals |= kinds.subsets_are_common(ledger.counts[0]) * SUBSETS_ARE_COMMON
        books.count_error(ledger, ballot)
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
def _score_truth(ledger: Ledger, model: Model, truth: Records) -> None:
    for place in truth:
        known = place.row != NO_ROW and ledger.items[place.row].listed
        place.predicted = model.score(ledger, place.row) if known else math.nan
    books.tally(ledger.counts[0].truth_error, books.mispredicted_pairs(truth))


@routine
def _drop_strangers(ledger: Ledger, places: Records, ts: int) -> int:
    """Keep a flood's known items, and count them. The others wait for a second listing."""
    kept = start = 0
    for position, place in enumerate(places):
        row, last_of_its_tie = place.row, place.end == position + 1
        item = ledger.items[row]
        if item.listed:
            places[kept].row, kept = row, kept + 1
        else:
            books.count_listing(ledger, row)
            item.first_event = item.last_event = ledger.counts[0].events + 1
            item.last_ts, item.clock, item.last_round = (
                ts,
                ledger.counts[0].clock,
                activity.NEVER_MET,
            )
        if last_of_its_tie:
            for tied in places[start:kept]:
                tied.start, tied.end = start, kept
            start = kept
    return kept


@routine
def _count(ledger: Ledger, job: Job, index: int, places: Records) -> Ballot:
    """Enter a ballot in the ledger, and return it with all that the ledger makes of it."""
    counts, header = ledger.counts[0], job.headers[index]
    elapsed, discount, gaps, burst = 0.0, 1.0, 0.0, 1.0
    if len(job.steps):
        elapsed, discount = job.steps[index].elapsed, job.steps[index].discount
        books.age_spread(counts, 0.5**elapsed)
    if not job.recount:
        books.count_arrival(counts, header.weight)
        gaps = pace.advance(ledger, header.ts)
        if not header.below and len(places) < counts.live:
            burst = pace.count_burst(ledger, places)
        pace.attend(ledger, places, header.ts)
        kinds.attend(ledger, places)
        activity.attend(ledger, places)
        for place in places:
            books.count_listing(ledger, place.row)
    kind = kinds.classify(ledger, places, header.below)
    influence, novelty = voters.weigh(ledger, header.voter, places, kind)
    header.influence = influence
    if len(places) and not job.recount:
        kinds.count_kind(ledger, places, kind)
        activity.count_round(counts, influence * len(places) * min(_USUAL_BURST / burst, 1.0) ** 2)
    home = NO_ROW if header.home == NO_HOME else job.rows[header.home]
    weight = header.weight * discount * influence
    return Ballot(places, job.work, kind, home, weight, influence, novelty, burst, elapsed, gaps)


@routine
def _test_for_drift(stream: Stream, ballot: Ballot, levels: Slots, wanted: int) -> int:
    """Tests of pairs are the keenest, where they see each pair often. Those of items see all."""
    ledger, subset, signals = stream.ledger, ballot.kind == SUBSET, 0
    live = ledger.counts[0].live
    often = not subset or len(ballot.places) >= _PAIRS_TESTED_SHARE * live
    if wanted & PAIR_ALARM and (often or not wanted & ITEM_ALARM) and ballot.influence > 0.5:
        signals |= PAIR_ALARM * pair_tests.observe(stream.pair_tests, ledger, ballot, levels)
    if wanted & ITEM_ALARM and (subset or live > WATCHED):
        signals |= ITEM_ALARM * item_tests.observe(stream.item_tests, ledger, ballot)
    return signals


def score(ledger: Ledger, model: Model, patience: Patience, rows: Rows, scores: Floats) -> int:
    """Write the active items' rows and scores, and return their number."""
    count = 0
    for row in range(len(rows)):
        if activity.is_active(ledger.counts[0], ledger.items[row], patience):
            rows[count], scores[count] = row, model.score(ledger, row)
            count += 1
    return count


def assess(ledger: Ledger, model: Model, table: standings.Table) -> tuple[float, float]:
    """Fill in the standings. Returns the model's memory."""
    model.standard_errors(ledger, table.rows, table.errors)
    standings.fill(ledger, table)
    for position in range(len(table.leaders) - 1):
        higher, lower = table.leaders[position], table.leaders[position + 1]
        table.lines[position].confidence = model.confidence(
            ledger, table.rows[higher], table.rows[lower]
        )
    return model.memory(ledger)


def forecast(ledger: Ledger, model: Model, matchup: Matchup) -> float:
    return model.forecast(ledger, matchup)


def retire(ledger: Ledger, tests: PairTests, row: int) -> None:
    ledger.counts[0].regulars -= ledger.items[row].regular
    if len(tests.watched):
        pair_tests.forget(tests, ledger, row)


class Driver:
    """The functions above, compiled for one layout of one model as they are first needed.

    They check no types, so they must be given the arrays of a `State` and no others.
    """

    def __init__(self, model: Model) -> None:
        self.work = model.work
        self._model = type(model)(*(array[:0].copy() for array in model))
        self._ledger, self._pair_tests = Ledger.blank(0), PairTests.blank(0, alerts=False)

    @cached_property
    def learn(self) -> Callable[[Stream, Job, int, int, int], tuple[int, int]]:
        stream = Stream(self._ledger, self._model, self._pair_tests, ItemTests.blank(0))
        run = np.zeros(0, HEADER), np.zeros(0, ENTRY), np.zeros(0, np.int64), np.zeros(0, STEP)
        scratch = np.zeros(0, PLACE), np.zeros(0, self.work), np.zeros(0, np.int32)
        return entry_point(learn, stream, Job(*run, False, 0, *scratch), 0, 0, 0)

    @cached_property
    def score(self) -> Callable[[Ledger, Model, Patience, Rows, Floats], int]:
        results = np.zeros(0, np.int64), np.zeros(0)
        return entry_point(score, self._ledger, self._model, activity.FOREVER, *results)

    @cached_property
    def assess(self) -> Callable[[Ledger, Model, standings.Table], tuple[float, float]]:
        table = standings.Table.of(np.zeros(0, np.int64), np.zeros(0), [], relative=True)
        return entry_point(assess, self._ledger, self._model, table)

    @cached_property
    def forecast(self) -> Callable[[Ledger, Model, Matchup], float]:
        return entry_point(forecast, self._ledger, self._model, Matchup(0, 0))

    @cached_property
    def retire(self) -> Callable[[Ledger, PairTests, int], None]:
        return entry_point(retire, self._ledger, self._pair_tests, 0)


_DRIVERS: dict[tuple[type[Model], np.dtype[np.void]], Driver] = {}


def driver_for(model: Model) -> Driver:
    key = type(model), next(iter(model)).dtype
    return _DRIVERS.get(key) or _DRIVERS.setdefault(key, Driver(model))
