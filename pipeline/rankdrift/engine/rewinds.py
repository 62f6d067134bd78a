"""Lets a service finish rewinds in short steps, so that one stream's corrections stall no others.

Everything here decides only when a rewind is done, which changes no result.
"""

from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from rankdrift.codecs.ballots import BallotBatch
from rankdrift.engine.grouping import GroupedRecords
from rankdrift.engine.stream import Stream
from rankdrift.messages import changes
from rankdrift.messages.records import count_before
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.runs import BALLOT, REPLACING_UPSERT, UPSERT

STEP_WORDS = 1 << 15  # about 4,000 duels, or 10 ms
MOST_CHANGES = 16  # A ban or a rename reads the whole journal, in about 10 ms for a million duels.


def count_ready(
    part: GroupedRecords,
    streams: Mapping[bytes | None, Stream[Any]],
    maybe_rewinding: Container[bytes | None],
) -> int:
    """How many records come before the first that needs a rewind to be finished.

    The part is one change, or holds none.
    """
    if changes.is_change(key := part.records[0].key):
        stream = streams.get((key or b"").removeprefix(changes.MARK))
        return int(not (stream and stream.rewinding and _reads_learner(part.records[0].value)))
    offsets = (
        _first_to_wait(batch, streams.get(key))
        for key, batch in zip(part.by_key, part.decoded.batches, strict=True)
        if type(batch) is BallotBatch and (batch.corrects or key in maybe_rewinding)
    )
    waiting = [count_before(part.records, offset) for offset in offsets if offset is not None]
    return min(waiting, default=len(part.records))


def _reads_learner(change: bytes | None) -> bool:
    with suppress(BadRecordError):
        return isinstance(changes.decode_change(change), changes.Retire)
    return False


def _first_to_wait(batch: BallotBatch, stream: Stream[Any] | None) -> int | None:
    """The offset of the first new ballot that follows a correction. Corrections need not wait."""
    rewinding = stream is not None and stream.rewinding
    earlier: set[int] = set()
    actions = batch.run.headers[["id", "action"]].tolist()
    for record, (key, action) in zip(batch.records, actions, strict=True):
        if action in (UPSERT, REPLACING_UPSERT):
            corrects = key in earlier or (stream is not None and stream.holds(key))
        else:
            corrects = action != BALLOT
        if rewinding and not corrects:
            return record.offset
        rewinding |= corrects
        earlier.add(key)
    return None
