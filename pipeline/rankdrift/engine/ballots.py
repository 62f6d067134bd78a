"""A stream of ballots: its consensus, its history and its drift alerts."""

import logging
from typing import Any

import msgspec

from rankdrift.codecs.ballots import BallotBatch
from rankdrift.engine.ballot_reader import BallotReader
from rankdrift.engine.periods import Periods
from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import Source
from rankdrift.messages.outputs import (
    Consensus,
    Drift,
    History,
    InactiveItem,
    ItemShift,
    Output,
    PairShift,
    Standing,
    Stay,
)
from rankdrift.messages.times import to_datetime
from rankdrift.models.consensus import Change, ConsensusLearner, ConsensusOptions
from rankdrift.settings.stream import StreamSettings

logger = logging.getLogger(__name__)

_OBJECT_BYTES = 10_000  # what a stream's Python objects take, here and in the worker


class _Stored(msgspec.Struct):
    """A new field needs a default, which the snapshots from before it then take."""

    last_offset: int
    epoch: int
    repeats: int
    ids: list[str]
    model: bytes
    periods: Periods = msgspec.field(default_factory=Periods)
    moved_from: list[Stay] = []


_decode_either = msgspec.msgpack.Decoder(_Stored | list[Any]).decode


def _decode(snapshot: bytes) -> _Stored:
    stored: _Stored | list[Any] = _decode_either(snapshot)
    if isinstance(stored, _Stored):
        return stored
    # Formats 1 and 2 were arrays of these fields. Their periods began with the open one's end.
    names = "last_offset", "epoch", "repeats", "ids", "model", "periods", "moved_from"
    fields = dict(zip(names, stored, strict=False))
    end = msgspec.convert(fields.get("periods", [None]), list[int | None])[0]
    fields["periods"] = {} if end is None else {"clock": [end - 1, 1]}
    return msgspec.convert(fields, _Stored)


class BallotStream(BallotReader):
    __slots__ = ("_period_ms", "_periods", "model")

    shrinks = False

    def __init__(
        self, name: str, source: Source, settings: StreamSettings, snapshot: bytes | None = None
    ) -> None:
        super().__init__(name, source, settings)
        options: dict[str, Any] = {
            "forgetting": settings.forgetting,
            "model": settings.model,
            "alerts": settings.alerts,
            "max_items": settings.max_live_items,
            "inactive_after": settings.inactive_after,
        }
        self._period_ms, self._periods = settings.history_ms, Periods()
        if snapshot is None:
            self.model = ConsensusLearner(ConsensusOptions(**options))
            return
        stored = _decode(snapshot)
        self.last_offset, self.epoch, self.repeats = (
            stored.last_offset,
            stored.epoch,
            stored.repeats,
        )
        self.ids, self._periods = RecentIds(settings.recent_ids, stored.ids), stored.periods
        self.moved_from = stored.moved_from
        self.model = ConsensusLearner.restore(stored.model, **options)

    @property
    def items(self) -> list[str]:
        return self.model.items

    def measure(self) -> int:
        return _OBJECT_BYTES + self.ids.size + self.model.size(self.source.limits.max_id_bytes)

    def growth(self, batch: BallotBatch) -> int:
        growth = self.model.growth(batch.run, self.source.limits.max_id_bytes, signed=batch.signed)
        return growth + self.ids.growth(len(batch.event_ids)) if batch.event_ids else growth

    def retire(self, item: str, offset: int) -> bool:
        if known := item in self.items:
            self.model.retire(item)
            self.last_offset = offset
        return known

    def _needing_room(self, batch: BallotBatch) -> list[int]:
        return self.model.ballots_needing_room(batch.run)

    def _learn(self, batch: BallotBatch) -> list[Output]:
        if self.epoch < 0:
            self.epoch = batch.records[0].offset
        model, ends = self.model.model, []
        if self._period_ms:
            ends = self._periods.follow(batch.run.headers["ts"].tolist(), self._period_ms)
        outputs: list[Output] = []
        start = 0
        for stop, end in ends:
            outputs += self._learn_stretch(batch.part(start, stop)) if stop else []
            outputs.append(self._history(batch.records[stop].offset, end))
            start = stop
        outputs += self._learn_stretch(batch.part(start, None) if start else batch)
        if self.model.model != model:
            logger.info("stream %r now uses the %s model", self.name, self.model.model)
            self.source.counts["model_switches"] += 1
        return outputs

    def _learn_stretch(self, batch: BallotBatch) -> list[Drift]:
        changes = self.model.learn(batch.run, grow=not self.source.budget.full)
        return [self._alert(batch, *change) for change in changes.items()] if changes else []

    def _history(self, offset: int, end: int) -> History:
        scores = self.model.leaders(self.settings.top)
        return History(
            **self._identity(offset),
            ts=to_datetime(end),
            events=self.model.events,
            ranking=list(scores),
            scores=scores,
        )

    def _alert(self, batch: BallotBatch, index: int, change: Change) -> Drift:
        return Drift(
            **self._identity(batch.records[index].offset),
            events=self.model.events - len(batch.records) + index + 1,
            ts=to_datetime(batch.time(index)),
            since_events=change.since_events,
            before=change.before,
            pairs=[PairShift(*pair) for pair in change.pairs],
            items=[ItemShift(*move) for move in change.items],
            after=change.after,
            since_ts=to_datetime(change.since_ts),
        )

    def consensus(self) -> Consensus:
        summary = self.model.summary(self.settings.top)
        dates = {ts: to_datetime(ts) for ts in {line.last_seen for line in summary.standings}}
        absent = self.model.inactive_items(self.settings.top) if summary.inactive else []
        return Consensus(
            **self._identity(self.last_offset),
            ranking=summary.ordering,
            scores=dict(zip(summary.ordering, summary.scores, strict=True)),
            confidence=summary.confidence,
            model=summary.model,
            events=self.model.events,
            epoch=self.epoch,
            effective_events=summary.effective_events,
            rho=summary.rho,
            theta=summary.theta,
            ts=to_datetime(summary.ts),
            items=summary.items,
            standings=[Standing(*line[:-1], dates[line.last_seen]) for line in summary.standings],
            inactive=summary.inactive,
            inactive_items=[InactiveItem(item, n, to_datetime(ts)) for item, n, ts in absent],
            moved_from=self.moved_from,
        )

    def snapshot(self) -> bytes:
        stored = _Stored(
            last_offset=self.last_offset,
            epoch=self.epoch,
            repeats=self.repeats,
            ids=list(self.ids),
            model=self.model.snapshot(),
            periods=self._periods,
            moved_from=self.moved_from,
        )
        return msgspec.msgpack.encode(stored)
