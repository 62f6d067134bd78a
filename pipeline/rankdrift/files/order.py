"""The order in which a file's events are learned, and what is odd about it."""

from collections.abc import Iterator
from hashlib import blake2b
from unicodedata import normalize

import msgspec
from msgspec import Raw, Struct

from rankdrift.files.events import FileEvent
from rankdrift.files.problems import Problems
from rankdrift.files.spill import query_on_disk
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.text import LONGEST_NAME
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.times import EARLIEST_MS, to_datetime

_MOST_WATCHED_STREAMS = 1000
_COLUMNS = "last, time, digest, step, kind, key, value, line"
# Corrections come last, in the order of their lines, so that none is moved before its ballot. So do
# the queries of a mixed table, which are then answered from all its examples.
_EVENT = "SELECT CASE WHEN last THEN NULL ELSE time END, kind, key, value, line, last > 0"
# Equal rows are spread over the whole order. Rows that share an id stay together, so that the
# engine still remembers the first when it sees the repeats.
_MIXED = f"""
    {_EVENT} FROM (SELECT *, row_number() OVER (PARTITION BY digest) AS copy FROM rows)
    ORDER BY last, time,
        (digest / 4294967296 + copy * (step + copy * step % 1000003)) % 2147483647, digest, value
"""


class _Fields(Struct):
    id: Raw = Raw()
    ranking: object = None


_NO_FIELDS = _Fields()


def in_time_order(events: Iterator[FileEvent]) -> Iterator[FileEvent]:
    """Events of one time keep their order, and one without a time follows the one before it."""

    def rows() -> Iterator[tuple[object, ...]]:
        time = None
        for event in events:
            time = time if event.ts is None else event.ts
            key, value = event.record.key, event.record.value
            yield event.corrects * event.line, time, 0, 0, event.kind, key, value, event.line

    query = f"{_EVENT} FROM rows ORDER BY last, time, rowid"
    return _renumbered(query_on_disk(_COLUMNS, rows(), query))


def in_canonical_order(events: Iterator[FileEvent]) -> Iterator[FileEvent]:
    """A mixed order that depends on the events alone, and so is the same for any shuffle.

    Events that have times come in time order, so that a stream's dates and history are right.
    """

    def rows() -> Iterator[tuple[object, ...]]:
        for event in events:
            key, value = event.record.key or b"", event.record.value or b""
            fields = _fields(value) if event.kind == "examples" or b'"id"' in value else _NO_FIELDS
            event_id = b"" if bytes(fields.id) == b"null" else bytes(fields.id)
            digest = int.from_bytes(blake2b(key + b"\0" + (event_id or value)).digest()[:8]) >> 1
            step = 0 if event_id else digest % 2**31
            last = event.corrects or (event.kind == "examples" and not fields.ranking)
            yield last * event.line, event.ts, digest, step, event.kind, key, value, event.line

    return _renumbered(query_on_disk(_COLUMNS, rows(), _MIXED))


def _fields(value: bytes) -> _Fields:
    try:
        return msgspec.json.decode(value, type=_Fields)
    except (ValueError, RecursionError):
        return _NO_FIELDS


def _renumbered(
    rows: Iterator[tuple[int | None, InputKind, bytes, bytes, int, bool]],
) -> Iterator[FileEvent]:
    for offset, (time, kind, key, value, line, last) in enumerate(rows):
        yield FileEvent(kind, 0, Record(offset, None, key, value), line, ts=time, corrects=last)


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
