"""What KFC has seen: the live labels, the window of examples, and sums over the whole stream."""

from itertools import repeat

import numpy as np

from rankdrift.models.kfc.arrays import Floats, Integers, Votes
from rankdrift.models.kfc.window import Window

_NOT_LIVE = repeat(-1)
_INTEGER = np.dtype(np.int64)


class Evidence:
    """Keeps a row for each live label, in the order of their ids, in every array alike.

    `last_seen` is the example that last listed each label. `overall` is described at
    `add_overall`. A label lives while the window lists it and `max_labels` leaves room for it.
    """

    def __init__(
        self,
        window: Window,
        labels: list[str],
        last_seen: Integers,
        overall: Floats,
        events: int,
        max_labels: int,
    ) -> None:
        self.window = window
        self.labels = labels
        self.last_seen = last_seen
        self.overall = overall
        self.events = events
        self._max_labels = max_labels
        self._slots = {label: slot for slot, label in enumerate(labels)}
        self._complete_run: int = 0  # the newest examples that list every live label
        self._relabel([])

    @property
    def partial(self) -> bool:
        """Whether some example in the window leaves out a live label."""
        return self._complete_run < self.window.count

    def slots(self, ordering: list[str]) -> Integers:
        """Each label's row, or -1 for a label that is not live."""
        return np.fromiter(map(self._slots.get, ordering, _NOT_LIVE), _INTEGER, len(ordering))

    def named(self, slots: Integers) -> list[str]:
        return [*map(self.labels.__getitem__, slots.tolist())]

    def add(
        self, features: Floats, ordering: list[str], slots: Integers, votes: Votes, steps: Floats
    ) -> None:
        self.events += 1
        all_live = -1 not in slots.tolist()
        complete = all_live and len(ordering) == len(self.labels)
        if not complete and (not all_live or self._any_expired()):
            self._relabel(ordering)
            slots = self.slots(ordering)
            complete = len(ordering) == len(self.labels)
        self._complete_run = self._complete_run + 1 if complete else 0
        self.last_seen[slots] = self.events
        self.window.push(features, slots, votes, self.overall, steps)

    def _any_expired(self) -> bool:
        return bool(self.last_seen.min() <= self.events - self.window.limit)

    def _relabel(self, listed: list[str]) -> None:
        """Admit the `listed` labels, and retire those unseen for too long, the longest first."""
        seen = dict(zip(self.labels, self.last_seen.tolist(), strict=True))
        seen |= dict.fromkeys(listed, self.events)
        live = [label for label in seen if seen[label] > self.events - self.window.limit]
        live.sort(key=lambda label: (-seen[label], label))
        labels = sorted(live[: max(self._max_labels, len(listed))])

        old = self.slots(labels)
        kept = np.tile(old >= 0, 2)
        rows = np.concatenate([old, old + len(self.labels)])[kept]
        votes = np.zeros((len(kept), self.window.votes.shape[1]), np.int16)
        votes[kept] = self.window.votes[rows]
        overall = np.zeros((len(kept) + 1, self.overall.shape[1]))
        overall[:-1][kept], overall[-1] = self.overall[rows], self.overall[-1]

        self.labels, self.window.votes, self.overall = labels, votes, overall
        self._slots = {label: slot for slot, label in enumerate(labels)}
        self.last_seen = np.array([seen[label] for label in labels], np.int64)
        complete = np.asarray(votes[len(labels) :, self.window.filled].all(axis=0))
        self._complete_run = len(complete) if complete.all() else int(complete.argmin())
