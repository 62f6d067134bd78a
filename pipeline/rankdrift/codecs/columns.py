"""Decodes one field of many records at once.

Each function returns its column, and adds to `suspects` the index of every value that may break a
rule. `BallotMessage.check` then decides whether it does.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import repeat
from operator import attrgetter, is_not, sub
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from rankdrift.codecs.checks import MAX_DEPTH
from rankdrift.messages.inputs import InputLimits, check_ids, check_weight, usable_id
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.messages.times import EARLIEST_MS, EPOCH, LATEST_MS, to_milliseconds
from rankdrift.models.runs import NO_TIME

T = TypeVar("T")

Time = Annotated[datetime, Meta(tz=True)] | float | None
"""A `ts` that msgspec has parsed, as `times` takes it."""

IN_SECONDS = "ts_in_seconds"
"""The name under which times that look like seconds are counted."""
IN_SECONDS_ADVICE = (
    "`ts` falls in the first weeks of 1970, so it looks like epoch seconds; it must be epoch "
    "milliseconds or RFC 3339"
)


def each(
    convert: Callable[[Any], T], values: Iterable[Any], blank: T, suspects: set[int]
) -> list[T]:
    """As `map`, with `blank` for each value that `convert` refuses."""
    column: list[T] = []
    remaining = iter(values)
    while True:
        try:
            column.extend(map(convert, remaining))
        except (ValueError, TypeError, RecursionError):
            suspects.add(len(column))
            column.append(blank)
        else:
            return column


def any_given(values: Iterable[Any]) -> bool:
    return any(map(is_not, values, repeat(None)))


def screened_values(records: list[Record], max_bytes: int, suspects: set[int]) -> list[bytes]:
    """A value is suspect if it is not UTF-8, or has enough brackets to be too deep.

    One that is too large is replaced by an empty one, so that nothing parses it.
    """
    values = [record.value or b"" for record in records]
    if (longest := max(map(len, values), default=0)) > max_bytes:
        values = [b"" if len(value) > max_bytes else value for value in values]
    if not all(map(bytes.isascii, values)):
        each(bytes.decode, values, "", suspects)
    if longest > 2 * MAX_DEPTH:
        suspects.update(
            index
            for index, value in enumerate(values)
            if len(value) > 2 * MAX_DEPTH and value.count(b"[") + value.count(b"{") > MAX_DEPTH
        )
    return values


def ids(values: list[Any], limits: InputLimits, suspects: set[int]) -> list[Any]:
    """Strings and integers as text. None stays None."""
    try:
        "".join(values)  # This is the quickest test that all are strings.
    except TypeError:
        values = [value if value is None else str(value) for value in values]
        present = [value for value in values if value is not None]
    else:
        present = values
    try:
        check_ids(present, limits)
    except BadRecordError:
        suspects.update(
            index
            for index, text in enumerate(values)
            if text is not None and usable_id(text, limits) is None
        )
    return values


def weights(values: list[float | None], suspects: set[int]) -> list[float] | float:
    if not any_given(values):
        return 1.0
    each(check_weight, values, None, suspects)
    return [1.0 if weight is None else weight for weight in values]


def times(
    values: list[Any], records: list[Record], suspects: set[int]
) -> tuple[NDArray[np.int64], NDArray[np.bool_] | bool]:
    """Datetimes and numbers as epoch milliseconds, and which were given at all.

    None becomes the record's time, or NO_TIME. If all are None, `values` may be empty.
    """
    if not any_given(values):
        return _record_times(records), False
    stamps = None if all(values) else _record_times(records)
    try:
        column = _milliseconds(values)
    except TypeError:
        column = np.array([to_milliseconds(v) if type(v) is datetime else v for v in values], float)
    outside = (column < EARLIEST_MS) | (column > LATEST_MS)
    suspects.update(np.flatnonzero(outside).tolist())
    given = np.where(outside | np.isnan(column), NO_TIME, column).astype(np.int64)
    if stamps is None:
        return given, True
    return np.where(np.isnan(column), stamps, given), ~np.isnan(column)


def looks_like_seconds(ts: Any) -> Any:
    """Whether a time, or each of an array, would fall in the years 2001 to 2100 as seconds."""
    return (ts >= 1_000_000_000) & (ts < 4_100_000_000)


def _record_times(records: list[Record]) -> NDArray[np.int64]:
    listed = [record.timestamp for record in records]
    try:
        stamps = np.fromiter(listed, np.int64, len(listed))
    except TypeError:
        stamps = np.array([NO_TIME if stamp is None else stamp for stamp in listed], np.int64)
    return np.where((stamps >= 0) & (stamps <= LATEST_MS), stamps, NO_TIME)


def _milliseconds(dates: list[datetime]) -> NDArray[np.float64]:
    """Floats are exact here, as every date is under 2⁵³ ms. Dividing timedeltas is slower."""
    spans = list(map(sub, dates, repeat(EPOCH)))
    days, seconds, microseconds = (
        np.fromiter(map(attrgetter(part), spans), np.int64, len(spans))
        for part in ("days", "seconds", "microseconds")
    )
    return np.asarray((days * 86_400 + seconds) * 1000 + microseconds // 1000, np.float64)
