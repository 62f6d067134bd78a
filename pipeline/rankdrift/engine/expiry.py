"""Decides which streams are idle, from the Kafka timestamps of a partition's records alone."""

from msgspec import Struct

# Idleness is measured in steps of this share of the limit, which bounds the number of marks.
_STEPS = 64


class Timeline(Struct):
    """A partition's clock. A stream whose last record lies before `floor` has expired.

    The clock moves only as far as two records in a row agree, so one wild timestamp expires
    nothing. Each mark (time, offset) says that the records before that offset had come by then.
    """

    floor: int = 0
    clock: int | None = None
    previous_time: int | None = None
    previous_offset: int = 0
    marks: list[tuple[int, int]] = []
    latest_unmarked: int = 0

    def advance(self, timestamp: int, offset: int, limit_ms: float) -> bool:
        """Note a record before it is applied. True if the floor rose."""
        floor = self.floor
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
        return self.floor > floor
