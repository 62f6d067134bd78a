"""The distinct ballots over a fixed list of items: the form that the kernels read.

Every ballot becomes a row of groups of equals, best first. A top-k list ends in one group that
holds all unlisted items, so the kernels need no other notion of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.models._compile import long_kernel
from rankdrift.models.mixture.ballots import Ballots
from rankdrift.models.mixture.errors import MixtureError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]

MAX_ITEMS = 200
# Rows are told apart by a 64-bit sum of these keys, by place, item and size of the tie.
_KEYS = np.random.default_rng(0).integers(2**63, size=(MAX_ITEMS + 1, MAX_ITEMS + 1)) * 2 + 1


@dataclass(frozen=True)
class Table:
    """Row i is `orderings[starts[i]:ends[i]]`; `sizes` holds the size of each entry's group.

    `weights` and `squares` sum the weights of the row's `counts` ballots, and their squares.
    """

    items: int
    orderings: Integers
    sizes: Integers
    starts: Integers
    ends: Integers
    counts: Integers
    weights: Floats
    squares: Floats

    @property
    def ballots(self) -> int:
        return int(self.counts.sum())

    @property
    def rows(self) -> tuple[Integers, Integers, Integers, Integers]:
        """The arguments that every kernel starts with."""
        return self.orderings, self.sizes, self.starts, self.ends

    def sample(self, entries: int, rng: np.random.Generator) -> "Table":
        """Random ballots that hold about this many entries, or all if they cost no more."""
        lengths = self.ends - self.starts
        if lengths.sum() <= entries:
            return self
        return self.split(int(self.ballots * entries / (lengths @ self.counts)), rng)[0]

    def split(self, ballots: int, rng: np.random.Generator) -> tuple["Table", "Table"]:
        """This many random ballots, and the rest."""
        drawn = rng.multivariate_hypergeometric(self.counts, ballots, method="count")
        return self._with_counts(drawn), self._with_counts(self.counts - drawn)

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple["Table", "Table"]]:
        """Share the ballots out at random. Each pair is one share, and all the other shares."""
        left, pairs = self.counts, []
        for to_go in range(count, 0, -1):
            drawn = rng.multivariate_hypergeometric(left, left.sum() // to_go, method="count")
            left = left - drawn
            pairs.append((self._with_counts(drawn), self._with_counts(self.counts - drawn)))
        return pairs

    def evidence(self) -> Flags:
        """[a, b] is set if a chain of ballots leads from item a down to item b."""
        beats = np.zeros((self.items, self.items), np.bool_)
        _mark_wins(*self.rows, beats)
        for middle in range(self.items):
            beats |= beats[:, middle, None] & beats[middle]
        return beats

    def _with_counts(self, counts: Integers) -> "Table":
        kept = np.flatnonzero(counts)
        share = counts[kept] / self.counts[kept]
        return replace(
            self,
            starts=self.starts[kept],
            ends=self.ends[kept],
            counts=counts[kept],
            weights=self.weights[kept] * share,
            squares=self.squares[kept] * share,
        )


def tabulate(ballots: Ballots, items: Sequence[str]) -> Table:
    """Strike out other items, drop ballots that then state no preference, and merge equal ones.

    Weights are scaled to sum to Kish's effective count: importance adds no evidence.
    """
    index = {item: place for place, item in enumerate(items)}
    item_of = np.array([index.get(name, -1) for name in ballots.names], np.int64)
    room = np.where(ballots.below, len(items), np.minimum(ballots.lengths, len(items)))
    orderings, sizes = np.empty((2, room.sum()), np.uint8)
    bounds = np.zeros(len(room) + 1, np.int64)
    seen_by, listed_by = np.full(len(item_of), -1), np.full(len(items), -1)
    columns = ballots.entries, ballots.lengths, ballots.below
    repeat = _arrange(*columns, item_of, seen_by, listed_by, orderings, sizes, bounds)
    if repeat >= 0:
        raise MixtureError(f"the ranking at index {repeat} lists an item more than once")

    useful = np.flatnonzero(np.diff(bounds))
    starts, ends, weights = bounds[useful], bounds[useful + 1], ballots.weights[useful]
    if len(useful):
        weights = weights / weights.max()
        weights *= weights.sum() / (weights @ weights)
    digests = np.zeros(len(useful), np.int64)
    _digest(orderings, sizes, starts, ends, _KEYS, digests)
    distinct, kind = np.unique(digests, return_inverse=True)
    # One ballot stands for its equals. Rows stay in arrival order, which memory reads fastest.
    example = np.empty(len(distinct), np.int64)
    example[kind] = np.arange(len(useful))
    stands_in = example[kind]
    counts = np.bincount(stands_in)
    rows = np.flatnonzero(counts)
    return Table(
        len(items),
        orderings,
        sizes,
        starts[rows],
        ends[rows],
        counts[rows],
        np.bincount(stands_in, weights)[rows].astype(np.float64),
        np.bincount(stands_in, weights**2)[rows].astype(np.float64),
    )


@long_kernel
def _arrange(
    entries: Integers,
    lengths: Integers,
    below: Flags,
    item_of: Integers,
    seen_by: Integers,
    listed_by: Integers,
    orderings: Integers,
    sizes: Integers,
    bounds: Integers,
) -> int:
    """Write each ballot's row. Returns the first ballot that repeats an item, or -1."""
    read = end = 0
    for ballot in range(len(lengths)):
        start = group = end
        for entry in range(read, read + lengths[ballot]):
            name = entries[entry]
            if name < 0:
                name = ~name
            else:
                group = end
            if seen_by[name] == ballot:
                return ballot
            seen_by[name] = ballot
            if item_of[name] >= 0:
                listed_by[item_of[name]] = ballot
                orderings[end] = item_of[name]
                end += 1
                sizes[group] = end - group
        read += lengths[ballot]
        if below[ballot]:
            group = end
            for item in range(len(listed_by)):
                if listed_by[item] != ballot:
                    orderings[end] = item
                    end += 1
                    sizes[group] = end - group
        if end > start and sizes[start] == end - start:
            end = start
        while start < end:
            for entry in range(start + 1, start + sizes[start]):
                sizes[entry] = sizes[start]
            start += sizes[start]
        bounds[ballot + 1] = end
    return -1


@long_kernel
def _digest(
    orderings: Integers,
    sizes: Integers,
    starts: Integers,
    ends: Integers,
    keys: Integers,
    digests: Integers,
) -> None:
    for row in range(len(starts)):
        start, digest = starts[row], 0
        for place in range(ends[row] - start):
            digest += keys[place, orderings[start + place]] * keys[-1, sizes[start + place]]
        digests[row] = digest


@long_kernel
def _mark_wins(
    orderings: Integers, sizes: Integers, starts: Integers, ends: Integers, beats: Flags
) -> None:
    for row in range(len(starts)):
        group = starts[row]
        while group + sizes[group] < ends[row]:
            following = group + sizes[group]
            for winner in range(group, following):
                for loser in range(following, following + sizes[following]):
                    beats[orderings[winner], orderings[loser]] = True
            group = following
