"""How the worker asks for records, and what it gets back."""

from dataclasses import dataclass

from rankdrift.kafka.slices import Backlog

Place = tuple[str, int]
"""A topic and a partition."""


@dataclass
class Fetch:
    """Every committed record from a cursor's position up to `end`.

    Offsets that are absent belong to transaction markers, aborted records or compaction, so a gap
    inside a fetch is no loss. `deleted` says that retention removed the whole range.
    """

    end: int
    records: Backlog
    deleted: bool = False


@dataclass
class Cursor:
    """The next offset that the worker wants from one partition. Only the worker moves it."""

    position: int = 0
    fetch: Fetch | None = None
    """What has been fetched from `position` on. It stays until it is used up."""
    end: int | None = None
    """The end of the committed records, as last heard from the broker."""
    target: int | None = None
    """On a changelog: its end when recovery began."""

    @property
    def lag(self) -> int:
        return 0 if self.end is None else max(self.end - self.position, 0)

    def finish_fetch(self) -> None:
        assert self.fetch is not None
        self.position, self.fetch = self.fetch.end, None
