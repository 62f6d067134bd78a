"""Reading a stream's consensus. Nothing here changes the state."""

import numpy as np

from rankdrift.models.consensus.drift import pair_count
from rankdrift.models.consensus.results import Summary
from rankdrift.models.consensus.state import State
from rankdrift.models.mallows import theta_for_distance


def leaders(state: State, top: int | None) -> tuple[list[int], list[float]]:
    """The best rows in order, and their scores. Equal scores are ordered by id."""
    if top is not None and top < 0:
        raise ValueError(f"top must not be negative, not {top!r}")
    scores = state.scores()
    if top is not None and top < len(scores) // 2:
        contenders = np.flatnonzero(scores >= np.partition(scores, -top - 1)[-top - 1])
        ascending = contenders[scores[contenders].argsort()]
    else:
        ascending = scores.argsort()
    rows, best = ascending.tolist()[::-1], scores[ascending].tolist()[::-1]
    if len(set(best)) < len(best):
        ids = state.catalogue.ids
        keys = [(-score, ids[row], row) for score, row in zip(best, rows, strict=True)]
        rows = [row for _, _, row in sorted(keys)]
    return rows[:top], best[:top]


def summarise(state: State, top: int | None) -> Summary:
    rows, scores = leaders(state, top)
    ids, confidence = state.catalogue.ids, np.empty(max(len(rows) - 1, 0))
    size, rho = state.driver.assess(state.ledger, state.model, np.array(rows, np.int64), confidence)
    return Summary(
        [ids[row] for row in rows],
        scores,
        confidence.tolist(),
        state.name,
        size if ids else 0.0,
        None if state.clock else rho,
        _theta(state),
        state.ts,
        len(ids),
    )


def _theta(state: State) -> float | None:
    counts = state.ledger.counts[0]
    weight, items = counts["spread_weight"], int(counts["spread_items"])
    if weight <= 0 or counts["recent_complete"] <= counts["recent_ballots"] / 2:
        return None
    return theta_for_distance(items, counts["spread_sum"] / weight * pair_count(items))
