"""What readers produce, and how they turn rankings into records."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from rankdrift.errors import UsageError
from rankdrift.files.budget import FileBudget
from rankdrift.files.problems import Problems
from rankdrift.files.sampling import take_sample
from rankdrift.mapping.errors import BadRowError
from rankdrift.messages.inputs import BallotMessage, ExampleMessage, RetractionMessage, WireRanking
from rankdrift.messages.records import InputKind, Record

DEFAULT_STREAM = "default"

# Once this many ids are remembered, further streams are not watched, so memory stays bounded.
_MOST_WATCHED_ITEMS = 100_000
# Only longer messages are charged to the budget, since the limit on rows bounds the others.
_LONG_MESSAGE = 200

_encode = msgspec.json.Encoder().encode


class FileEvent(Struct, gc=False):
    """A record as it would be produced to Kafka, and the line it came from.

    Only a dump names a `topic`, or a partition other than 0. `ts` is the message's own time,
    unless it `corrects` an earlier ballot. A dump, which is never sorted, does not mark that.
    """

    kind: InputKind
    partition: int
    record: Record
    line: int
    topic: str | None = None
    ts: int | None = None
    corrects: bool = False


@dataclass(frozen=True)
class FileReading:
    """A reader's answer: how it understood the file, and the events still to be read."""

    description: str
    events: Iterator[FileEvent]
    ordered: bool = True
    """Whether the file says that its rows are in time order. `EventFile` applies the flags."""
    listed_features: tuple[str, ...] = ()
    """The names of the columns that a list of features comes from."""
    games: bool = False
    """Whether each ballot lists only the sides that met."""


class IncompleteBallots:
    """Warns once when a stream's ballots list different items and nothing says what that means."""

    def __init__(self, problems: Problems, *, watch: bool) -> None:
        self.watching = watch
        self._problems = problems
        self._first: dict[bytes, set[str]] = {}
        self._room = _MOST_WATCHED_ITEMS

    def see(self, key: bytes, ranking: WireRanking, line: int) -> None:
        first = self._first.get(key)
        try:
            if first == set(ranking):
                return  # This is the common case, which is kept cheap.
        except TypeError:
            pass  # The ranking holds a tie, which is a list.
        items = _items(ranking)
        if first is None:
            if self._room > 0:
                self._first[key] = items
                self._room -= len(items) + 1
        elif items != first:
            self.watching = False
            self._problems.once(
                "incomplete",
                f"ballots are incomplete (first on {self._problems.unit} {line}), and are read as "
                "saying nothing of the items they leave out. Pass --unranked below if they are "
                "top-k lists, or --unranked unknown to confirm",
            )


def _items(ranking: WireRanking) -> set[str]:
    return {
        str(item) for entry in ranking for item in (entry if isinstance(entry, list) else (entry,))
    }


def stream_key(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


class EventWriter:
    """Encodes messages, and numbers them from 0. It can `watch` for incomplete ballots.

    Text that did not decode stops the file, unless the user named the `encoding`: then it costs
    only its row.
    """

    def __init__(
        self, problems: Problems, budget: FileBudget, *, watch: bool, encoding: str | None
    ) -> None:
        self._offset = -1
        self._incomplete = IncompleteBallots(problems, watch=watch)
        self._problems, self._budget, self._encoding = problems, budget, encoding

    def repeat(self, value: bytes, line: int, key: bytes | None) -> FileEvent:
        """Another event with the value of an earlier ballot that had no time."""
        self._offset += 1
        return FileEvent("rankings", 0, Record(self._offset, None, key, value), line)

    def event(
        self, message: BallotMessage | RetractionMessage | ExampleMessage, line: int, key: bytes
    ) -> FileEvent:
        kind: InputKind = "examples" if isinstance(message, ExampleMessage) else "rankings"
        corrects = isinstance(message, RetractionMessage)
        if isinstance(message, BallotMessage):
            corrects = message.replaces is not None
            if self._incomplete.watching:
                self._incomplete.see(key, message.ranking, line)
        try:
            value = _encode(message)
            if not key.isascii():
                key.decode()
        except UnicodeError as error:
            raise self._undecoded(error, line) from None
        if len(value) > _LONG_MESSAGE:
            self._budget.spend("bytes", len(value), "Give the items shorter names")
            self._budget.spend("items and features", value.count(b","))
        self._offset += 1
        ts: Any = None if corrects else getattr(message, "ts", None)
        return FileEvent(kind, 0, Record(self._offset, None, key, value), line, None, ts, corrects)

    def _undecoded(self, error: UnicodeError, line: int) -> Exception:
        # Any other surrogate is from an escape in JSON, which no encoding would mend.
        stray = not isinstance(error, UnicodeEncodeError) or error.object[error.start] >= "\udc80"
        if self._encoding or not stray:
            return BadRowError("broken text", advice="see --encoding")
        return UsageError(
            f"{self._problems.unit} {line} is not UTF-8. Pass --encoding with the file's own, "
            "such as cp1252 from Excel in Western Europe and America, or utf-8 to skip such rows"
        )


def copied(counted: Iterator[tuple[FileEvent, int]], budget: FileBudget) -> Iterator[FileEvent]:
    """Each event as many times as its count says, numbered anew.

    A run of rows is charged before the first is copied, so that a refusal comes at once.
    """
    advice, offset = "Its counts are too large: divide them all by one number", 0
    while run := take_sample(counted, lambda entry: len(entry[0].record.value or b"")):
        for event, copies in run:
            value = event.record.value or b""
            budget.spend("cells", copies * (value.count(b",") + 1), advice)
            budget.spend("bytes", copies * len(value), advice)
        for event, copies in run:
            for _ in range(copies):
                record = Record(offset, None, event.record.key, event.record.value)
                yield FileEvent(event.kind, 0, record, event.line, None, event.ts)
                offset += 1
