"""One partition of one input: its streams, and the outputs that its records cause."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Self

import msgspec
from msgspec import Struct

from rankdrift.codecs.ballots import BallotCodec
from rankdrift.codecs.examples import ExampleCodec
from rankdrift.engine import uploads
from rankdrift.engine.admission import Admission
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.copies import MOST_BATCH_BYTES, records_of
from rankdrift.engine.examples import ExampleStream
from rankdrift.engine.expiry import Timeline, timelines_for
from rankdrift.engine.stream import Source
from rankdrift.engine.uploads import UPLOAD, Upload
from rankdrift.errors import RankdriftError
from rankdrift.messages.changes import Piece
from rankdrift.messages.outputs import Consensus, Output, Rejected
from rankdrift.messages.records import InputKind, Record
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

AnyStream = BallotStream | ExampleStream


class Shared(Struct):
    """The state that belongs to no one stream. `full_until` lapses if the `budget` changes."""

    timelines: dict[int, Timeline] = {}
    budget: int = 0
    full_until: int = 0
    max_id_bytes: int | None = None
    """The worker's, for commands that count a stream's size as it does. Format 2 lacks it."""
    input_bytes: int = 0
    """Those since the journals' room was last reviewed."""


class Partition(Admission[AnyStream]):
    """`apply` returns predictions, history, alerts, corrections, rejections and expiries."""

    def __init__(self, kind: InputKind, number: int, settings: Settings) -> None:
        source = Source.of(settings.connection.name(kind), number, settings.limits)
        super().__init__(source, settings, BallotCodec if kind == "rankings" else ExampleCodec)
        self.kind = kind
        self.number = number
        self.upload: Upload | None = None
        self.restored_position = 0
        """Records before this offset were learned by an earlier process."""

    @classmethod
    def alone(cls, kind: InputKind, settings: Settings, name: str, snapshot: bytes) -> Self:
        """One that holds this stream, or none if the snapshot is empty, with no expiry or budget.

        Those belong to a real partition, and apply again once the stream is on one.
        """
        self = cls(kind, 0, settings.without_budget())
        self.timelines = {}
        if snapshot:
            self._keep(stream := self.open(name, snapshot))
            self.position = stream.last_offset + 1
        return self

    @property
    def shared(self) -> Shared:
        budget, limits = self.source.budget, self.source.limits
        return Shared(
            self.timelines,
            budget.limit,
            budget.full_until,
            limits.max_id_bytes,
            self.journal_room.input_bytes,
        )

    def apply(self, records: Iterable[Record], *, until_rewind: bool = False) -> list[Output]:
        outputs = super().apply(records, until_rewind=until_rewind)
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
        self.position = self.restored_position = position
        budget = self.source.budget
        self.timelines = timelines_for(self._settings.streams, shared.timelines)
        budget.full_until = shared.full_until * (shared.budget == budget.limit)
        self.journal_room.input_bytes = shared.input_bytes
        for name, snapshot in snapshots:
            if name == UPLOAD:
                self.upload = Upload.restore(snapshot)
            else:
                self._keep(self.open(name, snapshot, lazily=True))

    def open(self, name: str, snapshot: bytes, *, lazily: bool = False) -> AnyStream:
        """A stream from its snapshot, which the partition does not keep."""
        settings = self._settings.streams.of(name)
        try:
            if self.kind == "examples":
                return ExampleStream(name, self.source, settings, snapshot)
            return BallotStream(name, self.source, settings, snapshot, lazily=lazily)
        except msgspec.DecodeError as error:
            raise RankdriftError(f"the state of stream {name!r} is damaged: {error}") from None

    def _new_stream(self, name: str) -> AnyStream:
        kind = BallotStream if self.kind == "rankings" else ExampleStream
        return kind(name, self.source, self._settings.streams.of(name))

    def _import(self, name: str, piece: Piece, offset: int) -> list[Output]:
        """The stream stays as it is until the last piece has come and is accepted."""
        budget = self.source.budget
        most = 2 * budget.limit  # A snapshot holds a journal too, which is cut to fit later.
        if piece.size > (MOST_BATCH_BYTES if piece.part else most) and not piece.moving:
            raise budget.refusal("the imported stream")
        upload = uploads.extended(uploads.awaited(self.upload, offset), name, piece, offset)
        if not piece.ends_part:
            self.upload = upload
            return []
        if self.upload is upload:
            self.upload = None
        try:
            state = bytes(upload.data)
            if piece.part:
                state = learn_batch(self.kind, self._settings, name, upload.state, state)
            stream = self.open(name, state) if state and piece.ends_import else None
        except (RankdriftError, ValueError):
            detail = "The imported state is damaged, or is from a newer release or another input."
            raise BadRecordError(Reason.BAD_CHANGE, detail) from None
        if stream is not None:
            self._replace(stream, piece, offset)
        elif len(state) > most and not piece.moving:
            raise budget.refusal("the imported stream")
        elif not piece.ends_import:
            self.upload = upload.for_next_part(state)
        return []

    def _replace(self, stream: AnyStream, last_piece: Piece, offset: int) -> None:
        budget, old = self.source.budget, self.streams.get(stream.name)
        if not last_piece.moving:
            if old is None:
                self._check_places()
            added = stream.measure() - (old.size if old else 0)
            if added > max(budget.limit - budget.used, 0):
                raise budget.refusal("the imported stream")
        stream.last_offset = stream.epoch = offset
        if last_piece.moved_from is not None:
            stream.moved_from = last_piece.moved_from
        self._drop(stream.name)
        self._keep(stream)
        self.touched.add(stream)


def learn_batch(
    kind: InputKind, settings: Settings, name: str, snapshot: bytes, batch: bytes
) -> bytes:
    """The snapshot after one batch of a `StreamCopy`."""
    alone = Partition.alone(kind, settings, name, snapshot)
    outputs = alone.apply(records_of(name, batch, alone.position))
    if reasons := Counter(output.reason for output in outputs if isinstance(output, Rejected)):
        logger.warning("rejected records that came with stream %r: %s", name, dict(reasons))
    return alone.streams[name].snapshot() if name in alone.streams else b""
