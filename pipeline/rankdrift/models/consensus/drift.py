"""Drift detection: a bank of Page's CUSUM tests on the share that prefers one item to another.

Each test asks whether a pair's log-odds have shifted by a given amount from their mean since the
last alarm. It keeps the likelihood ratio itself rather than its logarithm, which saves a log.
"""

import math
from typing import Any

import numpy as np

from rankdrift.models.consensus import tuner
from rankdrift.models.consensus.ballots import SUBSET, TOP_K
from rankdrift.models.consensus.layout import WATCHED, Record, Records, Rows, Tests, routine

LOG_ODDS_SHIFTS = (0.5, 1.5, 4.0, -0.5, -1.5, -4.0)
WARM_UP = 20
THRESHOLD = math.exp(12)
"""An alarm needs this likelihood ratio times the number of pairs that the ballot compares."""

# tests[field, pair]. Each shift has a ratio, as a float32's bits, and a run: the observations since
# that ratio was last 1, times RUN_UNIT, plus the wins among them.
SHIFTS = len(LOG_ODDS_SHIFTS)
RATIOS, RUNS, SEEN, WINS, FIELDS = 0, SHIFTS, 2 * SHIFTS, 2 * SHIFTS + 1, 2 * SHIFTS + 2
RUN_UNIT = 1 << 15

_ODDS_SHIFTS = np.exp(LOG_ODDS_SHIFTS).astype(np.float32)
_LANES = 8  # pairs are tested in whole vectors
_MOST_SEEN = 1 << 30
_LOST, _WON = RUN_UNIT, RUN_UNIT + 1
_HEAT_EXPERT = 7  # heat fades as this expert does, over about 256 ballots
_HEAT_MARGIN = 1.25  # a change of watched item loses its pairs' history, so it must be clear


@routine
def pair_count(slots: int) -> int:
    """The pair of slots a < b is at pair_count(b) + a. Its wins are those of a."""
    return slots * (slots - 1) // 2


@routine
def columns(items: int) -> int:
    """The width of `tests` in a catalogue of this size."""
    return (pair_count(min(items, WATCHED)) + _LANES - 1) // _LANES * _LANES


@routine
def is_watched(head: Record, items: Records, row: int) -> bool:
    slot = items[row].slot
    return bool(slot < head.watching and head.watched[slot] == row)


@routine
def _heat(head: Record, item: Record) -> float:
    return float(item.heat * tuner.power(_HEAT_EXPERT, head.events - item.last_event))


@routine
def choose_watched(head: Record, items: Records, tests: Tests, rows: Rows, kind: int) -> None:
    """Watch the items with most recent points or, in subsets, appearances.

    Only a listed item can have become hotter, so the hottest of them challenges the coldest.
    """
    challenger, best = -1, 0.0
    step = 0.0 if kind == SUBSET else 1 / len(rows)
    for position in range(len(rows)):
        row = rows[position]
        item = items[row]
        item.heat = _heat(head, item) + 1 - position * step
        item.last_event = head.events
        if is_watched(head, items, row):
            continue
        if head.watching < WATCHED:
            head.watching += 1
            watch(head, items, tests, row, head.watching - 1, kind == TOP_K)
        elif item.heat > best:
            challenger, best = row, item.heat
    if challenger >= 0:
        coldest, least = -1, best / _HEAT_MARGIN
        for slot in range(WATCHED):
            heat = _heat(head, items[head.watched[slot]])
            if heat < least:
                coldest, least = slot, heat
        if coldest >= 0:
            watch(head, items, tests, challenger, coldest, kind == TOP_K)


@routine
def watch(head: Record, items: Records, tests: Tests, row: int, slot: int, top_k: bool) -> None:
    """Give a slot to an item, and start its pairs afresh."""
    item = items[row]
    head.watched[slot], item.slot, item.charted, item.watched_since = row, slot, 0, head.events - 1
    for other in range(head.watching):
        if other != slot:
            # It lost to the other item in every top-k ballot from before it was first listed.
            # Without that history a new hit would look as if it had always been one.
            losses = items[head.watched[other]].charted - (head.events - item.first_event)
            pair = pair_count(max(slot, other)) + min(slot, other)
            for field in range(FIELDS):
                tests[field, pair] = 0
            tests[SEEN, pair] = max(losses, 0) if top_k else 0
            tests[WINS, pair] = tests[SEEN, pair] if other < slot else 0


@routine
def observe(
    head: Record, items: Records, tests: Tests, rows: Rows, ends: Rows, kind: int, room: Tests
) -> bool:
    """Test each watched pair that the ballot compares. True on an alarm."""
    levels, outcomes = room[:WATCHED], room[WATCHED : WATCHED + tests.shape[1]]
    _fill_levels(head, items, rows, ends, kind, levels)
    compared = _fill_outcomes(head, levels, outcomes)
    return compared > 0 and _test(tests, tests.view(np.float32), outcomes, THRESHOLD * compared)


@routine
def _fill_levels(
    head: Record, items: Records, rows: Rows, ends: Rows, kind: int, levels: Tests
) -> None:
    """Where the ballot puts each slot's item: lower is better, and 0 is nowhere."""
    for slot in range(WATCHED):
        levels[slot] = len(rows) + 1 if kind == TOP_K else 0
    for position in range(len(rows)):
        if is_watched(head, items, rows[position]):
            item = items[rows[position]]
            levels[item.slot] = ends[position]
            item.charted += kind == TOP_K and item.charted < _MOST_SEEN


@routine
def _fill_outcomes(head: Record, levels: Tests, outcomes: Tests) -> int:
    """Write what each pair adds to a run, and return the number of pairs compared."""
    for pair in range(len(outcomes)):
        outcomes[pair] = 0
    compared = 0
    for later in range(head.watching):
        level, of_later = levels[later], outcomes[pair_count(later) :]
        for slot in range(later if level else 0):
            counts = (levels[slot] != 0) & (levels[slot] != level)
            of_later[slot] = counts * (_WON if levels[slot] < level else _LOST)
            compared += counts
    return compared


@routine
def _test(tests: Tests, ratios: Any, outcomes: Tests, threshold: float) -> bool:
    """Advance every test of the compared pairs. Free of branches, so that it runs in vectors."""
    one, zero, limit = np.float32(1), np.float32(0), np.float32(threshold)
    seen, wins, alarms = tests[SEEN], tests[WINS], np.int32(0)
    for shift in range(SHIFTS):
        odds, ratio, run = _ODDS_SHIFTS[shift], ratios[RATIOS + shift], tests[RUNS + shift]
        for pair in range(len(outcomes)):
            outcome, total = outcomes[pair], np.float32(seen[pair]) + one + one
            spread = total + (np.float32(wins[pair]) + one) * (odds - one)
            evidence = (total * odds if outcome == _WON else total) / spread
            old, old_run = ratio[pair], run[pair]
            new = (old if old > one else one) * evidence
            going = (new > one) & (old_run < RUN_UNIT * (RUN_UNIT - 1))
            active = (outcome != 0) & (seen[pair] >= WARM_UP)
            ratio[pair] = (new if going else zero) if active else old
            run[pair] = np.int32((old_run + outcome) * going) if active else old_run
            alarms = np.int32(alarms | (active & going & (new > limit)))
    for pair in range(len(outcomes)):
        halve = seen[pair] >= _MOST_SEEN
        seen[pair] = (seen[pair] >> halve) + (outcomes[pair] != 0)
        wins[pair] = (wins[pair] >> halve) + (outcomes[pair] == _WON)
    return bool(alarms)
