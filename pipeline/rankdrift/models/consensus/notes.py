"""The alerts so far, and the past consensuses from which the next takes its `before`."""

import numpy as np
from msgspec import Struct

from rankdrift.models.consensus.pair_tests import WARM_UP

MOST_NOTED = 100

_MOST_NOTES = 12
_SHORTEST_PERIOD = 32
_CALM_PERIOD = 128
_ROWS, _SCORES = np.dtype("<i4"), np.dtype("<f4")


class Note(Struct, array_like=True, gc=False):
    """The leading rows after so many ballots, with their scores. Without those, best first."""

    events: int
    rows: bytes
    scores: bytes = b""
    origin: float | None = None
    """What the model's own scores exceeded those by."""

    @classmethod
    def of(
        cls, events: int, rows: object, scores: object = (), origin: float | None = None
    ) -> "Note":
        packed = np.asarray(rows, _ROWS).tobytes(), np.asarray(scores, _SCORES).tobytes()
        return cls(events, *packed, origin)

    def read(self) -> tuple[list[int], list[float]]:
        """Best first."""
        rows, scores = np.frombuffer(self.rows, _ROWS), np.frombuffer(self.scores, _SCORES)
        order = np.argsort(-scores, kind="stable") if len(scores) else slice(None)
        return rows[order].tolist(), scores[order].tolist()


class AlertLog(Struct, array_like=True, gc=False):
    """`notes` are oldest first. An item's alarm with an onset by `told_until` is no news."""

    count: int = 0
    last_events: int = 0
    notes: list[Note] = []
    next_note: int = WARM_UP
    told_until: int = -1

    def note(self, note: Note, live: int) -> None:
        """A full log drops the note that was briefest for its age."""
        events, notes = note.events, self.notes
        # A calm stream has less to note. A note reads every item, so a big catalogue waits longer.
        calm = min((events - self.last_events) // 2, _CALM_PERIOD)
        self.next_note = events + max(_SHORTEST_PERIOD, calm, min(live, events) // 4)
        notes.append(note)
        if len(notes) > _MOST_NOTES:
            at = [kept.events for kept in notes]
            worth = [(at[i + 1] - at[i - 1]) / (events - at[i]) for i in range(1, _MOST_NOTES)]
            del notes[1 + worth.index(min(worth))]

    def at(self, events: int) -> Note:
        """The last note by then, or else the first."""
        earlier = [note for note in self.notes if note.events <= events]
        return earlier[-1] if earlier else self.notes[0] if self.notes else Note(0, b"")

    def drop_scores(self) -> None:
        self.notes, self.next_note = [Note.of(old.events, old.read()[0]) for old in self.notes], 0
