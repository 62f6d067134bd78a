"""What every kind of stream has in common."""

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from rankdrift.codecs.checks import stream_name
from rankdrift.engine.recent_ids import RecentIds
from rankdrift.messages.outputs import Output, Rejected
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.limits import Limits
from rankdrift.settings.stream import StreamSettings

REJECTED_VALUE_BYTES = 1024

Batch = TypeVar("Batch")


@dataclass(frozen=True, slots=True)
class Source:
    """The partition that a stream lives on."""

    topic: str
    partition: int
    limits: Limits
    counts: Counter[str] = field(default_factory=Counter)
    """Things that happened, for the metrics to collect. Not part of the state."""

    def reject(self, record: Record, error: BadRecordError) -> Rejected:
        stream, value = None, record.value
        with suppress(BadRecordError):
            stream = stream_name(record.key, self.limits)
        start = None if value is None else value[:REJECTED_VALUE_BYTES]
        return Rejected(
            stream=stream,
            topic=self.topic,
            partition=self.partition,
            offset=record.offset,
            reason=error.reason.value,
            detail=error.detail,
            value=None if start is None else start.decode(errors="backslashreplace"),
            truncated=start != value,
        )


class Stream(ABC, Generic[Batch]):
    """One population's state: a function of its records up to `last_offset`, and nothing else."""

    __slots__ = ("ids", "last_offset", "name", "repeats", "settings", "source")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        self.name = name
        self.source = source
        self.settings = settings
        self.last_offset = -1
        """Of the last record that was not rejected, even a repeat."""
        self.repeats = 0
        self.ids = RecentIds(settings.recent_ids)

    @property
    def place(self) -> tuple[str, int, str]:
        """Its topic, partition and name."""
        return self.source.topic, self.source.partition, self.name

    @abstractmethod
    def take(self, batch: Batch) -> list[Output]:
        """Learn from what a codec made of the stream's records. A rejected one changes nothing."""

    def _identity(self, offset: int) -> dict[str, Any]:
        source = self.source
        return {
            "stream": self.name,
            "topic": source.topic,
            "partition": source.partition,
            "offset": offset,
        }

    def _count_repeats(self, count: int) -> None:
        self.repeats += count
        self.source.counts["repeats"] += count


def missing_time() -> BadRecordError:
    return BadRecordError(Reason.NO_TIME, "A half-life needs a time, and this event has no `ts`.")
