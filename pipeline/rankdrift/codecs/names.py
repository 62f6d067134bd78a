"""Turns many rankings into entries without making a Python object of each item they list.

Decoding the items with msgspec instead costs the worker about a quarter more CPU for ballots of ten
items. The kernels only split text that msgspec has found to be valid JSON, and number each distinct
spelling of an item, such as `1` or `"1"`. msgspec then decodes each spelling once.

A ranking that may break a rule is marked `faulty`, and `BallotMessage.check` gives the verdict.
"""

import secrets
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankdrift.codecs import columns
from rankdrift.messages.inputs import ItemId
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.runs import ENTRY, Records
from rankdrift.settings.limits import Limits

Bytes = Any  # kernels read bytes as arrays
Integers = NDArray[np.int64]
Codes = NDArray[np.int32]

NULL = msgspec.Raw(b"null")

_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE, _BRACE, _SPACE, _END = b'"\\,[]{ \0'
_UNUSABLE = -1
# This is random so that no input can cause collisions on purpose. No result depends on it.
_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)

_decode_ids = msgspec.json.Decoder(list[ItemId]).decode
_decode_id = msgspec.json.Decoder(ItemId).decode
unsigned = np.uint64  # An unsigned index spares numba its test for a negative one.


class Rankings(NamedTuple):
    """Ranking r has the entries edges[r]:edges[r + 1]. Those of group g index `ids[g]`."""

    entries: Records
    edges: Integers
    tied: NDArray[np.bool_]
    faulty: NDArray[np.bool_]
    ids: list[list[str]]


def read_rankings(texts: list[msgspec.Raw], group_edges: Integers, limits: Limits) -> Rankings:
    """Each text is one valid JSON value. Group g is texts[group_edges[g]:group_edges[g + 1]]."""
    tied, faulty = np.zeros((2, len(texts)), np.bool_)
    edges = np.zeros(len(texts) + 1, np.int64)
    text = b"\0".join([*texts, b""])
    entries, spellings, stops = _split(text, _MULTIPLIER, edges, tied, faulty)
    spelled = _read_spellings(spellings.tobytes(), stops, limits)

    # "1" and 1 are one item, and tied items go in the order of their ids.
    ids = [*filter(None, dict.fromkeys(spelled))]
    if tied.any():
        ids.sort()
    code_of: dict[str | None, int] = {None: _UNUSABLE, **dict(zip(ids, count(), strict=False))}
    codes = np.fromiter(map(code_of.__getitem__, spelled), np.int32, len(spelled))
    faulty |= np.diff(edges) > limits.max_ballot_items
    used, used_edges = _renumber(entries, edges, faulty, group_edges, codes)
    named, ends = list(map(ids.__getitem__, used.tolist())), used_edges.tolist()
    return Rankings(
        entries, edges, tied, faulty, [*map(named.__getitem__, map(slice, ends, ends[1:]))]
    )


def _read_spellings(array: bytes, stops: Codes, limits: Limits) -> list[str | None]:
    """The id that each value of a JSON array stands for, or None."""
    unusable: set[int] = set()
    try:
        values = _decode_ids(array)
    except ValueError:
        texts = [array[start + 1 : stop] for start, stop in pairwise(stops.tolist())]
        values = columns.each(_decode_id, texts, "", unusable)
    ids = columns.ids(values, limits, unusable)
    for index in unusable:
        ids[index] = None
    return ids


class _Spellings(NamedTuple):
    """Spelling s is array[stops[s] + 1 : stops[s + 1]]. `slots` is a hash table of s + 1."""

    array: NDArray[np.uint8]
    stops: Codes
    slots: Codes
    multiplier: np.uint64
    shift: np.uint64


@kernel
def _split(
    text: Bytes, multiplier: np.uint64, edges: Integers, tied: Any, faulty: Any
) -> tuple[Records, NDArray[np.uint8], Codes]:
    """Entries that hold spellings, those as a JSON array, and the offsets of its separators."""
    most = len(tied)
    for at in range(len(text)):
        most += text[at] == _COMMA
    bits = 2
    while 1 << bits < 2 * most:
        bits += 1
    array, stops = np.empty(len(text) + 2, np.uint8), np.empty(most + 1, np.int32)
    spellings = _Spellings(
        array, stops, np.zeros(1 << bits, np.int32), multiplier, unsigned(64 - bits)
    )
    entries = np.empty(most, ENTRY)
    stops[0] = 0
    found = _scan(text, spellings, entries, edges, tied, faulty)
    last = max(stops[found], 1)
    array[0], array[last] = _OPEN, _CLOSE
    return entries, array[: last + 1], stops[: found + 1]


@routine
def _scan(
    text: Bytes, spellings: _Spellings, entries: Records, edges: Integers, tied: Any, faulty: Any
) -> int:
    """Returns the number of spellings. A ranking of the wrong shape gets no entries."""
    at = listed = found = 0
    for ranking in range(len(tied)):
        first = tie_start = listed
        depth, sound = 0, text[unsigned(at)] == _OPEN
        while text[unsigned(at)] != _END:
            byte = text[unsigned(at)]
            if not sound or byte == _COMMA or byte <= _SPACE:
                at += 1
            elif byte == _OPEN or byte == _BRACE:  # noqa: SIM109 (`in` compiles to a loop)
                at, depth, tie_start = at + 1, depth + 1, listed
                sound = byte == _OPEN and depth <= 2
            elif byte == _CLOSE:
                at, depth = at + 1, depth - 1
                sound = listed > tie_start
                for entry in entries[tie_start : listed if depth else tie_start]:
                    entry.end = listed - first
                tied[ranking] |= depth and listed > tie_start + 1
            else:
                spelling, at = _look_up(text, at, spellings, found)
                found += spelling == found
                entry = entries[unsigned(listed)]
                listed += 1
                entry.item, entry.end = spelling, listed - first
        at, listed = at + 1, listed if sound else first
        edges[ranking + 1], faulty[ranking] = listed, not sound
    return found


@routine
def _scalar_end(text: Bytes, start: int, multiplier: np.uint64) -> tuple[int, np.uint64]:
    """Where the string, number or literal at `start` ends, and its hash."""
    at, digest = start, unsigned(0)
    if text[unsigned(start)] != _QUOTE:
        while text[at] != _COMMA and text[at] != _CLOSE and text[at] > _SPACE:
            at, digest = at + 1, (digest + text[at]) * multiplier
        return at, digest
    at += 1
    while text[unsigned(at)] != _QUOTE:
        if text[unsigned(at)] == _BACKSLASH:
            at += 1
        at, digest = at + 1, (digest + text[unsigned(at)]) * multiplier
    return at + 1, digest


@routine
def _look_up(text: Bytes, start: int, spellings: _Spellings, found: int) -> tuple[int, int]:
    """The number of the scalar at `start`, which is `found` if new, and its end."""
    array, stops, slots, multiplier, shift = spellings
    stop, digest = _scalar_end(text, start, multiplier)
    slot, length = unsigned(digest >> shift), stop - start
    while slots[slot]:
        number = slots[slot]
        known = stops[unsigned(number - 1)] + 1
        if stops[unsigned(number)] - known == length:
            same = 0
            while same < length and array[unsigned(known + same)] == text[unsigned(start + same)]:
                same += 1
            if same == length:
                return number - 1, stop
        slot = (slot + unsigned(1)) & unsigned(len(slots) - 1)
    separator = stops[found]
    array[separator] = _COMMA
    for at in range(length):
        array[separator + 1 + at] = text[start + at]
    stops[found + 1], slots[slot] = separator + 1 + length, found + 1
    return found, stop


@kernel
def _renumber(
    entries: Records, edges: Integers, faulty: Any, group_edges: Integers, codes: Codes
) -> tuple[Codes, Integers]:
    """Number each group's items from 0, sort ties, and mark a ranking that repeats an item.

    Returns the codes of the items in those numbers' order, and where each group's begin.
    """
    used, used_edges = np.empty(len(entries), np.int32), np.zeros(len(group_edges), np.int64)
    place_in_used, last_ranking = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
    for code in range(len(codes)):
        place_in_used[code] = last_ranking[code] = -1
    total = 0
    for group in range(len(group_edges) - 1):
        first = total
        for ranking in range(group_edges[group], group_edges[group + 1]):
            listed = entries[edges[ranking] : edges[ranking + 1]]
            if faulty[ranking] or not _recode(listed, codes):
                faulty[ranking] = True
                continue
            for entry in listed:
                item = unsigned(entry.item)
                faulty[ranking] |= last_ranking[item] == ranking
                last_ranking[item] = ranking
                if place_in_used[item] < first:
                    place_in_used[item], used[total] = total, item
                    total += 1
                entry.item = place_in_used[item] - first
        used_edges[group + 1] = total
    return used[:total], used_edges


@routine
def _recode(ranking: Records, codes: Codes) -> bool:
    """Replace a ranking's spellings with their codes, and sort its ties. False if one has none."""
    usable, tie_start = True, 0
    for position, entry in enumerate(ranking):
        entry.item = codes[unsigned(entry.item)]
        usable &= entry.item != _UNUSABLE
        if entry.end == position + 1:
            if position > tie_start:
                _sort(ranking[tie_start : position + 1])
            tie_start = position + 1
    return usable


@routine
def _sort(tie: Records) -> None:
    """A Shell sort, because numba takes seconds to compile NumPy's sort."""
    gap = len(tie)
    while gap > 1:
        gap = (gap + 1) // 3 | 1
        for position in range(gap, len(tie)):
            item, at = tie[position].item, position
            while at >= gap and tie[at - gap].item > item:
                tie[at].item, at = tie[at - gap].item, at - gap
            tie[at].item = item
