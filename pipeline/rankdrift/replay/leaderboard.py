"""A replayed stream's result with every item, for the summary, `--csv` and the library."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

from rankdrift.engine.ballots import BallotStream
from rankdrift.messages.standings import elo_rating
from rankdrift.messages.times import to_datetime
from rankdrift.models.consensus import Summary
from rankdrift.models.consensus.results import LINE, RANKED, STATUSES, ItemTable
from rankdrift.models.runs import NO_TIME

_CSV_COLUMNS = (
    *("rank", "item", "status", "score", "rating", "lower", "upper", "best_rank", "worst_rank"),
    *("confidence", "ballots", "wins", "ties", "losses", "group", "last_seen", "stream"),
)


@dataclass(kw_only=True, repr=False)
class Leaderboard(Summary):
    """The `Summary` of all the items of a file or a DataFrame, which held `events` ballots."""

    stream: str
    events: int
    _table: ItemTable = field(compare=False)

    @classmethod
    def of(cls, stream: BallotStream) -> Self:
        model = stream.model
        summary = model.summary(None)
        summarised = {field.name: getattr(summary, field.name) for field in fields(summary)}
        return cls(**summarised, stream=stream.name, events=model.events, _table=model.table())

    def __repr__(self) -> str:
        leaders = " > ".join(self.ordering[:5] + ["..."] * (len(self.ordering) > 5))
        return f"<Leaderboard of {self.events:,} ballots: {leaders}>"

    def records(self) -> list[dict[str, Any]]:
        """A row for every item. Those whose `status` is not `ranked` come last, with no `rank`.

        Items of the same `group` are linked by a chain of ballots. Under `pairwise`, `rating` is
        the score on Elo's scale.
        """
        records: list[dict[str, Any]] = []
        for rank, values in enumerate(self._table.lines.tolist(), 1):
            line = dict(zip(LINE.names or (), values, strict=True))
            ranked = line["status"] == RANKED
            records.append(
                {
                    "rank": rank if ranked else None,
                    "item": self._table.ids[line["row"]],
                    "status": STATUSES[line["status"]],
                    "score": line["score"],
                    "rating": elo_rating(line["score"]) if self.model == "pairwise" else None,
                    "lower": line["lower"],
                    "upper": line["upper"],
                    "best_rank": line["best_rank"] or None,
                    "worst_rank": line["worst_rank"] or None,
                    "confidence": line["confidence"] if rank < len(self.ordering) else None,
                    **{name: line[name] for name in ("ballots", "wins", "ties", "losses", "group")},
                    "last_seen": None if line["last_ts"] == NO_TIME else line["last_ts"],
                }
            )
        return records


def csv_rows(streams: list[BallotStream]) -> Iterator[list[object]]:
    """The header, and then every item of every stream."""
    yield [*_CSV_COLUMNS]
    for board in map(Leaderboard.of, streams):
        for record in board.records():
            seen = to_datetime(record["last_seen"])
            record |= {"stream": board.stream, "last_seen": seen and f"{seen:%Y-%m-%dT%H:%M:%SZ}"}
            yield [record[name] for name in _CSV_COLUMNS]
