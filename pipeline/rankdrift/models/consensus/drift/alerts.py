"""Acting on an alarm: restarting its tests, and saying what moved, how far, and since when."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rankdrift.models.consensus.drift import item_tests, pair_tests
from rankdrift.models.consensus.drift.alert_log import MOST_PAST_ITEMS
from rankdrift.models.consensus.model import Matchup, Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.pairwise import Pairwise
from rankdrift.models.consensus.reading.scores import ActiveScores
from rankdrift.models.consensus.results import Change, Move
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats import pace
from rankdrift.models.consensus.stats.records import SUBSET

MOST_MOVES = 20

_RATIO_PER_PAIR = 20.0  # to be reported, so that about one alert in 20 names a pair wrongly
_RUSH = 4.0  # listings within an item's usual gap. Chance gives that in one duel of 25.
_SHIFT_TAKEN = 0.8  # under 1, as the test that alarms first tends to overstate the shift

Pair = tuple[str, str, float, float]
_Jump = tuple[Rows, float, float]
"""Items, the move that the model still lacks, and the square of the whole move."""


class _Finding(NamedTuple):
    """What an alarm found. The change began after `onset` ballots.

    `moved` maps each item's row to its score at the onset, where a test kept that score. It is None
    if the whole order moved.
    """

    onset: int
    moved: dict[int, float | None] | None
    pairs: list[Pair] | None = None


def on_pair_alarm(state: State, rules: Rules) -> Change:
    events, ids = state.events, state.catalogue.ids
    masked, pairs = _moved_pairs(state.pair_tests, ids)
    onset = events - ((events - masked) & pair_tests.EVENT_MASK)
    rows = dict.fromkeys(state.catalogue.rows[item] for pair in pairs for item in pair[:2])
    state.alerts.reported_until = 2 * events - onset
    return _report(state, rules, _Finding(onset, rows, pairs[:MOST_MOVES]))


def on_item_alarm(state: State, rules: Rules, refit: Callable[[], None]) -> Change | None:
    """The model is corrected even when alerts are off, so that the option changes no score."""
    finding, jumps = _take_item_alarm(state)
    if jumps and isinstance(model := state.arrays.model, Pairwise):
        # A memory that the user has set is left alone.
        for rows, move, square in jumps * rules.forgetting.auto:
            model.note_jump(rows, finding.onset, move, square * (not _is_rush(state)))
        refit()
    if not state.pair_tests.on or finding.onset <= state.alerts.reported_until:
        return None
    return _report(state, rules, finding)


def _is_rush(state: State) -> bool:
    """Whether the last ballot is one of many on one item, which must not undo anyone's past."""
    items = state.stats.items
    return bool(items["burst"][items["last_event"] == state.events].max() > _RUSH)


def _take_item_alarm(state: State) -> tuple[_Finding, list[_Jump]]:
    (whole,), items = state.item_tests
    test = max("dissolved", "reversed", key=whole.__getitem__)
    if whole[test] > item_tests.WHOLE_THRESHOLD:
        onset = int(whole[f"{test}_onset"])
        _clear(*state.item_tests)
        everyone, scores = state.scores()
        variance = scores.var() * (4 if test == "reversed" else 1)
        return _Finding(onset, None), [(everyone, 0.0, variance)]

    excess = items["evidence"] - item_tests.HANDICAPS - whole["threshold"]
    rows, best = np.flatnonzero(excess.max(axis=1) > 0).tolist(), excess.argmax(axis=1)
    onset = int(items["onset"].flat[excess.argmax()])
    before = {row: float(items["before"][row, best[row]]) for row in rows}
    if whole["kind"] != SUBSET:  # one item's move shifts the shares of all
        _clear(*state.item_tests)
        return _Finding(onset, dict(before)), []
    # Move the test's reference by the shift that it found, and the model by what it still lacks.
    scores, jumps = state.scores()[1], list[_Jump]()
    for row in rows:
        shift = float(item_tests.SHIFTS[best[row]])
        items["strength"][row] += shift / (1 + whole["stretch"])
        items["variance"][row] += 1
        items["evidence"][row] = 0
        taken = _SHIFT_TAKEN * max(min(shift, 1.0), -1.0)
        behind = max(1 - (scores[row] - before[row]) / taken, 0.0)
        jumps.append((np.array([row]), min(behind, 1.0) * taken, shift * shift))
    return _Finding(onset, dict(before)), jumps


def _clear(*arrays: np.ndarray) -> None:
    for array in arrays:
        array.view(np.uint8).fill(0)


def _report(state: State, rules: Rules, finding: _Finding) -> Change:
    log, ids, active = state.alerts, state.catalogue.ids, ActiveScores.of(state, rules)
    log.count, log.last_events = log.count + 1, state.events
    _clear(state.pair_tests.pairs, state.pair_tests.tests)
    state.pair_tests.items["top_k_listings"] = 0

    now = dict(zip(active.rows.tolist(), active.scores.tolist(), strict=True))
    ordering, then = _at_onset(state, finding, active)
    moved = [row for row in (then if finding.moved is None else finding.moved) if row in now]
    # An item that the past order lacks was below all those that it has.
    before = {row: then.get(row, min(then.values(), default=now[row])) for row in moved}
    largest = sorted(moved, key=lambda row: (-abs(now[row] - before[row]), ids[row]))[:MOST_MOVES]
    moves = {row: now[row] - before[row] for row in largest}

    return Change(
        since_events=finding.onset,
        before=ordering,
        pairs=finding.pairs or _implied_pairs(state, now, moves),
        items=[Move(ids[row], before[row], now[row]) for row in largest],
        after=active.ordering(MOST_PAST_ITEMS),
        since_ts=pace.time_of(state.stats, finding.onset + 1),
    )


def _at_onset(
    state: State, finding: _Finding, active: ActiveScores
) -> tuple[list[str], dict[int, float]]:
    """The last order that was saved by the onset, corrected by the scores that the tests kept."""
    past = state.alerts.at(finding.onset)
    rows, scores = past.read()
    then = dict(zip(rows, scores, strict=False))
    # A row may since have gone to another item.
    rows = [row for row in rows if state.stats.items["first_event"].item(row) <= past.events]
    origin = active.origin if past.origin is None else past.origin
    moved = (finding.moved or {}).items()
    kept = {row: score - origin for row, score in moved if score is not None}
    then = {row: then[row] for row in rows if row in then} | kept
    if scores:
        rows = sorted(rows, key=lambda row: -then[row])
    return [active.ids[row] for row in rows], then


def _implied_pairs(state: State, now: dict[int, float], moves: dict[int, float]) -> list[Pair]:
    """The model's forecasts before and after the change.

    They cover each pair of items that moved, and the largest mover against its nearest items.
    """
    meetings = set(combinations(moves, 2))
    for row, move in list(moves.items())[:1]:
        others = sorted(now.keys() - moves, key=lambda o: (abs(now[row] - move / 2 - now[o]), o))
        meetings |= {(row, other) for other in others[:MOST_MOVES]}
    ids, pairs = state.catalogue.ids, []
    for first, second in meetings:
        rows = np.array([first, second])
        before, after = (
            state.driver.forecast(state.stats, state.model, Matchup(rows, bonus=bonus))
            for bonus in (moves.get(second, 0.0) - moves[first], 0.0)
        )
        pairs.append((ids[first], ids[second], before, after))
    return _largest_first(pairs)[:MOST_MOVES]


def _moved_pairs(tests: pair_tests.PairTests, ids: list[str]) -> tuple[int, list[Pair]]:
    """The low bits of the likeliest onset, and the pairs for which the evidence is clear."""
    watched = [ids[row] for row in tests.watched.tolist() if row >= 0]
    all_ratios = tests.tests["ratio"]
    ratios, shifts = all_ratios.max(axis=1).ravel(), all_ratios.argmax(axis=1).ravel()
    lead = ratios.argmax()
    needed = min(_RATIO_PER_PAIR * pair_tests.pair_count(len(watched)), ratios[lead])

    runs, seen, wins = tests.tests["run"], tests.pairs["seen"], tests.pairs["wins"]
    moves = []
    for pair in np.flatnonzero(ratios >= needed).tolist():
        block, lane = divmod(pair, pair_tests.BLOCK)
        run, run_wins = divmod(runs.item(block, shifts[pair], lane), pair_tests.RUN_UNIT)
        first, second = watched[pair_tests.EARLIER[pair]], watched[pair_tests.LATER[pair]]
        before = (wins.item(block, lane) - run_wins) / (seen.item(block, lane) - run)
        moves.append((first, second, before, run_wins / run))
    # A test's run began where its evidence did.
    block, lane = divmod(lead, pair_tests.BLOCK)
    return tests.tests["onset"].item(block, shifts[lead], lane), _largest_first(moves)


def _largest_first(pairs: list[Pair]) -> list[Pair]:
    """Sort pairs by the size of their move, and name first the item that used to be preferred."""
    turned = [
        (b, a, 1 - before, 1 - after) if (before, b) < (0.5, a) else (a, b, before, after)
        for a, b, before, after in pairs
    ]
    return sorted(turned, key=lambda pair: (-abs(pair[3] - pair[2]), pair[:2]))
