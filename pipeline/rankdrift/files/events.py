"""What readers produce, and how they turn rankings into records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import msgspec
from msgspec import Struct

from rankdrift.files.options import FileOptions
from rankdrift.files.problems import BadRowError, Problems
from rankdrift.messages.inputs import BallotMessage, ExampleMessage, ItemId, WireRanking
from rankdrift.messages.records import InputKind, Record

DEFAULT_STREAM = "default"

# Streams beyond this many ids, all told, go unwatched, so that memory stays bounded.
_MOST_WATCHED_ITEMS = 100_000

_encode = msgspec.json.Encoder().encode


class FileEvent(Struct, gc=False):
    """A record as it would be produced to Kafka, and the line it came from.

    Only a dump names a `topic`, or a partition other than 0.
    """

    kind: InputKind
    partition: int
    record: Record
    line: int
    topic: str | None = None


@dataclass(frozen=True)
class Reading:
    """A reader's answer: how it understood the file, and the events still to be read."""

    description: str
    events: Iterator[FileEvent]
    ordered: bool = True


class IncompleteBallots:
    """Warns once when a stream's ballots list different items and nothing says what that means."""

    def __init__(self, options: FileOptions, problems: Problems) -> None:
        self.watching = options.unranked is None
        self._problems = problems
        self._first: dict[bytes, set[str]] = {}
        self._room = _MOST_WATCHED_ITEMS

    def see(self, key: bytes, ranking: WireRanking, line: int) -> None:
        first = self._first.get(key)
        try:
            if first == set(ranking):
                return  # the common case, kept cheap
        except TypeError:
            pass  # a tie
        items = _items(ranking)
        if first is None:
            if self._room > 0:
                self._first[key] = items
                self._room -= len(items) + 1
        elif items != first:
            self.watching = False
            self._problems.once(
                "incomplete",
                f"ballots are incomplete (first seen on line {line}), and are read as saying "
                "nothing of the items they leave out. Pass --unranked below if they are top-k "
                "lists, or --unranked unknown to confirm",
            )


def _items(ranking: WireRanking) -> set[str]:
    return {
        str(item) for entry in ranking for item in (entry if isinstance(entry, list) else (entry,))
    }


def wire_ranking(groups: Iterable[Iterable[str]]) -> WireRanking:
    """Groups of equals, best first, as messages hold them."""
    lists: Iterable[list[ItemId]] = (list(group) for group in groups)
    return [group[0] if len(group) == 1 else group for group in lists]


def stream_key(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


class EventWriter:
    """Encodes the messages of a file that holds no JSON, and numbers them from 0."""

    def __init__(self, options: FileOptions, problems: Problems, *, pairs: bool = False) -> None:
        self._unranked = options.unranked
        self._key = stream_key(options.stream or DEFAULT_STREAM)
        self._offsets = count()
        self._incomplete = IncompleteBallots(options, problems)
        self._incomplete.watching &= not pairs

    def events(
        self,
        message: BallotMessage | ExampleMessage,
        line: int,
        stream: str | None = None,
        copies: int = 1,
    ) -> Iterator[FileEvent]:
        key = self._key if stream is None else stream_key(stream)
        kind: InputKind = "examples"
        if isinstance(message, BallotMessage):
            kind = "rankings"
            if not message.ranking:
                raise BadRowError("empty ballot")
            message.unranked = self._unranked
            if self._incomplete.watching:
                self._incomplete.see(key, message.ranking, line)
        try:
            value = _encode(message)
        except UnicodeEncodeError:
            raise BadRowError("text in another encoding", "name it with --encoding") from None
        for _ in range(copies):
            yield FileEvent(kind, 0, Record(next(self._offsets), None, key, value), line)
