"""What a consensus ranker reports."""

from typing import NamedTuple

from rankdrift.model_names import ModelName


class Summary(NamedTuple):
    """The consensus and how far to trust it.

    `scores` follows `ordering`; higher is better. `confidence[i]` is the probability that
    `ordering[i]` truly precedes `ordering[i + 1]`. `effective_events` is the number of equally
    weighted ballots that the memory is worth. `rho` is None under a half-life, and `theta`, the
    Mallows spread, where recent ballots are not complete. `ts` is the stream's event time in epoch
    milliseconds. `items` counts all live items, however few `ordering` shows.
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


class Change(NamedTuple):
    """A drift alert.

    The change began after about `since_events` ballots, and `before` is the consensus until then.
    Each of `pairs` is (first, second, share preferring first before, and after), largest move
    first.
    """

    since_events: int
    before: list[str]
    pairs: list[tuple[str, str, float, float]]
