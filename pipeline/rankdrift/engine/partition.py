"""One partition of one input: its streams, and what its records make them say."""

from collections.abc import Iterable, Mapping

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.examples import ExampleStream
from rankdrift.engine.expiry import Timeline
from rankdrift.engine.stream import Source
from rankdrift.messages.decoding import Decoder
from rankdrift.messages.outputs import Consensus, Expired, Output, Rejected
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import LATEST_MS
from rankdrift.settings.load import Settings

REJECTED_VALUE_BYTES = 1024

AnyStream = BallotStream | ExampleStream


class Partition:
    """State and outputs depend on the records alone: not on a clock, nor on batch borders."""

    def __init__(self, kind: InputKind, number: int, settings: Settings) -> None:
        self.kind = kind
        self.number = number
        self.position = 0
        """The offset of the next record. Earlier ones have been applied."""
        self.timeline = Timeline()
        self.streams: dict[str, AnyStream] = {}
        self.touched: set[AnyStream] = set()
        """The live streams that changed since the caller last cleared this."""
        self.source = Source(
            settings.connection.name(kind), number, settings.limits, Decoder(settings.limits)
        )
        self._by_key: dict[bytes | None, AnyStream] = {}
        self._stream_settings = settings.streams
        self._expire_after_ms = settings.service.expire_after_ms

    def apply(self, records: Iterable[Record]) -> list[Output]:
        """Apply records in order; return their predictions, alerts, rejections and expiries."""
        outputs: list[Output] = []
        find, touch, expire_after_ms = self._by_key.get, self.touched.add, self._expire_after_ms
        accepted = 0
        for record in records:
            offset, timestamp = record.offset, record.timestamp
            if offset < self.position:
                continue
            self.position = offset + 1
            if timestamp is not None:
                if not 0 <= timestamp <= LATEST_MS:  # `usable_time`, without a call per record
                    timestamp = None
                elif expire_after_ms and self.timeline.advance(timestamp, offset, expire_after_ms):
                    outputs += self._expire(offset)
            try:
                stream = find(record.key)
                if stream is None:
                    stream = self._open(record.key)
                    output = stream.apply(record.value, timestamp, offset)
                    self._keep(stream)  # only now: a bad first record starts no stream
                else:
                    output = stream.apply(record.value, timestamp, offset)
            except BadRecordError as error:
                outputs.append(self._reject(record, error))
                continue
            accepted += 1
            touch(stream)
            if output is not None:
                outputs.append(output)
        self.source.counts["accepted"] += accepted
        return outputs

    def consensus(self, name: str) -> Consensus:
        stream = self.streams[name]
        assert isinstance(stream, BallotStream)
        return stream.consensus()

    def restore(self, position: int, timeline: Timeline, snapshots: Mapping[str, bytes]) -> None:
        """Resume from the snapshots that the streams gave at `position`."""
        self.position = position
        # A clock that stood still while expiry was off would later jump, and expire live streams.
        self.timeline = timeline if self._expire_after_ms else Timeline(timeline.floor)
        for name, snapshot in snapshots.items():
            stream = self._new_stream(name)
            stream.restore(snapshot)
            self._keep(stream)

    def _open(self, key: bytes | None) -> AnyStream:
        name = self.source.decoder.stream(key)
        limit = self.source.limits.max_streams
        if len(self.streams) >= limit:
            raise BadRecordError(
                Reason.TOO_MANY_STREAMS,
                f"The partition already holds {limit:,} streams; raise max_streams or set "
                "expire_after.",
            )
        return self._new_stream(name)

    def _new_stream(self, name: str) -> AnyStream:
        kind = BallotStream if self.kind == "rankings" else ExampleStream
        return kind(name, self.source, self._stream_settings.of(name))

    def _keep(self, stream: AnyStream) -> None:
        self.streams[stream.name] = self._by_key[stream.name.encode()] = stream

    def _expire(self, offset: int) -> list[Expired]:
        floor = self.timeline.floor
        idle = sorted(name for name, stream in self.streams.items() if stream.last_offset < floor)
        for name in idle:
            del self._by_key[name.encode()]
            self.touched.discard(self.streams.pop(name))
        # One less, because the record at `offset` may start the same stream again.
        return [
            Expired(stream=name, topic=self.source.topic, partition=self.number, offset=offset - 1)
            for name in idle
        ]

    def _reject(self, record: Record, error: BadRecordError) -> Rejected:
        try:
            stream = self.source.decoder.stream(record.key)
        except BadRecordError:
            stream = None
        value = record.value
        return Rejected(
            stream=stream,
            topic=self.source.topic,
            partition=self.number,
            offset=record.offset,
            reason=error.reason.value,
            detail=error.detail,
            value=None
            if value is None
            else value[:REJECTED_VALUE_BYTES].decode(errors="backslashreplace"),
            truncated=value is not None and len(value) > REJECTED_VALUE_BYTES,
        )
