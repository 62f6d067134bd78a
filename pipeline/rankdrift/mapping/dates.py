"""Times as epoch milliseconds. Without a zone they are UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from dateutil import parser

from rankdrift.messages.times import parse_time, to_milliseconds

_DAY_MS = 86_400_000
# Each unit has its length and its zero in milliseconds, and then the range of numbers that are
# taken to be in it, which is about the years 1973 to 2100.
_UNITS = {
    "s": (1000, 0, 1e8, 4.2e9),
    "ms": (1, 0, 1e11, 4.2e12),
    "us": (1e-3, 0, 1e14, 4.2e15),
    "ns": (1e-6, 0, 1e17, 4.2e18),
    "excel": (_DAY_MS, -25_569 * _DAY_MS, 26_000, 73_000),
}

_NUMBER = re.compile(r"(?!\d{8}$)\d+([.,]\d+)?")
DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_TWO_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)


def to_time(cell: str, time_format: str | None) -> int | None:
    """`time_format` is dmy, mdy, a unit, or a `strptime` pattern."""
    try:
        if len(cell) == 10 and cell.isdecimal() and not time_format and cell[0] in "123":
            return int(cell) * 1000  # Epoch seconds are common, and are kept cheap.
        if time_format and "%" in time_format:
            time = datetime.strptime(cell, time_format)
        elif time_format in _UNITS or _NUMBER.fullmatch(cell):
            return _from_number(float(cell.replace(",", ".")), time_format)
        else:
            time = _from_text(cell, time_format)
        return parse_time(to_milliseconds(time if time.tzinfo else time.replace(tzinfo=UTC)))
    except (ValueError, ArithmeticError, re.error):
        return None


def is_time(cell: str) -> bool:
    return any(to_time(cell, order) is not None for order in ("dmy", "mdy"))


def _from_number(number: float, named: str | None) -> int:
    for unit, (size, zero, low, high) in _UNITS.items():
        if unit == named or (named not in _UNITS and low <= number <= high):
            return parse_time(round(number * size) + zero)
    raise ValueError("no unit makes it a likely date")


def _from_text(cell: str, day_order: str | None) -> datetime:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        return _as_people_write(cell[:100], day_order)


@lru_cache(maxsize=1024)
def _as_people_write(cell: str, day_order: str | None) -> datetime:
    date = DAY_AND_MONTH.search(cell)
    # dateutil reads GMT+1 as POSIX does, an hour behind; people mean an hour ahead.
    cell = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", cell)
    time, again = (
        parser.parse(cell, default=day, tzinfos=_zone, dayfirst=bool(date) and day_order == "dmy")
        for day in _TWO_DEFAULTS
    )
    # It fills in what is missing, and swaps day and month where the given order fails.
    if time != again or (date and time.day != int(date[1 if day_order == "dmy" else 3])):
        raise ValueError("incomplete, or in another order")
    if date and day_order is None:
        raise ValueError("the day or the month may come first")
    return datetime.combine(time.date(), time.timetz())


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:
        raise ValueError("abbreviations such as CST name several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))
