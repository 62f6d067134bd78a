"""Numbers, ranks and yes-or-no cells."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.text import LONGEST_NAME

# 3rd, 3., =3, T3, P3, #3, "3rd choice", "Rank 3"
_PLACE = re.compile(
    r"(?:rank|choice|[#=tp]|t-)? ?([0-9]{1,6})(?:st|nd|rd|th|[.=º°])?(?: choice| place)?",
    re.IGNORECASE,
)
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

# For each decimal mark, these remove the thousands marks and respell the rest for `float`.
# A question mark makes it fail on what it must not accept.
_THOUSANDS = {
    decimal: re.compile(rf"(?<=\d)(?<!\b0)(?<!\d{{4}})[{mark}'’ ](?=\d{{3}}\b)")
    for decimal, mark in (("point", ","), ("comma", "."))
}
_SIGNS = {"point": str.maketrans("−–_", "--?"), "comma": str.maketrans("−–_,.", "--?.?")}


def to_number(cell: str, decimal: str = "point") -> float | None:
    if len(cell) > LONGEST_NAME:
        return None
    try:
        number = float(
            _THOUSANDS[decimal].sub("", normalize("NFKC", cell)).translate(_SIGNS[decimal])
        )
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_number(cell: str) -> bool:
    return any(to_number(cell, decimal) is not None for decimal in _SIGNS)


@lru_cache(maxsize=4096)
def to_score(cell: str) -> float | None:
    """Small numbers have no thousands, so either mark is a decimal one. True is 1."""
    return TRUTH.get(cell.lower(), to_number(cell.replace(",", ".")))


@lru_cache(maxsize=4096)
def to_rank(cell: str) -> float | None:
    if place := _PLACE.fullmatch(cell):
        return int(place[1])
    word = cell.lower().removesuffix(" choice").removesuffix(" place")
    if word in ORDINALS:
        return ORDINALS.index(word) + 1
    return None if word in TRUTH else to_score(cell)


def find_decimal(cells: Iterable[tuple[int, str]], *, comma_separated: bool) -> str:
    """The decimal mark of a file, from (line, cell) samples. 1,234 alone does not tell."""
    votes = dict.fromkeys(_SIGNS, 0)
    unclear = None
    for line, cell in cells:
        point, comma = to_number(cell, "point"), to_number(cell, "comma")
        if (point is None) != (comma is None):
            votes["comma" if point is None else "point"] += 1
        elif point != comma and ("," in cell or not comma_separated):
            unclear = unclear or (line, cell)
    if unclear and votes["point"] == votes["comma"]:
        raise UsageError(
            f"line {unclear[0]}: {quoted(unclear[1])} may hold a decimal mark or a thousands mark; "
            "pass --decimal point or --decimal comma"
        )
    return max(votes, key=votes.__getitem__)
