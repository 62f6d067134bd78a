"""Drift detection: a bank of Page's CUSUM tests on the share that prefers one item to another.

Each test asks whether a pair's log-odds have shifted by a given amount from their mean since the
last alarm. It keeps the likelihood ratio itself rather than its logarithm, which saves a log.
"""

import math

import numpy as np

from rankdrift.models._compile import routine
from rankdrift.models.consensus import tuner
from rankdrift.models.consensus.ballots import SUBSET, TOP_K
from rankdrift.models.consensus.layout import WATCHED, Record, Records, Rows, Tests

LOG_ODDS_SHIFTS = (0.5, 1.5, 4.0, -0.5, -1.5, -4.0)
WARM_UP = 20
THRESHOLD = math.exp(12)
"""An alarm needs this likelihood ratio times the number of pairs that the ballot compares."""

# tests[field, pair]. Each shift has a ratio, as a float32's bits, and a run: the observations
# since that ratio was last 1, times RUN_UNIT, plus the wins among them. STARTS holds the ballots
# counted before each run, masked.
SHIFTS = len(LOG_ODDS_SHIFTS)
RATIOS, RUNS, STARTS, SEEN = range(0, 4 * SHIFTS, SHIFTS)
WINS, FIELDS = SEEN + 1, SEEN + 2
EVENT_MASK = (1 << 31) - 1
RUN_UNIT = 1 << 15

_ODDS_SHIFTS = np.exp(LOG_ODDS_SHIFTS).astype(np.float32)
_LANES = 8  # pairs are tested in whole vectors
_MOST_SEEN = 1 << 30
_LONGEST_RUN = RUN_UNIT * (RUN_UNIT - 1)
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
    head.watched[slot], item.slot, item.charted = row, slot, 0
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
def compare(
    head: Record, items: Records, rows: Rows, ends: Rows, kind: int, levels: Tests, outcomes: Tests
) -> tuple[int, int, int]:
    """Write what a ballot adds to each watched pair's runs: nothing where it does not compare them.

    Returns the number of pairs compared, and the span of `outcomes` that holds them.
    """
    for slot in range(WATCHED):  # lower is better, and 0 is nowhere
        levels[slot] = len(rows) + 1 if kind == TOP_K else 0
    for position in range(len(rows)):
        if is_watched(head, items, rows[position]):
            item = items[rows[position]]
            levels[item.slot] = ends[position]
            item.charted += kind == TOP_K and item.charted < _MOST_SEEN
    for pair in range(len(outcomes)):
        outcomes[pair] = 0
    compared, start, stop = 0, len(outcomes), 0
    for later in range(head.watching):
        level, first, before = levels[later], pair_count(later), compared
        of_later = outcomes[first:]
        for slot in range(later if level else 0):
            counts = (levels[slot] != 0) & (levels[slot] != level)
            of_later[slot] = counts * (_WON if levels[slot] < level else _LOST)
            compared += counts
        if compared > before:
            start, stop = min(start, first), first + later
    return compared, start // _LANES * _LANES, (stop + _LANES - 1) // _LANES * _LANES


@routine
def test(head: Record, tests: Tests, outcomes: Tests, span: tuple[int, int, int]) -> bool:
    """Advance the tests of the compared pairs; True on an alarm. No branches, so it vectorises."""
    compared, start, stop = span
    one, limit = np.float32(1), np.float32(THRESHOLD * compared)
    outcomes, seen, wins = outcomes[start:stop], tests[SEEN][start:], tests[WINS][start:]
    ratios, events = tests.view(np.float32), np.int32((head.events - 1) & EVENT_MASK)
    alarm = False
    for shift in range(SHIFTS):
        odds, ratio = _ODDS_SHIFTS[shift], ratios[RATIOS + shift][start:]
        run, began = tests[RUNS + shift][start:], tests[STARTS + shift][start:]
        for pair in range(len(outcomes)):
            outcome = np.int32(outcomes[pair] * (seen[pair] >= WARM_UP))
            total = np.float32(seen[pair]) + one + one
            spread = total + (np.float32(wins[pair]) + one) * (odds - one)
            evidence = (total * odds if outcome == _WON else total) / spread
            new = max(ratio[pair], one) * (evidence if outcome else one)
            going = (new > one) & (run[pair] < _LONGEST_RUN)
            # Written as a choice, this would become a masked store, which is slow.
            began[pair] = max(
                np.int32(began[pair] * (run[pair] != 0)), np.int32(events * (run[pair] == 0))
            )
            ratio[pair] = new if going else one
            run[pair] = np.int32((run[pair] + outcome) * going)
            alarm |= going & (outcome != 0) & (new > limit)
    for pair in range(len(outcomes)):
        halve = seen[pair] >= _MOST_SEEN
        seen[pair] = (seen[pair] >> halve) + (outcomes[pair] != 0)
        wins[pair] = (wins[pair] >> halve) + (outcomes[pair] == _WON)
    return alarm
