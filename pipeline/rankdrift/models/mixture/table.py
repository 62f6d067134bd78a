"""The distinct ballots over a fixed list of items: the form that the kernels read.

Every ballot becomes a row of groups of equals, best first. A top-k list ends in one group that
holds all unlisted items, so the kernels need no other notion of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.arrays import Flags, Floats, Integers
from rankdrift.models.compiling import long_kernel
from rankdrift.models.mixture.ballots import Ballots
from rankdrift.models.mixture.errors import MixtureError

MAX_ITEMS = 200
_FEWEST_SAMPLED = 40
_MOST_DRAWN_ONE_BY_ONE = 10_000_000
# Rows are told apart by a 64-bit sum of these keys, by place, item and size of the tie.
_KEYS = np.random.default_rng(0).integers(2**63, size=(MAX_ITEMS + 1, MAX_ITEMS + 1)) * 2 + 1


class TableRows(NamedTuple):
    """Row i is `orderings[starts[i]:ends[i]]`; `sizes` holds the size of each entry's group."""

    orderings: Integers
    sizes: Integers
    starts: Integers
    ends: Integers

    def take(self, rows: Integers) -> Self:
        return self._replace(starts=self.starts[rows], ends=self.ends[rows])


@dataclass(frozen=True, kw_only=True)
class BallotTable:
    """The rows, and how much each counts.

    A unit is what belongs to one camp, and counts as independent. It is a row, or, with `firsts`, a
    voter, whose rows are firsts[u]:firsts[u + 1]. `weights` and `squares` sum the weights of the
    `counts` equal units that one stands for, and their squares.
    """

    items: int
    rows: TableRows
    counts: Integers
    weights: Floats
    squares: Floats
    firsts: Integers | None = None

    @property
    def units(self) -> int:
        return int(self.counts.sum())

    @property
    def ballots(self) -> int:
        return self.units if self.firsts is None else len(self.rows.starts)

    @property
    def lengths(self) -> Integers:
        """The number of entries in each unit."""
        return self.by_unit(self.rows.ends - self.rows.starts)

    def by_unit(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return by_row if self.firsts is None else np.add.reduceat(by_row, self.firsts[:-1])

    def by_row(self, by_unit: NDArray[Any]) -> NDArray[Any]:
        return by_unit if self.firsts is None else by_unit.repeat(np.diff(self.firsts), axis=0)

    def flat(self, weights: Floats) -> Self:
        """Each row as a unit of its own, with these weights."""
        return replace(
            self, counts=self.by_row(self.counts), weights=weights, squares=weights, firsts=None
        )

    def take(self, units: Integers) -> Self:
        """The table of these units, whose indices must rise."""
        rows, firsts = units, None
        if self.firsts is not None:
            sizes = np.diff(self.firsts)[units]
            firsts = np.append(0, sizes.cumsum())
            rows = np.arange(firsts[-1]) + (self.firsts[units] - firsts[:-1]).repeat(sizes)
        return replace(
            self,
            rows=self.rows.take(rows),
            counts=self.counts[units],
            weights=self.weights[units],
            squares=self.squares[units],
            firsts=firsts,
        )

    def sample(self, entries: int, rng: np.random.Generator) -> Self:
        """Random units that hold about this many entries, or all if they cost no more."""
        lengths = self.lengths
        if lengths.sum() <= entries:
            return self
        units = max(int(self.units * entries / (lengths @ self.counts)), _FEWEST_SAMPLED)
        return self.split(min(units, self.units), rng)[0]

    def split(self, units: int, rng: np.random.Generator) -> tuple[Self, Self]:
        """This many random units, and the rest."""
        drawn = _draw(self.counts, units, rng)
        return self._with_counts(drawn), self._with_counts(self.counts - drawn)

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Self, Self]]:
        """Share the units out at random. Each pair is one share, and all the other shares."""
        left, pairs = self.counts, []
        for to_go in range(count, 0, -1):
            drawn = _draw(left, int(left.sum()) // to_go, rng)
            left = left - drawn
            pairs.append((self._with_counts(drawn), self._with_counts(self.counts - drawn)))
        return pairs

    def evidence(self) -> Flags:
        """[a, b] is set if a chain of ballots leads from item a down to item b."""
        beats = np.zeros((self.items, self.items), np.bool_)
        _mark_wins(self.rows, beats)
        for middle in range(self.items):
            beats |= beats[:, middle, None] & beats[middle]
        return beats

    def _with_counts(self, counts: Integers) -> Self:
        kept = np.flatnonzero(counts)
        taken, share = self.take(kept), counts[kept] / self.counts[kept]
        return replace(
            taken, counts=counts[kept], weights=taken.weights * share, squares=taken.squares * share
        )


def _draw(counts: Integers, size: int, rng: np.random.Generator) -> Integers:
    # The faster method takes memory for each unit.
    method: Any = "count" if counts.sum() <= _MOST_DRAWN_ONE_BY_ONE else "marginals"
    return rng.multivariate_hypergeometric(counts, size, method=method)


def rows_of(ballots: Ballots, items: Sequence[str]) -> tuple[BallotTable, Integers]:
    """A row for each ballot that has a preference among `items`, and those ballots' indices."""
    index = {item: place for place, item in enumerate(items)}
    item_of = np.array([index.get(name, -1) for name in ballots.names], np.int64)
    room = np.where(ballots.below, len(items), np.minimum(ballots.lengths, len(items)))
    orderings, sizes = np.empty((2, room.sum()), np.uint8)
    bounds = np.zeros(len(room) + 1, np.int64)
    rows = TableRows(orderings, sizes, starts=bounds[:-1], ends=bounds[1:])
    given = _Given(ballots.entries, ballots.lengths, ballots.below)
    repeat = _arrange(given, item_of, len(items), rows)
    if repeat >= 0:
        raise MixtureError(f"the ranking at index {repeat} lists an item more than once")

    useful = np.flatnonzero(np.diff(bounds) * (1 if ballots.counts is None else ballots.counts))
    ones, weights = np.ones(len(useful), np.int64), ballots.weights[useful]
    counts = ones if ballots.counts is None else ballots.counts[useful].astype(np.int64)
    table = BallotTable(
        items=len(items), rows=rows.take(useful), counts=counts, weights=weights, squares=weights
    )
    return table, useful


def voter_numbers(keys: NDArray[np.uint32]) -> Integers:
    """Number the voters from 0 up. A ballot without a voter has a number of its own."""
    distinct = np.where(keys > 0, keys.astype(np.int64), -1 - np.arange(len(keys)))
    return np.unique(distinct, return_inverse=True)[1]


def tabulate(ballots: Ballots, items: Sequence[str], *, by_voter: bool = True) -> BallotTable:
    """The rows, grouped by voter if any has cast several, or else with equal ones merged."""
    table, useful = rows_of(ballots, items)
    keys = ballots.voters[useful]
    if by_voter and keys.any() and (voters := voter_numbers(keys)).max() + 1 < len(keys):
        return _grouped(table, voters)
    return _merged(table)


def _effective(weights: Floats, counts: Integers) -> Floats:
    """The weights, scaled to sum to Kish's effective count, as importance is not evidence."""
    weights = weights / weights.max(initial=1e-300)
    return np.asarray(weights * (counts @ weights) / max(counts @ weights**2, 1e-300))


def _grouped(table: BallotTable, voters: Integers) -> BallotTable:
    order, sizes = np.argsort(voters, kind="stable"), np.bincount(voters)
    ones = np.ones(len(sizes), np.int64)
    weights = _effective(np.bincount(voters, table.weights) / sizes, ones)
    return BallotTable(
        items=table.items,
        rows=table.rows.take(order),
        counts=ones,
        weights=weights,
        squares=weights**2,
        firsts=np.append(0, sizes.cumsum()),
    )


def _merged(table: BallotTable) -> BallotTable:
    weights = _effective(table.weights, table.counts)
    digests = np.zeros(len(table.rows.starts), np.int64)
    _digest(table.rows, _KEYS, digests)
    distinct, kind = np.unique(digests, return_inverse=True)
    # One ballot stands for its equals. Rows stay in arrival order, which memory reads fastest.
    example = np.empty(len(distinct), np.int64)
    example[kind] = np.arange(len(digests))
    stands_in = example[kind]
    rows = np.flatnonzero(np.bincount(stands_in))

    def summed(values: NDArray[Any]) -> Floats:
        return np.bincount(stands_in, table.counts * values)[rows].astype(np.float64)

    counts = summed(np.ones(1)).astype(np.int64)
    return replace(
        table.take(rows), counts=counts, weights=summed(weights), squares=summed(weights**2)
    )


class _Given(NamedTuple):
    """The arrays of `Ballots` that say what each ballot lists."""

    entries: Integers
    lengths: Integers
    below: Flags


@long_kernel
def _arrange(given: _Given, item_of: Integers, items: int, rows: TableRows) -> int:
    """Write each ballot's row. Returns the first ballot that repeats an item, or -1."""
    entries, lengths, below = given
    orderings, sizes, _, ends = rows
    seen_by, listed_by = np.full(len(item_of), -1), np.full(items, -1)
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
        ends[ballot] = end
    return -1


@long_kernel
def _digest(rows: TableRows, keys: Integers, digests: Integers) -> None:
    orderings, sizes, starts, ends = rows
    for row in range(len(starts)):
        start, digest = starts[row], 0
        for place in range(ends[row] - start):
            digest += keys[place, orderings[start + place]] * keys[-1, sizes[start + place]]
        digests[row] = digest


@long_kernel
def _mark_wins(rows: TableRows, beats: Flags) -> None:
    orderings, sizes, starts, ends = rows
    for row in range(len(starts)):
        group = starts[row]
        while group + sizes[group] < ends[row]:
            following = group + sizes[group]
            for winner in range(group, following):
                for loser in range(following, following + sizes[following]):
                    beats[orderings[winner], orderings[loser]] = True
            group = following
