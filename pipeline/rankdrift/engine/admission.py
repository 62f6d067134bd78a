"""Admission: which records reach which stream, alike in the worker, replay and the refit worker.

It expires idle streams, applies an operator's changes, opens new streams as far as their number
and the budget allow, and has a codec decode each stream's records.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar, assert_never

from rankdrift.codecs.checks import stream_name
from rankdrift.codecs.codec import Codec, Refusal
from rankdrift.codecs.redaction import withhold_names
from rankdrift.engine import rewinds
from rankdrift.engine.expiry import timelines_for
from rankdrift.engine.journal_room import JournalRoom
from rankdrift.engine.stream import Source, Stream
from rankdrift.messages import changes
from rankdrift.messages.inputs import check_ids
from rankdrift.messages.outputs import Expired, Moved, Output, Rejected
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import usable_time
from rankdrift.settings.load import Settings

S = TypeVar("S", bound=Stream[Any])

_Groups = dict[bytes | None, list[Record]]
_Decoded = tuple[list[Any], list[Refusal], Counter[str]]

_offset = attrgetter("offset")


class _Ahead(NamedTuple):
    """The work that `ready` has done on the records that `apply` is about to get."""

    records: list[Record]
    review: tuple[int | None, int]
    groups: _Groups
    decoded: _Decoded


class Admission(ABC, Generic[S]):
    """One partition's streams.

    State and outputs depend on the records alone: not on a clock, nor on batch borders.
    """

    def __init__(self, source: Source, settings: Settings, codec: Codec[Any]) -> None:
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
        self._codec = codec
        self._ahead: _Ahead | None = None
        self._settings = settings

    @abstractmethod
    def _new_stream(self, name: str) -> S: ...

    @abstractmethod
    def _import(self, name: str, piece: changes.Piece, offset: int) -> list[Output]:
        """Raises `BadRecordError`."""

    def apply(self, records: Iterable[Record]) -> list[Output]:
        """Apply records whose offsets rise, and return their outputs in that order.

        Records before `position` are skipped.
        """
        batch = list(records)
        del batch[: bisect_left(batch, self.position, key=_offset)]
        outputs: list[Output] = []
        while batch:
            ahead = self._decoded_ahead(batch)
            review = ahead.review if ahead else self.journal_room.until_review(batch)
            count, self.journal_room.input_bytes = review
            outputs += self._expire_and_admit(batch[:count])
            if count is None:
                break
            self._cut_journals()
            del batch[:count]
        return outputs

    def ready(self, records: list[Record]) -> int:
        """How many of these records `apply` can take without finishing a rewind, which is slow.

        It may name fewer than it could. If that is none, call `catch_up` and ask again.
        A caller that can wait need not ask.
        """
        review = self.journal_room.until_review(records)
        waiting = {key for key, stream in self.rewinding.items() if stream.rewinding}
        if not waiting:
            # Decoding finds corrections at no extra cost, and `apply` takes up its result.
            plain = records[: review[0]]
            groups = _grouped_by_key(plain)
            if not any(map(changes.is_change, groups.keys() - self._by_key.keys())):
                self._ahead = _Ahead(plain, review, groups, self._decode(groups))
                if not any(getattr(batch, "corrects", False) for batch in self._ahead.decoded[0]):
                    return len(plain)
        return rewinds.count_ready(records, self._by_key, waiting, review[0])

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

    def _expire_and_admit(self, batch: list[Record]) -> list[Output]:
        outputs: list[Output] = []
        start, timelines = 0, self.timelines.items()
        for index, record in enumerate(batch if timelines else ()):
            time = usable_time(record.timestamp)
            # A change bears the operator's time, which would expire a backfill's streams.
            if time is None or changes.is_change(record.key):
                continue
            if sum([line.advance(time, record.offset, limit) for limit, line in timelines]):
                outputs += self._admit(batch[start:index])
                outputs += self._expire(record.offset)
                start = index
        return outputs + self._admit(batch[start:] if start else batch)

    def floor_of(self, name: str) -> int:
        """A stream of this name has expired if its last record lies before this offset."""
        limit = self._settings.streams.of(name).expire_ms
        return self.timelines[limit].floor if limit else 0

    def _admit(self, records: list[Record]) -> list[Output]:
        """Streams share nothing but their limits, so each takes all its records at once."""
        if not records:
            return []
        ahead, self._ahead = self._decoded_ahead(records), None
        groups = ahead.groups if ahead else _grouped_by_key(records)
        new_keys = [key for key in groups if key not in self._by_key]
        if any(map(changes.is_change, new_keys)):
            return self._admit_around_changes(records)

        budget = self.source.budget
        budget.review(records[0].offset)
        self.overflowed |= budget.full
        if budget.full and records[-1].offset >= budget.full_until:
            border = bisect_left(records, budget.full_until, key=_offset)
            # Splitting at the middle or later keeps the recursion shallow.
            return self._admit_apart(records, max(border, len(records) // 2))
        # Near a limit the order of the records decides who gets in, so the batch is halved.
        places = 0 if budget.full else self.source.limits.max_streams - len(self.streams)
        if 0 < places < len(new_keys):
            return self._admit_apart(records, len(records) // 2)

        opened: dict[bytes | None, S] = {}
        refusals: list[Refusal] = []
        for key in new_keys:
            try:
                opened[key] = self._open(key)
            except BadRecordError as error:
                refusals += [(record, error) for record in groups.pop(key)]
        batches, undecoded, counts = (
            ahead.decoded if ahead and not refusals else self._decode(groups)
        )
        streams = [opened[key] if key in opened else self._by_key[key] for key in groups]
        growths = [stream.growth(batch) for stream, batch in zip(streams, batches, strict=True)]
        most = sum(growths) + sum([stream.measure() for stream in opened.values()])
        if not budget.full and budget.used + most >= budget.limit and len(records) > 1:
            return self._admit_apart(records, len(records) // 2)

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

    def _decode(self, groups: _Groups) -> _Decoded:
        """What the codec counts is returned, as it must count only if the records are taken."""
        counts, earlier = self.source.counts, self.source.counts.copy()
        batches, undecoded = self._codec.decode(list(groups.values()))
        added = counts - earlier
        counts.subtract(added)
        return batches, undecoded, added

    def _decoded_ahead(self, records: list[Record]) -> _Ahead | None:
        ahead = self._ahead
        return ahead if ahead and ahead.records == records else None

    def _admit_apart(self, records: list[Record], border: int) -> list[Output]:
        return self._admit(records[:border]) + self._admit(records[border:])

    def _admit_around_changes(self, records: list[Record]) -> list[Output]:
        outputs: list[Output] = []
        for are_changes, run in groupby(records, lambda record: changes.is_change(record.key)):
            if not are_changes:
                outputs += self._admit(list(run))
                continue
            for record in run:
                try:
                    outputs += self._change(record)
                except BadRecordError as error:
                    outputs.append(self.source.reject(record, error))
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
            case (
                changes.Ban()
                | changes.Unban()
                | changes.Rename()
                | changes.Hide()
                | changes.Unhide()
                | changes.Rebuild()
            ):
                if (stream := self.streams.get(name)) is None:
                    raise BadRecordError(Reason.BAD_CHANGE, "There is no stream of this name.")
                if isinstance(change, changes.Rename):
                    check_ids([change.to], self.source.limits, "The new name", "to")
                corrected = stream.correct(change, record.offset)
                self._note_edit(stream, record.offset)
                return [corrected]
            case _:
                assert_never(change)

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
        sizes = {stream: stream.journal_size for stream in self.streams.values()}
        if (cap := self.journal_room.cap([*sizes.values()])) is None:
            return
        for stream, size in sizes.items():
            if size > cap:
                stream.shrink_journal(cap)
                stream.revision += 1
                self.touched.add(stream)
                self.source.counts["journal_cuts"] += 1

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


def _grouped_by_key(records: list[Record]) -> _Groups:
    groups: _Groups = defaultdict(list)
    for record in records:
        groups[record.key].append(record)
    return groups
