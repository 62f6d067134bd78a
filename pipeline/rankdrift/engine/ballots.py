"""A stream of ballots: its consensus, its history and its drift alerts."""

import logging
from typing import Any

import msgspec

from rankdrift.codecs.ballots import BallotBatch
from rankdrift.engine.admission import BallotReader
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
)
from rankdrift.messages.times import to_datetime
from rankdrift.models.consensus import Change, ConsensusRanker
from rankdrift.settings.stream import StreamSettings

logger = logging.getLogger(__name__)


class _Stored(msgspec.Struct, array_like=True):
    last_offset: int
    epoch: int
    repeats: int
    ids: list[str]
    model: bytes
    periods: Periods = msgspec.field(default_factory=Periods)


_decode_stored = msgspec.msgpack.Decoder(_Stored).decode


class BallotStream(BallotReader):
    """`epoch` is the offset of its first ballot."""

    __slots__ = ("_period_ms", "_periods", "epoch", "model")

    def __init__(
        self, name: str, source: Source, settings: StreamSettings, snapshot: bytes | None = None
    ) -> None:
        super().__init__(name, source, settings)
        options: dict[str, Any] = {
            "model": settings.model,
            "alerts": settings.alerts,
            "max_items": settings.max_live_items,
            "inactive_after": settings.inactive_after,
        }
        self._period_ms, self._periods = settings.history_ms, Periods()
        if snapshot is None:
            self.epoch, self.model = -1, ConsensusRanker(settings.forgetting, **options)
            return
        stored = _decode_stored(snapshot)
        self.last_offset, self.epoch, self.repeats = (
            stored.last_offset,
            stored.epoch,
            stored.repeats,
        )
        self.ids, self._periods = RecentIds(settings.recent_ids, stored.ids), stored.periods
        self.model = ConsensusRanker.restore(stored.model, settings.forgetting, **options)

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
        changes = self.model._learn_many(batch.run)
        return [self._alert(batch, *change) for change in changes.items()] if changes else []

    def _history(self, offset: int, end: int) -> History:
        scores = self.model._leaders(self.settings.top)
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
            after=list(change.after),
            since_ts=to_datetime(change.since_ts),
        )

    def consensus(self) -> Consensus:
        summary = self.model.summary(self.settings.top)
        dates = {ts: to_datetime(ts) for ts in {own.last_seen for own in summary.standings}}
        absent = self.model._inactive(self.settings.top) if summary.inactive else []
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
            standings=[Standing(*own[:-1], dates[own.last_seen]) for own in summary.standings],
            inactive=summary.inactive,
            inactive_items=[InactiveItem(*own[:2], to_datetime(own[2])) for own in absent],
        )

    def snapshot(self) -> bytes:
        counts = self.last_offset, self.epoch, self.repeats
        stored = _Stored(*counts, list(self.ids), self.model.snapshot(), self._periods)
        return msgspec.msgpack.encode(stored)
