"""Decides which streams are idle, from the Kafka timestamps of a partition's records alone."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache

from msgspec import Struct, field

from rankdrift.models.clock import WITNESSES, Caution, Clock, Verdict, guarding
from rankdrift.settings.load import PerStream
from rankdrift.settings.stream import StreamSettings

# Idleness is measured in steps of this share of the limit, which bounds the number of marks.
_STEPS = 64
_MOST_WITNESSES = 100  # more than elsewhere, as an expiry can wait and cannot be undone


class Timeline(Struct):
    """How far a partition's time has come. A stream whose last record is before `floor` is expired.

    Each of `marks` is a time and an offset, and says that the records before that offset had come
    by then. `clock` is the time that they have been brought up to. It stays ahead of `records`
    while old records are loaded, as those say nothing about when the others came.
    """

    floor: int = 0
    clock: int | None = None
    marks: list[tuple[int, int]] = []
    latest_unmarked: int = 0
    """The latest timestamp among the records that no mark covers yet."""
    records: Clock = field(default_factory=Clock)
    held_since: int = 0
    """The offset of the first of the records in a row that are too far ahead to be believed."""
    latest_held: int = 0

    def advance(self, timestamp: int, offset: int, limit_ms: float) -> bool:
        """Note a record before it is applied. True if the floor rose."""
        floor, records = self.floor, self.records
        if records.now is None and self.clock is not None:  # as in stored formats 1 and 2
            records.now, records.support = self.clock, _MOST_WITNESSES
            self.latest_unmarked = max(self.clock, timestamp)
        young, was_holding = records.support < WITNESSES and not records.leaps, records.held > 0
        verdict, leap, held = records.observe(timestamp, _caution(limit_ms))
        if leap and held:
            self._move_to(leap.end, self.held_since, limit_ms)
        if was_holding and (held or verdict is not Verdict.AHEAD):
            self.latest_unmarked = max(self.latest_unmarked, self.latest_held)
        if verdict is Verdict.AHEAD:
            if records.held == 1:
                self.held_since, self.latest_held = offset, timestamp
            self.latest_held = max(self.latest_held, timestamp)
            return self.floor > floor
        if verdict is Verdict.UNDOES_LEAP or (verdict is Verdict.RESTARTS and young):
            self.marks = [mark for mark in self.marks if mark[0] <= timestamp]
            self.clock, self.latest_unmarked = timestamp, 0
        self._move_to(timestamp, offset, limit_ms)
        self.latest_unmarked = max(self.latest_unmarked, timestamp)
        return self.floor > floor

    def _move_to(self, time: int, offset: int, limit_ms: float) -> None:
        """The record at `offset` is the first to have come at this time."""
        if self.clock is None:
            self.clock = time
        if time <= self.clock:
            return
        step = limit_ms / _STEPS
        if time // step > self.clock // step:
            # A record that was doubted may have had the right time, and must not be aged.
            self.marks.append((max(self.clock, min(self.latest_unmarked, time)), offset))
            self.latest_unmarked = 0
        self.clock = time
        while self.marks and self.marks[0][0] + limit_ms <= time:
            self.floor = self.marks.pop(0)[1]


@cache
def _caution(limit_ms: float) -> Caution:
    return Caution(limit_ms / _STEPS, guarding(limit_ms, _MOST_WITNESSES))


def timelines_for(
    streams: PerStream[StreamSettings], stored: Mapping[int, Timeline]
) -> dict[int, Timeline]:
    """One for each limit in use. A new limit starts from the longest memory that was stored."""
    longest = stored[max(stored)] if stored else Timeline()
    timelines = {}
    for limit in sorted(filter(None, {stream.expire_ms for stream in streams.all})):
        timelines[limit] = deepcopy(stored.get(limit, longest))
        timelines[limit].floor *= limit in stored
    return timelines
