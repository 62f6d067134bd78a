"""Opens a stored stream to look at it, under the settings that it was stored with.

Opening it under any others would show what they make of it, such as fewer items.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from rankdrift.engine.copies import records_of
from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.errors import RankdriftError
from rankdrift.messages.outputs import Output
from rankdrift.messages.records import InputKind, Record
from rankdrift.models.consensus import JournaledConsensus
from rankdrift.models.kfc import stored as stored_kfc
from rankdrift.models.storage import split
from rankdrift.settings.limits import Limits
from rankdrift.settings.load import PerStream, Settings
from rankdrift.settings.stream import StreamSettings

# For what a snapshot does not state, these are the highest values allowed, which drop nothing.
_WIDEST = StreamSettings(recent_ids=1_000_000, pending_queries=1_000_000, max_live_items=1_000_000)
_WIDEST_LIMITS = Limits(
    max_ballot_items=100_000, max_labels=1000, max_features=100_000, max_id_bytes=4096
)


class _WithModel(msgspec.Struct):
    model: bytes


def open_as_stored(
    kind: InputKind, name: str, snapshot: bytes, max_id_bytes: int | None = None
) -> AnyStream:
    """Of the stream's facts, only its `measure` depends on `max_id_bytes`."""
    settings = _settings_of(kind, name, snapshot, max_id_bytes or Limits().max_id_bytes)
    return Partition(kind, 0, settings).open(name, snapshot)


def preview(kind: InputKind, name: str, parts: Iterable[bytes]) -> AnyStream | None:
    """About what a worker will make of a `StreamCopy`: enough to check a command, never to keep."""
    return _previewed(kind, name, parts).streams.get(name)


def preview_outputs(
    name: str, parts: Iterable[bytes], records: Iterable[tuple[bytes, bytes]]
) -> list[Output]:
    """About what these keys and values will cause, if they follow a copy of a stream of ballots."""
    alone = _previewed("rankings", name, parts)
    return alone.apply(Record(n, None, *pair) for n, pair in enumerate(records, alone.position))


def _previewed(kind: InputKind, name: str, parts: Iterable[bytes]) -> Partition:
    snapshot, *batches = parts
    settings = _settings_of(kind, name, snapshot, _WIDEST_LIMITS.max_id_bytes)
    alone = Partition.alone(kind, settings, name, snapshot)
    for batch in batches:
        alone.apply(records_of(name, batch, alone.position))
    return alone


def _model_of(snapshot: bytes) -> bytes:
    """Formats 1 and 2 store a stream as an array, whose only bytes are its model's snapshot."""
    stored: _WithModel | list[Any] = msgspec.msgpack.decode(snapshot, type=_WithModel | list[Any])
    if isinstance(stored, _WithModel):
        return stored.model
    return next((field for field in stored if isinstance(field, bytes)), b"")


def _settings_of(kind: InputKind, name: str, snapshot: bytes, max_id_bytes: int) -> Settings:
    replace = msgspec.structs.replace
    stream, limits = _WIDEST, replace(_WIDEST_LIMITS, max_id_bytes=max_id_bytes)
    try:
        if snapshot and kind == "rankings":
            head, blocks = split(snapshot)
            journaled = JournaledConsensus.restore(_model_of(head), blocks)
            ranker = journaled.options
            stream = replace(
                stream,
                forgetting=ranker.forgetting,
                model=ranker.model,
                alerts=ranker.alerts,
                max_live_items=ranker.max_items,
                inactive_after=ranker.inactive_after,
                journal_ballots=journaled.most_ballots,
                recent_ids=None,
            )
        elif snapshot:
            kfc = stored_kfc.decode(_model_of(split(snapshot)[0]), {}).options
            limits = replace(limits, max_labels=kfc.max_labels, max_features=kfc.max_features)
            stream = replace(
                stream,
                forgetting=kfc.forgetting,
                scale=kfc.scale,
                kfc_rule=kfc.rule,
                kfc_size=kfc.size,
                kfc_window=kfc.window,
                kfc_relevance=kfc.relevance,
            )
    except msgspec.DecodeError as error:
        raise RankdriftError(f"the state of stream {name!r} is damaged: {error}") from None
    return Settings(limits=limits, streams=PerStream(stream))
