"""Input messages: as users write them, and an example once it is validated."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MIN_WEIGHT = 1e-6
MAX_WEIGHT = 1e6
MAX_FEATURE = 1e30

ItemId = str | int
WireRanking = Annotated[
    list[ItemId | list[ItemId]],
    Meta(description="Item ids, best first. An inner list is a tie. An integer is its text."),
]
WireTime = Annotated[str | float, Meta(description="RFC 3339, or epoch milliseconds.")]
WireFeatures = list[float] | dict[str, float | bool | str | None]
Unranked = Literal["unknown", "below"]


class BallotMessage(Struct, omit_defaults=True, gc=False):
    """One ranking of items, on the rankings topic."""

    ranking: WireRanking
    unranked: Unranked | None = None
    ts: WireTime | None = None
    weight: float | None = None
    id: ItemId | None = None
    truth: WireRanking | None = None
    voter: ItemId | None = None
    home: ItemId | None = None


class ExampleMessage(Struct, omit_defaults=True):
    """On the examples topic: features and their label ranking, a query, or a late label."""

    id: ItemId | None = None
    features: WireFeatures | None = None
    ranking: WireRanking | None = None
    ts: WireTime | None = None
    truth: WireRanking | None = None
    candidates: list[ItemId] | None = None


class Example(Struct, gc=False):
    """A valid example. A query has no `ordering`; a late label has no `features`."""

    features: WireFeatures | None
    ordering: list[str] | None
    ties: list[int] | None
    ts: int | None
    id: str | None
    truth: list[str] | None
    candidates: list[str] | None = None
