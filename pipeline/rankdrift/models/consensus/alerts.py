"""Turning an alarm into a report: which pairs moved, how far, and since when."""

import numpy as np

from rankdrift.models.consensus import drift
from rankdrift.models.consensus.layout import WATCHED
from rankdrift.models.consensus.results import Change
from rankdrift.models.consensus.state import State

MOST_PAIRS = 20
MOST_BEFORE = 100
FIRST_NOTE = drift.WARM_UP

_MOST_NOTES = 12
_SHORTEST_PERIOD = 32
_CALM_PERIOD = 128
_PAIR_SLOTS = np.array(np.tril_indices(WATCHED, -1))
_RATIO_PER_PAIR = 20.0  # to be reported, so that about one alert in 20 names a pair wrongly

History = list[tuple[int, list[int]]]
"""Past consensuses, oldest first: the ballots counted when each was first noted, and its rows."""


def note_consensus(history: History, events: int, rows: list[int]) -> None:
    """Add a consensus. A full history drops the one that was briefest for its age."""
    if history and history[-1][1] == rows:
        return
    history.append((events, rows))
    if len(history) > _MOST_NOTES:
        starts = [start for start, _ in history]
        worth = [(starts[i + 1] - starts[i]) / (events - starts[i]) for i in range(1, _MOST_NOTES)]
        del history[1 + worth.index(min(worth))]


def next_note(events: int, calm: int, live: int) -> int:
    """When to note the consensus again, `calm` ballots after the last alert.

    A calm stream has less to note. A note reads every item, so a big catalogue also waits longer.
    """
    return events + max(_SHORTEST_PERIOD, min(calm // 2, _CALM_PERIOD), min(live, events) // 4)


def take_change(state: State, ids: list[str], history: History) -> Change:
    """Describe the change behind an alarm, and restart the detector from here."""
    head = state.head[0]
    events, watched = int(head["events"]), head["watched"][: head["watching"]]
    tests = state.tests[:, : drift.pair_count(len(watched))]
    seen, wins = tests[drift.SEEN], tests[drift.WINS]
    later, earlier = watched[_PAIR_SLOTS[:, : tests.shape[1]]]

    # A test's run began where its evidence did: that is the likeliest onset.
    ratios = tests[drift.RATIOS : drift.RUNS].view(np.float32)
    ratio, best = ratios.max(axis=0), ratios.argmax(axis=0)
    run, run_wins = np.divmod(tests[drift.RUNS + best, np.arange(len(best))], drift.RUN_UNIT)
    lead = ratio.argmax()
    started = int(tests[drift.STARTS + best[lead], lead])
    since_events = events - ((events - started) & drift.EVENT_MASK)

    moves = []
    for pair in np.flatnonzero(ratio >= min(_RATIO_PER_PAIR * len(ratio), ratio[lead])):
        first, second = ids[earlier[pair]], ids[later[pair]]
        before = float((wins[pair] - run_wins[pair]) / (seen[pair] - run[pair]))
        after = float(run_wins[pair] / run[pair])
        if (before, second) < (0.5, first):
            first, second, before, after = second, first, 1 - before, 1 - after
        moves.append((first, second, before, after))
    moves.sort(key=lambda move: (-abs(move[3] - move[2]), move[:2]))

    tests[:] = 0
    state.items["charted"][watched] = 0
    return Change(
        since_events, _consensus_at(since_events, state, ids, history), moves[:MOST_PAIRS]
    )


def _consensus_at(events: int, state: State, ids: list[str], history: History) -> list[str]:
    noted, rows = max((note for note in history if note[0] <= events), default=history[0])
    return [ids[row] for row in rows if state.items["first_event"][row] <= noted]
