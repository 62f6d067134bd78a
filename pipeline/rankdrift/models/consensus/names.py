"""Finds items' rows straight from a ballot's JSON text.

Making a Python string of each item, and looking it up, costs more than learning the ballot does.
This reads only the plain case: distinct live items, without ties or escapes. Whatever it declines
is decoded and validated in the ordinary way.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rankdrift.models._compile import entry_point, routine, short_kernel
from rankdrift.models.consensus.layout import Bytes, Rows

Names = NDArray[np.uint8]
Slots = NDArray[np.int32]

# names[row] is a name's length, a mark for spotting repeats, and its UTF-8. Longer names are left
# out. slots is a hash table of row + 1.
_LENGTH, _MARK, _TEXT, _WIDTH = 0, 1, 2, 64
_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE, _SPACE, _ZERO, _NINE = b'"\\,[] 09'


class NameIndex:
    """Follows a catalogue's `ids`. It is derived from them, and never stored."""

    __slots__ = ("_free", "find", "names", "slots")

    def __init__(self, ids: list[str]) -> None:
        self.find = _finder()
        """(names, slots, JSON text, rows) -> how many rows it wrote, or 0 if it declines."""
        self._rebuild(ids)

    def note(self, ids: list[str], row: int) -> None:
        """Follow a new item. The slot of one that it replaces goes stale, and matches nothing."""
        if self._free and row < len(self.names):
            self._free -= 1
            _insert(self.names, self.slots, row, _utf8(ids[row]))
        else:
            self._rebuild(ids)

    def _rebuild(self, ids: list[str]) -> None:
        rows = max(len(ids) * 3 // 2, 12)
        self.names = np.zeros((rows, _WIDTH), np.uint8)
        self.slots = np.zeros(2 << rows.bit_length(), np.int32)
        self._free = rows - len(ids)
        for row, item in enumerate(ids):
            _insert(self.names, self.slots, row, _utf8(item))


def _utf8(item: str) -> bytes:
    return item.encode(errors="surrogatepass")


@cache
def _finder() -> Callable[[Names, Slots, Bytes, Rows], int]:
    example = np.zeros((1, 1), np.uint8), np.zeros(1, np.int32), b"", np.zeros(1, np.int64)
    finder: Callable[[Names, Slots, Bytes, Rows], int] = entry_point(_find_rows, *example)
    return finder


@routine
def _first_slot(slots: Slots, text: Bytes, start: int, end: int) -> int:
    code = 0
    for at in range(start, end):
        code = (code ^ text[at]) * 0x1000193 & 0xFFFFFFFF
    return (code ^ code >> 15) & (len(slots) - 1)


@short_kernel
def _insert(names: Names, slots: Slots, row: int, text: Bytes) -> None:
    names[row, _LENGTH] = 0
    if 0 < len(text) <= _WIDTH - _TEXT:
        names[row, _LENGTH] = len(text)
        for at in range(len(text)):
            names[row, _TEXT + at] = text[at]
        slot = _first_slot(slots, text, 0, len(text))
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = row + 1


@routine
def _row_of(names: Names, slots: Slots, text: Bytes, start: int, end: int) -> int:
    slot = _first_slot(slots, text, start, end)
    while slots[slot] and end > start:
        row, at = int(slots[slot]) - 1, start
        if names[row, _LENGTH] == end - start:
            while at < end and names[row, _TEXT + at - start] == text[at]:
                at += 1
            if at == end:
                return row
        slot = (slot + 1) & (len(slots) - 1)
    return -1


@short_kernel
def _find_rows(names: Names, slots: Slots, text: Bytes, rows: Rows) -> int:
    """`text` must be one valid JSON value."""
    count, at, last = 0, 1, len(text) - 1
    plain = last > 0 and text[0] == _OPEN and text[last] == _CLOSE
    while plain and at < last:
        if text[at] == _COMMA or text[at] <= _SPACE:
            at += 1
            continue
        start = end = at + (text[at] == _QUOTE)
        if text[at] == _QUOTE:
            while end < last and text[end] != _QUOTE and text[end] != _BACKSLASH:
                end += 1
            plain, at = text[end] == _QUOTE, end + 1
        else:
            # What follows the digits of 1.5 or 1e3 is no item, and is declined in its turn.
            while _ZERO <= text[end] <= _NINE:
                end += 1
            at = end
        row = _row_of(names, slots, text, start, end)
        plain = plain and row >= 0 and count < len(rows) and not names[row, _MARK]
        if plain:
            names[row, _MARK], rows[count] = 1, row
            count += 1
    for position in range(count):
        names[rows[position], _MARK] = 0
    return count if plain else 0
