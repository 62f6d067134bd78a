"""What KFC has seen: the live labels, the window of examples, and sums over the whole stream."""

from array import array
from itertools import repeat
from typing import Any

import numpy as np

from rankdrift.models.kfc.arrays import Buffer, Floats, Integers
from rankdrift.models.kfc.steps import Counters, Past, compiled
from rankdrift.models.kfc.voting import empty_votes
from rankdrift.models.kfc.window import Window

_NOT_LIVE = repeat(-1)


class Evidence:
    """Keeps a slot for each live label, in the order of their ids, in every array alike.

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
        self._complete = self._calm_until = 0
        self._relabel([])

    @property
    def counters(self) -> Counters:
        return Counters(self.events, self.window.start, self.window.count, self._complete)

    @counters.setter
    def counters(self, counters: Counters) -> None:
        self.events, self.window.start, self.window.count, self._complete = counters

    def slots(self, ordering: list[str]) -> list[int]:
        """Each label's slot, or -1 for a label that is not live."""
        return [*map(self._slots.get, ordering, _NOT_LIVE)]

    def named(self, slots: Integers) -> Any:
        """The labels in these slots, as lists of the same shape."""
        return self._names[slots].tolist()

    def calm(self) -> int:
        """How many examples can be added before one needs room, a new frame or a label's exit."""
        if self._calm_until <= self.events:
            period = self.window.rescale_period(self.events)
            until_rescale = period - self.events % period
            until_upkeep = min(self.window.start + 1, until_rescale, self._until_expiry())
            self._calm_until = self.events + max(until_upkeep - 1, 0)
        return self._calm_until - self.events

    def add(self, features: list[float], ordering: list[str], votes: Buffer, steps: Floats) -> None:
        """Add an example that may need such upkeep, or bring a label."""
        slots = self.slots(ordering)
        if -1 in slots or (len(slots) < len(self.labels) and self._until_expiry() <= 1):
            self._relabel(ordering)
            slots = self.slots(ordering)
        if self.window.start == 0:
            self.window.make_room()
            self._gather()
        example = array("d", features), array("q", slots), votes
        self.counters = compiled().add(self.past, self.counters, *example, steps)

    def _until_expiry(self) -> int:
        """The examples it takes to push the longest unseen label out of the window."""
        oldest: int = min(self.last_seen.tolist(), default=0)
        return oldest + self.window.limit - self.events

    def _gather(self) -> None:
        window = self.window
        arrays = window.frame, window.features, window.points, window.votes
        self.past = Past(window.limit, *arrays, self.overall, self.last_seen)

    def _relabel(self, listed: list[str]) -> None:
        """Admit the labels that the next example lists, and retire the longest unseen."""
        seen = dict(zip(self.labels, self.last_seen.tolist(), strict=True))
        now = self.events + 1 if listed else self.events
        seen |= dict.fromkeys(listed, now)
        live = [label for label in seen if seen[label] > now - self.window.limit]
        live.sort(key=lambda label: (-seen[label], label))
        labels = sorted(live[: max(self._max_labels, len(listed))])

        old = np.array(self.slots(labels), np.int64)
        kept = np.tile(old >= 0, 2)
        rows = np.concatenate([old, old + len(self.labels)])[kept]
        votes = empty_votes(len(self.window.votes), len(kept))
        votes[:, kept] = self.window.votes[:, rows]
        overall = np.zeros((len(kept) + 1, self.overall.shape[1]))
        overall[:-1][kept], overall[-1] = self.overall[rows], self.overall[-1]

        self.labels, self.window.votes, self.overall = labels, votes, overall
        self._slots = {label: slot for slot, label in enumerate(labels)}
        self._names = np.array(labels, object)
        self.last_seen = np.array([seen[label] for label in labels], np.int64)
        complete = np.asarray(votes[self.window.filled, len(labels) :].all(axis=1))
        self._complete = len(complete) if complete.all() else int(complete.argmin())
        self._calm_until = 0
        self._gather()
