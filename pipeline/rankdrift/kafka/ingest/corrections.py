"""The messages after which the streams count a database's row as it now reads, and only so.

Ingest does not remember which rows it has copied. Where that matters it sends an `upsert`, and the
stream's journal decides whether that is a new ballot, a repeat or a replacement.
"""

from typing import NamedTuple

from msgspec.structs import replace

from rankdrift.kafka.ingest.row_changes import Operation
from rankdrift.messages.inputs import BallotMessage, RetractionMessage

Addressed = tuple[BallotMessage | RetractionMessage, list[str]]
"""A message, and the streams that it goes to."""


class RowVersion(NamedTuple):
    """`streams` are those that its fields name. `ballot` is None if it is deleted or does not fit.

    It `lacks_items` if it may hold only a key.
    """

    id: str | None
    streams: list[str]
    ballot: BallotMessage | None
    lacks_items: bool


def messages_for(
    operation: Operation, now: RowVersion, before: RowVersion | None
) -> list[Addressed]:
    """Unless `before` says otherwise, a row that is not new may count in each of its streams."""
    old_id = (before and before.id) or now.id
    if before is None or before.lacks_items:
        counted_in = [] if operation == "insert" else now.streams
    else:
        counted_in = before.streams if before.ballot else []
    counts_in = now.streams if now.ballot else []
    stays_in = [stream for stream in counted_in if stream in counts_in and old_id == now.id]

    messages: list[Addressed] = []
    if old_id:
        left = [stream for stream in counted_in if stream not in stays_in]
        messages.append((RetractionMessage(old_id), left))
    if now.ballot:
        # Unlike a bare `upsert`, `replaces` cannot count a row twice that a journal has dropped.
        replaced_in = stays_in if operation == "update" else []
        ballot = replace(now.ballot, id=now.id, upsert=True if now.id else None)
        messages.append((replace(ballot, id=None, replaces=now.id), replaced_in))
        messages.append((ballot, [stream for stream in counts_in if stream not in replaced_in]))
    return [(message, streams) for message, streams in messages if streams]
