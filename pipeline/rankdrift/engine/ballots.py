"""A stream of ballots: its consensus and its drift alerts."""

import logging
from typing import Any

import msgspec

from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages.decoding import SHALLOW_BYTES, check_shape, event_time
from rankdrift.messages.outputs import Consensus, Drift, PairShift
from rankdrift.messages.rejections import BadRecordError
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


_decode_stored = msgspec.msgpack.Decoder(_Stored).decode


class BallotStream(Stream):
    __slots__ = ("_decode_plain", "_limit", "_model_name", "epoch", "model")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        super().__init__(name, source, settings)
        self.epoch = -1
        self._decode_plain = source.decoder.plain_ballot
        self._limit = source.limits.max_ballot_items
        self.model = ConsensusRanker(settings.forgetting, **self._model_options())
        self._model_name = self.model.model

    def apply(self, value: bytes | None, timestamp: int | None, offset: int) -> Drift | None:
        # Most ballots list known items plainly, and are learned straight from their text. The
        # others, and all bad ones, take the general path.
        model = self.model
        try:
            if value is None or len(value) > SHALLOW_BYTES or not value.isascii():
                value = check_shape(value)
            plain = self._decode_plain(value)
            ts = timestamp if plain.ts is None else event_time(plain.ts, None)
        except (ValueError, BadRecordError):
            return self._apply_any(value, timestamp, offset)
        event_id = plain.id
        if event_id is not None and event_id in self.ids:
            return self._apply_any(value, timestamp, offset)
        change = model._update_known(
            plain.ranking, plain.truth, plain.unranked == "below", plain.weight, ts, self._limit
        )
        if change is False:
            return self._apply_any(value, timestamp, offset)
        if event_id is not None:
            self.ids.add(event_id)
        self.last_offset = offset
        if change is None and model.model is self._model_name:
            return None
        return self._report(change, ts)

    def _apply_any(self, value: bytes | None, timestamp: int | None, offset: int) -> Drift | None:
        ballot = self.source.decoder.ballot(value, timestamp)
        if ballot.ts is None and self.model.needs_time:
            raise missing_time()
        if ballot.id is not None:
            if ballot.id in self.ids:
                self._drop_repeat(offset)
                return None
            self.ids.add(ballot.id)
        if self.epoch < 0:
            self.epoch = offset
        self.last_offset = offset
        change = self.model.update(
            ballot.ordering, ballot.ties, ballot.below, ballot.weight, ballot.ts, ballot.truth
        )
        return self._report(change, ballot.ts)

    def _report(self, change: Change | None, ts: int | None) -> Drift | None:
        if self.model.model != self._model_name:
            logger.info("stream %r now uses the %s model", self.name, self.model.model)
            self.source.counts["model_switches"] += 1
        self._model_name = self.model.model
        if change is None:
            return None
        return Drift(
            **self._identity(self.last_offset),
            events=self.model.events,
            ts=to_datetime(ts),
            since_events=change.since_events,
            before=change.before,
            pairs=[PairShift(*pair) for pair in change.pairs],
        )

    def consensus(self) -> Consensus:
        summary = self.model.summary(self.settings.top)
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
        )

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(
            _Stored(
                self.last_offset, self.epoch, self.repeats, list(self.ids), self.model.snapshot()
            )
        )

    def restore(self, snapshot: bytes) -> None:
        stored = _decode_stored(snapshot)
        self.last_offset, self.epoch, self.repeats = (
            stored.last_offset,
            stored.epoch,
            stored.repeats,
        )
        self.ids = RecentIds(self.settings.recent_ids, stored.ids)
        self.model = ConsensusRanker.restore(
            stored.model, self.settings.forgetting, **self._model_options()
        )
        self._model_name = self.model.model

    def _model_options(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "model": settings.model,
            "alerts": settings.alerts,
            "max_items": settings.max_live_items,
        }
