"""Times: epoch milliseconds inside, RFC 3339 on the wire."""

from datetime import UTC, datetime, timedelta
from typing import overload

import msgspec

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

# The years 1 to 9999: what RFC 3339 and datetime can both hold.
EARLIEST_MS = -62_135_596_800_000
LATEST_MS = 253_402_300_799_999


@overload
def to_datetime(ms: int) -> datetime: ...
@overload
def to_datetime(ms: int | None) -> datetime | None: ...
def to_datetime(ms: int | None) -> datetime | None:
    return None if ms is None else EPOCH + ms * _MILLISECOND


def to_milliseconds(time: datetime) -> int:
    return (time - EPOCH) // _MILLISECOND


def usable_time(timestamp: int | None) -> int | None:
    """A Kafka timestamp, or None where it is absent (-1) or no date can hold it."""
    return timestamp if timestamp is not None and 0 <= timestamp <= LATEST_MS else None


def parse_time(value: str | float) -> int:
    """Read RFC 3339 text or epoch milliseconds; raise ValueError with the cause otherwise."""
    if isinstance(value, str):
        try:
            time = msgspec.convert(value, datetime)
        except msgspec.ValidationError:
            raise ValueError("is not an RFC 3339 time such as 2025-03-01T12:00:00Z") from None
        if time.tzinfo is None:
            raise ValueError("has no time zone: end it with Z or an offset such as +01:00")
        value = to_milliseconds(time)
    if not EARLIEST_MS <= value <= LATEST_MS:
        raise ValueError("is outside the years 1 to 9999 (a number is epoch milliseconds)")
    return int(value)
