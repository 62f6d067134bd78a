"""Checks and converts the arguments that the library's models have in common."""

from collections.abc import Iterable, Iterator, Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

Time = int | float | str | date | np.datetime64
"""Epoch milliseconds, a datetime or ISO 8601 text. Without a zone it is UTC."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Kept(Enum):
    """The default of each setting of `restore`, which keeps the snapshot's value."""

    KEPT = "kept"

    def __repr__(self) -> str:
        return "KEPT"


KEPT = Kept.KEPT


def given(**settings: object) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not KEPT}


def is_number(value: object) -> bool:
    return isinstance(value, Real)


def milliseconds(ts: Time | None) -> int | None:
    """
    >>> milliseconds(datetime(1970, 1, 2)), milliseconds("1970-01-01T01:00+01:00")
    (86400000, 0)
    """
    if ts is None:
        return None
    value: Any = ts
    try:
        if is_number(value) and abs(value) < 2**62:
            return int(value)
        if isinstance(value, np.datetime64):
            value = value.astype("datetime64[ms]").item()
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return int((moment - _EPOCH) // timedelta(milliseconds=1))
    except (TypeError, ValueError):
        raise ValueError(f"ts must be in epoch milliseconds, or a datetime, not {ts!r}") from None


def check_many(many: Any) -> None:
    if hasattr(many, "columns"):
        raise TypeError("pass a DataFrame through rankdrift.read_events, which finds its rankings")
    if isinstance(many, str | bytes | Mapping) or not isinstance(many, Iterable):
        raise TypeError(f"expected a list of rankings, not {type(many).__name__} {many!r:.60}")


def as_records(many: Any, fields: Set[str]) -> Iterator[Mapping[str, Any]]:
    """Turn each ranking, or each record of `read_events`, into a record with only `fields`."""
    check_many(many)
    stream = None
    for entry in many:
        if not (isinstance(entry, Mapping) and entry.keys() & {"ranking", "features", "retract"}):
            yield {"ranking": entry}
            continue
        stream = stream or entry.get("stream")
        if entry.get("stream", stream) != stream:
            raise ValueError(
                f"these are of two streams, {stream!r} and {entry['stream']!r}: pick one"
            )
        yield {name: entry[name] for name in fields if entry.get(name) is not None}
