"""Ballots packed into 32-bit words, and the kernels that write, index and read them.

A ballot is a head word, with its length and flags, and its time. Then come those of its id, voter,
weight, number of covariate values and length of truth that it has. Then come its name words, which
each hold the code of a name: one for each item, and one for each value's covariate. Last come each
value's position and number. A duel with an id and a voter takes nine words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.messages.inputs import MAX_COVARIATES
from rankdrift.models.compiling import routine, short_kernel
from rankdrift.models.runs import BALLOT, NO_HOME, UPSERT, Record, Records

Words = NDArray[np.uint32]
Starts = NDArray[np.int64]

LENGTH = (1 << 24) - 1
BELOW, DATED, HAS_ID, HAS_VOTER, HAS_WEIGHT, HAS_TRUTH, HAS_VALUES = (1 << n for n in range(24, 31))
CODE, TEAMMATE, HOME, TIED_WITH_NEXT = (1 << 29) - 1, 1 << 29, 1 << 30, 1 << 31
NO_CODE = -1
VALUE_WORDS = 4  # with its name word
_MOST_FIXED_WORDS = 11

# An entry of the index is one more than a ballot's start, under four bits of its id. Those bits
# spare most probes a look at the ballot, which is seldom in the processor's cache.
_START_BITS = 28
_START = (1 << _START_BITS) - 1
MOST_WORDS = 1 << (_START_BITS - 1)

COUNTED, REPEATED, BANNED = range(3)
"""The verdicts that `append` writes to a ballot's header."""
DONE, NEEDS_ROOM, PAUSE_DUE, CORRECTION, OTHER_CONTENT = range(5)
"""The reasons for which `append` stops."""

CURSOR = np.dtype(
    [
        (name, "i8")
        for name in (
            *("end", "ballots", "ids", "names"),  # how many words, and so on, are held
            "first",  # the address of the first word
            *("pause_at_end", "pause_at_ballots"),
            # Only the last `window` ids mark a repeat, if that is not negative. The ballots from
            # `horizon` on have them, and `recent` counts them.
            *("window", "horizon", "recent"),
        )
    ]
)


class JournalArrays(NamedTuple):
    """`slots` are the index, an open hash table of ids. `banned` holds voters' keys, sorted."""

    words: Words
    slots: Words
    cursor: Records
    banned: NDArray[np.uint64]


class Arrivals(NamedTuple):
    """A run's columns, and the code of each of its names, which is NO_CODE until it gets one.

    The codes of its ids come first. Those of its covariates are counted back from the last.
    """

    headers: Records
    entries: Records
    values: Records
    codes: NDArray[np.int64]


def append(journal: JournalArrays, run: Arrivals, first: int) -> tuple[int, int, int, bool]:
    """Add the ballots from `first` on, except for repeats, until one needs Python.

    Returns the next ballot, the reason to stop, the number of names, and whether all counted.
    """
    words, cursor, all_counted = journal.words, journal.cursor[0], True
    for number in range(first, len(run.headers)):
        header = run.headers[number]
        is_new = header.action == UPSERT and not journal.slots[_slot_of(journal, header.id)]
        if header.action != BALLOT and not is_new:
            return number, CORRECTION, cursor.names, all_counted
        is_full = cursor.end + most_words(header) > len(words)
        if is_full or (header.id and 4 * (cursor.ids + 1) > 3 * len(journal.slots)):
            return number, NEEDS_ROOM, cursor.names, all_counted
        slot = _slot_of(journal, header.id) if header.id else 0
        earlier = (journal.slots[slot] & _START) - 1
        if header.id and earlier >= cursor.horizon:
            _write(words[cursor.end :], run, number)
            if not _same(words[earlier:], words[cursor.end :]):
                return number, OTHER_CONTENT, cursor.names, all_counted
            header.verdict, all_counted = REPEATED, False
            continue
        if cursor.end >= cursor.pause_at_end or cursor.ballots >= cursor.pause_at_ballots:
            return number, PAUSE_DUE, cursor.names, all_counted
        _give_codes(cursor, run, header)
        size = _write(words[cursor.end :], run, number)
        header.address = cursor.first + cursor.end
        _enter(journal, header.id, slot, size)
        header.verdict = BANNED if _is_among(header.voter, journal.banned) else COUNTED
        all_counted &= header.verdict == COUNTED
    return len(run.headers), DONE, cursor.names, all_counted


@routine
def most_words(header: Record) -> int:
    values = header["values_stop"] - header["values_start"]
    return int(_MOST_FIXED_WORDS + header["truth_stop"] - header["start"] + VALUE_WORDS * values)


@short_kernel
def encode(journal: JournalArrays, run: Arrivals, number: int, words: Words, name: bool) -> int:
    """Write one ballot to `words`, and return its size. New items get codes only if `name`."""
    if name:
        _give_codes(journal.cursor[0], run, run.headers[number])
    return _write(words, run, number)


@short_kernel
def same_content(first: Words, second: Words) -> bool:
    return _same(first, second)


@short_kernel
def find(journal: JournalArrays, key: np.uint64) -> int:
    """The start of the last ballot with this id, or -1."""
    return int(journal.slots[_slot_of(journal, key)] & _START) - 1


@short_kernel
def reindex(journal: JournalArrays, end: int) -> bool:
    """Fill an empty index, and count the first `end` words again. False if they are damaged."""
    words, cursor = journal.words, journal.cursor[0]
    cursor.end = cursor.ballots = cursor.ids = cursor.horizon = cursor.recent = 0
    while cursor.end < end:
        start = cursor.end
        fixed = _fixed_size(words[start])
        if start + fixed > end or start + _size(words, start) > end:
            return False
        size = _size(words, start)
        if not _is_sound(words, start, cursor.names):
            return False
        key = _read_wide(words, start + 3) if words[start] & HAS_ID else np.uint64(0)
        if key and cursor.ids + 1 >= len(journal.slots):
            return False
        _enter(journal, key, _slot_of(journal, key) if key else 0, size)
    return True


@short_kernel
def list_starts(words: Words, start: int, stop: int, starts: Starts) -> tuple[int, int]:
    """Write the starts from `start` up to `stop`. Returns their number, and the next start."""
    count = 0
    while start < stop:
        starts[count], count = start, count + 1
        start += _size(words, start)
    return count, start


@short_kernel
def unpack(
    words: Words, starts: Starts, headers: Records, entries: Records, values: Records
) -> tuple[int, int]:
    """Fill in a run's columns, with codes for names. Returns the numbers of entries and values."""
    used = valued = 0
    for number, start in enumerate(starts):
        head, header, at = words[start], headers[number], start + 3
        header.ts, header.below = np.int64(_read_wide(words, start + 1)), head & BELOW != 0
        header.weight, header.influence, header.home = 1.0, 1.0, NO_HOME
        at += 2 * (head & HAS_ID != 0)
        if head & HAS_VOTER:
            header.voter, at = _read_wide(words, at), at + 2
        if head & HAS_WEIGHT:
            header.weight = np.uint64(_read_wide(words, at)).view(np.float64)
        names, count = words[_names_at(words, start)], _value_count(words, start)
        items, length, end = names[: len(names) - count], head & LENGTH, 0
        for position in range(len(items) - 1, -1, -1):
            word = items[position]
            if not word & TIED_WITH_NEXT:
                end = position + 1 - length * (position >= length)
            entry = entries[used + position]
            entry.item, entry.end, entry.teammate = word & CODE, end, word & TEAMMATE != 0
            header.teams |= entry.teammate
            if word & HOME:
                header.home = word & CODE
        header.start, header.stop, header.truth_stop = used, used + length, used + len(items)
        used, at = used + len(items), start + _fixed_size(head) + len(names)
        header.values_start, header.values_stop = valued, valued + count
        for code in names[len(items) :]:
            value = values[valued]
            value.covariate, value.position = code & CODE, words[at]
            value.value = np.uint64(_read_wide(words, at + 1)).view(np.float64)
            valued, at = valued + 1, at + 3
    return used, valued


@short_kernel
def mark_matches(
    words: Words, starts: Starts, voter: np.uint64, codes: NDArray[np.bool_], out: NDArray[np.bool_]
) -> None:
    """Mark the ballots of this voter or, if that is 0, those that list one of the `codes`."""
    for number, start in enumerate(starts):
        head = words[start]
        if voter:
            at = start + 3 + 2 * (head & HAS_ID != 0)
            out[number] = head & HAS_VOTER != 0 and _read_wide(words, at) == voter
        else:
            for word in words[_names_at(words, start)]:
                out[number] |= codes[word & CODE]


@short_kernel
def mark_name_words(words: Words, out: NDArray[np.bool_]) -> None:
    start = 0
    while start < len(words):
        names = _names_at(words, start)
        for position in range(names.start, names.stop):
            out[position] = True
        start += _size(words, start)


@routine
def _fixed_size(head: int) -> int:
    wide = (head & HAS_ID != 0) + (head & HAS_VOTER != 0) + (head & HAS_WEIGHT != 0)
    return 3 + 2 * wide + (head & HAS_VALUES != 0) + (head & HAS_TRUTH != 0)


@routine
def _value_count(words: Words, start: int) -> int:
    head = words[start]
    at = start + _fixed_size(head) - 1 - (head & HAS_TRUTH != 0)
    return int(words[at] if head & HAS_VALUES else 0)


@routine
def _size(words: Words, start: int) -> int:
    head = words[start]
    fixed = _fixed_size(head)
    truth = words[start + fixed - 1] if head & HAS_TRUTH else 0
    return int(fixed + (head & LENGTH) + truth + VALUE_WORDS * _value_count(words, start))


@routine
def _names_at(words: Words, start: int) -> slice:
    """Where a ballot's name words are."""
    stop = start + _size(words, start) - (VALUE_WORDS - 1) * _value_count(words, start)
    return slice(start + _fixed_size(words[start]), stop)


@routine
def _is_sound(words: Words, start: int, known_names: int) -> bool:
    """Whether all that the models use as an index is within bounds, as they check none."""
    names, length = words[_names_at(words, start)], words[start] & LENGTH
    tied = False
    for position, word in enumerate(names):
        if word & CODE >= known_names or (word & TEAMMATE and not tied):
            return False
        tied = word & TIED_WITH_NEXT != 0
        if tied and position + 1 >= length:
            return False
    at, covariates = start + _fixed_size(words[start]) + len(names), 0
    for number in range(len(names) - _value_count(words, start), len(names)):
        is_next = not covariates or names[number] != names[number - 1]
        side, value = words[at], np.uint64(_read_wide(words, at + 1)).view(np.float64)
        if side >= length or names[side] & TEAMMATE or not np.isfinite(value):
            return False
        if not is_next and side <= words[at - 3]:
            return False
        at, covariates = at + 3, covariates + is_next
    return covariates <= MAX_COVARIATES


@routine
def _read_wide(words: Words, at: int) -> np.uint64:
    return np.uint64(words[at]) | np.uint64(words[at + 1]) << np.uint64(32)


@routine
def _write_wide(words: Words, at: int, value: np.uint64) -> int:
    words[at], words[at + 1] = value & np.uint64(2**32 - 1), value >> np.uint64(32)
    return at + 2


@routine
def _give_codes(cursor: Record, run: Arrivals, header: Record) -> None:
    for entry in run.entries[header.start : header.truth_stop]:
        if run.codes[entry.item] == NO_CODE:
            run.codes[entry.item] = cursor.names
            cursor.names += 1
    for value in run.values[header.values_start : header.values_stop]:
        if run.codes[-1 - value.covariate] == NO_CODE:
            run.codes[-1 - value.covariate] = cursor.names
            cursor.names += 1


@routine
def _write(words: Words, run: Arrivals, number: int) -> int:
    """A name without a code gets one that no name has, so its ballot equals no other."""
    header = run.headers[number]
    length, truth = header.stop - header.start, header.truth_stop - header.stop
    head = length | BELOW * header.below | DATED * header.dated
    at = _write_wide(words, 1, np.uint64(header.ts))
    if header.id:
        head, at = head | HAS_ID, _write_wide(words, at, header.id)
    if header.voter:
        head, at = head | HAS_VOTER, _write_wide(words, at, header.voter)
    if header.weight != 1:
        bits = np.float64(header.weight).view(np.uint64)
        head, at = head | HAS_WEIGHT, _write_wide(words, at, bits)
    values = run.values[header.values_start : header.values_stop]
    if len(values):
        head, words[at], at = head | HAS_VALUES, len(values), at + 1
    if truth:
        head, words[at], at = head | HAS_TRUTH, truth, at + 1
    words[0] = head
    for position, entry in enumerate(run.entries[header.start : header.truth_stop]):
        word = run.codes[entry.item] & CODE
        if position < length:
            word |= TIED_WITH_NEXT * (entry.end > position + 1) | HOME * (entry.item == header.home)
            word |= TEAMMATE * (header.teams and entry.teammate)
        words[at + position] = word
    name_at, at = at + length + truth, at + length + truth + len(values)
    for offset, value in enumerate(values):
        words[name_at + offset], words[at] = run.codes[-1 - value.covariate] & CODE, value.position
        at = _write_wide(words, at + 1, np.float64(value.value).view(np.uint64))
    return int(at)


@routine
def _same(first: Words, second: Words) -> bool:
    """Times count only if both senders gave one, as a record's own changes when it is resent."""
    same = first[0] | DATED == second[0] | DATED
    position, size = 1 if first[0] & second[0] & DATED else 3, _size(first, 0)
    while same and position < size:
        same, position = first[position] == second[position], position + 1
    return bool(same)


@routine
def _slot_of(journal: JournalArrays, key: np.uint64) -> int:
    """The slot of the index that holds this id, or else the empty one where it belongs."""
    index, mask = journal.slots, len(journal.slots) - 1
    slot, tag = np.int64(key & np.uint64(mask)), _tag(key)
    while index[slot]:
        entry = int(np.int64(index[slot]))
        if entry & ~_START == tag and _read_wide(journal.words, (entry & _START) + 2) == key:
            break
        slot = (slot + 1) & mask
    return int(slot)


@routine
def _tag(key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(60)) << _START_BITS)


@routine
def _enter(journal: JournalArrays, key: np.uint64, slot: int, size: int) -> None:
    """Count the ballot that has been written at the end, and index its id."""
    words, cursor = journal.words, journal.cursor[0]
    if key:
        journal.slots[slot] = _tag(key) | cursor.end + 1
        cursor.ids += 1
        cursor.recent += 1
    cursor.end += size
    cursor.ballots += 1
    while cursor.recent > cursor.window >= 0:
        cursor.recent -= words[cursor.horizon] & HAS_ID != 0
        cursor.horizon += _size(words, cursor.horizon)


@routine
def _is_among(voter: np.uint64, voters: NDArray[np.uint64]) -> bool:
    low, high = 0, len(voters)
    while low < high:
        middle = (low + high) // 2
        if voters[middle] == voter:
            return True
        low, high = (middle + 1, high) if voters[middle] < voter else (low, middle)
    return False
