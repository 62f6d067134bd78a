"""Decides which streams are idle, from the Kafka timestamps of a partition's records alone."""

from collections.abc import Mapping
from copy import deepcopy

from msgspec import Struct

from rankdrift.models.clock import FAR_MS
from rankdrift.settings.load import PerStream
from rankdrift.settings.stream import StreamSettings

# Idleness is measured in steps of this share of the limit, which bounds the number of marks.
_STEPS = 64
_WITNESSES = 100  # an expiry can wait, and cannot be undone


class _Leap(Struct):
    """The records in a row that are far ahead of the clock."""

    offset: int
    earliest: int
    latest: int
    count: int = 0


class Timeline(Struct):
    """A partition's clock. A stream whose last record lies before `floor` has expired.

    The clock moves only as far as two records in a row agree, and far only if many do. Each mark
    (time, offset) says that the records before that offset had come by then.
    """

    floor: int = 0
    clock: int | None = None
    previous_time: int | None = None
    previous_offset: int = 0
    marks: list[tuple[int, int]] = []
    latest_unmarked: int = 0
    leap: _Leap | None = None

    def advance(self, timestamp: int, offset: int, limit_ms: int) -> bool:
        """Note a record before it is applied. True if the floor rose."""
        floor, known = self.floor, self.previous_time if self.clock is None else self.clock
        if known is not None and timestamp - known > FAR_MS:
            leap = self.leap = self.leap or _Leap(offset, timestamp, timestamp)
            leap.earliest, leap.latest = min(leap.earliest, timestamp), max(leap.latest, timestamp)
            leap.count += 1
            if leap.count < _WITNESSES:
                return False
            self._step(leap.earliest, leap.offset, limit_ms)
            self._step(timestamp, offset, limit_ms)
            self.latest_unmarked = max(self.latest_unmarked, leap.latest)
        else:
            self._step(timestamp, offset, limit_ms)
        self.leap = None
        return self.floor > floor

    def _step(self, timestamp: int, offset: int, limit_ms: int) -> None:
        if self.previous_time is not None:
            agreed = min(timestamp, self.previous_time)
            if self.clock is None:
                self.clock = agreed
            elif agreed > self.clock:
                step = limit_ms / _STEPS
                if agreed // step > self.clock // step:
                    # A stray old timestamp may have held the clock behind the records it marks.
                    time = max(self.clock, min(self.latest_unmarked, agreed))
                    self.marks.append((time, self.previous_offset))
                    self.latest_unmarked = 0
                self.clock = agreed
                while self.marks and self.marks[0][0] + limit_ms <= agreed:
                    self.floor = self.marks.pop(0)[1]
            self.latest_unmarked = max(self.latest_unmarked, self.previous_time)
        self.previous_time, self.previous_offset = timestamp, offset


def timelines_for(
    streams: PerStream[StreamSettings], stored: Mapping[int, Timeline]
) -> dict[int, Timeline]:
    """One for each limit in use. A new limit starts from the longest memory that was stored."""
    longest = stored[max(stored)] if stored else Timeline()
    timelines = {}
    for limit in sorted(filter(None, {own.expire_ms for own in streams.all})):
        timelines[limit] = deepcopy(stored.get(limit, longest))
        timelines[limit].floor *= limit in stored
    return timelines
