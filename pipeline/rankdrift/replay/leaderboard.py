"""A replayed stream's result with every item, for the summary, `--csv` and the library."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

from rankdrift.engine.ballots import BallotStream
from rankdrift.messages.standings import elo_rating
from rankdrift.messages.times import to_datetime
from rankdrift.models.consensus import Summary

_CSV_COLUMNS = (
    *("rank", "item", "status", "score", "rating", "lower", "upper", "best_rank", "worst_rank"),
    *("confidence", "ballots", "wins", "ties", "losses", "last_seen", "stream"),
)


@dataclass(kw_only=True, repr=False)
class Leaderboard(Summary):
    """The `Summary` of all the items of a file or a DataFrame, which held `events` ballots."""

    stream: str
    events: int

    @classmethod
    def of(cls, stream: BallotStream) -> Self:
        model = stream.model
        summary = model.summary(None)
        summarised = {field.name: getattr(summary, field.name) for field in fields(summary)}
        return cls(**summarised, stream=stream.name, events=model.events)

    def __repr__(self) -> str:
        leaders = " > ".join(self.ordering[:5] + ["..."] * (len(self.ordering) > 5))
        return f"<Leaderboard of {self.events:,} ballots: {leaders}>"

    def records(self) -> list[dict[str, Any]]:
        """A row for each item. Under `pairwise`, `rating` is the score on Elo's scale."""
        records = Summary.records(self)
        for record in records:
            record["status"] = "ranked"
            record["rating"] = elo_rating(record["score"]) if self.model == "pairwise" else None
        return records


def csv_rows(streams: list[BallotStream]) -> Iterator[list[object]]:
    """The header, and then every item of every stream."""
    yield [*_CSV_COLUMNS]
    for board in map(Leaderboard.of, streams):
        for record in board.records():
            seen = to_datetime(record["last_seen"])
            record |= {"stream": board.stream, "last_seen": seen and f"{seen:%Y-%m-%dT%H:%M:%SZ}"}
            yield [record[name] for name in _CSV_COLUMNS]
