"""The memory that a partition's streams may take, counted from their state alone."""

from dataclasses import dataclass

from rankdrift.messages.rejections import BadRecordError, Reason

# A partition stays full for this many offsets, so that streams still take whole batches.
_FULL_FOR_OFFSETS = 4096


@dataclass(slots=True)
class Budget:
    """In bytes. Nothing grows while it is `full`. The record that fills it may overshoot."""

    limit: int
    used: int = 0
    full: bool = False
    full_until: int = 0

    def fills_at(self, offset: int) -> bool:
        return offset >= self.full_until and self.used >= self.limit

    def review(self, offset: int) -> None:
        """Decide whether the record at this offset meets a full partition."""
        if self.fills_at(offset):
            self.full_until = offset + _FULL_FOR_OFFSETS
        self.full = offset < self.full_until

    def free(self, size: int) -> None:
        """Give bytes back, and let the next record find out whether there is room."""
        self.used, self.full_until = self.used - size, 0

    def refusal(self, what: str) -> BadRecordError:
        return BadRecordError(
            Reason.STATE_FULL,
            f"The partition's {self.limit / 1e6:,g} MB of state have no room for {what}; delete "
            "streams, set expire_after or raise max_state_megabytes.",
        )
