"""A stream's order over all its rows, whatever order they came in."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import count

import msgspec
import numpy as np

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream
from rankdrift.engine.stream import Source
from rankdrift.errors import UsageError
from rankdrift.messages.outputs import Output
from rankdrift.messages.records import Record
from rankdrift.models.consensus import ConsensusLearner, ConsensusOptions
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import HEADER, NO_TIME, Run
from rankdrift.settings.stream import StreamSettings

COMPARED = 25
_MUCH = 0.15
"""Two orders differ much if this share of the leaders' pairs is swapped."""


class Spool:
    """Streams' learned runs, in a temporary database that spills to disk."""

    def __init__(self) -> None:
        self.numbers = count()
        self._database = sqlite3.connect("")
        self._database.executescript(
            "CREATE TABLE runs (stream, run); CREATE INDEX by_stream ON runs (stream)"
        )

    def add(self, number: int, run: Run) -> None:
        headers = run.headers.view(np.uint8).copy().view(HEADER)  # Bytes copy faster than fields.
        first, last = headers["start"][0], headers["truth_stop"][-1]
        for name in "start", "stop", "truth_stop":
            headers[name] -= first
        copy = msgspec.structs.replace(
            run, headers=headers, entries=run.entries[first:last], scratch={}
        )
        try:
            self._database.execute(
                "INSERT INTO runs VALUES (?, ?)", (number, pickle.dumps(copy, 5))
            )
        except sqlite3.OperationalError as error:
            raise UsageError(f"cannot keep the ballots in a temporary file: {error}") from None

    def runs(self, number: int) -> Iterator[Run]:
        query = "SELECT run FROM runs WHERE stream = ? ORDER BY rowid"
        return (pickle.loads(data) for (data,) in self._database.execute(query, (number,)))

    def close(self) -> None:
        self._database.close()


class KeptStream(BallotStream):
    """Spools the ballots that it learns. Unless `dated`, it stops at the first with a time."""

    __slots__ = ("_dated", "_number", "_spool")

    def __init__(
        self, name: str, source: Source, settings: StreamSettings, spool: Spool, *, dated: bool
    ) -> None:
        super().__init__(name, source, settings)
        self._spool: Spool | None = spool
        self._number, self._dated = next(spool.numbers), dated

    def _learn(
        self, records: list[Record], outputs: list[Output], run: Run, indices: Sequence[int]
    ) -> None:
        super()._learn(records, outputs, run, indices)
        if not self._dated and np.any(run.headers["ts"] != NO_TIME):
            self._spool = None
        if self._spool:
            self._spool.add(self._number, run)

    def settle(self) -> None:
        """Give a stream that forgets nothing the scores of a fit to all its ballots."""
        if self._spool and Forgetting.parse(self.settings.forgetting).rho == 1:
            self.model.fit_at_once(self._spool.runs(self._number))

    def other_order(self) -> list[str] | None:
        """The leaders over all rows, if the order of the rows has led to much different ones."""
        if self._spool is None:
            return None
        limit = self.settings.max_live_items
        whole = ConsensusLearner.restore(
            self.model.snapshot(),
            forgetting=1,
            alerts=False,
            max_items=limit,
            inactive_after="never",
        )
        if not whole.fit_at_once(self._spool.runs(self._number)):
            whole = ConsensusLearner(ConsensusOptions(1, self.model.model, False, limit))
            for run in self._spool.runs(self._number):
                whole.learn(run)
        overall = whole.summary(COMPARED)
        scores = dict(zip(overall.ordering, overall.scores, strict=True))
        places = {item: place for place, item in enumerate(self.model.predict_one())}
        ranked = [(score, places.get(item, len(places))) for item, score in scores.items()]
        swapped = [a[1] > b[1] for a in ranked for b in ranked if a[0] > b[0] + 1e-4]
        leader = self.model.predict_one(1)
        new_leader = leader and scores.get(leader[0], -np.inf) < overall.scores[0] - 1e-4
        return overall.ordering if new_leader or sum(swapped) > _MUCH * len(swapped) else None


def row_order_note(stream: AnyStream, overall: list[str]) -> list[str]:
    assert isinstance(stream, BallotStream)
    decided = "much of this ranking" if stream.model.predict_one(1) == overall[:1] else "the winner"
    return [
        f"The rows have no dates, and their order decides {decided}: later ones count more.",
        f"Over all rows alike: {' > '.join(overall[:10])}{' > ...' * (len(overall) > 10)}.",
        "If their order means nothing, pass --unordered.",
    ]
