"""Admission: which records reach which stream, alike in the worker, replay and the refit worker.

`Admission` expires idle streams, opens new ones up to their limit, and has a codec decode each
stream's records. `BallotReader` then drops the ballots that lack a time or repeat an id.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Generic, TypeVar

import numpy as np

from rankdrift.codecs.ballots import BallotBatch
from rankdrift.codecs.checks import stream_name
from rankdrift.codecs.codec import Codec, Refusal
from rankdrift.engine.expiry import Timeline
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages.outputs import Expired, Output, Rejected
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import usable_time
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import NO_TIME
from rankdrift.settings.load import Settings
from rankdrift.settings.stream import StreamSettings

S = TypeVar("S", bound=Stream[Any])

_offset = attrgetter("offset")


class Admission(ABC, Generic[S]):
    """One partition's streams.

    State and outputs depend on the records alone: not on a clock, nor on batch borders.
    """

    def __init__(self, source: Source, settings: Settings, codec: Codec[Any]) -> None:
        self.source = source
        self.position = 0
        """The offset of the next record. Earlier ones have been applied."""
        self.timeline = Timeline()
        self.streams: dict[str, S] = {}
        self.touched: set[S] = set()
        """The live streams that changed since the caller last cleared this."""
        self.overflowed = False
        """Whether a stream has been turned away."""
        self._by_key: dict[bytes | None, S] = {}
        self._codec = codec
        self._settings = settings
        self._expire_after_ms = settings.service.expire_after_ms

    @abstractmethod
    def _new_stream(self, name: str) -> S: ...

    def apply(self, records: Iterable[Record]) -> list[Output]:
        """Apply records whose offsets rise, and return their outputs in that order.

        Records before `position` are skipped.
        """
        batch = list(records)
        del batch[: bisect_left(batch, self.position, key=_offset)]
        outputs: list[Output] = []
        start = 0
        if limit := self._expire_after_ms:
            for index, record in enumerate(batch):
                time = usable_time(record.timestamp)
                if time is not None and self.timeline.advance(time, record.offset, limit):
                    outputs += self._admit(batch[start:index])
                    outputs += self._expire(record.offset)
                    start = index
        return outputs + self._admit(batch[start:] if start else batch)

    def _admit(self, records: list[Record]) -> list[Output]:
        """Streams share nothing but their limit, so each takes all its records at once."""
        if not records:
            return []
        groups: defaultdict[bytes | None, list[Record]] = defaultdict(list)
        for record in records:
            groups[record.key].append(record)
        new_keys = [key for key in groups if key not in self._by_key]
        if 0 < self.source.limits.max_streams - len(self.streams) < len(new_keys):
            # The last places go by the order of the records.
            half = len(records) // 2
            return self._admit(records[:half]) + self._admit(records[half:])

        opened: dict[bytes | None, S] = {}
        refusals: list[Refusal] = []
        for key in new_keys:
            try:
                opened[key] = self._open(key)
            except BadRecordError as error:
                refusals += [(record, error) for record in groups.pop(key)]
        batches, undecoded = self._codec.decode(list(groups.values()))
        outputs: list[Output] = [self.source.reject(*refusal) for refusal in refusals + undecoded]
        for key, batch in zip(groups, batches, strict=True):
            stream = self._by_key.get(key)
            if stream is None:
                stream = opened[key]
            outputs += stream.take(batch)
            if stream.last_offset >= self.position:
                self.touched.add(stream)
        for stream in opened.values():
            if stream.last_offset >= 0:  # bad records start no stream
                self._keep(stream)

        self.position = records[-1].offset + 1
        rejected = sum([isinstance(output, Rejected) for output in outputs])
        self.source.counts["accepted"] += len(records) - rejected
        return sorted(outputs, key=_offset)

    def _open(self, key: bytes | None) -> S:
        name, limit = stream_name(key, self.source.limits), self.source.limits.max_streams
        if len(self.streams) >= limit:
            self.overflowed = True
            raise BadRecordError(
                Reason.TOO_MANY_STREAMS,
                f"The partition already holds {limit:,} streams; raise max_streams or set "
                "expire_after.",
            )
        return self._new_stream(name)

    def _keep(self, stream: S) -> None:
        self.streams[stream.name] = self._by_key[stream.name.encode()] = stream

    def _expire(self, offset: int) -> list[Expired]:
        floor, source = self.timeline.floor, self.source
        idle = sorted(name for name, stream in self.streams.items() if stream.last_offset < floor)
        for name in idle:
            del self._by_key[name.encode()]
            self.touched.discard(self.streams.pop(name))
        # One less, because the record at `offset` may start the same stream again.
        return [
            Expired(stream=name, topic=source.topic, partition=source.partition, offset=offset - 1)
            for name in idle
        ]


class BallotReader(Stream[BallotBatch]):
    """A stream that counts each ballot once, and under a half-life only those with a time."""

    __slots__ = ("_needs_time",)

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        super().__init__(name, source, settings)
        self._needs_time = Forgetting.parse(settings.forgetting).half_life_ms is not None

    @abstractmethod
    def _learn(self, batch: BallotBatch) -> list[Output]:
        """Learn from one or more admitted ballots."""

    def take(self, batch: BallotBatch) -> list[Output]:
        outputs: list[Output] = []
        if self._needs_time and not (timed := batch.run.headers["ts"] != NO_TIME).all():
            untimed = batch.only(~timed).records
            outputs += [self.source.reject(record, missing_time()) for record in untimed]
            batch = batch.only(timed)
        if batch.records:
            self.last_offset = batch.records[-1].offset
        if batch.event_ids and (repeats := self.ids.add_many(batch.event_ids)):
            self._count_repeats(len(repeats))
            fresh = np.ones(len(batch.records), np.bool_)
            fresh[repeats] = False
            batch = batch.only(fresh)
        return outputs + self._learn(batch) if batch.records else outputs
