"""Drift by pair: Page's CUSUM tests on the share that prefers one item to another.

Each test asks whether a pair's log-odds have shifted by a given amount from their mean since the
last alarm. It keeps the likelihood ratio itself rather than its logarithm, which saves a log.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.compiling import routine
from rankdrift.models.consensus import tuner
from rankdrift.models.consensus.stats.records import SUBSET, TOP_K, CountedBallot, StreamStats
from rankdrift.models.lanes import Lanes, count, gather, load, maximum, singles, spread, where
from rankdrift.models.runs import Record, Records

Slots = NDArray[np.int32]

WATCHED = 30
LOG_ODDS_SHIFTS = (0.5, 1.5, 4.0, -0.5, -1.5, -4.0)
WARM_UP = 20
THRESHOLD = math.exp(12)
"""An alarm needs this likelihood ratio times the number of pairs that the ballot compares."""

EVENT_MASK = (1 << 31) - 1
RUN_UNIT = 1 << 15
BLOCK = 8
"""Pairs are kept and tested in blocks of this many lanes."""

PAIRS = np.dtype([("seen", "<i4", (BLOCK,)), ("wins", "<i4", (BLOCK,))])
TESTS = np.dtype(
    [
        ("ratio", "<f4", (BLOCK,)),
        # The observations since the ratio was last 1, times RUN_UNIT, plus the wins among them
        ("run", "<i4", (BLOCK,)),
        ("onset", "<i4", (BLOCK,)),  # the ballots counted before that run, masked
    ]
)
WATCH = np.dtype(
    [
        ("priority", "<f8"),  # recent points or, in subsets, appearances
        ("last_event", "<i8"),  # as of which that holds
        ("top_k_listings", "<i4"),  # while watched, since the last alarm
        ("slot", "<i4"),
    ]
)

# The pair of slots a < b is number b(b - 1)/2 + a, and its wins are those of a. The lanes that
# fill up the last block compare slot 0 with itself.
LATER, EARLIER = np.pad(np.tril_indices(WATCHED, -1), [(0, 0), (0, BLOCK)]).astype(np.int32)

_FREE = -1
_LANES = np.arange(BLOCK, dtype=np.int32)
_ODDS_SHIFTS = np.exp(LOG_ODDS_SHIFTS).astype(np.float32)
_MOST_SEEN = 1 << 30
_LONGEST_RUN = RUN_UNIT * (RUN_UNIT - 1)
_LOST, _WON = RUN_UNIT, RUN_UNIT + 1
_PRIORITY_EXPERT = 7  # priority fades as this expert does, over about 256 ballots
_PRIORITY_MARGIN = 1.25  # a change of watched item loses its pairs' history, so it must be clear


class PairTests(NamedTuple):
    """The row in each watched slot, a WATCH for each item, and tests by block and shift.

    All are empty when alerts are off.
    """

    watched: Slots
    items: Records
    pairs: Records
    tests: Records

    @classmethod
    def blank(cls, items: int, *, alerts: bool) -> Self:
        items *= alerts
        blocks = blocks_for(items)
        return cls(
            np.full(WATCHED * alerts, _FREE, np.int32),
            np.zeros(items, WATCH),
            np.zeros(blocks, PAIRS),
            np.zeros((blocks, len(LOG_ODDS_SHIFTS)), TESTS),
        )

    @property
    def on(self) -> bool:
        return len(self.watched) > 0


@routine
def pair_count(slots: int) -> int:
    return slots * (slots - 1) // 2


@routine
def blocks_for(items: int) -> int:
    return (pair_count(min(items, WATCHED)) + BLOCK - 1) // BLOCK


@routine
def observe(state: PairTests, stats: StreamStats, ballot: CountedBallot, levels: Slots) -> bool:
    """Advance the tests of the pairs that a ballot compares; True on an alarm.

    `levels` is scratch space: each slot's rank on the ballot, or 0 where it has none.
    """
    _choose_watched(state, stats, ballot)
    top_k = ballot.kind == TOP_K
    for slot in range(WATCHED):
        levels[slot] = (len(ballot.places) + 1) * (top_k & (state.watched[slot] != _FREE))
    first, last = (0, WATCHED) if top_k else (WATCHED, 0)
    for place in ballot.places:
        watch = state.items[place.row]
        if state.watched[watch.slot] == place.row:
            levels[watch.slot] = place.end
            watch.top_k_listings += top_k and watch.top_k_listings < _MOST_SEEN
            first, last = min(first, watch.slot), max(last, watch.slot)
    if first >= last:
        return False

    earlier_events = (stats.counts[0].events - 1) & EVENT_MASK
    compared, highest = 0, spread(0, state.tests[0, 0].ratio)
    for block in range(pair_count(first + 1) // BLOCK, min(blocks_for(last + 1), len(state.pairs))):
        pairs = state.pairs[block]
        a = gather(levels, load(EARLIER[block * BLOCK :], pairs.seen))
        b = gather(levels, load(LATER[block * BLOCK :], pairs.seen))
        counted = (a != 0) & (b != 0) & (a != b)
        if count(counted):
            compared += count(counted)
            ratios = _test(pairs, state.tests[block], counted, a < b, earlier_events)
            highest = maximum(highest, ratios)
    return count(highest > THRESHOLD * compared) > 0


@routine
def _test(pairs: Record, tests: Records, counted: Lanes, won: Lanes, earlier_events: int) -> Lanes:
    """Advance a block's tests. Returns the highest ratio of each pair that was tested."""
    seen, wins = pairs.seen, pairs.wins
    tested = counted & (seen >= WARM_UP)
    outcome = where(tested, where(won, spread(_WON, seen), _LOST), 0)
    games, successes = singles(seen) + 1 + 1, singles(wins) + 1  # Laplace's rule
    highest = spread(0, games)
    for shift in range(len(_ODDS_SHIFTS)):
        test, odds = tests[shift], spread(_ODDS_SHIFTS[shift], games)
        evidence = where(won, games * odds, games) / (games + successes * (odds - 1))
        ratio = maximum(test.ratio, 1) * where(tested, evidence, 1)
        going = (ratio > 1) & (test.run < _LONGEST_RUN)
        test.onset = where(test.run != 0, test.onset, earlier_events)
        test.ratio = where(going, ratio, 1)
        test.run = where(going, test.run + outcome, 0)
        highest = maximum(highest, test.ratio)
    halve = seen >= _MOST_SEEN
    seen, wins = where(halve, seen >> 1, seen), where(halve, wins >> 1, wins)
    pairs.seen, pairs.wins = where(counted, seen + 1, seen), where(counted & won, wins + 1, wins)
    return where(tested, highest, 0)


@routine
def _priority(state: PairTests, stats: StreamStats, row: int) -> float:
    unseen_for = stats.counts[0].events - state.items[row].last_event
    return float(state.items[row].priority * tuner.power(_PRIORITY_EXPERT, unseen_for))


@routine
def _choose_watched(state: PairTests, stats: StreamStats, ballot: CountedBallot) -> None:
    """Only a listed item's priority can have risen, so the highest challenges the lowest."""
    watched, top_k = state.watched, ballot.kind == TOP_K
    challenger, best = _FREE, 0.0
    step = 0.0 if ballot.kind == SUBSET else 1 / len(ballot.places)
    for position, place in enumerate(ballot.places):
        watch = state.items[place.row]
        watch.priority = _priority(state, stats, place.row) + 1 - position * step
        watch.last_event = stats.counts[0].events
        if watched[watch.slot] == place.row:
            continue
        if watched[WATCHED - 1] == _FREE:
            free = 0
            while watched[free] != _FREE:
                free += 1
            give_slot(state, stats, place.row, free, top_k)
        elif watch.priority > best:
            challenger, best = place.row, watch.priority
    if challenger != _FREE:
        weakest, lowest = _FREE, best / _PRIORITY_MARGIN
        for slot in range(WATCHED):
            priority = _priority(state, stats, watched[slot])
            if priority < lowest:
                weakest, lowest = slot, priority
        if weakest != _FREE:
            give_slot(state, stats, challenger, weakest, top_k)


@routine
def give_slot(state: PairTests, stats: StreamStats, row: int, slot: int, top_k: bool) -> None:
    """Watch an item, and start its pairs afresh."""
    state.watched[slot] = row
    state.items[row].slot, state.items[row].top_k_listings = slot, 0
    listed_for = stats.counts[0].events - stats.items[row].first_event
    for other, rival in enumerate(state.watched):
        if other == slot or rival == _FREE:
            continue
        # It lost to the other item in every top-k ballot from before it was first listed.
        # Without that history a new hit would look as if it had always been one.
        losses = max(state.items[rival].top_k_listings - listed_for, 0) * top_k
        block, lane = divmod(pair_count(max(slot, other)) + min(slot, other), BLOCK)
        pairs = state.pairs[block]
        this_pair = load(_LANES, pairs.seen) == lane
        pairs.seen = where(this_pair, losses, pairs.seen)
        pairs.wins = where(this_pair, losses * (other < slot), pairs.wins)
        for test in state.tests[block]:
            test.ratio = where(this_pair, 0, test.ratio)
            test.run, test.onset = where(this_pair, 0, test.run), where(this_pair, 0, test.onset)


@routine
def forget(state: PairTests, stats: StreamStats, row: int) -> None:
    """Erase a retired item's tests. The item that takes its row also takes its slot."""
    watch = state.items[row]
    watch.priority = 0.0
    if state.watched[watch.slot] == row:
        give_slot(state, stats, row, watch.slot, False)
