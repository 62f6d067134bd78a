"""Numbers, ranks, durations and yes-or-no cells."""

import math
import re
from functools import lru_cache
from unicodedata import normalize

from rankdrift.mapping.text import LONGEST_NAME

# 3rd, 3., 3e, =3, T3, P3, #3, 3*, "3rd choice", "Rank 3"
_PLACE = re.compile(
    r"(?:rank|choice|[#=tp]|t-)? ?([0-9]{1,6})(?:st|nd|rd|th|er?|[.=º°*])?"
    r"(?: choice| place| preference| wahl| platz)?",
    re.IGNORECASE,
)
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
MARKS = {
    **TRUTH,
    **dict.fromkeys(["t", "y", "x", "✓", "ja", "oui", "sí", "si", "wahr", "vrai"], 1.0),
    **dict.fromkeys(["f", "n", "nein", "nee", "nej", "non", "falsch", "faux"], 0.0),
}
OUTCOMES = {
    **MARKS,
    **dict.fromkeys(["w", "win", "won", "winner", "victory", "best", "most"], 1.0),
    **dict.fromkeys(["d", "draw", "drew", "drawn", "tie", "tied"], 0.5),
    **dict.fromkeys(["l", "loss", "lose", "lost", "loser", "defeat"], 0.0),
    **dict.fromkeys(["worst", "least"], -1.0),
}

_SECONDS = r"(\d{1,6}(?:[.,]\d{1,9})?)"
_CLOCK = re.compile(rf"(?:(\d{{1,4}}) days?,? )?(?:(\d{{1,4}}):)?(\d{{1,4}}):{_SECONDS}")
_UNITS = re.compile(
    rf"(?:(\d{{1,4}})d ?)?(?:(\d{{1,4}})h ?)?(?:(\d{{1,4}})(?:min|m|') ?)?(?:{_SECONDS} ?(?:s|\"))?"
)
# The usual words of rating scales. Only their order matters.
_STRENGTHS = {"extremely": 4, "strongly": 3, "very": 3, "somewhat": 1, "slightly": 0.5}
_LEVELS = {"excellent": 4, "terrible": -4}
_SCALE = re.compile(
    rf"(?:({'|'.join(_STRENGTHS)}) )?(?:(agree|good|satisfied|likely|important)"
    r"|(disagree|poor|bad|(?:dis|un)satisfied|unlikely|unimportant))"
    r"|(excellent|terrible|neutral|fair|average|ok|okay|neither \w+ nor \w+)"
)
# A percent sign, or what results add to a time: a personal best, a record, or a qualification.
_FOOTNOTE = re.compile(r"(?<=\d) ?([%*]|[PS]B|[WNOC]R|[Qq])$")
_WORDED = re.compile(r"(\d{1,3}(?:[.,]\d)?)(?: ?[-–=:(] ?[^\W\d].*| (?:stars?|points?|pts))")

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


@lru_cache(maxsize=4096)
def to_value(cell: str, decimal: str = "point") -> float | None:
    """A score, a place, a duration in seconds, or a rating such as `4 - Good` or `Agree`."""
    cell = _FOOTNOTE.sub("", cell)
    if (number := to_number(cell, decimal)) is not None:
        return number
    if (seconds := to_duration(cell)) is not None:
        return seconds
    if worded := _WORDED.fullmatch(cell):
        return to_score(worded[1])
    if scale := _SCALE.fullmatch(cell.lower()):
        strength = _STRENGTHS.get(scale[1], 2)
        return strength if scale[2] else -strength if scale[3] else _LEVELS.get(scale[4], 0)
    if cell.startswith(("★", "⭐")):
        return cell.count(cell[0])
    number = to_score("0.5" if cell == "1/2" else cell.replace("½", ".5"))
    return to_rank(cell) if number is None else number


def to_duration(cell: str) -> float | None:
    """The seconds of `20:44`, `1:34:01.9` or `1h 34m 2s`."""
    cell = _FOOTNOTE.sub("", cell).lstrip("+ ")
    found = _CLOCK.fullmatch(cell) or _UNITS.fullmatch(cell)
    if not (found and cell):
        return None
    days, hours, minutes, seconds = (to_score(part or "0") or 0 for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def to_outcome(cell: str) -> float | None:
    """How an item did, by a word or a mark: 1 for a win or the best, and 0.5 for a draw."""
    return OUTCOMES.get(cell.lower(), to_value(cell))
