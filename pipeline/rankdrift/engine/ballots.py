"""A stream of ballots: its journal, its consensus, its history and its drift alerts."""

import logging
from collections.abc import Sequence, Set
from functools import partial
from typing import Any, assert_never

import msgspec
import numpy as np

from rankdrift.codecs.ballots import BallotBatch
from rankdrift.engine.periods import Periods
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages import changes
from rankdrift.messages.outputs import (
    Consensus,
    Corrected,
    Drift,
    Effect,
    History,
    InactiveItem,
    ItemHistory,
    ItemShift,
    JournalReach,
    Output,
    PairShift,
    Standing,
    Stay,
)
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.messages.times import to_datetime
from rankdrift.models.consensus import (
    Change,
    ConsensusLearner,
    ConsensusOptions,
    Correction,
    JournaledConsensus,
)
from rankdrift.models.consensus.journal import corrections
from rankdrift.models.consensus.journal.stored import load_bare_ids
from rankdrift.models.consensus.results import Absence
from rankdrift.models.runs import NO_TIME, REPLACEMENT, RETRACTION, Run
from rankdrift.models.storage import Parts, split
from rankdrift.settings.stream import StreamSettings

logger = logging.getLogger(__name__)

_OBJECT_BYTES = 10_000  # what a stream's Python objects take, here and in the worker


class _Stored(msgspec.Struct, omit_defaults=True):
    """A new field needs a default, which the snapshots from before it then take."""

    last_offset: int
    epoch: int
    repeats: int
    model: bytes
    periods: Periods = msgspec.field(default_factory=Periods)
    moved_from: list[Stay] = []
    ids: list[str] = []
    """The recent ids of formats 1 and 2, which had no journal."""


_decode_either = msgspec.msgpack.Decoder(_Stored | list[Any]).decode


def _decode(head: bytes) -> _Stored:
    stored: _Stored | list[Any] = _decode_either(head)
    if isinstance(stored, _Stored):
        return stored
    # Formats 1 and 2 were arrays of these fields. Their periods began with the open one's end.
    names = "last_offset", "epoch", "repeats", "ids", "model", "periods", "moved_from"
    fields = dict(zip(names, stored, strict=False))
    end = msgspec.convert(fields.get("periods", [None]), list[int | None])[0]
    fields["periods"] = {} if end is None else {"clock": [end - 1, 1]}
    return msgspec.convert(fields, _Stored)


def _left_out(items: list[Absence]) -> list[InactiveItem]:
    return [InactiveItem(a.item, a.ballots, to_datetime(a.last_seen), *a[3:]) for a in items]


class BallotStream(Stream[BallotBatch]):
    """Reading `model` finishes any rewind, which can take seconds. Check `rewinding` first."""

    __slots__ = ("_has_logged_forgetting", "_needs_time", "_period_ms", "_periods", "journaled")

    shrinks = False

    def __init__(
        self,
        name: str,
        source: Source,
        settings: StreamSettings,
        snapshot: bytes | None = None,
        *,
        lazily: bool = False,
    ) -> None:
        super().__init__(name, source, settings)
        options: dict[str, Any] = {
            "forgetting": settings.forgetting,
            "model": settings.model,
            "alerts": settings.alerts,
            "max_items": settings.max_live_items,
            "inactive_after": settings.inactive_after,
            "min_ballots": settings.min_ballots,
        }
        most, recent = settings.journal_ballots, settings.recent_ids
        self._period_ms, self._periods = settings.history_ms, Periods()
        if snapshot is None:
            self.journaled = JournaledConsensus(ConsensusOptions(**options), most, recent)
        else:
            head, blocks = split(snapshot)
            stored = _decode(head)
            self.last_offset, self.epoch = stored.last_offset, stored.epoch
            self.repeats, self.moved_from = stored.repeats, stored.moved_from
            self._periods = stored.periods
            self.journaled = JournaledConsensus.restore(
                stored.model,
                blocks,
                journal_ballots=most,
                recent_ids=recent,
                lazily=lazily,
                **options,
            )
            if stored.ids and most:
                load_bare_ids(self.journaled.ballots, stored.ids)
        self._needs_time, self._has_logged_forgetting = self.journaled.needs_time, False

    @property
    def model(self) -> ConsensusLearner:
        return self.journaled.learner

    @property
    def items(self) -> list[str]:
        return self.model.items

    @property
    def unpublished_names(self) -> Set[str]:
        return self.journaled.aliases.keys() | self.journaled.hidden

    def holds(self, id_key: int) -> bool:
        return self.journaled.ballots.find(id_key) is not None

    @property
    def rewinding(self) -> bool:
        return self.journaled.rewinding

    def catch_up(self, most_words: int) -> None:
        self.journaled.catch_up(most_words)

    @property
    def journal_size(self) -> int:
        return self.journaled.journal_size

    def shrink_journal(self, most_bytes: int) -> None:
        self.journaled.shrink(most_bytes)

    def limit_window(self, most_bytes: int | None) -> bool:
        return self.journaled.limit_window(most_bytes)

    def inactive_items(self) -> list[str]:
        return self.model.inactive_items()

    def forget(self, items: list[str]) -> None:
        self.journaled.retire(items)
        self._count_forgotten(len(items), "its partition is full; raise max_state_megabytes")

    def _count_forgotten(self, count: int, cause: str) -> None:
        self.source.counts["forgotten_items"] += count
        if not self._has_logged_forgetting:
            logger.warning(
                "stream %r is forgetting the items unlisted longest: %s", self.name, cause
            )
        self._has_logged_forgetting = True

    def measure(self) -> int:
        return _OBJECT_BYTES + self.journaled.size(self.source.limits.max_id_bytes)

    def growth(self, batch: BallotBatch) -> int:
        id_bytes = self.source.limits.max_id_bytes
        return self.journaled.growth(
            batch.run, id_bytes, signed=batch.signed, corrects=batch.corrects
        )

    def retire(self, item: str) -> bool:
        if known := self.model.knows(item):
            self.journaled.retire([item])
        return known

    def correct(self, change: changes.Correction, offset: int) -> Corrected:
        journaled = self.journaled
        match change:
            case changes.Ban() | changes.Unban():
                done = corrections.set_banned(journaled, change.voter, type(change) is changes.Ban)
            case changes.Rename():
                done = corrections.rename(journaled, change.item, change.to)
            case changes.Hide() | changes.Unhide():
                done = corrections.set_hidden(journaled, change.item, type(change) is changes.Hide)
            case changes.Rebuild():
                done = corrections.rebuild(journaled)
            case _:
                assert_never(change)
        return self._corrected(
            offset, change.type, done, getattr(change, "item", None), getattr(change, "to", None)
        )

    def take(self, batch: BallotBatch) -> list[Output]:
        budget = self.source.budget
        outputs: list[Output] = []
        if budget.full and batch.corrects and (count := len(batch.records)) > 1:
            # Which ballots need room depends on the corrections before them.
            return [output for n in range(count) for output in self.take(batch.part(n, n + 1))]
        if self._needs_time:
            headers = batch.run.headers
            may_be_new = (headers["action"] != REPLACEMENT) & (headers["action"] != RETRACTION)
            untimed = np.flatnonzero((headers["ts"] == NO_TIME) & may_be_new)
            batch = self._refuse(batch, untimed.tolist(), missing_time(), outputs)
        if budget.full and batch.records:
            growing = self.journaled.ballots_needing_room(batch.run)
            batch = self._refuse(batch, growing, budget.refusal("a new item"), outputs)
        if not (records := batch.records):
            return outputs

        teach = partial(self._learn, records, outputs)
        last = len(records) - 1
        if outcomes := self.journaled.take(batch.run, teach, grow=not budget.full):
            outputs += filter(None, (self._answer(batch, *outcome) for outcome in outcomes.items()))
            while isinstance(outcomes.get(last), BadRecordError):
                last -= 1
        if last >= 0:
            self.last_offset = records[last].offset
        return outputs

    def consensus(self) -> Consensus:
        model, (reach, since) = self.model, self.journaled.reach()
        summary = model.summary(self.settings.top)
        dates = {ts: to_datetime(ts) for ts in {line.last_seen for line in summary.standings}}
        return Consensus(
            **self._identity(self.last_offset),
            ranking=summary.ordering,
            scores=dict(zip(summary.ordering, summary.scores, strict=True)),
            confidence=summary.confidence,
            model=summary.model,
            events=model.events,
            epoch=self.epoch,
            effective_events=summary.effective_events,
            rho=summary.rho,
            theta=summary.theta,
            ts=to_datetime(summary.ts),
            items=summary.items,
            standings=[
                Standing(*line[:6], dates[line.last_seen], *line[7:]) for line in summary.standings
            ],
            inactive=summary.inactive,
            inactive_items=_left_out(summary.inactive_items),
            moved_from=self.moved_from,
            journal=JournalReach(reach, to_datetime(since)),
            provisional=summary.provisional,
            provisional_items=_left_out(summary.provisional_items),
            groups=summary.groups,
            effects=[Effect(*effect) for effect in summary.effects],
            tie_odds=summary.tie_odds,
            alerts=self.settings.alerts,
        )

    def parts(self) -> Parts:
        model, blocks = self.journaled.parts()
        stored = _Stored(
            last_offset=self.last_offset,
            epoch=self.epoch,
            repeats=self.repeats,
            model=model,
            periods=self._periods,
            moved_from=self.moved_from,
        )
        return Parts(msgspec.msgpack.encode(stored), blocks)

    def _refuse(
        self, batch: BallotBatch, indices: list[int], error: BadRecordError, outputs: list[Output]
    ) -> BallotBatch:
        outputs += [self.source.reject(batch.records[index], error) for index in indices]
        return batch.without(indices) if indices else batch

    def _answer(
        self, batch: BallotBatch, index: int, outcome: Correction | BadRecordError | None
    ) -> Output | None:
        """What is published for a record that was no new ballot. A repeat is only counted."""
        record = batch.records[index]
        if isinstance(outcome, Correction):
            retracts = batch.run.headers["action"].item(index) == RETRACTION
            return self._corrected(record.offset, "retract" if retracts else "replace", outcome)
        if outcome is None:
            self._count_repeats(1)
            return None
        return self.source.reject(record, outcome)

    def _learn(
        self, records: list[Record], outputs: list[Output], run: Run, indices: Sequence[int]
    ) -> None:
        """Learn the ballots of the records at these indices, and add to `outputs`."""
        if self.epoch < 0:
            self.epoch = records[indices[0]].offset
        start = 0
        if self._period_ms:
            for stop, end in self._periods.follow(run.headers["ts"], self._period_ms):
                if stop:
                    self._learn_stretch(records, outputs, run.part(start, stop), indices[start:])
                outputs += self._end_period(records[indices[stop]].offset, end)
                start = stop
        if start:
            run, indices = run.part(start, None), indices[start:]
        self._learn_stretch(records, outputs, run, indices)

    def _learn_stretch(
        self, records: list[Record], outputs: list[Output], run: Run, indices: Sequence[int]
    ) -> None:
        model = self.journaled.learner
        name, forgotten = model.model, model.forgotten
        self._periods.ballots += len(run.headers)
        for index, change in model.learn(run, grow=not self.source.budget.full).items():
            events = model.events - (len(run.headers) - 1 - index)
            outputs.append(self._alert(records[indices[index]], events, run.time(index), change))
        if model.model != name:
            logger.info("stream %r now uses the %s model", self.name, model.model)
            self.source.counts["model_switches"] += 1
        if model.forgotten > forgotten:
            self._count_forgotten(model.forgotten - forgotten, "it has max_live_items")

    def _end_period(self, offset: int, end: int) -> list[Output]:
        model, shared = self.model, dict[str, Any](self._identity(offset), ts=to_datetime(end))
        leaders, items, scores, ranks = model.period_scores(
            self.settings.top, self._periods.ballots
        )
        self._periods.ballots = 0
        history = History(**shared, events=model.events, ranking=list(leaders), scores=leaders)
        if not items:
            return [history]
        return [history, ItemHistory(**shared, items=items, scores=scores, ranks=ranks)]

    def _alert(self, record: Record, events: int, ts: int | None, change: Change) -> Drift:
        return Drift(
            **self._identity(record.offset),
            events=events,
            ts=to_datetime(ts),
            since_events=change.since_events,
            before=change.before,
            pairs=[PairShift(*pair) for pair in change.pairs],
            items=[ItemShift(*move) for move in change.items],
            after=change.after,
            since_ts=to_datetime(change.since_ts),
        )

    def _corrected(
        self,
        offset: int,
        kind: str,
        done: Correction,
        item: str | None = None,
        to: str | None = None,
    ) -> Corrected:
        return Corrected(
            **self._identity(offset),
            change=kind,
            changed=done.changed,
            ballots=done.ballots,
            exact=done.exact,
            since=to_datetime(done.since_ts),
            item=item,
            to=to,
            merged=done.merged,
        )
