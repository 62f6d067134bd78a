"""What KFC has seen: the live labels, the window of examples, and sums over the whole stream."""

from array import array
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.kfc.arrays import Buffer
from rankdrift.models.kfc.columns import Columns, Features, Key
from rankdrift.models.kfc.experts import Options
from rankdrift.models.kfc.logistic import Logistic
from rankdrift.models.kfc.relevance import Relevance
from rankdrift.models.kfc.steps import Counters, EvidenceArrays, compiled
from rankdrift.models.kfc.voting import empty_votes
from rankdrift.models.kfc.window import ExampleWindow

_NOT_LIVE = repeat(-1)


@dataclass(kw_only=True, eq=False)
class Evidence:
    """Each live label has a slot, its index in `labels`, which is its place in every array.

    `last_seen` is the example that last listed each label. `overall` is described at
    `add_overall`. A label lives while the window lists it and `max_labels` leaves room for it. A
    named feature lives while the window has a value of it. Call `relabel` before it is first used.
    """

    options: Options
    window: ExampleWindow
    columns: Columns
    labels: list[str]
    last_seen: Integers
    overall: Floats
    events: int

    def __post_init__(self) -> None:
        self._slots = {label: slot for slot, label in enumerate(self.labels)}
        self._complete = self._upkeep_at = 0
        sizes = len(self.columns.keys), len(self.labels) * self.options.learns_relevance
        self.relevance = Relevance.blank(*sizes)
        self.logistic = Logistic.blank(*sizes, bool(self.columns.categorical.any()))

    @property
    def counters(self) -> Counters:
        return Counters(self.events, self.window.start, self.window.count, self._complete)

    @counters.setter
    def counters(self, counters: Counters) -> None:
        self.events, self.window.start, self.window.count, self._complete = counters

    @property
    def fitted(self) -> dict[str, NDArray[Any]]:
        """The arrays of the fitted models, by the names under which they are stored."""
        models = {"relevance": self.relevance._asdict(), "logistic": self.logistic._asdict()}
        return {f"{m}.{name}": array for m in models for name, array in models[m].items()}

    def slots(self, ordering: list[str]) -> list[int]:
        """Each label's slot, or -1 for a label that is not live."""
        return [*map(self._slots.get, ordering, _NOT_LIVE)]

    def named(self, slots: Integers) -> Any:
        """The labels in these slots, as lists of the same shape."""
        return self._names[slots].tolist()

    def until_upkeep(self) -> int:
        """How many examples can be added before one needs room, a rescale or a label's expiry."""
        if self._upkeep_at <= self.events:
            period = self.window.rescale_period(self.events)
            until_rescale = period - self.events % period
            steps = min(self.window.start + 1, until_rescale, self._until_expiry())
            self._upkeep_at = self.events + max(steps - 1, 0)
        return self._upkeep_at - self.events

    def add(self, features: Features, ordering: list[str], votes: Buffer, steps: Floats) -> None:
        """Add an example that may need such upkeep, or bring a label or a feature."""
        slots, window = self.slots(ordering), self.window
        if -1 in slots or (len(slots) < len(self.labels) and self._until_expiry() <= 1):
            self.relabel(ordering)
            slots = self.slots(ordering)
        if new := self.columns.new_keys(features, self.options.max_features):
            # The first example's order is kept, because later ones may be lists in that order.
            first = [key for name in features for key in new if key[0] == name]
            self._rearrange_features(self.columns.keys + (new if self.events else first))
        if window.start == 0:
            window.make_room()
            self._collect_arrays()
        example = array("d", self.columns.row(features)), array("q", slots), votes
        self.counters = compiled().add(self.arrays, self.counters, *example, steps)
        if due := self.events % window.rescale_period(self.events) == 0:
            self._retire_features()
        if due or new:
            window.rescale(self.options.scale == "standard", self.arrays.categorical)

    def limit_window(self, length: int) -> None:
        """Let the window grow no longer than this."""
        if (longest := min(length, self.window.limit)) != self.window.longest:
            self.window.longest = longest
            self._collect_arrays()

    def retire(self, label: str) -> None:
        self.last_seen[self._slots[label]] = -self.window.limit
        self.relabel([])

    def _retire_features(self) -> None:
        keys, listed = self.columns.keys, self.columns.listed
        gone = np.asarray(np.isnan(self.window.features[listed:, self.window.filled]).all(axis=1))
        if gone.any():
            self._rearrange_features([*keys[:listed], *compress(keys[listed:], ~gone)])

    def _rearrange_features(self, keys: list[Key]) -> None:
        places, count = self.columns.places(keys), len(self.columns.keys)
        self.columns = Columns(keys, self.columns.listed)
        self.window.rearrange(places)
        self._rearrange_fitted(places, count, np.arange(len(self.labels)), len(self.labels))
        self._collect_arrays()

    def _rearrange_fitted(
        self, columns: Integers, features: int, slots: Integers, labels: int
    ) -> None:
        slots = slots if self.options.learns_relevance else slots[:0]
        has_categories = bool(self.columns.categorical.any())
        self.relevance = self.relevance.rearranged(columns, slots)
        self.logistic = self.logistic.rearranged(columns, features, slots, labels, has_categories)

    def _until_expiry(self) -> int:
        """The examples it takes to push the longest unseen label out of the window."""
        oldest: int = min(self.last_seen.tolist(), default=0)
        return oldest + self.window.limit - self.events

    def _collect_arrays(self) -> None:
        """Call this whenever one of the arrays has been replaced."""
        self.arrays = EvidenceArrays(
            limit=self.window.longest,
            frame=self.window.frame,
            categorical=self.columns.categorical,
            features=self.window.features,
            points=self.window.points,
            votes=self.window.votes,
            overall=self.overall,
            last_seen=self.last_seen,
            learns_relevance=self.options.learns_relevance,
            relevance=self.relevance,
            logistic=self.logistic,
        )

    def relabel(self, listed: list[str]) -> None:
        """Admit the labels that the next example lists, and retire the longest unseen."""
        seen = dict(zip(self.labels, self.last_seen.tolist(), strict=True))
        now = self.events + 1 if listed else self.events
        seen |= dict.fromkeys(listed, now)
        live = [label for label in seen if seen[label] > now - self.window.limit]
        live.sort(key=lambda label: (-seen[label], label))
        labels = sorted(live[: max(self.options.max_labels, len(listed))])

        old = np.array(self.slots(labels), np.int64)
        features = len(self.columns.keys)
        self._rearrange_fitted(np.arange(features), features, old, len(self.labels))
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
        self._upkeep_at = 0
        self._collect_arrays()
