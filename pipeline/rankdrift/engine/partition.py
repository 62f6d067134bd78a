"""One partition of one input: its streams, and what its records make them say."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from rankdrift.codecs.ballots import BallotCodec
from rankdrift.codecs.examples import ExampleCodec
from rankdrift.engine import uploads
from rankdrift.engine.admission import Admission
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.examples import ExampleStream
from rankdrift.engine.expiry import Timeline, timelines_for
from rankdrift.engine.stream import Source
from rankdrift.engine.uploads import UPLOAD, Upload
from rankdrift.errors import RankdriftError
from rankdrift.messages.changes import Piece
from rankdrift.messages.outputs import Consensus, Output
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.load import Settings

AnyStream = BallotStream | ExampleStream


class Shared(Struct):
    """The state that belongs to no one stream. `full_until` holds under `budget` alone."""

    timelines: dict[int, Timeline] = {}
    budget: int = 0
    full_until: int = 0


class Partition(Admission[AnyStream]):
    """`apply` returns predictions, history, alerts, rejections and expiries."""

    def __init__(self, kind: InputKind, number: int, settings: Settings) -> None:
        source = Source.of(settings.connection.name(kind), number, settings.limits)
        codec = (BallotCodec if kind == "rankings" else ExampleCodec)(source.limits, source.counts)
        super().__init__(source, settings, codec)
        self.kind = kind
        self.number = number
        self.upload: Upload | None = None

    @property
    def shared(self) -> Shared:
        return Shared(self.timelines, self.source.budget.limit, self.source.budget.full_until)

    def apply(self, records: Iterable[Record]) -> list[Output]:
        outputs = super().apply(records)
        self.upload = uploads.awaited(self.upload, self.position)
        return outputs

    def consensus(self, name: str) -> Consensus:
        stream = self.streams[name]
        assert isinstance(stream, BallotStream)
        return stream.consensus()

    def restore(
        self, position: int, shared: Shared, snapshots: Iterable[tuple[str, bytes]]
    ) -> None:
        """Resume from the snapshots that were taken at `position`, however large they are."""
        self.position, budget = position, self.source.budget
        self.timelines = timelines_for(self._settings.streams, shared.timelines)
        budget.full_until = shared.full_until * (shared.budget == budget.limit)
        for name, snapshot in snapshots:
            if name == UPLOAD:
                self.upload = Upload.restore(snapshot)
            else:
                self._keep(self.open(name, snapshot))

    def open(self, name: str, snapshot: bytes) -> AnyStream:
        """A stream from its snapshot, which the partition does not keep."""
        kind = BallotStream if self.kind == "rankings" else ExampleStream
        try:
            return kind(name, self.source, self._settings.streams.of(name), snapshot)
        except msgspec.DecodeError as error:
            raise RankdriftError(f"the state of stream {name!r} is damaged: {error}") from None

    def _new_stream(self, name: str) -> AnyStream:
        kind = BallotStream if self.kind == "rankings" else ExampleStream
        return kind(name, self.source, self._settings.streams.of(name))

    def _import(self, name: str, piece: Piece, offset: int) -> list[Output]:
        budget, old = self.source.budget, self.streams.get(name)
        if piece.size > budget.limit and not piece.moving:
            raise budget.refusal("the imported stream")
        upload = uploads.extended(uploads.awaited(self.upload, offset), name, piece, offset)
        if len(upload.data) < piece.size:
            self.upload = upload
            return []
        if self.upload is upload:
            self.upload = None
        try:
            stream = self.open(name, bytes(upload.data))
        except (RankdriftError, ValueError) as error:
            detail = f"The imported state cannot be opened: {str(error)[:300]}."
            raise BadRecordError(Reason.BAD_CHANGE, detail) from None
        if not piece.moving:
            if old is None:
                self._check_places()
            added = stream.measure() - (old.size if old else 0)
            if added > max(budget.limit - budget.used, 0):
                raise budget.refusal("the imported stream")
        stream.last_offset = stream.epoch = offset
        self._drop(name)
        self._keep(stream)
        self.touched.add(stream)
        return []
