"""What a consensus reports."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rankdrift.model_names import ModelName
from rankdrift.models.runs import Records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATUSES = "ranked", "provisional", "inactive"
RANKED, PROVISIONAL, INACTIVE = range(3)

LINE = np.dtype(
    [
        ("row", "i8"),  # an index into `ItemTable.ids`
        ("status", "i8"),  # an index into STATUSES
        *((name, "f8") for name in ("score", "lower", "upper")),
        *((name, "i8") for name in ("best_rank", "worst_rank")),  # 0 unless it is ranked
        *((name, "i8") for name in ("ballots", "last_ts", "wins", "ties", "losses")),
        ("group", "i8"),  # equal for linked items, and counted from 1 by each group's best item
        ("error", "f8"),  # the score's standard error within that group
        ("confidence", "f8"),  # that it is truly above the next, if both are ranked
        ("last_event", "i8"),  # the number of its last ballot, in a table alone
    ]
)


class ItemTable(NamedTuple):
    """A LINE for every item that is not hidden, in order of status, and then best first.

    So a ranked item's rank is its position plus one. `last_ts` may be NO_TIME. An item keeps its
    `row` until it or another item is forgotten.
    """

    ids: list[str]
    lines: Records


class ItemStanding(NamedTuple):
    """An item's 95% interval on the scale of the scores, and the ranks that it allows.

    `ballots` listed it, the last of them at `last_seen` in epoch milliseconds. In `wins`, `ties`
    and `losses`, a longer ballot counts once for each other side. Items of different
    `group`s are linked by no chain of ballots. `error` is the score's standard error within its
    group, whereas the interval also allows for how far apart the groups may lie.
    """

    item: str
    lower: float
    upper: float
    best_rank: int
    worst_rank: int
    ballots: int
    last_seen: int | None
    wins: int = 0
    ties: int = 0
    losses: int = 0
    group: int = 1
    error: float = 0.0


class CovariateEffect(NamedTuple):
    """The lead that one more unit of a covariate gives a side, with its 95% interval."""

    name: str
    estimate: float
    lower: float
    upper: float


class Absence(NamedTuple):
    """An item that is not ranked, with its `score` and the fields of its standing."""

    item: str
    ballots: int
    last_seen: int | None
    score: float
    lower: float
    upper: float
    wins: int
    ties: int
    losses: int
    group: int
    error: float


class PeriodScores(NamedTuple):
    """The `leaders`, and the other `items` that have just played, best first.

    Equal scores share a rank. An item that is not ranked has None, and comes last.
    """

    leaders: dict[str, float]
    items: list[str]
    scores: list[float]
    ranks: list[int | None]


@dataclass(slots=True)
class Summary:
    """The consensus and how far to trust it.

    `scores` and `standings` follow `ordering`; a higher score is better. `confidence[i]` is the
    probability that `ordering[i]` truly precedes `ordering[i + 1]`. `effective_events` is the
    number of equally weighted ballots that the memory is worth. `rho` is None under a half-life,
    and `theta`, the Mallows spread, where recent ballots are not complete. `ts` is the latest
    ballot's, in epoch milliseconds. `items` counts all live items, of which `inactive` are left out
    for being long unlisted, and `provisional` for their little evidence. `inactive_items` and
    `provisional_items` are those that were listed most recently.

    `groups` counts the sets of ranked items that never met each other. `effects` are those of
    `home` and of each covariate. Between equals, `tie_odds` is the odds of a tie against a win.
    """

    ordering: list[str]
    scores: list[float]
    confidence: list[float]
    model: ModelName
    effective_events: float
    rho: float | None
    theta: float | None
    ts: int | None
    items: int
    standings: list[ItemStanding] = field(repr=False)
    inactive: int
    provisional: int = 0
    provisional_items: list[Absence] = field(default_factory=list, repr=False)
    inactive_items: list[Absence] = field(default_factory=list, repr=False)
    groups: int = 1
    effects: list[CovariateEffect] = field(default_factory=list)
    tie_odds: float | None = None

    def records(self) -> list[dict[str, Any]]:
        """A row for each item, as `pandas.DataFrame` takes them."""
        rows = zip(self.standings, self.scores, [*self.confidence, None], strict=False)
        return [
            {"rank": rank, "item": line.item, "score": score, **line._asdict(), "confidence": sure}
            for rank, (line, score, sure) in enumerate(rows, 1)
        ]

    def plot(self, top: int = 30) -> "Figure":
        """A matplotlib figure of the `top` items' scores with their intervals."""
        from rankdrift.display.leaderboard import leaderboard_figure

        return leaderboard_figure(self, top)

    def _repr_html_(self) -> str:
        from rankdrift.display.html import board_html

        return board_html(self)


class Move(NamedTuple):
    """An item's score before a change, and now."""

    item: str
    before: float
    after: float


@dataclass(slots=True)
class Change:
    """A drift alert.

    The change began after about `since_events` ballots, at `since_ts`. `before` is the consensus
    until then, and `after` the one now. `items` are those that moved. Each of `pairs` is (first,
    second, share preferring first before, and after). In both, the largest move comes first.
    """

    since_events: int
    before: list[str]
    pairs: list[tuple[str, str, float, float]]
    items: list[Move] = field(repr=False)
    after: list[str] = field(repr=False)
    since_ts: int | None = field(repr=False)

    def without(self, hidden: Set[str]) -> "Change":
        """The same alert, with no word of these items."""
        return replace(
            self,
            before=[item for item in self.before if item not in hidden],
            pairs=[pair for pair in self.pairs if hidden.isdisjoint(pair[:2])],
            items=[move for move in self.items if move.item not in hidden],
            after=[item for item in self.after if item not in hidden],
        )

    def records(self) -> list[dict[str, object]]:
        """A row for each item that moved, as `pandas.DataFrame` takes them."""
        since = {"since_events": self.since_events, "since_ts": self.since_ts}
        return [move._asdict() | since for move in self.items]


@dataclass(frozen=True, slots=True)
class Correction:
    """What a correction did. `changed` is false if it had been made already.

    `ballots` is the number of ballots that it concerned. It is `exact` unless it should also have
    changed ballots that are older than the journal, which begins at `since_ts`. A rename `merged`
    two items if the new name was in use.
    """

    changed: bool
    ballots: int
    exact: bool
    since_ts: int | None
    merged: bool = False
