"""Arguments that the library's models share: times, many ballots at once, settings left out."""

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
    """The default of `restore`'s settings: as in the snapshot."""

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
    own: Any = ts
    try:
        if is_number(own) and abs(own) < 2**62:
            return int(own)
        if isinstance(own, np.datetime64):
            own = own.astype("datetime64[ms]").item()
        if isinstance(own, str):
            own = datetime.fromisoformat(own)
        moment = own if isinstance(own, datetime) else datetime.combine(own, time())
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
    """Each of many rankings, or of `read_events`' records, as a record of just these fields."""
    check_many(many)
    stream = None
    for own in many:
        if not (isinstance(own, Mapping) and ("ranking" in own or "features" in own)):
            yield {"ranking": own}
            continue
        stream = stream or own.get("stream")
        if own.get("stream", stream) != stream:
            raise ValueError(
                f"these are of two streams, {stream!r} and {own['stream']!r}: pick one"
            )
        yield {name: own[name] for name in fields if own.get(name) is not None}
