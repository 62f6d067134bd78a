"""What the two kinds of stream have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rankdrift.engine.recent_ids import RecentIds
from rankdrift.messages.decoding import Decoder, Limits
from rankdrift.messages.outputs import Output
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.stream import StreamSettings


@dataclass(frozen=True, slots=True)
class Source:
    """The partition that a stream lives on."""

    topic: str
    partition: int
    limits: Limits
    decoder: Decoder
    counts: Counter[str] = field(default_factory=Counter)
    """Things that happened, for the metrics to collect. Not part of the state."""


class Stream(ABC):
    """One population's state: a function of its records up to `last_offset`, and nothing else."""

    __slots__ = ("ids", "last_offset", "name", "repeats", "settings", "source")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        self.name = name
        self.source = source
        self.settings = settings
        self.last_offset = -1
        self.repeats = 0
        self.ids = RecentIds(settings.recent_ids)

    @abstractmethod
    def apply(self, value: bytes | None, timestamp: int | None, offset: int) -> Output | None:
        """Learn from one record, or raise `BadRecordError` and change nothing."""

    @abstractmethod
    def snapshot(self) -> bytes: ...

    @abstractmethod
    def restore(self, snapshot: bytes) -> None: ...

    def _identity(self, offset: int) -> dict[str, Any]:
        source = self.source
        return {
            "stream": self.name,
            "topic": source.topic,
            "partition": source.partition,
            "offset": offset,
        }

    def _drop_repeat(self, offset: int) -> None:
        self.last_offset = offset
        self.repeats += 1
        self.source.counts["repeats"] += 1


def missing_time() -> BadRecordError:
    return BadRecordError(Reason.NO_TIME, "A half-life needs a time, and this event has no `ts`.")
