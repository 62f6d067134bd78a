"""Decoding one field of many records at once.

Each function returns its column, and adds to `doubtful` the index of every value that may break a
rule. It leaves the verdict, and its words, to `checks`.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import repeat
from operator import attrgetter, sub
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rankdrift.codecs.checks import MAX_DEPTH
from rankdrift.messages.inputs import MAX_WEIGHT, MIN_WEIGHT
from rankdrift.messages.records import Record
from rankdrift.messages.times import EARLIEST_MS, EPOCH, LATEST_MS, to_milliseconds
from rankdrift.models.runs import NO_TIME

T = TypeVar("T")

Time = Annotated[datetime, Meta(tz=True)] | float | None
"""A `ts` that msgspec has parsed, as `times` takes it."""

IN_SECONDS = "ts_in_seconds"
"""The name of the count from `count_seconds`."""
IN_SECONDS_ADVICE = (
    "`ts` falls in the first weeks of 1970, so it looks like epoch seconds; it must be epoch "
    "milliseconds or RFC 3339"
)

_MOST_CHARACTER_BYTES = 4


def each(
    convert: Callable[[Any], T], values: Iterable[Any], blank: T, doubtful: set[int]
) -> list[T]:
    """As `map`, with `blank` for each value that `convert` refuses."""
    column: list[T] = []
    remaining = iter(values)
    while True:
        try:
            column.extend(map(convert, remaining))
        except (ValueError, TypeError, RecursionError):
            doubtful.add(len(column))
            column.append(blank)
        else:
            return column


def screened_values(records: list[Record], most_bytes: int, doubtful: set[int]) -> list[bytes]:
    """Doubt the values that are not UTF-8, or have brackets enough to be too deep.

    One that is too large is blanked, so that nothing parses it.
    """
    values = [record.value or b"" for record in records]
    if (longest := max(map(len, values), default=0)) > most_bytes:
        values = [b"" if len(value) > most_bytes else value for value in values]
    if not all(map(bytes.isascii, values)):
        each(bytes.decode, values, "", doubtful)
    if longest > 2 * MAX_DEPTH:
        doubtful.update(
            index
            for index, value in enumerate(values)
            if len(value) > 2 * MAX_DEPTH and value.count(b"[") + value.count(b"{") > MAX_DEPTH
        )
    return values


def ids(values: list[Any], most_bytes: int, doubtful: set[int]) -> list[Any]:
    """Strings and integers as text. None stays None."""
    try:
        "".join(values)
    except TypeError:
        values = [value if value is None else str(value) for value in values]
        present = [value for value in values if value is not None]
    else:
        present = values
    safe = most_bytes // _MOST_CHARACTER_BYTES
    if not all(present) or max(map(len, present), default=0) > safe:
        doubtful.update(
            index
            for index, text in enumerate(values)
            if text is not None and not 0 < len(text.encode()) <= most_bytes
        )
    return values


def weights(values: list[float | None], doubtful: set[int]) -> NDArray[np.float64] | float:
    if values.count(None) == len(values):
        return 1.0
    column = np.array([1.0 if weight is None else weight for weight in values])
    doubtful.update(np.flatnonzero((column < MIN_WEIGHT) | (column > MAX_WEIGHT)).tolist())
    return column


def times(values: list[Any], records: list[Record], doubtful: set[int]) -> NDArray[np.int64]:
    """Datetimes and numbers as epoch milliseconds. None becomes the record's time, or NO_TIME."""
    stamps = _record_times(records) if not all(values) else None
    if stamps is not None and values.count(None) == len(values):
        return stamps
    try:
        column = _milliseconds(values)
    except TypeError:
        column = np.array([to_milliseconds(v) if type(v) is datetime else v for v in values], float)
    outside = (column < EARLIEST_MS) | (column > LATEST_MS)
    doubtful.update(np.flatnonzero(outside).tolist())
    given = np.where(outside | np.isnan(column), NO_TIME, column).astype(np.int64)
    return given if stamps is None else np.where(np.isnan(column), stamps, given)


def count_seconds(times: NDArray[np.int64]) -> int:
    """How many times would be in the years 2001 to 2100 as seconds."""
    return int(np.count_nonzero((times >= 1_000_000_000) & (times < 4_100_000_000)))


def _record_times(records: list[Record]) -> NDArray[np.int64]:
    listed = [record.timestamp for record in records]
    try:
        stamps = np.fromiter(listed, np.int64, len(listed))
    except TypeError:
        stamps = np.array([NO_TIME if stamp is None else stamp for stamp in listed], np.int64)
    return np.where((stamps >= 0) & (stamps <= LATEST_MS), stamps, NO_TIME)


def _milliseconds(dates: list[datetime]) -> NDArray[np.float64]:
    """Exact, as no date nears 2⁵³ of them. Dividing each timedelta would cost twice as much."""
    spans = list(map(sub, dates, repeat(EPOCH)))
    days, seconds, microseconds = (
        np.fromiter(map(attrgetter(part), spans), np.int64, len(spans))
        for part in ("days", "seconds", "microseconds")
    )
    return np.asarray((days * 86_400 + seconds) * 1000 + microseconds // 1000, np.float64)
