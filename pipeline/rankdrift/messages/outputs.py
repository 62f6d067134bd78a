"""Output messages. Their field names are a contract: add to them, never rename one."""

from collections.abc import Sized
from datetime import datetime
from typing import Literal, TypeVar, cast, get_args

import msgspec
from msgspec import Struct

from rankdrift.model_names import ModelName

T = TypeVar("T")
M = TypeVar("M", bound="Output")

# Leaves room under Kafka's default limit of 1 MiB for a record's key and headers.
MAX_OUTPUT_BYTES = 900_000


class Output(Struct, kw_only=True, tag_field="type"):
    """What every output carries. Type, stream, topic, partition and offset are its identity."""

    v: int = 1
    stream: str | None
    topic: str
    partition: int
    offset: int

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Standing(Struct, gc=False):
    """An item's 95% interval on the scale of `scores`, and the ranks that it allows."""

    item: str
    lower: float
    upper: float
    best_rank: int
    worst_rank: int
    ballots: int
    last_seen: datetime | None
    wins: int = 0
    ties: int = 0
    losses: int = 0
    group: int = 1
    error: float = 0.0


class Effect(Struct, gc=False):
    """The lead that one more unit of a covariate gives a side, with its 95% interval."""

    name: str
    estimate: float
    lower: float
    upper: float


class InactiveItem(Struct, gc=False):
    """An item that is left out of the ranking, as it is inactive or provisional."""

    item: str
    ballots: int
    last_seen: datetime | None
    score: float | None = None
    lower: float | None = None
    upper: float | None = None
    wins: int = 0
    ties: int = 0
    losses: int = 0
    group: int = 1
    error: float = 0.0


class Stay(Struct, gc=False):
    """The offsets, `first` to `last`, over which a stream lived on another partition."""

    partition: int
    first: int
    last: int


class JournalReach(Struct, gc=False):
    """The `ballots` that can still be corrected, and the time of the oldest."""

    ballots: int
    since: datetime | None


class Consensus(Output, kw_only=True, tag="consensus"):
    """A stream's consensus as of `offset`. `confidence[i]` is for `ranking[i]` over the next."""

    stream: str
    ranking: list[str]
    scores: dict[str, float]
    confidence: list[float]
    model: ModelName
    events: int
    epoch: int
    effective_events: float
    rho: float | None
    theta: float | None
    ts: datetime | None
    items: int
    standings: list[Standing] = []
    inactive: int = 0
    inactive_items: list[InactiveItem] = []
    moved_from: list[Stay] = []
    truncated: bool = False
    journal: JournalReach | None = None
    provisional: int = 0
    provisional_items: list[InactiveItem] = []
    groups: int = 1
    effects: list[Effect] = []
    tie_odds: float | None = None
    alerts: bool = True

    @property
    def complete(self) -> bool:
        """Whether it holds every item's standing. If not, those are published as `Standings`."""
        unranked = self.provisional_items + self.inactive_items
        scored = [line for line in unranked if line.score is not None]
        return len(self.standings) + len(scored) == self.items


ItemStatus = Literal["ranked", "provisional", "inactive"]
ITEM_STATUSES: tuple[ItemStatus, ...] = get_args(ItemStatus)


class ItemColumns(Struct):
    """A table, with a list for each column. Items are in order of status, and then best first."""

    item: list[str]
    status: list[ItemStatus]
    rank: list[int | None]
    score: list[float]
    lower: list[float]
    upper: list[float]
    best_rank: list[int | None]
    worst_rank: list[int | None]
    ballots: list[int]
    last_seen_ms: list[int | None]
    wins: list[int]
    ties: list[int]
    losses: list[int]
    group: list[int]
    error: list[float]
    confidence: list[float | None]

    def __post_init__(self) -> None:
        _check_lengths(*msgspec.structs.astuple(self))


class Standings(Output, kw_only=True, tag="standings"):
    """Every item's standing as of `offset`, or one page of those."""

    stream: str
    model: ModelName
    events: int
    page: int = 0
    pages: int = 1
    columns: ItemColumns

    def records(self) -> list[dict[str, object]]:
        """A row for each item, as `pandas.DataFrame` takes them."""
        names, columns = ItemColumns.__struct_fields__, msgspec.structs.astuple(self.columns)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


class History(Output, kw_only=True, tag="history"):
    """A stream's leaders at `ts`, the end of a period of event time in which ballots came."""

    stream: str
    ts: datetime
    events: int
    ranking: list[str]
    scores: dict[str, float]
    truncated: bool = False


class ItemHistory(Output, kw_only=True, tag="item_history"):
    """The items that played in the period that ended at `ts`, but for those in its `history`."""

    stream: str
    ts: datetime
    page: int = 0
    pages: int = 1
    items: list[str]
    scores: list[float]
    ranks: list[int | None]

    def __post_init__(self) -> None:
        _check_lengths(self.items, self.scores, self.ranks)


def _check_lengths(*columns: Sized) -> None:
    if len({*map(len, columns)}) > 1:
        raise ValueError("its columns differ in length")


class Prediction(Output, kw_only=True, tag="prediction"):
    """The labels predicted for one example or query, best first."""

    stream: str
    id: str | None
    ranking: list[str]
    distance: int | None
    truncated: bool = False
    error: float | None = None
    constant_error: float | None = None
    scores: dict[str, float] = {}
    confidence: list[float] = []
    unused_features: list[str] = []


class Checked(Output, kw_only=True, tag="checked"):
    """How the answer to a query fared against its late label."""

    stream: str
    id: str | None
    distance: int
    error: float | None
    constant_error: float | None


class PairShift(Struct):
    """The share of ballots that prefer `first` to `second`, before and after a change."""

    first: str
    second: str
    before: float
    after: float


class ItemShift(Struct):
    """An item's score before a change, and now."""

    item: str
    before: float
    after: float


class Drift(Output, kw_only=True, tag="drift"):
    """One change of mind: which items and pairs moved, how far, and since when."""

    stream: str
    events: int
    ts: datetime | None
    since_events: int
    before: list[str]
    pairs: list[PairShift]
    items: list[ItemShift] = []
    after: list[str] = []
    since_ts: datetime | None = None
    truncated: bool = False


class Interval(Struct):
    estimate: float
    lower: float
    upper: float


class Component(Struct):
    """One camp. `preferred` is the transitive reduction of its asserted partial order."""

    id: int
    weight: Interval
    strengths: dict[str, Interval]
    ranking: list[str]
    preferred: list[tuple[str, str]]


class CampGain(Struct):
    """What the last of this many camps adds to the held-out log-likelihood, in nats a ballot."""

    camps: int
    gain: float
    error: float


class Mixture(Output, kw_only=True, tag="mixture"):
    """The camps in a stream's recent ballots."""

    stream: str
    rankings: int
    fitted_at: datetime
    method: str
    converged: bool
    vacuous: bool
    log_likelihood: float | None
    components: list[Component]
    notes: list[str] = []
    truncated: bool = False
    voters: int | None = None
    evidence: list[CampGain] = []


class Rejected(Output, kw_only=True, tag="rejected"):
    """An input record that could not be used. `value` holds its ranking and nothing else.

    One that ingest rejected has its `source`, and the `field` at fault if there is one.
    """

    reason: str
    detail: str
    value: str | None
    truncated: bool = False
    source: str | None = None
    field: str | None = None
    change: str | None = None


class Corrected(Output, kw_only=True, tag="corrected"):
    """What the correction at `offset` did. It names no voter and no ballot.

    `change` is retract, replace, ban, unban, rename, hide, unhide or rebuild. `changed` is false if
    the correction had been made already. It concerned so many `ballots`, and is `exact` unless it
    should also have changed ballots from before the journal, which begins at `since`.
    """

    stream: str
    change: str
    changed: bool
    ballots: int
    exact: bool
    since: datetime | None
    item: str | None = None
    to: str | None = None
    merged: bool = False


class Expired(Output, kw_only=True, tag="expired"):
    """An idle or deleted stream was forgotten. On a topic this is a null value."""

    stream: str


class Moved(Expired, kw_only=True, tag="expired"):
    """A stream left this partition for another. Its end here is not published."""


RESET_OFFSET = -1
"""The offset of an `Expired` that a reset sent. The stream's offsets may then start again."""


AnyOutput = (
    Consensus
    | Standings
    | History
    | ItemHistory
    | Prediction
    | Checked
    | Drift
    | Mixture
    | Rejected
    | Corrected
    | Expired
)

_encoder = msgspec.json.Encoder()
decode_output = msgspec.json.Decoder(AnyOutput).decode


def encode_output(message: Output, max_bytes: int = MAX_OUTPUT_BYTES) -> bytes:
    """Encode as JSON. A message too large for a broker loses its tail and is marked `truncated`."""
    return fit_output(message, max_bytes)[1]


def fit_output(message: M, max_bytes: int) -> tuple[M, bytes]:
    """What remains of the message when it is encoded, and its encoding."""
    encoded = _encoder.encode(message)
    while len(encoded) > max_bytes and (shorter := cast(M, _halve(message))) != message:
        message, encoded = shorter, _encoder.encode(shorter)
    return message, encoded


def with_leaders(message: Consensus, count: int) -> Consensus:
    ranking = message.ranking[:count]
    return msgspec.structs.replace(
        message,
        ranking=ranking,
        scores={item: message.scores[item] for item in ranking},
        confidence=message.confidence[: max(count - 1, 0)],
        standings=message.standings[:count],
        inactive_items=message.inactive_items[:count],
        provisional_items=message.provisional_items[:count],
    )


def _halve(message: Output) -> Output:
    changes: dict[str, object] = {}
    match message:
        case Consensus():
            listed: list[Sized] = [
                message.ranking,
                message.inactive_items,
                message.provisional_items,
            ]
            message = with_leaders(message, max(len(lines) for lines in listed) // 2)
        case History():
            ranking = _first_half(message.ranking)
            changes = {
                "ranking": ranking,
                "scores": {item: message.scores[item] for item in ranking},
            }
        case Prediction():
            ranking = _first_half(message.ranking)
            scores = dict(list(message.scores.items())[: len(ranking)])
            confidence = message.confidence[: len(ranking) - 1]
            changes = {"ranking": ranking, "scores": scores, "confidence": confidence}
        case Drift():
            lists = "before", "after", "items", "pairs"
            changes = {name: _first_half(getattr(message, name)) for name in lists}
        case Mixture():
            changes = {"components": [_halve_component(c) for c in message.components]}
        case _:
            return message
    return msgspec.structs.replace(message, truncated=True, **changes)


def _halve_component(component: Component) -> Component:
    ranking = _first_half(component.ranking)
    strengths = {item: component.strengths[item] for item in ranking}
    preferred = [(a, b) for a, b in component.preferred if a in strengths and b in strengths]
    return Component(component.id, component.weight, strengths, ranking, preferred)


def _first_half(values: list[T]) -> list[T]:
    return values[: len(values) // 2]
