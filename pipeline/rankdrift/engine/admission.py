"""Admission: which records reach which stream, alike in the worker, replay and the refit worker.

It expires idle streams, applies an operator's changes, opens new streams as far as their number
and the budget allow, and has a codec decode each stream's records.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import filterfalse
from operator import attrgetter
from typing import Any, Generic, TypeVar

from rankdrift.codecs.checks import stream_name
from rankdrift.codecs.codec import Refusal
from rankdrift.codecs.redaction import withhold_names
from rankdrift.engine import rewinds
from rankdrift.engine.expiry import timelines_for
from rankdrift.engine.grouping import Decoder, GroupedRecords, NewCodec
from rankdrift.engine.journal_room import JournalRoom
from rankdrift.engine.stream import Source, Stream
from rankdrift.messages import changes
from rankdrift.messages.inputs import check_ids
from rankdrift.messages.outputs import Expired, Moved, Output, Rejected
from rankdrift.messages.records import Record, count_before
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import usable_time
from rankdrift.settings.load import Settings

S = TypeVar("S", bound=Stream[Any])

# After a stop for a rewind, this many records are decoded at once, and then ever more. Otherwise a
# whole slice would be decoded again for each correction in it.
_LEAST_STRIDE, _STRIDE_GROWTH = 16, 4

_FULL_AFTER_FORGETTING = 15 / 16  # of the budget, so that items are forgotten in large steps
_LEAST_ITEM_BYTES = 1000

_offset = attrgetter("offset")


class Admission(ABC, Generic[S]):
    """One partition's streams.

    State and outputs depend on the records alone: not on a clock, nor on batch borders.
    """

    def __init__(self, source: Source, settings: Settings, new_codec: NewCodec) -> None:
        self.source = source
        self.position = 0
        """The offset of the next record. Earlier ones have been applied."""
        self.timelines = timelines_for(settings.streams, {})
        self.streams: dict[str, S] = {}
        self.touched: set[S] = set()
        """The live streams that changed since the caller last cleared this."""
        self.rewinding: dict[bytes, S] = {}
        """By key, the streams that a correction may have left with ballots to learn again."""
        self.journal_room = JournalRoom(source.budget)
        self.overflowed = False
        """Whether it has reached `max_streams` or its budget."""
        self._by_key: dict[bytes | None, S] = {}
        self._decoder = Decoder(new_codec, source.limits)
        self._stride = math.inf
        self._settings = settings

    @abstractmethod
    def _new_stream(self, name: str) -> S: ...

    @abstractmethod
    def _import(self, name: str, piece: changes.Piece, offset: int) -> list[Output]:
        """Raises `BadRecordError`."""

    def apply(self, records: Iterable[Record], *, until_rewind: bool = False) -> list[Output]:
        """Apply records whose offsets rise, and return their outputs in that order.

        Records before `position` are skipped. With `until_rewind` it stops before one that needs a
        rewind to be finished, which is slow, and it may stop sooner. `position` then says where.
        If it applied none, call `catch_up` and try again.
        """
        batch = list(records)
        del batch[: count_before(batch, self.position)]
        parts = GroupedRecords(batch, self._decoder).cut()
        outputs: list[Output] = []
        change_count = 0
        while parts and not (until_rewind and change_count == rewinds.MOST_CHANGES):
            part = parts.pop()
            if until_rewind and len(part.records) > self._stride:
                parts += reversed(part.cut(int(self._stride)))
                continue
            if len(part.records) > 1 and (alone := self._to_apply_alone(part)):
                parts += reversed(part.cut(*(index + n for index in alone for n in (0, 1))))
                continue
            if until_rewind and (count := self._count_ready(part)) < len(part.records):
                self._stride = max(2 * count, _LEAST_STRIDE)
                return outputs + self.apply(part.records[:count])
            if len(part.records) == self._stride:
                self._stride *= _STRIDE_GROWTH
            if changes.is_change(part.records[0].key):
                outputs += self._admit_change(part.records[0])
                change_count += 1
            else:
                outputs += self._expire_and_admit(part)
            if self.journal_room.add_input(part.value_bytes):
                self._cut_journals()
        return outputs

    def catch_up(self) -> None:
        """Take one short step in each rewind in turn. A stream whose rewind ends is `touched`."""
        if (key := next(iter(self.rewinding), None)) is None:
            return
        stream = self.rewinding.pop(key)
        stream.catch_up(rewinds.STEP_WORDS)
        if stream.rewinding:
            self.rewinding[key] = stream
        else:
            self.touched.add(stream)

    def floor_of(self, name: str) -> int:
        """A stream of this name has expired if its last record lies before this offset."""
        limit = self._settings.streams.of(name).expire_ms
        return self.timelines[limit].floor if limit else 0

    def _to_apply_alone(self, part: GroupedRecords) -> list[int]:
        """The index of the record that brings a review of the journals, or those of the changes."""
        if part.value_bytes >= self.journal_room.bytes_to_review:
            return [self.journal_room.last_before_review(part.records)]
        if not any(map(changes.is_change, self._new_keys(part))):
            return []
        return [index for index, record in enumerate(part.records) if changes.is_change(record.key)]

    def _count_ready(self, part: GroupedRecords) -> int:
        reviews = part.value_bytes >= self.journal_room.bytes_to_review
        if reviews and any(stream.rewinding for stream in self.rewinding.values()):
            return 0  # Cutting a journal finishes its rewind.
        return rewinds.count_ready(part, self._by_key, self.rewinding)

    def _new_keys(self, part: GroupedRecords) -> list[bytes | None]:
        return [*filterfalse(self._by_key.__contains__, part.by_key)]

    def _expire_and_admit(self, part: GroupedRecords) -> list[Output]:
        outputs: list[Output] = []
        batch, start, timelines = part.records, 0, self.timelines.items()
        for index, record in enumerate(batch if timelines else ()):
            if (time := usable_time(record.timestamp)) is None:
                continue
            if sum([line.advance(time, record.offset, limit) for limit, line in timelines]):
                if index:
                    outputs += self._admit(GroupedRecords(batch[start:index], self._decoder))
                outputs += self._expire(record.offset)
                start = index
        return outputs + self._admit(
            GroupedRecords(batch[start:], self._decoder) if start else part
        )

    def _admit(self, part: GroupedRecords) -> list[Output]:
        """Streams share nothing but their limits, so each takes all its records at once."""
        records, new_keys, budget = part.records, self._new_keys(part), self.source.budget
        if budget.fills_at(records[0].offset):
            self._forget_inactive_items()
        budget.review(records[0].offset)
        self.overflowed |= budget.full
        if budget.full and records[-1].offset >= budget.full_until:
            border = count_before(records, budget.full_until)
            # Splitting at the middle or later keeps the recursion shallow.
            return self._admit_apart(part, max(border, len(records) // 2))
        # Near a limit the order of the records decides who gets in, so the batch is halved.
        places = 0 if budget.full else self.source.limits.max_streams - len(self.streams)
        if 0 < places < len(new_keys):
            return self._admit_apart(part, len(records) // 2)

        opened: dict[bytes | None, S] = {}
        refusals: list[Refusal] = []
        groups = part.by_key.copy()
        for key in new_keys:
            try:
                opened[key] = self._open(key)
            except BadRecordError as error:
                refusals += [(record, error) for record in groups.pop(key)]
        batches, undecoded, counts = self._decoder.decode(groups) if refusals else part.decoded
        streams = [opened[key] if key in opened else self._by_key[key] for key in groups]
        growths = [stream.growth(batch) for stream, batch in zip(streams, batches, strict=True)]
        most = sum(growths) + sum([stream.measure() for stream in opened.values()])
        if not budget.full and budget.used + most >= budget.limit and len(records) > 1:
            return self._admit_apart(part, len(records) // 2)

        outputs: list[Output] = [self.source.reject(*refusal) for refusal in refusals + undecoded]
        for stream, batch, growth in zip(streams, batches, growths, strict=True):
            outputs += stream.take(batch)
            if stream.last_offset >= self.position:  # bad records start no stream
                self.touched.add(stream)
                if not stream.size:
                    self._keep(stream)
                elif growth or stream.shrinks:
                    self._measure(stream)
        self.position = records[-1].offset + 1
        rejections = [output for output in outputs if isinstance(output, Rejected)]
        for rejected in rejections:
            if (known := self.streams.get(rejected.stream or "")) is not None:
                withhold_names(rejected, known.unpublished_names)
        self.source.counts.update(counts, accepted=len(records) - len(rejections))
        return sorted(outputs, key=_offset)

    def _admit_apart(self, part: GroupedRecords, border: int) -> list[Output]:
        return [output for piece in part.cut(border) for output in self._admit(piece)]

    def _admit_change(self, record: Record) -> list[Output]:
        """A change bears the operator's time, which must not expire a backfill's streams."""
        try:
            outputs = self._change(record)
        except BadRecordError as error:
            outputs = [self.source.reject(record, error)]
        else:
            self.source.counts["accepted"] += 1
        self.position = record.offset + 1
        return outputs

    def _change(self, record: Record) -> list[Output]:
        name = stream_name((record.key or b"").removeprefix(changes.MARK), self.source.limits)
        change = changes.decode_change(record.value)
        match change:
            case changes.Piece():
                return self._import(name, change, record.offset)
            case changes.Delete():
                self._drop(name)
                return [self._ended(Expired, name, record.offset)]
            case changes.Leave():
                self._drop(name)
                return [self._ended(Moved, name, record.offset)]
            case changes.Retire():
                stream = self.streams.get(name)
                if stream is None or not stream.retire(change.item):
                    raise BadRecordError(
                        Reason.BAD_CHANGE, "The stream has no such item to retire."
                    )
                self._note_edit(stream, record.offset)
                return []
            case _:
                if (stream := self.streams.get(name)) is None:
                    raise BadRecordError(Reason.BAD_CHANGE, "There is no stream of this name.")
                if isinstance(change, changes.Rename):
                    check_ids([change.to], self.source.limits, "The new name", "to")
                corrected = stream.correct(change, record.offset)
                self._note_edit(stream, record.offset)
                return [corrected]

    def _note_edit(self, stream: S, offset: int) -> None:
        """Have a stream that a change has edited saved and published, and count its size again."""
        stream.last_offset = offset
        self.touched.add(stream)
        self._measure(stream)
        self.source.budget.free(0)  # a full partition may have room now

    def _open(self, key: bytes | None) -> S:
        name = stream_name(key, self.source.limits)
        self._check_places()
        if self.source.budget.full:
            raise self.source.budget.refusal("a new stream")
        return self._new_stream(name)

    def _check_places(self) -> None:
        if len(self.streams) >= (limit := self.source.limits.max_streams):
            self.overflowed = True
            raise BadRecordError(
                Reason.TOO_MANY_STREAMS,
                f"The partition already holds {limit:,} streams; raise max_streams or set "
                "expire_after.",
            )

    def _keep(self, stream: S) -> None:
        self.streams[stream.name] = self._by_key[stream.name.encode()] = stream
        self._measure(stream)

    def _measure(self, stream: S) -> None:
        before, stream.size = stream.size, stream.measure()
        self.source.budget.used += stream.size - before
        if stream.rewinding:
            self.rewinding[stream.name.encode()] = stream

    def _drop(self, name: str) -> None:
        if (stream := self.streams.pop(name, None)) is not None:
            del self._by_key[name.encode()]
            self.rewinding.pop(name.encode(), None)
            self.touched.discard(stream)
            self.source.budget.free(stream.size)

    def _cut_journals(self) -> None:
        room, streams = self.journal_room, self.streams.values()
        sizes = [stream.journal_size for stream in streams]
        cap, window_cap = room.cap(sizes), room.window_cap(sizes)
        room.put_off_if_roomy(sizes)
        for stream, size in zip(streams, sizes, strict=True):
            if stream.limit_window(window_cap):
                self._note_revision(stream)
            if cap is not None and size > cap:
                stream.shrink_journal(cap)
                self._note_revision(stream)
                self.source.counts["journal_cuts"] += 1

    def _forget_inactive_items(self) -> None:
        """Free a share of a full budget, from the streams that have the most of those."""
        budget = self.source.budget
        inactive = {stream: stream.inactive_items() for stream in self.streams.values()}
        for stream in sorted(inactive, key=lambda stream: (-len(inactive[stream]), stream.name)):
            excess = budget.used - budget.limit * _FULL_AFTER_FORGETTING
            if excess > 0 and inactive[stream]:
                stream.forget(inactive[stream][: int(excess) // _LEAST_ITEM_BYTES + 1])
                self._measure(stream)
                self._note_revision(stream)

    def _note_revision(self, stream: S) -> None:
        stream.revision += 1
        self.touched.add(stream)

    def _expire(self, offset: int) -> list[Expired]:
        floors = {limit: timeline.floor for limit, timeline in self.timelines.items()}
        idle = sorted(
            name
            for name, stream in self.streams.items()
            if stream.last_offset < floors.get(stream.settings.expire_ms or 0, 0)
        )
        for name in idle:
            self._drop(name)
        # One less, because the record at `offset` may start the same stream again.
        return [self._ended(Expired, name, offset - 1) for name in idle]

    def _ended(self, kind: type[Expired], name: str, offset: int) -> Expired:
        source = self.source
        return kind(stream=name, topic=source.topic, partition=source.partition, offset=offset)
