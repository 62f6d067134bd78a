"""Numbers and ranks as people write them."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.files.problems import BadRowError, quoted

# 3rd, 3., =3, T3, P3, #3, "3rd choice", "Rank 3"
_PLACE = re.compile(
    r"(?:rank|choice|[#=tp]|t-)? ?([0-9]{1,6})(?:st|nd|rd|th|[.=º°])?(?: choice| place)?",
    re.IGNORECASE,
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_PLAIN = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]+)?").fullmatch
_SIGNS = str.maketrans({"−": "-", "–": "-"})


def _notation(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}'’ ]\d{{3}})+|\d+"
    return re.compile(
        rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII
    )


_NOTATIONS = {"point": _notation(".", ","), "comma": _notation(",", ".")}
_TO_PYTHON = {
    "point": str.maketrans("", "", ",'’ "),
    "comma": str.maketrans(",", ".", ".'’ "),
}


def to_number(cell: str, decimal: str) -> float | None:
    if decimal == "point" and _PLAIN(cell):
        return float(cell)
    text = cell if cell.isascii() else normalize("NFKC", cell).translate(_SIGNS)
    if not _NOTATIONS[decimal].fullmatch(text):
        return None
    number = float(text.translate(_TO_PYTHON[decimal]))
    return number if math.isfinite(number) else None


def is_number(cell: str) -> bool:
    return any(to_number(cell, decimal) is not None for decimal in _NOTATIONS)


def read_number(cell: str, decimal: str, column: str) -> float:
    number = to_number(cell, decimal)
    if number is None:
        hint = f", with a decimal {decimal} (see --decimal)" if is_number(cell) else ""
        raise BadRowError("not a number", f"{quoted(cell)} in column {quoted(column)}{hint}")
    return number


@lru_cache(maxsize=4096)
def to_rank(cell: str) -> float | None:
    """A rank has no thousands, so either mark is a decimal one: tied ranks can be 2.5 or 2,5."""
    if place := _PLACE.fullmatch(cell):
        return int(place[1])
    word = cell.lower().removesuffix(" choice").removesuffix(" place")
    if word in _ORDINALS:
        return _ORDINALS.index(word) + 1
    return to_number(cell.replace(",", "."), "point")


def find_decimal(cells: Iterable[tuple[int, str]], *, comma_separated: bool) -> str:
    """The decimal mark of a file, from (line, cell) samples. 1,234 alone does not tell."""
    votes = dict.fromkeys(_NOTATIONS, 0)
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
