"""The compiled calls, which are the same for every model: above all, learning a run of ballots."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankdrift.models._compile import entry_point, routine
from rankdrift.models.clock import STEP
from rankdrift.models.consensus import drift
from rankdrift.models.consensus import ledger as books
from rankdrift.models.consensus.drift import Detector, Slots
from rankdrift.models.consensus.ledger import COUNTS, ITEM, PLACE, REGULAR_LISTINGS, Ballot, Ledger
from rankdrift.models.consensus.model import Floats, Model, Rows
from rankdrift.models.runs import ENTRY, HEADER, Records

NO_ROW = -1

# Why `learn` stopped early, as bits
NEW_ITEMS, ALARM, SUBSETS_ARE_COMMON = 1, 2, 4


class Job(NamedTuple):
    """A run as the driver takes it, with its scratch space.

    `rows` holds the row of each of its ids, or NO_ROW. `steps` are the clock's, or empty without a
    half-life. Ballots are cut to `most_items`.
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
    ledger: Ledger, model: Model, detector: Detector, job: Job, start: int, stop: int, wanted: int
) -> tuple[int, int]:
    """Score the prediction for each ballot, then learn it. Returns the next ballot, and signals.

    It stops before a ballot with new items, and after one that gives a `wanted` signal.
    """
    counts = ledger.counts[0]
    for index in range(start, stop):
        header = job.headers[index]
        length = min(header.stop - header.start, job.most_items)
        places, entries = job.places[:length], job.entries[header.start :]
        if not _fill(places, entries, job.rows):
            return index, NEW_ITEMS
        elapsed, discount = 0.0, 1.0
        if len(job.steps):
            elapsed, discount = job.steps[index].elapsed, job.steps[index].discount
            books.age_spread(counts, 0.5**elapsed)
        if not job.recount:
            books.count_arrival(counts, header.weight)
        if header.truth_stop > header.stop:
            truth = job.places[length : length + header.truth_stop - header.stop]
            _fill(truth, job.entries[header.stop :], job.rows)
            _score_truth(ledger, model, truth)

        kind = books.classify(ledger, places, header.below)
        weight = header.weight * discount
        ballot = Ballot(places, job.work[:length], kind, weight, elapsed, job.recount)
        model.predict(ledger, ballot)
        model.learn(ledger, ballot)
        if job.recount:
            continue
        alarm = len(detector.watched) and drift.observe(detector, ledger, ballot, job.levels)
        books.count_ballot(ledger, ballot)
        signals = alarm * ALARM + books.subsets_are_common(counts) * SUBSETS_ARE_COMMON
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


def score(ledger: Ledger, model: Model, scores: Floats) -> None:
    """Write every live item's score."""
    for row in range(len(scores)):
        scores[row] = model.score(ledger, row)


def assess(ledger: Ledger, model: Model, rows: Rows, confidence: Floats) -> tuple[float, float]:
    """Write the confidence in each of these rows over the next. Returns the model's memory."""
    for position in range(len(confidence)):
        confidence[position] = model.confidence(ledger, rows[position], rows[position + 1])
    return model.memory(ledger)


def retire(ledger: Ledger, detector: Detector, row: int) -> None:
    item = ledger.items[row]
    ledger.counts[0].regulars -= item.listed >= REGULAR_LISTINGS
    if len(detector.watched):
        drift.forget(detector, ledger, row)
    item.listed = item.first_event = item.last_event = 0


class Driver:
    """The functions above, compiled for one layout of one model as they are first needed.

    They check no types, so they must be given the arrays of a `State` and no others.
    """

    def __init__(self, model: Model) -> None:
        self.work = model.work
        self._model = type(model)(*(array[:0].copy() for array in model))
        self._ledger = Ledger(np.zeros(0, COUNTS), np.zeros(0, ITEM))
        self._detector = Detector.blank(0, alerts=False)

    @cached_property
    def learn(self) -> Callable[[Ledger, Model, Detector, Job, int, int, int], tuple[int, int]]:
        run = np.zeros(0, HEADER), np.zeros(0, ENTRY), np.zeros(0, np.int64), np.zeros(0, STEP)
        scratch = np.zeros(0, PLACE), np.zeros(0, self.work), np.zeros(0, np.int32)
        job = Job(*run, False, 0, *scratch)
        return entry_point(learn, self._ledger, self._model, self._detector, job, 0, 0, 0)

    @cached_property
    def score(self) -> Callable[[Ledger, Model, Floats], None]:
        return entry_point(score, self._ledger, self._model, np.zeros(0))

    @cached_property
    def assess(self) -> Callable[[Ledger, Model, Rows, Floats], tuple[float, float]]:
        return entry_point(assess, self._ledger, self._model, np.zeros(0, np.int64), np.zeros(0))

    @cached_property
    def retire(self) -> Callable[[Ledger, Detector, int], None]:
        return entry_point(retire, self._ledger, self._detector, 0)


_DRIVERS: dict[tuple[type[Model], np.dtype[np.void]], Driver] = {}


def driver_for(model: Model) -> Driver:
    key = type(model), next(iter(model)).dtype
    return _DRIVERS.get(key) or _DRIVERS.setdefault(key, Driver(model))
