"""What a stream's standings say about two items, and about which pairs to show next."""

import math
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from rankdrift.web.items import ItemBoard

_NORMAL = NormalDist()


class Comparison(Struct):
    """The chances of `a` in its next ballot against `b`, which are null under `fborda`.

    `confidence` is that `a` is truly better. It is 0.5 unless a chain of ballots has `linked` them.
    """

    a: str
    b: str
    win: float | None
    tie: float | None
    loss: float | None
    confidence: float
    linked: bool


class NextPairs(Struct):
    """The pairs whose votes would teach the most, drawn at random."""

    pairs: list[tuple[str, str]]


def compare(board: ItemBoard, first: int, second: int, tie_odds: float | None) -> Comparison:
    """Compares the items at these positions."""
    a, b = board.row(first), board.row(second)
    lead, linked = a.score - b.score, a.group == b.group
    # Under fborda, a point that one item gains is often one that the other loses.
    error = math.hypot(a.error, b.error) if board.model == "pairwise" else a.error + b.error
    # Between neighbours the model has published its own, which knows how their errors are related.
    published = float(board.lines["confidence"][min(first, second)])
    if not linked:
        confidence = 0.5
    elif abs(first - second) == 1 and not math.isnan(published):
        confidence = published if first < second else 1 - published
    else:
        confidence = _NORMAL.cdf(lead / max(error, 1e-12))
    if board.model != "pairwise":
        return Comparison(a.item, b.item, None, None, None, confidence, linked)
    # An uncertain lead forecasts as a smaller, certain one does (MacKay's approximation).
    win_odds = math.exp(lead / math.sqrt(1 + math.pi * error**2 / 8) / 2)
    odds = win_odds, tie_odds or 0.0, 1 / win_odds
    win, tie, loss = (share / sum(odds) for share in odds)
    return Comparison(a.item, b.item, win, tie, loss, confidence, linked)


def pairs_to_show(board: ItemBoard, count: int) -> NextPairs:
    pairs = board.pair_chooser.draw(count, np.random.default_rng()).tolist()
    return NextPairs([(board.items[a], board.items[b]) for a, b in pairs])
