"""The recent examples: their features, scaled and as given, and their votes."""

import math

import numpy as np

from rankdrift.models._compile import kernel
from rankdrift.models.kfc.arrays import Floats, Integers, Singles, Votes, Weights
from rankdrift.models.kfc.neighbours import nearest_first, scaled, squared_distances
from rankdrift.models.kfc.voting import FULL_WEIGHT, add_overall, expert_scores

_RESCALE_EVERY = 256
_CENTRE_SAMPLE = 15
_ROUNDING_NOISE = 1e-13  # a spread below this share of a feature's size is not a signal
_LEAST_SPREAD = 1e-300  # its inverse is still finite


class Window:
    """Up to `limit` examples, one to a column, from the newest at column `start` to the oldest.

    Searches read `points`, the features in single precision after `frame` (a centre and a factor
    for each) is applied: that halves the memory they cross.
    """

    def __init__(self, limit: int, features: Floats, votes: Votes, frame: Floats) -> None:
        self.limit = limit
        self.start = self.count = 0
        self.frame = frame
        self._lay_out(features[:, :limit], votes[:, :limit], room=0)

    @classmethod
    def empty(cls, limit: int, feature_count: int) -> "Window":
        no_votes = np.zeros((0, 0), np.int16)
        return cls(limit, np.zeros((feature_count, 0)), no_votes, np.zeros((2, feature_count)))

    @property
    def filled(self) -> slice:
        return slice(self.start, self.start + self.count)

    def scores(
        self,
        query: Floats,
        weights: Weights,
        rule: int,
        sizes: Floats,
        partial: bool,
        overall: Floats,
    ) -> Floats:
        """`expert_scores` for a query. Of equally near points the newest comes first."""
        return _search(
            query, self.frame, self._points, self.votes, self.start, self.count,
            weights, rule, sizes, partial, overall,
        )  # fmt: skip

    def push(
        self, features: Floats, slots: Integers, votes: Votes, overall: Floats, steps: Floats
    ) -> None:
        """Add an example here and to `overall`. The oldest leaves a full window."""
        if self.start == 0:
            self._make_room()
        self.start -= 1
        if self.count < self.limit:
            self.count += 1
        _write(
            features, slots, votes, self.frame, self.features, self._points, self.votes,
            self.start, overall, steps,
        )  # fmt: skip

    def sums(self, weights: Weights) -> Floats:
        """The votes and their total weight under each memory, laid out as in `add_overall`."""
        rows = np.vstack([self.votes[:, self.filled], np.ones(self.count, np.int64)])
        return np.asarray(rows @ weights[:, : self.count].T / FULL_WEIGHT)

    def needs_rescale(self, events: int) -> bool:
        """Whether it is time again. A young or a short window changes fast."""
        young = 1 << (events // 32).bit_length()
        return events % min(young, self.limit // 5 + 1, _RESCALE_EVERY) == 0

    def rescale(self, standardise: bool) -> None:
        """Fit the frame to the window, so that an outlier does harm only until it leaves."""
        features = self.features[:, self.filled]
        # One of the values, so that whole numbers stay exact and a constant feature becomes 0.
        newest = np.sort(features[:, :_CENTRE_SAMPLE], axis=1)
        centre = newest[:, (newest.shape[1] - 1) // 2]
        offsets = features - centre[:, None]
        factors = _inverse_deviations(offsets, centre) if standardise else _common_factor(offsets)
        self.frame = np.stack([centre, factors])
        self._place_all()

    def _make_room(self) -> None:
        room = self.count // 8 + 4
        if self.features.shape[1] < room + self.count:
            self._lay_out(self.features[:, self.filled], self.votes[:, self.filled], room)
            return
        # In place, as fresh pages cost more than the copy. Each row's stale tail spills into
        # the next row's room.
        for array in self.features, self._points, self.votes:
            cells = array.reshape(-1)
            cells[room:] = cells[:-room]
        self.votes[:, :room] = self._points[:, :room] = 0
        self.start = room

    def _lay_out(self, features: Floats, votes: Votes, room: int) -> None:
        self.start, self.count = room, features.shape[1]
        columns = room + self.count
        self.features = np.empty((len(features), columns))
        self.features[:, room:] = features
        self.votes = np.zeros((len(votes), columns), np.int16)
        self.votes[:, room:] = votes
        self._points = np.zeros((-(-len(features) // 4) * 4, columns), np.float32)
        self._place_all()

    def _place_all(self) -> None:
        _place_columns(self.features, self.frame, self._points, self.start, self.count)


def _inverse_deviations(offsets: Floats, centre: Floats) -> Floats:
    # Dividing by the largest offset first keeps the squares of tiny features from vanishing.
    largest = np.maximum(offsets.max(axis=1), -offsets.min(axis=1))
    varies = largest > np.maximum(_ROUNDING_NOISE * np.abs(centre), _LEAST_SPREAD)
    offsets *= (1 / np.where(varies, largest, np.inf))[:, None]
    means = offsets.mean(axis=1)
    variances = np.square(offsets, out=offsets).mean(axis=1) - means * means
    return np.asarray(1 / np.where(varies, largest * np.sqrt(variances), np.inf))


def _common_factor(offsets: Floats) -> Floats:
    """One power of two for all features: it moves them into range and changes no order."""
    largest = np.abs(offsets).max(axis=0, initial=0)
    largest = np.sort(largest[largest > _LEAST_SPREAD])
    typical = largest[(len(largest) - 1) // 2] if len(largest) else 1.0
    return np.full(len(offsets), math.ldexp(1.0, -math.frexp(typical)[1]))


@kernel
def _place_columns(
    features: Floats, frame: Floats, points: Singles, start: int, count: int
) -> None:
    for j in range(len(features)):
        given, placed = features[j][start:], points[j][start:]
        centre, factor = frame[0, j], frame[1, j]
        for age in range(count):
            placed[age] = scaled(given[age], centre, factor)


@kernel
def _search(
    query: Floats,
    frame: Floats,
    points: Singles,
    votes: Votes,
    start: int,
    count: int,
    weights: Weights,
    rule: int,
    sizes: Floats,
    partial: bool,
    overall: Floats,
) -> Floats:
    """Three steps in one call, as each call from Python costs over a microsecond."""
    order = nearest_first(squared_distances(query, frame, points, start, count))
    return expert_scores(order, weights, rule, sizes, votes, start, partial, overall)


@kernel
def _write(
    features: Floats,
    slots: Integers,
    votes: Votes,
    frame: Floats,
    all_features: Floats,
    points: Singles,
    all_votes: Votes,
    column: int,
    overall: Floats,
    steps: Floats,
) -> None:
    for j in range(len(features)):
        all_features[j, column] = features[j]
        points[j, column] = scaled(features[j], frame[0, j], frame[1, j])
    for i in range(len(slots)):
        all_votes[slots[i], column] = votes[i]
        all_votes[len(all_votes) // 2 + slots[i], column] = 1
    add_overall(overall, steps, all_votes, column)
