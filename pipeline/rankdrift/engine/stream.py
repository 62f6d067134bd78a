"""What every kind of stream has in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

from rankdrift.codecs.checks import stream_name
from rankdrift.codecs.redaction import published_value
from rankdrift.engine.budget import Budget
from rankdrift.messages.changes import MARK, Correction, decode_change, is_change
from rankdrift.messages.outputs import Corrected, Output, Rejected, Stay
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.storage import Parts
from rankdrift.settings.limits import Limits
from rankdrift.settings.stream import StreamSettings

Batch = TypeVar("Batch")


@dataclass(frozen=True, slots=True)
class Source:
    """The partition that a stream lives on."""

    topic: str
    partition: int
    limits: Limits
    budget: Budget
    counts: Counter[str] = field(default_factory=Counter)
    """Counts of events that the metrics have not yet collected. They are not stored."""

    @classmethod
    def of(cls, topic: str, partition: int, limits: Limits) -> Self:
        return cls(topic, partition, limits, Budget(round(limits.max_state_megabytes * 1e6)))

    def reject(self, record: Record, error: BadRecordError) -> Rejected:
        """The message that reports a bad record. Of its value, only item ids are published."""
        stream, key = None, record.key or b""
        # A fetch cuts a record short within a key this long, so its value may be missing.
        value = None if len(key) > self.limits.record_bytes else record.value
        with suppress(BadRecordError):
            stream = stream_name(key.removeprefix(MARK), self.limits)
        published = published_value(value, self.limits)
        return Rejected(
            stream=stream,
            topic=self.topic,
            partition=self.partition,
            offset=record.offset,
            reason=error.reason.value,
            detail=error.detail,
            value=published,
            truncated=value != (published and published.encode()),
            change=_change_type(value) if is_change(key) else None,
        )


def _change_type(value: bytes | None) -> str:
    try:
        return decode_change(value).type
    except BadRecordError:
        return "unknown"


class Stream(ABC, Generic[Batch]):
    """One population's state: a function of its records up to `last_offset`, and nothing else."""

    __slots__ = (
        "epoch",
        "last_offset",
        "moved_from",
        "name",
        "repeats",
        "revision",
        "settings",
        "size",
        "source",
    )

    shrinks: ClassVar[bool] = True
    """Whether learning a record can make `measure` smaller."""

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        self.name = name
        self.source = source
        self.settings = settings
        self.last_offset = -1
        """The offset of the last record that was not rejected. A repeat counts."""
        self.epoch = -1
        """The offset at which this state began on its partition, if that is known."""
        self.moved_from: list[Stay] = []
        self.size = 0
        """Its `measure`, as the budget last counted it."""
        self.repeats = 0
        self.revision = 0
        """How often it gave up room, which changes it without a record of its own."""

    @property
    def place(self) -> tuple[str, int, str]:
        """Its topic, partition and name."""
        return self.source.topic, self.source.partition, self.name

    @abstractmethod
    def take(self, batch: Batch) -> list[Output]:
        """Learn from what a codec made of the stream's records. A rejected one changes nothing."""

    @abstractmethod
    def measure(self) -> int:
        """An upper bound on its size in bytes, which depends on its state alone."""

    @abstractmethod
    def growth(self, batch: Batch) -> int:
        """An upper bound on how much `measure` can rise while it takes this batch."""

    @abstractmethod
    def retire(self, item: str) -> bool:
        """Forget an item. Returns False if the stream has no such item."""

    @abstractmethod
    def parts(self) -> Parts:
        """Its state, as a checkpoint writes it."""

    def snapshot(self) -> bytes:
        """Its whole state, from which a stream of the same class can be opened."""
        return self.parts().joined()

    def correct(self, change: Correction, offset: int) -> Corrected:
        """Make an operator's correction, or raise `BadRecordError` and change nothing."""
        raise BadRecordError(Reason.BAD_CHANGE, "Only a stream of ballots can be corrected.")

    @property
    def unpublished_names(self) -> Set[str]:
        """The names that a correction has hidden or replaced, which no output may hold."""
        return frozenset()

    def holds(self, id_key: int) -> bool:
        """Whether its journal has a ballot whose id has this one of the `id_keys`."""
        return False

    @property
    def rewinding(self) -> bool:
        """Whether a correction has left it with ballots to learn again."""
        return False

    def catch_up(self, most_words: int) -> None:
        """Go on with a rewind, for about this much of its journal."""

    @property
    def journal_size(self) -> int:
        """The bytes of past records that it could do without. They are no part of `measure`."""
        return 0

    def limit_window(self, most_bytes: int | None) -> bool:
        """Have its model read no more than this much of those. True if that changed anything."""
        return False

    def inactive_items(self) -> list[str]:
        """Those that it can forget when room runs short, the longest inactive first."""
        return []

    def forget(self, items: list[str]) -> None:
        """Forget some of `inactive_items`, for lack of room."""

    def shrink_journal(self, most_bytes: int) -> None:
        """Drop the oldest of those, until `journal_size` is within this."""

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
