"""Reading a stream's consensus. Nothing here changes the state."""

from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.consensus import pace
from rankdrift.models.consensus.ledger import NO_ROW
from rankdrift.models.consensus.model import Floats, Matchup, Rows
from rankdrift.models.consensus.pair_tests import pair_count
from rankdrift.models.consensus.results import Standing, Summary
from rankdrift.models.consensus.standings import Table
from rankdrift.models.consensus.state import Rules, State
from rankdrift.models.mallows import theta_for_distance
from rankdrift.models.runs import NO_TIME


class Field(NamedTuple):
    """The active items' rows, and their scores as published: the model's, less `origin`."""

    ids: list[str]
    rows: Rows
    scores: Floats
    origin: float

    @classmethod
    def of(cls, state: State, rules: Rules) -> Self:
        rows, scores = state.scores(rules.patience)
        if not (state.model.relative and len(rows)):
            return cls(state.catalogue.ids, rows, scores, 0.0)
        origin = float(scores.sum()) / len(rows)
        return cls(state.catalogue.ids, rows, scores - origin, origin)

    def leaders(self, top: int | None) -> list[int]:
        """Indices into `rows`, best first. Equal scores are ordered by id."""
        if top is not None and top < 0:
            raise ValueError(f"top must not be negative, not {top!r}")
        scores = self.scores
        if top is not None and top < len(scores) // 2:
            contenders = np.flatnonzero(scores >= np.partition(scores, -top - 1)[-top - 1])
            ascending = contenders[scores[contenders].argsort()]
        else:
            ascending = scores.argsort()
        indices: list[int] = ascending.tolist()[::-1]
        if len(set(scores[ascending].tolist())) < len(indices):
            keys = zip((-scores[indices]).tolist(), self.named(indices), indices, strict=True)
            indices = [index for _, _, index in sorted(keys)]
        return indices[:top]

    def named(self, indices: list[int]) -> list[str]:
        return [*map(self.ids.__getitem__, self.rows.take(indices).tolist())] if indices else []

    def ordering(self, top: int | None) -> list[str]:
        return self.named(self.leaders(top))

    def scored(self, top: int) -> dict[str, float]:
        leaders = self.leaders(top)
        return (
            dict(zip(self.named(leaders), self.scores.take(leaders).tolist(), strict=True))
            if leaders
            else {}
        )


def summarise(state: State, rules: Rules, top: int | None) -> Summary:
    field = Field.of(state, rules)
    leaders = field.leaders(top)
    table = Table.of(field.rows, field.scores, leaders, relative=state.model.relative)
    size, rho = state.driver.assess(state.ledger, state.model, table)
    ordering, lines = field.named(leaders), table.lines.tolist()
    summary = Summary(
        ordering,
        field.scores[table.leaders].tolist(),
        [line[-1] for line in lines[:-1]],
        state.name,
        size if field.ids else 0.0,
        None if state.clock else rho,
        _theta(state),
        state.ts,
        len(field.ids),
    )
    summary.standings = [
        Standing(item, lower, upper, best, worst, ballots, None if ts == NO_TIME else ts)
        for item, (lower, upper, best, worst, ballots, ts, _) in zip(ordering, lines, strict=True)
    ]
    summary.inactive = len(field.ids) - len(field.rows)
    return summary


def inactive(state: State, rules: Rules, top: int) -> list[tuple[str, int, int | None]]:
    """Those listed last: each with its ballots, and the time of the last."""
    ids = state.catalogue.ids
    items = state.ledger.items[: len(ids)]
    rows = np.setdiff1d(np.flatnonzero(items["listed"]), state.scores(rules.patience)[0], True)
    rows = rows[np.argsort(-items["last_event"][rows], kind="stable")[:top]]
    facts = zip(rows.tolist(), items[["listed", "last_ts"]][rows].tolist(), strict=True)
    return [(ids[row], listed, None if ts == NO_TIME else ts) for row, (listed, ts) in facts]


def forecast(state: State, rules: Rules, pair: tuple[str, str], side: int, ts: int | None) -> float:
    first, second = (state.catalogue.rows.get(item, NO_ROW) for item in pair)
    counts, elapsed = state.ledger.counts.view(np.recarray)[0], 0.0
    _, gaps = pace.step_to(counts, NO_TIME if ts is None else ts)
    half_life, now = rules.forgetting.half_life_ms, state.clock.now if state.clock else None
    if half_life and ts is not None and now is not None:
        elapsed = max(ts - now, 0) / half_life
    matchup = Matchup(first, second, float(side), 0.0, elapsed, float(gaps))
    return state.driver.forecast(state.ledger, state.model, matchup)


def _theta(state: State) -> float | None:
    counts = state.ledger.counts[0]
    weight, items = counts["spread_weight"], int(counts["spread_items"])
    if weight <= 0 or counts["recent_complete"] <= counts["recent_ballots"] / 2:
        return None
    return theta_for_distance(items, counts["spread_sum"] / weight * pair_count(items))
