"""The recent examples: their features, scaled and as given, and their votes."""

import math

import numpy as np

from rankdrift.models.arrays import Flags, Floats, Integers
from rankdrift.models.compiling import kernel
from rankdrift.models.kfc.arrays import Singles, Votes, Weights, taken_or_filled
from rankdrift.models.kfc.neighbours import FARTHEST, empty_points, scaled
from rankdrift.models.kfc.voting import FULL_WEIGHT, empty_votes

_RESCALE_EVERY = 256
_CENTRE_SAMPLE = 15  # A feature's centre is the median of this many of its newest values.
ROUNDING_NOISE = 1e-13  # A spread below this share of a feature's size is not a signal.
_LEAST_SPREAD = 1e-300  # Its inverse is still finite.


class ExampleWindow:
    """Up to `limit` examples, from the newest at index `start` to the oldest.

    An example is a column of `features` and of `points`, and a row of `votes`. Searches read
    `points`, the features in single precision after `frame` (a centre and a factor for each) is
    applied: that halves the memory they cross. The frame's last row is the mean of the points. A
    missing value is NaN.
    """

    def __init__(self, limit: int, features: Floats, votes: Votes, frame: Floats) -> None:
        self.limit = limit
        self.longest = limit
        """The length that it may reach now, which is lower while memory is short."""
        self.start = self.count = 0
        self.frame = frame
        self._lay_out(features[:, :limit], votes[:limit], room=0)

    @classmethod
    def empty(cls, limit: int, feature_count: int) -> "ExampleWindow":
        no_votes = np.zeros((0, 0), np.int16)
        return cls(limit, np.zeros((feature_count, 0)), no_votes, np.zeros((3, feature_count)))

    @property
    def filled(self) -> slice:
        return slice(self.start, self.start + self.count)

    def sums(self, weights: Weights) -> Floats:
        """The votes and their total weight under each memory, laid out as in `add_overall`."""
        rows = np.vstack([self.votes[self.filled].T, np.ones(self.count, np.int64)])
        return np.asarray(rows @ weights[:, : self.count].T / FULL_WEIGHT)

    def rescale_period(self, events: int) -> int:
        """The frame is fitted at multiples of this. A young or a short window changes fast."""
        young = 1 << (events // 32).bit_length()
        return min(young, self.limit // 5 + 1, _RESCALE_EVERY)

    def rescale(self, standardise: bool, categorical: Flags) -> None:
        """Fit the frame to the window, so that an outlier does harm only until it leaves."""
        features = self.features[:, self.filled]
        present = ~np.isnan(features) & ~categorical[:, None]
        centre, complete = _centres(features, present), present.all(axis=1)
        offsets, counts = features - centre[:, None], np.full(len(features), max(self.count, 1))
        if not complete.all():  # Masking would be a third of the work.
            offsets[~present], counts = 0, np.maximum(present.sum(axis=1), 1)
        means = offsets.sum(axis=1) / counts
        factors = (
            _inverse_deviations(offsets, centre, counts) if standardise else _common_factor(offsets)
        )
        # A feature that has one value or is missing is not constant, as its presence may matter.
        factors[(factors == 0) & ~complete] = _LEAST_SPREAD
        with np.errstate(over="ignore"):
            means = np.clip(means * factors, -FARTHEST, FARTHEST)
        self.frame[:] = centre, np.where(categorical, 1, factors), means
        self._place_all()

    def rearrange(self, columns: Integers) -> None:
        """Keep the features in these places. A new one, -1, is missing from all examples."""
        self.frame = taken_or_filled(self.frame, columns, axis=1)
        features = taken_or_filled(self.features[:, self.filled], columns, np.nan)
        self._lay_out(features, self.votes[self.filled], self.start)

    def make_room(self) -> None:
        """Free some places for new examples, once `start` has reached 0."""
        room = self.count // 8 + 4
        if self.features.shape[1] < room + self.count:
            self._lay_out(self.features[:, self.filled], self.votes[self.filled], room)
            return
        # Shifting in place costs less than new memory. The unused end of each row lands in the
        # free start of the next, where it does no harm.
        for array in self.features, self.points:
            cells = array.reshape(-1)
            cells[room:] = cells[:-room]
        self.votes[room:] = self.votes[:-room]
        self.votes[:room] = self.points[:, :room] = 0
        self.start = room

    def _lay_out(self, features: Floats, votes: Votes, room: int) -> None:
        self.start, self.count = room, features.shape[1]
        columns = room + self.count
        self.features = np.empty((len(features), columns))
        self.features[:, room:] = features
        self.votes = empty_votes(columns, votes.shape[1])
        self.votes[room:] = votes
        self.points = empty_points(len(features), columns)
        self._place_all()

    def _place_all(self) -> None:
        _place_columns(self.features, self.frame, self.points, self.start, self.count)


def _centres(features: Floats, present: Flags) -> Floats:
    """One of the values, so that whole numbers stay exact and a constant feature becomes 0."""
    rows, recent = np.arange(len(features)), present[:, :_CENTRE_SAMPLE].sum(axis=1)
    median = np.sort(features[:, :_CENTRE_SAMPLE], axis=1)[rows, (recent - 1) // 2]
    newest = np.where(present.any(axis=1), features[rows, present.argmax(axis=1)], 0)
    return np.where(recent > 0, median, newest)


def _inverse_deviations(offsets: Floats, centre: Floats, counts: Integers) -> Floats:
    # Dividing by the largest offset first keeps the squares of tiny features from vanishing.
    largest = np.maximum(offsets.max(axis=1), -offsets.min(axis=1))
    varies = largest > np.maximum(ROUNDING_NOISE * np.abs(centre), _LEAST_SPREAD)
    offsets *= (1 / np.where(varies, largest, np.inf))[:, None]
    means = offsets.sum(axis=1) / counts
    variances = np.square(offsets, out=offsets).sum(axis=1) / counts - means * means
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
