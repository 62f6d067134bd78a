"""Consecutive records of a partition, grouped by stream and decoded at most once."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from rankdrift.codecs.codec import Codec, Refusal
from rankdrift.messages.records import Record
from rankdrift.settings.limits import Limits

Groups = dict[bytes | None, list[Record]]
NewCodec = Callable[[Limits, Counter[str]], Codec[Any]]

_value = attrgetter("value")


class Decoded(NamedTuple):
    """A batch for each group. What the codec counted is to count only if the records are taken."""

    batches: list[Any]
    refusals: list[Refusal]
    counts: dict[str, int]


class Decoder:
    def __init__(self, new_codec: NewCodec, limits: Limits) -> None:
        self._counts = Counter[str]()
        self._codec = new_codec(limits, self._counts)

    def decode(self, groups: Groups) -> Decoded:
        self._counts.clear()
        return Decoded(*self._codec.decode([*groups.values()]), {**self._counts})


class GroupedRecords:
    """Each property is computed when it is first read, as records are often cut before that."""

    def __init__(self, records: list[Record], decoder: Decoder) -> None:
        self.records = records
        self._decoder = decoder

    def cut(self, *borders: int) -> list["GroupedRecords"]:
        """The pieces between these rising indices. None is empty."""
        spans = pairwise([0, *borders, len(self.records)])
        pieces = filter(None, (self.records[start:stop] for start, stop in spans))
        return [GroupedRecords(piece, self._decoder) for piece in pieces]

    @cached_property
    def value_bytes(self) -> int:
        return sum(map(len, filter(None, map(_value, self.records))))

    @cached_property
    def by_key(self) -> Groups:
        groups: Groups = defaultdict(list)
        for record in self.records:
            groups[record.key].append(record)
        return groups

    @cached_property
    def decoded(self) -> Decoded:
        return self._decoder.decode(self.by_key)
