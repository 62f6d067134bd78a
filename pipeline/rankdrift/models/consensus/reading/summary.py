"""The summary of a consensus, its inactive items, and its forecast of a duel."""

from collections.abc import Set

import numpy as np

from rankdrift.models.consensus.drift.pair_tests import pair_count
from rankdrift.models.consensus.model import Matchup
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.reading.scores import ActiveScores
from rankdrift.models.consensus.reading.standings import StandingsTable
from rankdrift.models.consensus.results import Absence, ItemStanding, Summary
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats import pace
from rankdrift.models.consensus.stats.records import NO_ROW
from rankdrift.models.mallows import theta_for_distance
from rankdrift.models.runs import NO_TIME


def summarise(state: State, active: ActiveScores, top: int | None) -> Summary:
    leaders = active.leaders(top)
    table = StandingsTable.of(active.rows, active.scores, leaders, relative=state.model.relative)
    size, rho = state.driver.assess(state.stats, state.model, table)
    ordering, lines = active.named(leaders), table.lines.tolist()
    return Summary(
        ordering=ordering,
        scores=active.scores[table.leaders].tolist(),
        confidence=[line[-1] for line in lines[:-1]],
        model=state.name,
        effective_events=size if active.ids else 0.0,
        rho=None if state.clock else rho,
        theta=_theta(state),
        ts=state.ts,
        items=len(active.ids) - active.hidden,
        standings=[
            ItemStanding(item, low, high, best, worst, ballots, None if ts == NO_TIME else ts)
            for item, (low, high, best, worst, ballots, ts, _) in zip(ordering, lines, strict=True)
        ],
        inactive=len(active.ids) - active.hidden - len(active.rows),
    )


def inactive_items(state: State, rules: Rules, hidden: Set[str], top: int) -> list[Absence]:
    ids = state.catalogue.ids
    items = state.stats.items[: len(ids)]
    rows = np.setdiff1d(np.flatnonzero(items["listed"]), state.scores(rules.inactivity)[0], True)
    rows = rows[~np.isin(rows, state.catalogue.encode([*hidden]))]
    rows = rows[np.argsort(-items["last_event"][rows], kind="stable")[:top]]
    facts = zip(rows.tolist(), items[["listed", "last_ts"]][rows].tolist(), strict=True)
    return [Absence(ids[row], listed, None if ts == NO_TIME else ts) for row, (listed, ts) in facts]


def forecast(state: State, rules: Rules, pair: tuple[str, str], side: int, ts: int | None) -> float:
    first, second = (state.catalogue.rows.get(item, NO_ROW) for item in pair)
    counts, elapsed = state.stats.counts.view(np.recarray)[0], 0.0
    _, gaps = pace.step_to(counts, NO_TIME if ts is None else ts)
    half_life, now = rules.forgetting.half_life_ms, state.clock.now if state.clock else None
    if half_life and ts is not None and now is not None:
        elapsed = max(ts - now, 0) / half_life
    matchup = Matchup(first, second, float(side), 0.0, elapsed, float(gaps))
    return state.driver.forecast(state.stats, state.model, matchup)


def _theta(state: State) -> float | None:
    counts = state.stats.counts[0]
    weight, items = counts["spread_weight"], int(counts["spread_items"])
    if weight <= 0 or counts["recent_complete"] <= counts["recent_ballots"] / 2:
        return None
    return theta_for_distance(items, counts["spread_sum"] / weight * pair_count(items))
