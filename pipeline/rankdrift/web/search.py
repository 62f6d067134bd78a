"""Finds a part of a name among many, whatever its case and accents."""

import unicodedata
from collections.abc import Iterable

import numpy as np

_END = b"\xff"  # No UTF-8 text has this byte, so no match can span two names.
# Unicode has no decomposition for these letters, but people type them without their strokes.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}
)


def search_text(names: Iterable[str]) -> bytes:
    """The names as `matches` reads them. Two such texts may be joined."""
    return _END.join([*map(_folded, names), b""])


def matches(text: bytes, part: str) -> list[int]:
    """The positions of the names that hold this part."""
    array, wanted = np.frombuffer(text, np.uint8), _folded(part)
    ends = np.flatnonzero(array == _END[0])
    # It is compared from its end, because many names begin alike.
    stops = np.flatnonzero(array == wanted[-1]) if wanted else ends
    for back, byte in enumerate(reversed(wanted[:-1]), 1):
        if not len(stops):
            break
        stops = stops[array.take(stops - back, mode="wrap") == byte]
    positions = ends.searchsorted(stops)
    found: list[int] = positions[np.diff(positions, prepend=-1) > 0].tolist()
    return found


def _folded(text: str) -> bytes:
    if text.isascii():
        return text.lower().encode()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return "".join([letter for letter in letters if not unicodedata.combining(letter)]).encode()
