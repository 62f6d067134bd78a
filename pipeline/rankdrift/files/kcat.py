"""A topic's dump, as `kcat -C -J` writes it."""

import json
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from rankdrift.errors import UsageError
from rankdrift.files.events import FileEvent, FileReading
from rankdrift.files.json_lines import fill_unranked, kind_of_topic
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.mapping.errors import BadRowError
from rankdrift.messages.records import Record
from rankdrift.messages.times import usable_time


class _DumpLine(Struct, gc=False):
    topic: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9._-]{1,249}\Z")]
    partition: Annotated[int, Meta(ge=0, lt=2**31)]
    offset: Annotated[int, Meta(ge=0, lt=2**62)]
    payload: str | None
    key: str | None = None
    ts: int | None = None
    tstype: str = "create"


def read_dump(lines: Iterator[str], options: FileOptions, problems: Problems) -> FileReading:
    if options.stream is not None:
        raise UsageError("is a dump, whose keys name its streams: leave out --stream")
    return FileReading("a kcat dump", _events(lines, options, problems))


def _events(lines: Iterator[str], options: FileOptions, problems: Problems) -> Iterator[FileEvent]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            yield _event(line, number, options)
        except BadRowError as error:
            problems.skip(number, error)


def _event(line: str, number: int, options: FileOptions) -> FileEvent:
    try:
        # kcat copies bytes that are not UTF-8 into its strings, which msgspec's parser refuses.
        dumped = msgspec.convert(json.loads(line), _DumpLine)
        key, value = _bytes(dumped.key), _bytes(dumped.payload)
    except (ValueError, RecursionError) as error:
        raise BadRowError("not a line of kcat -J", str(error)[:200]) from None
    kind = kind_of_topic(dumped.topic)
    if options.unranked and kind == "rankings" and value:
        value = fill_unranked(value, options.unranked)
    timestamp = None if dumped.ts is None or dumped.tstype == "unknown" else usable_time(dumped.ts)
    record = Record(dumped.offset, timestamp, key, value)
    return FileEvent(kind, dumped.partition, record, number, dumped.topic)


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")
