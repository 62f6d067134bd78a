"""One partition of one input: its streams, and what its records make them say."""

from collections.abc import Mapping

from rankdrift.codecs.ballots import BallotCodec
from rankdrift.codecs.examples import ExampleCodec
from rankdrift.engine.admission import Admission
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.examples import ExampleStream
from rankdrift.engine.expiry import Timeline
from rankdrift.engine.stream import Source
from rankdrift.messages.outputs import Consensus
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings

AnyStream = BallotStream | ExampleStream


class Partition(Admission[AnyStream]):
    """`apply` returns predictions, history, alerts, rejections and expiries."""

    def __init__(self, kind: InputKind, number: int, settings: Settings) -> None:
        source = Source(settings.connection.name(kind), number, settings.limits)
        codec = (BallotCodec if kind == "rankings" else ExampleCodec)(source.limits, source.counts)
        super().__init__(source, settings, codec)
        self.kind = kind
        self.number = number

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
            self._keep(self._new_stream(name, snapshot))

    def _new_stream(self, name: str, snapshot: bytes | None = None) -> AnyStream:
        settings = self._settings.streams.of(name)
        if self.kind == "rankings":
            return BallotStream(name, self.source, settings, snapshot)
        stream = ExampleStream(name, self.source, settings)
        if snapshot is not None:
            stream.restore(snapshot)
        return stream
