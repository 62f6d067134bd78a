"""A run's ballots as the kernels take them: by the rows of their items and covariates."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.messages.inputs import MAX_COVARIATES
from rankdrift.models.compiling import routine
from rankdrift.models.consensus.drift.pair_tests import WATCHED, Slots
from rankdrift.models.consensus.model import SPARE_WORK, Rows
from rankdrift.models.consensus.stats.records import HOME, NO_ROW, PLACE
from rankdrift.models.half_life import STEP
from rankdrift.models.runs import NO_HOME, Record, Records, Run

NO_STEPS = np.zeros(0, STEP)
_MOST_COVARIATES = MAX_COVARIATES + 1  # with `home`


class RunArrays(NamedTuple):
    """`rows` and `columns` hold those of the run's items and covariates, or NO_ROW.

    `steps` are the clock's, or empty without a half-life. A `recount` adds weight to a ballot that
    was already counted. Ballots are cut to `most_items`. The rest is scratch space.
    """

    headers: Records
    entries: Records
    given_values: Records
    rows: Rows
    columns: Rows
    steps: Records
    recount: bool
    most_items: int
    places: Records
    work: Records
    covariates: Rows
    values: NDArray[np.float64]
    levels: Slots

    @classmethod
    def of(
        cls,
        run: Run,
        rows: Rows,
        columns: Rows,
        work: np.dtype[Any],
        steps: Records = NO_STEPS,
        recount: bool = False,
        most_items: int = 2**31,
    ) -> Self:
        if (scratch := run.scratch.get(id(work))) is None:
            scratch = run.scratch[id(work)] = (
                np.empty(2 * run.longest, PLACE),  # a ranking, then its truth
                np.empty(2 * run.longest + SPARE_WORK, work),
                np.empty(_MOST_COVARIATES, np.int64),
                np.empty((run.longest, _MOST_COVARIATES)),
                np.empty(WATCHED, np.int32),
            )
        given = run.headers, run.entries, run.values
        return cls(*given, rows, columns, steps, recount, most_items, *scratch)

    @classmethod
    def example(cls, work: np.dtype[Any]) -> Self:
        """An empty one, from which kernels take their types."""
        return cls.of(Run.of([]), np.zeros(0, np.int64), np.zeros(0, np.int64), work)


@routine
def fill(places: Records, entries: Records, rows: Rows, teams: bool) -> bool:
    """Lay a ranking out by rows. False if some item has none."""
    known, start, end, side = True, 0, 0, 0
    for position, place in enumerate(places):
        entry = entries[position]
        if position == end:
            start, end = end, min(entry.end, len(places))
        if not (teams and entry.teammate):
            side = position
        place.row, place.start, place.end, place.side = rows[entry.item], start, end, side
        place.advantage = 0.0
        known &= place.row != NO_ROW
    return known


@routine
def has_columns(run: RunArrays, header: Record) -> bool:
    known = True
    for given in run.given_values[header.values_start : header.values_stop]:
        known &= run.columns[given.covariate] != NO_ROW
    return known


@routine
def fill_values(run: RunArrays, header: Record, places: Records) -> int:
    """Write a ballot's `covariates` and `values`, as `CountedBallot` has them, and count those."""
    count = 0
    for given in run.given_values[header.values_start : header.values_stop]:
        column = run.columns[given.covariate]
        if column == NO_ROW or given.position >= len(places):
            continue
        if not count or run.covariates[count - 1] != column:
            if count == _MOST_COVARIATES - 1:
                break
            run.covariates[count], count = column, count + 1
            for position in range(len(places)):
                run.values[position, count - 1] = math.nan
        run.values[given.position, count - 1] = given.value
    if header.home == NO_HOME:
        return count
    run.covariates[count] = HOME
    for position, place in enumerate(places):
        run.values[position, count] = 0.0
        if run.entries[header.start + position].item == header.home:
            run.values[place.side, count] = 1.0
    return count + 1


@routine
def drop_unknown(places: Records, values: NDArray[np.float64], covariates: int) -> int:
    """Close up the places whose row is NO_ROW, and their values. Returns the number left."""
    kept = start = side = 0
    for position, place in enumerate(places):
        row, last_of_its_tie = place.row, place.end == position + 1
        if place.side == position:
            side = kept
            for number in range(covariates):
                values[kept, number] = values[position, number]
        if row != NO_ROW:
            places[kept].row, places[kept].side, kept = row, side, kept + 1
        if last_of_its_tie:
            for tied in places[start:kept]:
                tied.start, tied.end = start, kept
            start = kept
    return kept
