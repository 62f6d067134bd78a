"""A window's ballots in sealed pages, so that each name is held as a few packed bytes."""

import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from rankdrift.models.mixture.ballots import BallotLog, Ballots
from rankdrift.models.runs import Ballot

MOST_NAMES = 50_000
"""The most item names that are passed to a fit, which uses only the few dozen most ranked."""
SMALL_PAGE = 64

_ENTRY_BYTES, _BALLOT_BYTES = 4, 17
_OPEN_NAME_BYTES, _PAGE_BYTES = 130, 1200
_PAGE_NAMES = 1024

_unpack = msgspec.msgpack.Decoder(list[str | None]).decode


class _Page(NamedTuple):
    """The names of its `ballots` are compressed in `packed`, with None for a retired item."""

    ballots: Ballots
    packed: bytes

    @classmethod
    def of(cls, ballots: Ballots, names: Sequence[str | None]) -> "_Page":
        return cls(replace(ballots, names=[]), zlib.compress(msgspec.msgpack.encode(names), 1))

    @property
    def names(self) -> list[str | None]:
        return _unpack(zlib.decompress(self.packed))

    @property
    def size(self) -> int:
        arrays = (
            len(self.ballots.entries) * _ENTRY_BYTES + len(self.ballots.lengths) * _BALLOT_BYTES
        )
        return arrays + len(self.packed) + _PAGE_BYTES


class Pages:
    """Ballots are appended one at a time, and dropped a page at a time from the oldest."""

    def __init__(self, page_ballots: int, id_bytes: int) -> None:
        self._sealed: deque[_Page] = deque()
        self._open = BallotLog()
        self._page_ballots, self._sealed_size = page_ballots, 0
        self._name_bytes = _OPEN_NAME_BYTES + id_bytes

    @property
    def size(self) -> int:
        log = self._open
        arrays = log.entry_count * _ENTRY_BYTES + len(log) * _BALLOT_BYTES
        return self._sealed_size + arrays + log.name_count * self._name_bytes

    @property
    def oldest(self) -> int:
        """The ballots in the first sealed page, if there is one."""
        return len(self._sealed[0].ballots.lengths) if self._sealed else 0

    def growth(self, ballots: int, entries: int) -> int:
        pages = 1 + ballots // self._page_ballots + entries // _PAGE_NAMES
        return (
            entries * (_ENTRY_BYTES + self._name_bytes)
            + ballots * _BALLOT_BYTES
            + pages * _PAGE_BYTES
        )

    def append(self, ballot: Ballot, *, tight: bool) -> bool:
        """True if that seals a page, which comes sooner where room is `tight`."""
        log = self._open
        log.append(
            ballot.ordering, ballot.ties, ballot.below, ballot.weight, ballot.voter & 0xFFFFFFFF
        )
        ballots, names = (SMALL_PAGE, SMALL_PAGE) if tight else (self._page_ballots, _PAGE_NAMES)
        if sealing := len(log) >= ballots or log.name_count >= names:
            self._seal()
        return sealing

    def drop_oldest(self) -> None:
        self._sealed_size -= self._sealed.popleft().size

    def retire(self, item: str) -> None:
        self._seal()
        self._sealed = deque(
            _Page.of(page.ballots, [None if name == item else name for name in page.names])
            for page in self._sealed
        )
        self._sealed_size = sum(page.size for page in self._sealed)

    def freeze(self, skipped: int) -> Callable[[], Ballots]:
        """A function, for any thread, that gives the present ballots but the first `skipped`."""
        last = self._open.freeze()
        pages = [*self._sealed, _Page.of(last, last.names)]
        return lambda: _joined(pages, skipped)

    def _seal(self) -> None:
        if len(self._open):
            ballots, self._open = self._open.freeze(), BallotLog()
            self._sealed.append(_Page.of(ballots, ballots.names))
            self._sealed_size += self._sealed[-1].size


def _joined(pages: list[_Page], skipped: int) -> Ballots:
    codes = {name: code for code, name in enumerate(_common_names(pages))}
    parts = []
    for page in pages:
        page_codes = np.array([codes.get(name or "", -1) for name in page.names], np.int32)
        parts.append(_recoded(page.ballots, page_codes, skipped))
        skipped = max(skipped - len(page.ballots.lengths), 0)
    return Ballots(list(codes), *map(np.concatenate, zip(*parts, strict=True)))


def _common_names(pages: Iterable[_Page]) -> list[str]:
    """All the names or, if there are very many, the most listed. This bounds the memory."""
    mentions: Counter[str | None] = Counter()
    for page in pages:
        entries = page.ballots.entries
        counts = np.bincount(np.maximum(entries, ~entries)).tolist()
        mentions.update(dict(zip(page.names, counts, strict=True)))
        if len(mentions) > 2 * MOST_NAMES:
            mentions = Counter(dict(mentions.most_common(MOST_NAMES)))
    return [*filter(None, mentions)]


def _recoded(ballots: Ballots, codes: np.ndarray, skipped: int) -> list[np.ndarray]:
    """Its columns, without the first ballots, the items coded -1, and ballots left empty."""
    entries, owners = ballots.entries, np.arange(len(ballots.lengths)).repeat(ballots.lengths)
    items = codes[np.maximum(entries, ~entries)]
    kept = (items >= 0) & (owners >= skipped)
    tied = np.diff((entries >= 0).cumsum()[kept], prepend=0) == 0
    lengths = np.bincount(owners[kept], minlength=len(ballots.lengths)).astype(np.int32)
    columns = lengths, ballots.below, ballots.weights, ballots.voters
    return [np.where(tied, ~items[kept], items[kept]), *(column[lengths > 0] for column in columns)]
