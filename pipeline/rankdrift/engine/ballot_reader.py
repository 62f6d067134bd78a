"""What the consensus and the mixture's window have in common: which ballots count."""

from abc import abstractmethod

import numpy as np

from rankdrift.codecs.ballots import BallotBatch
from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages.outputs import Output
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import NO_TIME
from rankdrift.settings.stream import StreamSettings


class BallotReader(Stream[BallotBatch]):
    """A stream that counts each ballot once, and under a half-life only those with a time."""

    __slots__ = ("_needs_time", "ids")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        super().__init__(name, source, settings)
        self.ids = RecentIds(1000 if settings.recent_ids is None else settings.recent_ids)
        self._needs_time = Forgetting.parse(settings.forgetting).half_life_ms is not None

    @abstractmethod
    def _learn(self, batch: BallotBatch) -> list[Output]:
        """Learn from one or more admitted ballots."""

    def _needing_room(self, batch: BallotBatch) -> list[int]:
        """The ballots that a full partition cannot take."""
        return []

    def take(self, batch: BallotBatch) -> list[Output]:
        outputs: list[Output] = []
        budget = self.source.budget
        if batch.corrects:
            batch = batch.only(batch.run.headers["action"] == 0)
        if (
            self._needs_time
            and (untimed := np.flatnonzero(batch.run.headers["ts"] == NO_TIME)).size
        ):
            batch = self._refuse(batch, untimed.tolist(), missing_time(), outputs)
        if budget.full and (growing := self._needing_room(batch)):
            batch = self._refuse(batch, growing, budget.refusal("a new item"), outputs)
        if batch.records:
            self.last_offset = batch.records[-1].offset
        ids = [str(key) if key else None for key in batch.run.headers["id"].tolist()]
        if any(ids) and (repeats := self.ids.add_many(ids, grow=not budget.full)):
            self._count_repeats(len(repeats))
            batch = batch.without(repeats)
        return outputs + self._learn(batch) if batch.records else outputs

    def _refuse(
        self, batch: BallotBatch, indices: list[int], error: BadRecordError, outputs: list[Output]
    ) -> BallotBatch:
        outputs += [self.source.reject(batch.records[index], error) for index in indices]
        return batch.without(indices)
