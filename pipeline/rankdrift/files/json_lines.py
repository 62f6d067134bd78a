"""JSON Lines: each line is an input message, plus optional `stream` and `topic`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Raw, Struct

from rankdrift.files.events import (
    DEFAULT_STREAM,
    FileEvent,
    FileReading,
    IncompleteBallots,
    stream_key,
)
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.messages.inputs import Unranked, WireRanking
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.times import parse_time

_NULL = Raw(b"null")
_RETRACTION = {"retract", "stream", "topic", "ts", "id", "voter"}
# A ranking of this many bytes is as large as a Kafka message, and is slow to decode.
_LONGEST_WATCHED_RANKING = 1_000_000
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Envelope(Struct, gc=False):
    """The fields that route a line. They stay raw, so that a bad one cannot hide the others."""

    stream: Raw = _NULL
    topic: Raw = _NULL
    features: Raw = _NULL
    unranked: Raw = _NULL
    ranking: Raw = _NULL
    ts: Raw = _NULL
    id: Raw = _NULL
    retract: Raw = _NULL
    replaces: Raw = _NULL


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_ranking = msgspec.json.Decoder(WireRanking).decode
_decode_time = msgspec.json.Decoder(str | float).decode
_decode_name = msgspec.json.Decoder(str | int | None).decode


def read_json_lines(lines: Iterator[str], options: FileOptions, problems: Problems) -> FileReading:
    kind = "JSON Lines" if problems.unit == "line" else "a JSON document of messages"
    return FileReading(kind, _events(lines, options, problems))


def holds_plain_records(lines: list[str]) -> bool:
    """Whether some lines are objects, and none is one of rankdrift's own ballots or examples.

    Lines that are all retractions are rankdrift's own too.
    """
    records = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            records += [record] if isinstance(record := json.loads(line), dict) else []
    return not all(
        record.keys() <= _RETRACTION and "retract" in record for record in records
    ) and not any(
        isinstance(record.get("ranking"), list) or record.get("features") is not None
        for record in records
    )


def _time(envelope: _Envelope) -> int | None:
    try:
        return None if envelope.ts == _NULL else parse_time(_decode_time(envelope.ts))
    except (ValueError, RecursionError):
        return None


def _events(lines: Iterator[str], options: FileOptions, problems: Problems) -> Iterator[FileEvent]:
    default_key = stream_key(options.stream or DEFAULT_STREAM)
    incomplete = IncompleteBallots(problems, watch=options.unranked is None)
    offset, queries = 0, set[tuple[bytes, bytes]]()
    for number, line in enumerate(lines, 1):
        value = line.encode(errors="surrogateescape").strip()
        if not value:
            continue
        try:
            envelope = _decode_envelope(value)
        except _UNREADABLE:
            envelope = _Envelope()  # It goes through all the same: the engine words the rejection.
        try:
            key, kind = _route(bytes(envelope.stream), bytes(envelope.topic))
        except BadRowError as error:
            problems.skip(number, error)
            continue
        if key is None:
            key = default_key
        kind = _kind(envelope, key, kind, queries)
        if kind == "rankings" and envelope.unranked == _NULL and envelope.ranking != _NULL:
            if options.unranked:
                value = _append_unranked(value, options.unranked)
            elif incomplete.watching and (ranking := _ranking(envelope)):
                incomplete.see(key, ranking, number)
        corrects = kind == "rankings" and (envelope.retract != _NULL or envelope.replaces != _NULL)
        record, time = Record(offset, None, key, value), None if corrects else _time(envelope)
        yield FileEvent(kind, 0, record, number, None, time, corrects)
        offset += 1


def _kind(
    envelope: _Envelope, key: bytes, stated: InputKind | None, queries: set[tuple[bytes, bytes]]
) -> InputKind:
    """A line with the id of one of the `queries`, which it collects, is that query's label."""
    has_features = envelope.features != _NULL
    is_query = has_features and envelope.ranking == _NULL and stated != "rankings"
    is_label = False
    if envelope.id != _NULL and (is_query or queries):
        query = key, bytes(envelope.id).strip(b'"')
        is_label = query in queries
        if is_query:
            queries.add(query)
    return stated or ("examples" if has_features or is_label else "rankings")


def fill_unranked(value: bytes, unranked: Unranked) -> bytes:
    """The ballot with `unranked` set, unless it has its own or is no ballot."""
    try:
        envelope = _decode_envelope(value)
    except _UNREADABLE:
        return value
    if envelope.unranked != _NULL or envelope.ranking == _NULL:
        return value
    return _append_unranked(value.rstrip(), unranked)


def kind_of_topic(topic: str) -> InputKind:
    """The input that a topic holds, whatever its prefix."""
    if topic.endswith("rankings"):
        return "rankings"
    if topic.endswith("examples"):
        return "examples"
    raise BadRowError("not an input topic", f"{quoted(topic)} is neither rankings nor examples")


def _append_unranked(value: bytes, unranked: Unranked) -> bytes:
    # It is spliced in, because encoding again could repair or alter what the engine should judge.
    return b'%s,"unranked":"%s"}' % (value[:-1], unranked.encode())


def _ranking(envelope: _Envelope) -> WireRanking | None:
    if len(envelope.ranking) > _LONGEST_WATCHED_RANKING:
        return None
    try:
        ranking: WireRanking = _decode_ranking(envelope.ranking)
    except _UNREADABLE:
        return None
    return ranking


@lru_cache(maxsize=1024)
def _route(stream: bytes, topic: bytes) -> tuple[bytes | None, InputKind | None]:
    try:
        stream_name, topic_name = _decode_name(stream), _decode_name(topic)
    except _UNREADABLE:
        raise BadRowError("`stream` or `topic` is not text") from None
    return (
        None if stream_name is None else stream_key(str(stream_name)),
        None if topic_name is None else kind_of_topic(str(topic_name)),
    )
