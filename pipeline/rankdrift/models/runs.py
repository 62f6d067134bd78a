"""A run: consecutive ballots of one stream, in columns, as the models learn them."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Record = Any
Records = NDArray[Any]

NO_TIME = -(2**63)
NO_HOME = -1

HEADER = np.dtype(
    [
        ("start", "i8"),  # its entries are start:stop, and those of its truth stop:truth_stop
        ("stop", "i8"),
        ("truth_stop", "i8"),
        ("ts", "i8"),  # epoch milliseconds, or NO_TIME
        ("weight", "f8"),
        ("influence", "f8"),  # written as it is learned: under 1 if its voter votes too often
        ("voter", "u4"),  # a `voter_key`, or 0
        ("home", "i4"),  # an index into `Run.ids`, or NO_HOME
        ("below", "?"),  # it is a top-k list
    ],
    align=True,
)

ENTRY = np.dtype(
    [
        ("item", "i4"),  # an index into `Run.ids`
        ("end", "i4"),  # the first position of its ballot that is ranked strictly lower
    ]
)


class Ballot(NamedTuple):
    """`ordering` holds distinct items, best first. `ties` holds the sizes of its consecutive groups
    of equals, or is None when nothing is tied. `below` marks a top-k list.
    """

    ordering: list[str]
    ties: list[int] | None
    below: bool
    weight: float
    voter: int = 0
    home: str | None = None


def voter_key(voter: str) -> int:
    """A 32-bit hash. It is never 0, which stands for no voter."""
    return zlib.crc32(voter.encode(errors="surrogatepass")) or 1


class Run(Struct, gc=False):
    """A header for each ballot, and an entry for each item listed, best first.

    Tied items are in the order of their ids, so that their order on a ballot cannot matter. No
    ranking or truth is longer than `longest`. Runs that were decoded together share their
    `entries`, and their `scratch`, where learning keeps its work space.
    """

    ids: list[str]
    headers: Records
    entries: Records
    longest: int
    scratch: dict[object, Any] = {}

    @classmethod
    def of(cls, ballots: Iterable[tuple[Ballot, int | None, list[str] | None]]) -> "Run":
        """A run of these ballots, each of which is given with its time and its truth."""
        codes: dict[str, int] = {}
        headers, entries, longest = [], list[tuple[int, int]](), 0
        for (ordering, ties, below, weight, voter, home), ts, truth in ballots:
            ends = list(range(1, len(ordering) + 1))
            if ties:
                unsorted, ordering, ends = ordering, [], []
                for size in ties:
                    ordering += sorted(unsorted[len(ends) : len(ends) + size])
                    ends += [len(ordering)] * size
            truth, start = truth or [], len(entries)
            listed = [codes.setdefault(item, len(codes)) for item in ordering + truth]
            entries += zip(listed, [*ends, *range(1, len(truth) + 1)], strict=True)
            time, side = NO_TIME if ts is None else ts, NO_HOME if home is None else codes[home]
            stops = start + len(ordering), len(entries)
            headers.append((start, *stops, time, weight, 1.0, voter, side, below))
            longest = max(longest, len(ordering), len(truth))
        return cls(list(codes), np.array(headers, HEADER), np.array(entries, ENTRY), longest)

    def items(self, index: int) -> list[int]:
        """Those of one ballot, best first, as indices into `ids`."""
        start, stop, *_ = self.headers.item(index)
        items: list[int] = self.entries["item"][start:stop].tolist()
        return items

    def ballots(self, start: int = 0) -> Iterator[Ballot]:
        items, all_ends, name = self.entries["item"], self.entries["end"], self.ids.__getitem__
        for index in range(start, len(self.headers)):
            first, stop, _, _, weight, _, voter, home, below = self.headers.item(index)
            ends = all_ends[first:stop].tolist()
            tied = len(set(ends)) < len(ends)
            ties = [len(list(group)) for _, group in groupby(ends)] if tied else None
            ordering = list(map(name, items[first:stop].tolist()))
            yield Ballot(
                ordering, ties, below, weight, voter, None if home == NO_HOME else name(home)
            )
