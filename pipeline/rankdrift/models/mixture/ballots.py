"""Ballots in arrival order, packed into a few bytes an item."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import iadd, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.rankings import Ranking, flatten

_CHUNK = 500


@dataclass(frozen=True)
class Ballots:
    """An entry is an index into `names`, or its complement (~) if tied with the entry before.

    `voters` holds keys, or 0 for nobody in particular. With `counts`, a ballot stands for so many.
    `teams` marks the ballots between teams, which list nothing here.
    """

    names: list[str]
    entries: NDArray[np.int32]
    lengths: NDArray[np.int32]
    below: NDArray[np.bool_]
    weights: NDArray[np.float64]
    voters: NDArray[np.uint32]
    teams: NDArray[np.bool_]
    counts: NDArray[np.float64] | None = None

    def cast(self, among: NDArray[np.bool_] | slice = slice(None)) -> int:
        """How many ballots these stand for."""
        return len(self.lengths[among]) if self.counts is None else int(self.counts[among].sum())

    def mentions(self) -> NDArray[Any]:
        """How many ballots list each name."""
        counts = None if self.counts is None else self.counts.repeat(self.lengths)
        return np.bincount(np.maximum(self.entries, ~self.entries), counts, len(self.names))


def short_voter_keys(keys: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """The mixture groups ballots by the low 32 bits of each `voter_key`, as the other models do."""
    return keys.astype(np.uint32)


class _Codes(dict[str, int]):
    def __missing__(self, name: str) -> int:
        code = self[name] = len(self)
        return code


class BallotLog:
    """Packs rankings, each with weight 1 and no voter."""

    def __init__(self) -> None:
        self._codes = _Codes()
        self._entries = array("i")
        self._lengths = array("i")
        self._below = array("b")

    def __len__(self) -> int:
        return len(self._lengths)

    def append(self, ordering: Sequence[str], ties: Sequence[int] | None, below: bool) -> None:
        codes = list(map(self._codes.__getitem__, ordering))
        if ties is not None:
            follows = (place > 0 for size in ties for place in range(size))
            codes = [~code if tied else code for code, tied in zip(codes, follows, strict=True)]
        self._entries.fromlist(codes)
        self._lengths.append(len(codes))
        self._below.append(below)

    def extend(self, rankings: Iterable[Ranking], below: bool) -> None:
        """Append rankings in the library's form."""
        known: dict[Any, int] = {}
        rows = map(np.ndarray.tolist, rankings) if isinstance(rankings, np.ndarray) else rankings
        remaining = iter(rows)
        while chunk := list(islice(remaining, _CHUNK)):
            if entries := self._encode_plain(chunk, known):
                self._entries.frombytes(entries)
                self._lengths.fromlist(list(map(len, chunk)))
                self._below += array("b", [below]) * len(chunk)
            else:
                for ranking in chunk:
                    self.append(*flatten(ranking), below)

    def freeze(self) -> Ballots:
        """A copy that later changes do not reach."""
        return Ballots(
            list(self._codes),
            np.array(self._entries, np.int32),
            np.array(self._lengths, np.int32),
            np.array(self._below, np.bool_),
            np.ones(len(self)),
            np.zeros(len(self), np.uint32),
            np.zeros(len(self), np.bool_),
        )

    def _encode_plain(self, rankings: list[Any], known: dict[Any, int]) -> bytes | None:
        """The entries of rankings without ties, else None. No loop over them runs in Python."""
        if not set(map(type, rankings)) <= {list, tuple} or not all(rankings):
            return None
        items: list[Any] = reduce(iadd, rankings, [])
        look_up = itemgetter(*items)
        try:
            try:
                codes = look_up(known)
            except KeyError:
                new = set(items) - known.keys()
                if not set(map(type, new)) <= {str, int} or "" in new:
                    return None
                known.update({item: self._codes[str(item)] for item in new})
                codes = look_up(known)
            return struct.Struct(f"{len(items)}i").pack(*codes)
        except TypeError:
            return None
