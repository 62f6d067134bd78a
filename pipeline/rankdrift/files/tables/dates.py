"""Dates and times as people write them, to epoch milliseconds. Without a zone they are UTC."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from unicodedata import normalize

from dateutil import parser

from rankdrift.errors import UsageError
from rankdrift.files.problems import BadRowError, quoted
from rankdrift.files.tables.numbers import to_number
from rankdrift.messages.times import parse_time, to_milliseconds

_DAY_MS = 86_400_000
# Milliseconds per unit, and the unit's zero in epoch milliseconds.
_UNITS = {"s": (1000, 0), "ms": (1, 0), "excel": (_DAY_MS, -25_569 * _DAY_MS)}
# Where a bare number can only be one of them: roughly the years 1973 to 2100.
_PLAUSIBLE = {"excel": (26_000, 73_000), "s": (1e8, 4.2e9), "ms": (1e11, 4.2e12)}
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)", re.ASCII)
_TWO_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def time_reader(cells: Iterable[tuple[int, str]], time_format: str | None) -> Callable[[str], int]:
    """A reader for a column, given (line, cell) samples. It raises `BadRowError`."""
    if time_format and time_format not in ("dmy", "mdy", *_UNITS) and "%" not in time_format:
        raise UsageError(
            "--time-format takes dmy, mdy, s, ms, excel, or a pattern such as %d.%m.%Y"
        )
    chosen = time_format or _find_day_order(cells)

    @lru_cache(maxsize=1024)
    def read(cell: str) -> int:
        try:
            return _milliseconds(cell, chosen)
        except (ValueError, ArithmeticError, re.error):
            raise BadRowError("not a date", f"{quoted(cell)} (see --time-format)") from None

    return read


def is_time(cell: str) -> bool:
    for day_order in ("dmy", "mdy"):
        with suppress(ValueError, ArithmeticError):
            _milliseconds(cell, day_order)
            return True
    return False


def _find_day_order(cells: Iterable[tuple[int, str]]) -> str | None:
    orders, unclear = set(), None
    for line, cell in cells:
        if not (date := _YEAR_LAST.search(cell)):
            continue
        first, second = int(date[1]), int(date[3])
        if date[2] == "-" and len(date[4]) == 2:
            raise UsageError(
                f"line {line}: the year of {quoted(cell)} may come first or last; "
                "pass --time-format dmy, mdy or a pattern such as %y-%m-%d"
            )
        if second > 12 >= first:
            orders.add("mdy")
        elif first > 12 >= second or date[2] == ".":
            orders.add("dmy")
        unclear = unclear or (line, cell)
    if unclear and len(orders) != 1:
        raise UsageError(
            f"line {unclear[0]}: in dates such as {quoted(unclear[1])} the day or the month may "
            "come first; pass --time-format dmy or --time-format mdy"
        )
    return orders.pop() if orders else None


def _milliseconds(cell: str, time_format: str | None) -> int:
    cell = normalize("NFKC", cell)
    if time_format and "%" in time_format:
        time = datetime.strptime(cell, time_format)
    elif time_format in _UNITS or re.fullmatch(r"(?!\d{8}$)\d+([.,]\d+)?", cell):
        return _from_number(cell, time_format)
    else:
        time = _from_text(cell, time_format)
    return parse_time(to_milliseconds(time if time.tzinfo else time.replace(tzinfo=UTC)))


def _from_number(cell: str, unit: str | None) -> int:
    number = to_number(cell.replace(",", "."), "point")
    if number is None:
        raise ValueError("no number")
    if unit not in _UNITS:
        unit = next((u for u, (low, high) in _PLAUSIBLE.items() if low <= number <= high), None)
    if unit is None:
        raise ValueError("no unit")
    size, zero = _UNITS[unit]
    return parse_time(round(number * size) + zero)


def _from_text(cell: str, day_order: str | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    if len(cell) > 100:
        raise ValueError("too long")
    if date := _YEAR_LAST.search(cell):
        if day_order is None:
            raise ValueError("day or month first")
        # Rewritten, because dateutil swaps day and month when the order it was given fails.
        day, month = (date[1], date[3]) if day_order == "dmy" else (date[3], date[1])
        year = "%Y" if len(date[4]) == 4 else "%y"
        iso = datetime.strptime(f"{date[4]} {month} {day}", f"{year} %m %d").date().isoformat()
        cell = cell.replace(date[0], iso, 1)
    # dateutil reads GMT+1 as POSIX does, an hour behind; people mean an hour ahead.
    cell = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", cell)
    time, again = (parser.parse(cell, default=day, tzinfos=_zone) for day in _TWO_DEFAULTS)
    if time != again:
        raise ValueError("the year, month or day is missing")
    return datetime.combine(time.date(), time.timetz())


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:
        raise ValueError("abbreviations such as CST name several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))
