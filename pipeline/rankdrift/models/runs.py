"""A run: consecutive ballots of one stream, in columns, as the models learn them."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import accumulate, chain, groupby, repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_intdigest

Record = Any
Records = NDArray[Any]

NO_TIME = -(2**63)
NO_HOME = -1
BALLOT, REPLACEMENT, RETRACTION, UPSERT, REPLACING_UPSERT = range(5)
"""What a record does. Both upserts replace the ballot that has their id, even a retracted one.

If there is none, UPSERT is a new ballot. So is REPLACING_UPSERT, if the journal has lost no ballot.
"""

_LONGEST_PLAIN_ID = 40

HEADER = np.dtype(
    [
        ("start", "i8"),  # its entries are start:stop, and those of its truth stop:truth_stop
        ("stop", "i8"),
        ("truth_stop", "i8"),
        ("ts", "i8"),  # epoch milliseconds, or NO_TIME
        ("weight", "f8"),
        ("influence", "f8"),  # written as it is learned: under 1 if its voter votes too often
        ("voter", "u8"),  # a `voter_key`, or 0
        ("id", "u8"),  # from `id_keys`, or 0. A correction has that of the ballot that it corrects.
        ("address", "i8"),  # its place in the journal, which writes this
        ("values_start", "i4"),  # its covariates are values_start:values_stop of `Run.values`
        ("values_stop", "i4"),
        ("home", "i4"),  # an index into `Run.ids`, of an item of the side at home, or NO_HOME
        ("teams", "?"),  # a side has several items, so its entries' `teammate` is to be read
        ("below", "?"),  # it is a top-k list
        ("dated", "?"),  # its sender gave `ts`, so that is not the time of its record
        ("action", "u1"),  # BALLOT, or one of the corrections listed with it
        ("verdict", "u1"),  # written by the journal
    ],
    align=True,
)

ENTRY = np.dtype(
    [
        ("item", "i4"),  # an index into `Run.ids`
        ("end", "i4"),  # the first position of its ballot that is ranked strictly lower
        ("teammate", "?"),  # it is on the side of the entry before it
    ],
    align=True,
)

VALUE = np.dtype(
    [
        ("covariate", "i4"),  # an index into `Run.covariates`
        ("position", "i4"),  # in its ballot, of the first item of the side that has this value
        ("value", "f8"),
    ],
    align=True,
)
NO_VALUES = np.zeros(0, VALUE)


class Ballot(NamedTuple):
    """`below` marks a top-k list. The fields that it shares with `Lineup` are described there."""

    ordering: list[str]
    ties: list[int] | None
    below: bool
    weight: float
    voter: int = 0
    home: str | None = None
    teams: list[int] | None = None
    covariates: list[tuple[str, int, float]] | None = None

    def renamed(self, old: str, new: str) -> "Ballot":
        if new in self.ordering:  # It would list that twice.
            return self
        ordering = [new if item == old else item for item in self.ordering]
        return self._replace(ordering=ordering, home=new if self.home == old else self.home)


def voter_key(voter: str) -> int:
    """A 64-bit hash, which is never 0. A ban goes by all of it.

    The models' tables of voters use only its low half, which stored states hold as a CRC-32.
    """
    text = voter.encode(errors="surrogatepass")
    return xxh32_intdigest(text) << 32 | (zlib.crc32(text) or 1)


def voter_keys(voters: Sequence[str | None]) -> NDArray[np.uint64]:
    """The `voter_key` of each, at a third of the cost, and 0 for None."""
    given = np.fromiter(map(bool, voters), np.bool_, len(voters))
    texts = [*map(str.encode, filter(None, voters))]
    high, low = (
        np.fromiter(map(f, texts), np.uint64, len(texts)) for f in (xxh32_intdigest, zlib.crc32)
    )
    keys = np.zeros(len(voters), np.uint64)
    keys[given] = high << 32 | np.maximum(low, 1)
    return keys


def id_keys(ids: Sequence[str | None]) -> NDArray[np.uint64]:
    """A 64-bit hash of each id, and 0 for None.

    A long id, or one that is not ASCII, is hashed by way of the digest that formats 1 and 2 stored
    in its place, so that their ids are still recognised.
    """
    texts: Any = ids
    if (
        None in ids
        or max(map(len, texts), default=0) > _LONGEST_PLAIN_ID
        or not "".join(texts).isascii()
    ):
        keys: Iterable[int] = (
            0 if text is None else xxh3_64_intdigest(_short(text)) for text in ids
        )
    else:
        keys = map(xxh3_64_intdigest, map(str.encode, texts))
    return np.fromiter(keys, np.uint64, len(ids))


def _short(text: str) -> bytes:
    data = text.encode(errors="surrogatepass")
    if len(data) <= _LONGEST_PLAIN_ID and data.isascii():
        return data
    return blake2b(data, digest_size=_LONGEST_PLAIN_ID // 2).hexdigest().encode()


class Run(Struct, gc=False):
    """A header for each ballot, an entry for each item listed, and a row for each covariate value.

    A ballot's entries and values are in the order of its `Lineup`. No ranking or truth is longer
    than `longest`. Runs that were decoded together share their `entries` and `values`, and their
    `scratch`, where learning keeps its work space. Some `ids` and `covariates` may be unused.
    """

    ids: list[str]
    headers: Records
    entries: Records
    longest: int
    scratch: dict[object, Any] = {}
    covariates: list[str] = []
    values: Records = NO_VALUES

    @classmethod
    def of(cls, ballots: Iterable[tuple[Ballot, int | None, list[str] | None]]) -> "Run":
        """A run of these ballots, each of which is given with its time and its truth."""
        codes, names = dict[str, int](), dict[str, int]()
        headers, entries, values, longest = [], list[Any](), list[Any](), 0
        for (ordering, ties, below, weight, voter, home, teams, covariates), ts, truth in ballots:
            ends: Iterable[int] = range(1, len(ordering) + 1)
            if ties:
                ends = place_ends(ties)
                # A rename may have left a held ballot's ties out of order.
                if not (teams or covariates):
                    ordering = [item for _, item in sorted(zip(ends, ordering, strict=True))]
            truth, start, first_value = truth or [], len(entries), len(values)
            listed = [codes.setdefault(item, len(codes)) for item in ordering + truth]
            mates = chain(teammates(teams), repeat(False)) if teams else repeat(False)
            entries += zip(listed, [*ends, *range(1, len(truth) + 1)], mates, strict=False)
            for name, position, value in covariates or ():
                values.append((names.setdefault(name, len(names)), position, value))
            time, side = NO_TIME if ts is None else ts, NO_HOME if home is None else codes[home]
            spans = start, start + len(ordering), len(entries)
            sides = first_value, len(values), side, bool(teams)
            flags = below, ts is not None, BALLOT, 0
            headers.append((*spans, time, weight, 1.0, voter, 0, 0, *sides, *flags))
            longest = max(longest, len(ordering), len(truth))
        run = cls(list(codes), np.array(headers, HEADER), np.array(entries, ENTRY), longest)
        if values:
            run.covariates, run.values = list(names), np.array(values, VALUE)
        return run

    def part(self, start: int, stop: int | None) -> "Run":
        return replace(self, headers=self.headers[start:stop])

    def time(self, index: int) -> int | None:
        ts: int = self.headers["ts"].item(index)
        return None if ts == NO_TIME else ts

    def items(self, index: int) -> list[int]:
        """Those of one ballot, best first, as indices into `ids`."""
        start, stop, *_ = self.headers.item(index)
        items: list[int] = self.entries["item"][start:stop].tolist()
        return items

    def ballots(self, start: int = 0) -> Iterator[Ballot]:
        name = self.ids.__getitem__
        for header in self.headers[start:]:
            first, stop, _, _, weight, _, voter, _, _, *rest = header.item()
            first_value, value_stop, home, has_teams, below, *_ = rest
            entries = self.entries[first:stop]
            ordering, ends = [*map(name, entries["item"].tolist())], entries["end"].tolist()
            tied = len(set(ends)) < len(ends)
            ties = [len(list(group)) for _, group in groupby(ends)] if tied else None
            teams = None
            if has_teams:
                teams = np.diff(np.flatnonzero(~entries["teammate"]), append=len(ends)).tolist()
            values = self.values[first_value:value_stop].tolist()
            covariates = [(self.covariates[code], at, value) for code, at, value in values]
            side = None if home == NO_HOME else name(home)
            yield Ballot(ordering, ties, below, weight, voter, side, teams, covariates or None)


def place_ends(ties: list[int]) -> list[int]:
    """Each entry's `end`, from the sizes of the groups that share a place."""
    return [end for end, size in zip(accumulate(ties), ties, strict=True) for _ in range(size)]


def teammates(teams: list[int]) -> list[bool]:
    """Each entry's `teammate`, from the sizes of the sides."""
    return [member > 0 for size in teams for member in range(size)]
