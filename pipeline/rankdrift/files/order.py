"""The order in which a file's events are learned, and what is odd about it."""

import mmap
import tempfile
from array import array
from collections.abc import Callable, Iterator
from typing import Any
from unicodedata import normalize

import msgspec
import numpy as np
from msgspec import Raw, Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from rankdrift.errors import UsageError
from rankdrift.files.events import FileEvent
from rankdrift.files.problems import Problems
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.text import LONGEST_NAME
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.times import EARLIEST_MS, to_datetime

_MOST_WATCHED_STREAMS = 1000
_NO_TIME = -(2**63)
_KINDS: tuple[InputKind, ...] = "rankings", "examples"
_GOLDEN_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_EVENTS_PER_CHUNK = 4096
_ENTRY = np.dtype(
    [(name, "i8") for name in ("start", "split", "end", "line", "time", "kind", "last")]
)
"""An event whose key is at `start:split` of a temporary file, and whose value follows to `end`."""


class _Example(Struct):
    features: Raw = Raw()
    ranking: Raw = Raw()


def in_time_order(events: Iterator[FileEvent]) -> Iterator[FileEvent]:
    """Events of one time keep their order, and one without a time follows the one before it."""

    def timed() -> Iterator[FileEvent]:
        time = None
        for event in events:
            time = event.ts = time if event.ts is None else event.ts
            yield event

    return _sorted(timed(), list)


def in_canonical_order(events: Iterator[FileEvent]) -> Iterator[FileEvent]:
    """A mixed order that depends on the events alone, and so is the same for any shuffle.

    The events are listed by their first choice, and then taken at strides of the golden ratio. So
    every stretch resembles the whole, more closely than after a shuffle, whose chance runs of like
    ballots can pass for a change. Events that have times stay in time order, so that a stream's
    dates and history are right. Queries come last, and are answered from all the examples.
    """
    choices, contents = array("Q"), array("Q")

    def hashed() -> Iterator[FileEvent]:
        for event in events:
            key, value = event.record.key or b"", event.record.value or b""
            if event.kind == "examples" and not _is_whole_example(value):
                event.corrects = True
            start = value.find(b'"ranking"')
            choices.append(xxh3_64_intdigest(key + value[start : value.find(b",", start)]))
            contents.append(xxh3_64_intdigest(key + b"\0" + value))
            yield event

    def places() -> list[NDArray[Any]]:
        listed = np.lexsort([np.asarray(contents), np.asarray(choices)]).argsort()
        return [listed.astype(np.uint64) * _GOLDEN_STRIDE]

    return _sorted(hashed(), places)


def _is_whole_example(value: bytes) -> bool:
    """A query has no ranking, and its late label has no features."""
    try:
        example = msgspec.json.decode(value, type=_Example)
    except (ValueError, RecursionError):
        return False
    return not {bytes(example.features), bytes(example.ranking)} & {b"", b"null"}


def _sorted(
    events: Iterator[FileEvent], further_keys: Callable[[], list[NDArray[Any]]]
) -> Iterator[FileEvent]:
    """By time, and then by the further keys, which are asked for once all events are read.

    Corrections come last, in the order of their lines, so that none is moved before its ballot.
    The messages wait in a temporary file.
    """
    numbers, end = array("q"), 0
    try:
        with tempfile.TemporaryFile() as spool:
            for event in events:
                key, value = event.record.key or b"", event.record.value or b""
                start, end = end, end + spool.write(key + value)
                time = _NO_TIME if event.ts is None or event.corrects else event.ts
                kind = event.kind == "examples"
                numbers.fromlist(
                    [start, start + len(key), end, event.line, time, kind, event.corrects]
                )
            spool.write(b"\0")  # An empty file cannot be mapped.
            spool.flush()
            data = mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise UsageError(f"cannot sort its rows in a temporary file: {error.strerror}") from None
    entries = np.asarray(numbers).view(_ENTRY)
    keys = [entries["last"] * entries["line"], entries["time"], *further_keys()]
    order = np.lexsort(keys[::-1])
    with data:
        for first in range(0, len(order), _EVENTS_PER_CHUNK):
            chunk = entries[order[first : first + _EVENTS_PER_CHUNK]].tolist()
            for offset, (start, split, end, line, time, kind, last) in enumerate(chunk, first):
                record = Record(offset, None, data[start:split], data[split:end])
                ts = None if time == _NO_TIME else time
                yield FileEvent(_KINDS[kind], 0, record, line, None, ts, last == 1)


def watched(events: Iterator[FileEvent], problems: Problems) -> Iterator[FileEvent]:
    """Warn of dates that go back, and of streams whose names look alike."""
    latest: dict[bytes | None, int] = {}
    spellings: dict[str, str] = {}
    late, first = 0, ""
    for event in events:
        key, time = event.record.key, event.ts
        if key not in latest and len(latest) < _MOST_WATCHED_STREAMS:
            latest[key] = EARLIEST_MS
            name = (key or b"")[:LONGEST_NAME].decode(errors="replace")
            other = spellings.setdefault("".join(normalize("NFKC", name).casefold().split()), name)
            if other != name:
                unseen = normalize("NFC", name) == normalize("NFC", other)
                both = " and ".join(map(ascii if unseen else quoted, (other[:60], name[:60])))
                problems.once("streams", f"{both} look alike, but count as two streams")
        if time is not None and key in latest:
            if time >= latest[key]:
                latest[key] = time
            else:
                late += 1
                first = first or (
                    f"{problems.unit} {event.line} has {to_datetime(time):%Y-%m-%d %H:%M:%S} "
                    f"after {to_datetime(latest[key]):%Y-%m-%d %H:%M:%S}"
                )
        yield event
    if late:
        problems.once(
            "backwards",
            f"the dates go back: {first} ({late:,} out of order in all). Rows are learned in file "
            "order; pass --sort-by-time to learn in time order",
        )
