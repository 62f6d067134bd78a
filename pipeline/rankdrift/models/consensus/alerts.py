"""Turning an alarm into a report: which pairs moved, how far, and since when."""

import numpy as np
from msgspec import Struct

from rankdrift.models.consensus import drift
from rankdrift.models.consensus.drift import Detector
from rankdrift.models.consensus.ledger import Ledger
from rankdrift.models.consensus.results import Change

MOST_PAIRS = 20
MOST_BEFORE = 100

_MOST_NOTES = 12
_SHORTEST_PERIOD = 32
_CALM_PERIOD = 128
_RATIO_PER_PAIR = 20.0  # to be reported, so that about one alert in 20 names a pair wrongly


class AlertLog(Struct, array_like=True, gc=False):
    """The alerts so far, and the past consensuses from which the next takes its `before`.

    Each of `notes`, oldest first, holds the ballots counted when it was first noted, and its rows.
    """

    count: int = 0
    last_events: int = 0
    notes: list[tuple[int, list[int]]] = []
    next_note: int = drift.WARM_UP

    def note(self, events: int, rows: list[int], live: int) -> None:
        """Add a consensus. A full log drops the one that was briefest for its age."""
        # A calm stream has less to note. A note reads every item, so a big catalogue waits longer.
        calm = min((events - self.last_events) // 2, _CALM_PERIOD)
        self.next_note = events + max(_SHORTEST_PERIOD, calm, min(live, events) // 4)
        notes = self.notes
        if notes and notes[-1][1] == rows:
            return
        notes.append((events, rows))
        if len(notes) > _MOST_NOTES:
            at = [start for start, _ in notes]
            worth = [(at[i + 1] - at[i]) / (events - at[i]) for i in range(1, _MOST_NOTES)]
            del notes[1 + worth.index(min(worth))]

    def report(self, detector: Detector, ledger: Ledger, ids: list[str]) -> Change:
        """Describe the change behind an alarm, and restart the detector from here."""
        events = int(ledger.counts["events"][0])
        self.count, self.last_events = self.count + 1, events
        onset, pairs = _moved_pairs(detector, ids)
        since_events = events - ((events - onset) & drift.EVENT_MASK)
        detector.pairs[:] = detector.tests[:] = 0
        detector.items["top_k_listings"] = 0

        earlier = (note for note in self.notes if note[0] <= since_events)
        noted, rows = max(earlier, default=self.notes[0])
        entered = ledger.items["first_event"][rows].tolist()
        before = [ids[row] for row, event in zip(rows, entered, strict=True) if event <= noted]
        return Change(since_events, before, pairs)


def _moved_pairs(
    detector: Detector, ids: list[str]
) -> tuple[int, list[tuple[str, str, float, float]]]:
    """The likeliest onset, masked, and the pairs with clear evidence, largest move first."""
    watched = [ids[row] for row in detector.watched.tolist() if row >= 0]
    all_ratios = detector.tests["ratio"]
    ratios, shifts = all_ratios.max(axis=1).ravel(), all_ratios.argmax(axis=1).ravel()
    lead = ratios.argmax()
    needed = min(_RATIO_PER_PAIR * drift.pair_count(len(watched)), ratios[lead])

    runs, seen, wins = detector.tests["run"], detector.pairs["seen"], detector.pairs["wins"]
    moves = []
    for pair in np.flatnonzero(ratios >= needed).tolist():
        block, lane = divmod(pair, drift.BLOCK)
        run, run_wins = divmod(runs.item(block, shifts[pair], lane), drift.RUN_UNIT)
        first, second = watched[drift.EARLIER[pair]], watched[drift.LATER[pair]]
        before = (wins.item(block, lane) - run_wins) / (seen.item(block, lane) - run)
        after = run_wins / run
        if (before, second) < (0.5, first):
            first, second, before, after = second, first, 1 - before, 1 - after
        moves.append((first, second, before, after))
    moves.sort(key=lambda move: (-abs(move[3] - move[2]), move[:2]))
    # A test's run began where its evidence did.
    onset = detector.tests["onset"].item(lead // drift.BLOCK, shifts[lead], lead % drift.BLOCK)
    return onset, moves[:MOST_PAIRS]
