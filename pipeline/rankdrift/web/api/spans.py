"""The times that a request names."""

import re
from datetime import datetime
from typing import Annotated, NamedTuple

from fastapi import Depends, Query

from rankdrift.mapping.dates import to_time
from rankdrift.messages.times import EARLIEST_MS, LATEST_MS, to_milliseconds
from rankdrift.web.api.replies import RefusalError

Time = Annotated[str | None, Query(description="RFC 3339, a date, or an epoch time. Inclusive.")]

_DAY_MS = 86_400_000
_HAS_TIME_OF_DAY = re.compile(r":|\dT\d|\d{9}")  # Nine digits or more are an epoch time.


class TimeSpan(NamedTuple):
    """Inclusive epoch milliseconds.

    A period is dated by its end, so the last one of a day has the next midnight as its time.
    """

    since: int
    until: int
    last_period_end: int

    @classmethod
    def of(cls, since: str | None, until: str | None, until_name: str = "until") -> "TimeSpan":
        start, end = _time("since", since, EARLIEST_MS), _time(until_name, until, LATEST_MS)
        if until and end % _DAY_MS == 0 and not _HAS_TIME_OF_DAY.search(until):
            return cls(start, end + _DAY_MS - 1, end + _DAY_MS)
        return cls(start, end, end)

    def holds_period(self, end: datetime) -> bool:
        return self.since <= to_milliseconds(end) <= self.last_period_end


def _time(name: str, text: str | None, default: int) -> int:
    # An offset's unescaped + arrives as a space.
    found = to_time(re.sub(r"(?<=T)(\S+) ", r"\1+", text), None) if text else default
    if found is None:
        raise RefusalError(422, "bad_time", f"`{name}` must be such as 2025-03-01T12:00:00Z.")
    return found


async def _span(since: Time = None, until: Time = None) -> TimeSpan:
    return TimeSpan.of(since, until)


Span = Annotated[TimeSpan, Depends(_span)]
