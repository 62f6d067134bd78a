"""What the engine asks of a codec."""

from typing import Protocol, TypeVar

from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError

Batch = TypeVar("Batch")

Refusal = tuple[Record, BadRecordError]


class Codec(Protocol[Batch]):
    def decode(self, groups: list[list[Record]]) -> tuple[list[Batch], list[Refusal]]:
        """A batch for each group, of its valid records in order, and the other records.

        A group holds one stream's records. What becomes of a record depends on it alone.
        """
