"""How the worker asks for records, and what it gets back."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from rankdrift.messages.records import Record


@dataclass
class Cursor:
    """The next offset that the worker wants from one partition. Only the worker moves it."""

    position: int = 0
    end: int | None = None
    """The end of the committed records, as last heard from the broker."""
    target: int | None = None
    """On a changelog: its end when recovery began."""

    @property
    def lag(self) -> int:
        return 0 if self.end is None else max(self.end - self.position, 0)


@dataclass
class Batch:
    """Every committed record from `start` up to `end`.

    Offsets that are absent belong to transaction markers, aborted records or compaction, so a gap
    inside a batch is no loss. `deleted` says that retention removed the whole range.
    """

    partition: int
    start: int
    end: int
    records: Iterable[Record]
    """May be read only once."""
    deleted: bool = False
    handled: asyncio.Event = field(default_factory=asyncio.Event)

    def continues(self, cursor: Cursor) -> bool:
        return self.start <= cursor.position < self.end
