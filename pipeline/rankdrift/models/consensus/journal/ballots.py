"""The ballots that a stream keeps, as they were sent, and the edits that were made to them."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from rankdrift.models.compiling import entry_point
from rankdrift.models.consensus.journal import words as packing
from rankdrift.models.consensus.journal.words import Arrivals, JournalArrays, Starts, Words
from rankdrift.models.runs import (
    ENTRY,
    HEADER,
    NO_HOME,
    NO_TIME,
    NO_VALUES,
    REPLACEMENT,
    VALUE,
    Run,
)

PAGE_WORDS = 1 << 18
"""Edits are grouped, and the journal is read, in pages of this many words: about 29,000 duels."""

_MOST_VERSIONS = 4  # of one ballot that are remembered, so that late copies of them change nothing
# What Python and the index take for each, beside the bytes of a name or a version.
_ID_BYTES, _NAME_BYTES, _EDIT_BYTES = 11, 150, 300
# The first fields of CURSOR
_END, _BALLOTS, _IDS, _NAMES, _FIRST, _PAUSE_AT_END, _PAUSE_AT_BALLOTS = range(7)
# A covariate's name is kept with this before it, so that it is not taken for an item's.
_COVARIATE_MARK = "\0"
_CODE = np.dtype(np.int64)
_NOBODY = np.zeros(0, np.uint64)


class Edit(Struct, array_like=True, gc=False):
    """What became of one ballot. `versions` are the words of its replacements, newest last."""

    retracted: bool = False
    versions: list[bytes] = []

    @property
    def size(self) -> int:
        return _EDIT_BYTES + sum(map(len, self.versions))


class Stretch(NamedTuple):
    """The ballots that are not retracted, from some address up to `stop`, as they now read."""

    words: Words
    starts: Starts
    """Where each begins in `words`."""
    addresses: Starts
    stop: int


class BallotJournal:
    """A ballot's address is the number of words that were written before it, and never changes.

    The journal holds the addresses from `first` up to `end`. Its words are only ever appended, or
    dropped from the front. A retraction or a replacement is kept beside them, in `edits`.
    """

    __slots__ = (
        "_arrays",
        "_codes",
        "_counts",
        "_earliest_edit",
        "_python_bytes",
        "dropped",
        "edit_counts",
        "edits",
        "first",
        "names",
        "recodings",
        "retracted",
    )

    def __init__(self, recent_ids: int | None) -> None:
        """If `recent_ids` is given, only that many of the latest ids mark a repeat."""
        self.first = self.dropped = self.recodings = self.retracted = self._python_bytes = 0
        self.names: list[str] = []
        self.edits: dict[int, dict[int, Edit]] = {}
        """By page, and then by address."""
        self.edit_counts: dict[int, int] = {}
        """How often each page's edits have changed."""
        self._codes: dict[str, int] = {}
        self._earliest_edit = math.inf
        cursor = np.zeros(1, packing.CURSOR)
        # A view of the cursor's fields as plain numbers, which is read ten times as fast.
        self._counts = cursor.view(np.int64).data
        cursor["window"] = -1 if recent_ids is None else recent_ids
        self._arrays = JournalArrays(
            np.zeros(0, np.uint32), np.zeros(1, np.uint32), cursor, _NOBODY
        )

    @property
    def end(self) -> int:
        return self.first + self._counts[_END]

    @property
    def held(self) -> int:
        """The number of ballots, with those that are retracted. `dropped` came before them."""
        return self._counts[_BALLOTS]

    @property
    def words(self) -> Words:
        return self._arrays.words[: self._counts[_END]]

    @property
    def size(self) -> int:
        """The bytes that it takes at most, with spare room. It depends on the contents alone."""
        end, ids = self._counts[_END], self._counts[_IDS]
        return 4 * (end + _spare_words(end)) + ids * _ID_BYTES + self._python_bytes

    def load(self, words: Words, names: list[str], edits: Iterable[tuple[int, Edit]]) -> None:
        """Replace the contents, which begin at `first`. Raises ValueError if they are damaged."""
        self.names, self._codes, self._python_bytes = [], {}, 0
        self._add_names(names)
        self._counts[_NAMES], self._counts[_FIRST] = len(names), self.first
        self.edits, self.retracted, self._earliest_edit = {}, 0, math.inf
        for address, edit in edits:
            self.edits.setdefault(address // PAGE_WORDS, {})[address] = edit
            if not all(_is_one_ballot(_as_words(old), len(names)) for old in edit.versions):
                raise ValueError("a ballot of its journal is damaged")
            self._earliest_edit = min(self._earliest_edit, address)
            self.retracted += edit.retracted
            self._python_bytes += edit.size
        self.edit_counts = {page: self.edit_counts.get(page, 0) for page in self.edits}
        self._arrays = self._arrays._replace(words=words.copy())
        self._reindex(len(words), len(words) // 5)  # A ballot with an id has at least five words.
        if not self._counts[_IDS]:
            self._arrays = self._arrays._replace(slots=np.zeros(1, np.uint32))
        elif 8 * self._counts[_IDS] < 3 * len(self._arrays.slots):
            self._reindex(len(words), self._counts[_IDS])

    def set_banned(self, voters: Collection[int]) -> None:
        if voters or len(self._arrays.banned):
            self._arrays = self._arrays._replace(banned=np.array(sorted(voters), np.uint64))

    def pause_at(self, address: int, ballots: int) -> None:
        """Have `append` stop before the first ballot that is at this address or this count."""
        self._counts[_PAUSE_AT_END] = address - self.first
        self._counts[_PAUSE_AT_BALLOTS] = ballots - self.dropped

    def arrivals(self, run: Run) -> Arrivals:
        """A run as `append` takes it. It holds until ballots are dropped."""
        names = _names_of(run)
        codes = np.fromiter(map(self._codes.get, names, repeat(packing.NO_CODE)), _CODE, len(names))
        return Arrivals(run.headers, run.entries, run.values, codes)

    def append(self, run: Run, arrivals: Arrivals, index: int) -> tuple[int, int, bool]:
        """Add ballots from this index on, and write each one's `verdict` in its header.

        Returns the index at which it stopped, the reason, and whether every verdict was COUNTED.
        """
        all_counted = True
        while True:
            index, reason, names, counted = _compiled_append()(self._arrays, arrivals, index)
            all_counted &= counted
            if names > len(self.names):
                self._name_new_codes(run, arrivals)
            if reason != packing.NEEDS_ROOM:
                return index, reason, all_counted
            self._make_room(packing.most_words(run.headers[index]))

    def find(self, key: int) -> int | None:
        """The address of the last ballot that has this id."""
        start = packing.find(self._arrays, np.uint64(key))
        return None if start < 0 else self.first + start

    def retract(self, address: int) -> None:
        self._set_edit(address, Edit(True, self._edit_at(address).versions))

    def replace(self, address: int, run: Run, arrivals: Arrivals, index: int) -> bool:
        """Put a run's ballot in the place of another. Returns False if that changes nothing.

        It brings back a retracted ballot, unless it repeats a replacement from before then and is
        no upsert.
        """
        edit, new = self._edit_at(address), self._encode(run, arrivals, index, name=True)
        versions = [*map(_as_words, edit.versions)]
        current = versions[-1] if versions else self.words[address - self.first :]
        if not new[0] & packing.DATED:
            new[0], new[1:3] = new[0] | current[0] & packing.DATED, current[1:3]
        if edit.retracted:
            may_be_late = run.headers["action"].item(index) == REPLACEMENT
            repeated = may_be_late and any(packing.same_content(old, new) for old in versions)
        else:
            repeated = np.array_equal(new[1:3], current[1:3]) and packing.same_content(current, new)
        if not repeated:
            self._set_edit(address, Edit(False, [*edit.versions, new.tobytes()][-_MOST_VERSIONS:]))
        return not repeated

    def repeats_replacement(self, run: Run, arrivals: Arrivals, index: int) -> bool:
        """Whether a run's ballot has the id and the content of one that replaced another."""
        address = self.find(run.headers["id"].item(index))
        assert address is not None
        if not self.words[address - self.first] & packing.LENGTH:
            return True  # Only its id is known, as formats 1 and 2 kept no more.
        versions = self._edit_at(address).versions
        new = self._encode(run, arrivals, index, name=False)
        return any(packing.same_content(_as_words(old), new) for old in versions)

    def reads_as(self, address: int, run: Run, arrivals: Arrivals, index: int) -> bool:
        """Whether the ballot at this address stands, and now has the content of a run's ballot."""
        edit = self._edit_at(address)
        now = _as_words(edit.versions[-1]) if edit.versions else self.words[address - self.first :]
        if not now[0] & packing.LENGTH:
            return True  # Only its id is known, as formats 1 and 2 kept no more.
        new = self._encode(run, arrivals, index, name=False)
        return not edit.retracted and packing.same_content(now, new)

    def is_retracted(self, address: int) -> bool:
        return self._edit_at(address).retracted

    def retracted_since(self, address: int) -> int:
        if address <= self._earliest_edit:
            return self.retracted
        return sum(edit.retracted for at, edit in self.all_edits() if at >= address)

    def check_addresses(self, addresses: list[int]) -> None:
        """Raises ValueError unless each is a ballot's or the end, as kernels check no bounds."""
        unsure = [at - self.first for at in addresses if at not in (self.first, self.end)]
        if unsure and not np.isin(unsure, self._starts()).all():
            raise ValueError("its journal's addresses do not fit its ballots")

    def time_at(self, address: int) -> int | None:
        versions = self._edit_at(address).versions
        words = _as_words(versions[-1]) if versions else self.words[address - self.first :]
        ts: int = words[1:3].view(np.int64).item()
        return None if ts == NO_TIME else ts

    def stretch(self, start: int, stop: int, most_words: int = PAGE_WORDS) -> Stretch:
        """The ballots from address `start`, up to `stop` or for about so many words."""
        stop = min(stop, start + most_words)
        starts = np.empty((stop - start) // 3 + 1, np.int64)  # A ballot has at least three words.
        words = self.words[start - self.first :]
        count, size = packing.list_starts(words, 0, stop - start, starts)
        words, starts = words[:size], starts[:count]
        addresses = starts + start
        pages = (self.edits.get(n, {}) for n in range(start // PAGE_WORDS, stop // PAGE_WORDS + 1))
        edits = {at: edit for page in pages for at, edit in page.items() if start <= at < stop}
        if not edits:
            return Stretch(words, starts, addresses, start + size)
        parts, used, kept = [words], size, np.ones(count, np.bool_)
        for number, edit in zip(addresses.searchsorted([*edits]), edits.values(), strict=True):
            kept[number] = not edit.retracted
            if edit.versions:
                parts.append(_as_words(edit.versions[-1]))
                starts[number], used = used, used + len(parts[-1])
        return Stretch(np.concatenate(parts), starts[kept], addresses[kept], start + size)

    def stretches(self, start: int) -> Iterator[Stretch]:
        while start < self.end:
            yield (stretch := self.stretch(start, self.end))
            start = stretch.stop

    def run_of(self, stretch: Stretch) -> Run:
        """Without the ballots of banned voters, and with the names that were sent."""
        words, headers = stretch.words, np.zeros(len(stretch.starts), HEADER)
        entries = np.empty(len(words), ENTRY)
        values = np.empty(len(words) // packing.VALUE_WORDS, VALUE)
        listed, valued = packing.unpack(words, stretch.starts, headers, entries, values)
        entries, values = entries[:listed], values[:valued]
        headers["address"], homes = stretch.addresses, headers["home"]
        ids, indices = self._names_among(entries["item"])
        entries["item"] = indices[entries["item"]]
        at_home = np.flatnonzero(homes != NO_HOME)
        homes[at_home] = indices[homes[at_home]]
        lengths = headers["stop"] - headers["start"]
        longest = max(
            lengths.max(initial=0), (headers["truth_stop"] - headers["stop"]).max(initial=0)
        )
        counted = lengths > 0
        if len(banned := self._arrays.banned):
            # NumPy 2.0 overflows on 64-bit keys unless it is told to sort.
            counted &= ~np.isin(headers["voter"], banned, kind="sort")
        # Indexing by a mask would copy field by field, which takes ten times as long.
        run = Run(
            ids, headers if counted.all() else headers.compress(counted), entries, int(longest)
        )
        if valued:
            names, indices = self._names_among(values["covariate"])
            values["covariate"] = indices[values["covariate"]]
            run.covariates, run.values = [n.removeprefix(_COVARIATE_MARK) for n in names], values
        return run

    def addresses_with(self, *, voter: int = 0, names: Iterable[str] = ()) -> Starts:
        """Of the ballots that are not retracted, those that this voter cast or that list a name."""
        codes, found = np.zeros(len(self.names), np.bool_), [np.zeros(0, np.int64)]
        codes[[self._codes[name] for name in names]] = True
        for words, starts, addresses, _ in self.stretches(self.first):
            matches = np.zeros(len(starts), np.bool_)
            packing.mark_matches(words, starts, np.uint64(voter), codes, matches)
            found.append(addresses[matches])
        return np.concatenate(found)

    def has_sent(self, voter: int) -> bool:
        """Whether this voter cast any ballot as it was first sent, even one that is retracted."""
        matches = np.zeros(self.held, np.bool_)
        packing.mark_matches(self.words, self._starts(), np.uint64(voter), matches[:0], matches)
        return bool(matches.any())

    def knows(self, name: str) -> bool:
        return name in self._codes

    def drop_before(self, address: int) -> None:
        """Drop the ballots that begin before this address, and the names that only they had."""
        starts = np.empty(self.held, np.int64)
        count, size = packing.list_starts(self.words, 0, address - self.first, starts)
        if not count:
            return
        words, names = self.words[size:].copy(), self.names
        self.first, self.dropped = self.first + size, self.dropped + count
        edits = [(at, edit) for at, edit in self.all_edits() if at >= self.first]
        versions = [[*map(_as_words, edit.versions)] for _, edit in edits]
        arrays = [words, *(version for group in versions for version in group)]
        used, masks = np.zeros(len(names), np.bool_), [*map(_name_words, arrays)]
        for array, mask in zip(arrays, masks, strict=True):
            used[array[mask] & packing.CODE] = True
        # New codes mean that every word is stored again, so a few unused names are let be.
        if 8 * np.count_nonzero(~used) > len(names):
            codes = (used.cumsum() - 1).astype(np.uint32)
            for array, mask in zip(arrays, masks, strict=True):
                old = array[mask] & packing.CODE
                array[mask] ^= old ^ codes[old]
            for (_, edit), group in zip(edits, versions, strict=True):
                edit.versions = [version.tobytes() for version in group]
            names, self.recodings = [*compress(names, used.tolist())], self.recodings + 1
        self.load(words, names, edits)

    def all_edits(self) -> list[tuple[int, Edit]]:
        return [pair for page in self.edits.values() for pair in page.items()]

    def _starts(self) -> Starts:
        starts = np.empty(self.held, np.int64)
        packing.list_starts(self.words, 0, len(self.words), starts)
        return starts

    def _names_among(self, codes: Any) -> tuple[list[str], Starts]:
        """The names that these codes stand for, and the index among them of every code."""
        used = np.zeros(len(self.names), np.bool_)
        used[codes] = True
        return [self.names[code] for code in np.flatnonzero(used).tolist()], used.cumsum() - 1

    def _edit_at(self, address: int) -> Edit:
        return self.edits.get(address // PAGE_WORDS, {}).get(address) or Edit()

    def _set_edit(self, address: int, edit: Edit) -> None:
        page = self.edits.setdefault(number := address // PAGE_WORDS, {})
        old, self._earliest_edit = page.get(address), min(self._earliest_edit, address)
        self._python_bytes += edit.size - (old.size if old else 0)
        self.retracted += edit.retracted - bool(old and old.retracted)
        page[address], self.edit_counts[number] = edit, self.edit_counts.get(number, 0) + 1

    def _encode(self, run: Run, arrivals: Arrivals, index: int, *, name: bool) -> Words:
        words = np.zeros(packing.most_words(run.headers[index]), np.uint32)
        size = packing.encode(self._arrays, arrivals, index, words, name)
        if self._counts[_NAMES] > len(self.names):
            self._name_new_codes(run, arrivals)
        return words[:size]

    def _name_new_codes(self, run: Run, arrivals: Arrivals) -> None:
        name_of = dict(zip(arrivals.codes.tolist(), _names_of(run), strict=True))
        self._add_names([name_of[code] for code in range(len(self.names), self._counts[_NAMES])])

    def _add_names(self, names: list[str]) -> None:
        self._codes.update(zip(names, range(len(self.names), 2**30), strict=False))
        self.names += names
        self._python_bytes += len(names) * _NAME_BYTES + sum(map(len, names))

    def _make_room(self, words: int) -> None:
        end, ids = self._counts[_END], self._counts[_IDS]
        if end + words > len(self._arrays.words):
            larger = np.empty(end + words + _spare_words(end), np.uint32)
            larger[:end] = self.words
            self._arrays = self._arrays._replace(words=larger)
        elif 4 * (ids + 1) > 3 * len(self._arrays.slots):
            self._reindex(end, max(ids + 1, 16))

    def _reindex(self, end: int, ids: int) -> None:
        index = np.zeros(1 << (4 * ids // 3 + 1).bit_length(), np.uint32)
        self._arrays = self._arrays._replace(slots=index)
        if not packing.reindex(self._arrays, end):
            raise ValueError("its journal's ballots do not fit together")


def _names_of(run: Run) -> list[str]:
    """In the order of `Arrivals.codes`."""
    if not run.covariates:
        return run.ids
    return run.ids + [_COVARIATE_MARK + name for name in reversed(run.covariates)]


def _spare_words(end: int) -> int:
    """A short journal grows by half, so that it is seldom copied, and a long one by an eighth."""
    return end // 8 if end > 32_768 else min(end // 2 + 128, 4096)


def _as_words(data: bytes) -> Words:
    return np.frombuffer(data, "<u4").copy()


def _is_one_ballot(words: Words, names: int) -> bool:
    cursor = np.zeros(1, packing.CURSOR)
    cursor["names"], cursor["window"] = names, -1
    alone = JournalArrays(words, np.zeros(4, np.uint32), cursor, _NOBODY)
    return packing.reindex(alone, len(words)) and cursor["ballots"].item() == 1


def _name_words(words: Words) -> Any:
    mask = np.zeros(len(words), np.bool_)
    packing.mark_name_words(words, mask)
    return mask


@cache
def _compiled_append() -> Callable[[JournalArrays, Arrivals, int], tuple[int, int, int, bool]]:
    """It is called for every run, so it is spared numba's check of its arguments' types."""
    words = np.zeros(0, np.uint32)
    journal = JournalArrays(words, words, np.zeros(0, packing.CURSOR), _NOBODY)
    run = Arrivals(np.zeros(0, HEADER), np.zeros(0, ENTRY), NO_VALUES, np.zeros(0, np.int64))
    return entry_point(packing.append, journal, run, 0)
