"""How a reader asks for records, and what it gets back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.slices import Backlog

Place = tuple[str, int]
"""A topic and a partition."""

NO_EPOCH = -1


class TruncatedError(RankdriftError):
    """A partition has lost records that were read from it.

    `diverged_at` is the first offset that no longer holds what was read.
    """

    def __init__(self, place: Place, position: int, diverged_at: int) -> None:
        super().__init__(
            f"{place[0]}[{place[1]}] no longer holds what was read from it before offset "
            f"{position}: it was truncated or created again"
        )
        self.place, self.diverged_at = place, diverged_at


@dataclass
class Fetch:
    """Every committed record from a cursor's position up to `end`.

    Offsets that are absent belong to transaction markers, aborted records or compaction, so a gap
    inside a fetch is no loss. `deleted` says that retention removed the whole range. `epochs` has
    the first offset under each leader epoch.
    """

    end: int
    records: Backlog
    deleted: bool = False
    epochs: list[tuple[int, int]] = field(default_factory=list)

    def epoch_at(self, offset: int, default: int = NO_EPOCH) -> int:
        for first, epoch in reversed(self.epochs):
            if first <= offset:
                return epoch
        return default


class FetchRequest(NamedTuple):
    """Where a cursor's next fetch starts. A `busy` cursor is still working on its last fetch."""

    position: int
    epoch: int
    busy: bool


class Answer(NamedTuple):
    fetch: Fetch
    partition_end: int | None


@dataclass
class Cursor:
    """The next offset that its owner wants from one partition. Only the owner moves it."""

    position: int = 0
    epoch: int = NO_EPOCH
    """The leader epoch of the record before `position`, which reveals a truncation."""
    fetch: Fetch | None = None
    """What has been fetched from `position` on. It stays until it is used up."""
    end: int | None = None
    """The end of the committed records, as last heard from the broker."""
    target: int | None = None
    """On a changelog: its end when recovery began."""

    @property
    def lag(self) -> int:
        return 0 if self.end is None else max(self.end - self.position, 0)

    @property
    def request(self) -> FetchRequest:
        start = self.fetch.end if self.fetch else self.position
        return FetchRequest(start, self.epoch, busy=bool(self.fetch))

    def receive(self, answer: Answer) -> None:
        if answer.partition_end is not None:
            self.end = answer.partition_end
        if answer.fetch.end > self.position:
            self.fetch = answer.fetch

    def move_to(self, position: int) -> None:
        """Moves within the fetch, or to its end if it has no records left."""
        assert self.fetch is not None
        fetch, self.position = self.fetch, position
        if not fetch.records:
            self.position, self.fetch = fetch.end, None
        self.epoch = fetch.epoch_at(self.position - 1, NO_EPOCH if fetch.deleted else self.epoch)
