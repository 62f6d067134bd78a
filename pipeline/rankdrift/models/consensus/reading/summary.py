"""The summary of a consensus, the table of all its items, and its forecast of a game."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rankdrift.models.consensus.drift.pair_tests import pair_count
from rankdrift.models.consensus.model import Matchup, Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.pairwise import Pairwise
from rankdrift.models.consensus.reading.scores import ActiveScores
from rankdrift.models.consensus.reading.standings import StandingsTable, Z
from rankdrift.models.consensus.results import (
    INACTIVE,
    PROVISIONAL,
    RANKED,
    Absence,
    CovariateEffect,
    ItemStanding,
    ItemTable,
    PeriodScores,
    Summary,
)
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats import groups, pace
from rankdrift.models.mallows import theta_for_distance
from rankdrift.models.runs import NO_TIME, Records

# Nothing is known of how far apart two groups lie that never met. Their intervals allow for a
# standard error of this many logits, which is as wide as most whole fields are.
_GROUP_ERROR = 2.0
# Each group takes about 50 µs to assess alone. Further ones get the widest range of ranks.
_MOST_ASSESSED_GROUPS = 200


def summarise(state: State, active: ActiveScores, top: int | None) -> Summary:
    # The last one's range of ranks depends on the item after it.
    leaders = active.leaders(top + 1 if top and top > 0 else top)
    provisional, inactive = active.unranked(PROVISIONAL), active.unranked(INACTIVE)
    latest = [_latest(state, rows, top) for rows in (provisional, inactive)]
    lines, group_count, (size, rho) = _assess(state, active, leaders, latest)
    ids, model, values = active.ids, state.arrays.model, lines.tolist()
    shown = values[: len(leaders)][:top]
    absent = [
        Absence(ids[row], ballots, None if ts == NO_TIME else ts, score, low, high, *record)
        for row, _, score, low, high, _, _, ballots, ts, *record, _, _ in values[len(leaders) :]
    ]
    standings = [
        ItemStanding(ids[row], low, high, best, worst, n, None if ts == NO_TIME else ts, *record)
        for row, _, _, low, high, best, worst, n, ts, *record, _, _ in shown
    ]
    return Summary(
        ordering=[line.item for line in standings],
        scores=[line[2] for line in shown],
        confidence=[line[-2] for line in shown[:-1]],
        model=state.name,
        effective_events=size if ids else 0.0,
        rho=None if state.clock else rho,
        theta=_theta(state),
        ts=state.ts,
        items=len(active.rows) + len(provisional) + len(inactive),
        standings=standings,
        inactive=len(inactive),
        provisional=len(provisional),
        provisional_items=absent[: len(latest[0])],
        inactive_items=absent[len(latest[0]) :],
        groups=group_count,
        effects=_effects(state, model) if isinstance(model, Pairwise) else [],
        tie_odds=model.tie_odds if isinstance(model, Pairwise) else None,
    )


def tabulate(state: State, active: ActiveScores) -> ItemTable:
    leaders, others = active.leaders(None), [*map(active.unranked, (PROVISIONAL, INACTIVE))]
    lines, *_ = _assess(state, active, leaders, others)
    rest = lines[len(leaders) :]
    rest["status"] = active.statuses[rest["row"]]
    rest[:] = rest[np.lexsort((-rest["score"], rest["status"]))]
    lines["last_event"] = state.stats.items["last_event"][lines["row"]]
    return ItemTable(active.ids, lines)


def period_scores(state: State, active: ActiveScores, top: int, ballots: int) -> PeriodScores:
    """An item has just played if one of the last so many `ballots` listed it."""
    leaders = active.leaders(top)
    best = active.by_item(leaders)
    if len(leaders) == len(active.ids):
        return PeriodScores(best, [], [], [])
    played = state.stats.items["last_event"][: len(active.ids)] > state.events - ballots
    played[active.rows[leaders]] = False
    indices = np.flatnonzero(played[active.rows])
    indices = indices[np.argsort(-active.scores[indices], kind="stable")]
    rows, scores = active.rows[indices].tolist(), active.scores[indices].tolist()
    ranks = (
        (np.sort(-active.scores).searchsorted(-active.scores[indices]) + 1).tolist() if rows else []
    )
    if len(unranked := np.flatnonzero(played & (active.statuses > RANKED))):
        rows += unranked.tolist()
        scores += (state.scores()[1][unranked] - active.origin).tolist()
        ranks += [None] * len(unranked)
    return PeriodScores(best, [active.ids[row] for row in rows], scores, ranks)


def forecast(
    state: State,
    rules: Rules,
    sides: tuple[Sequence[str], Sequence[str]],
    advantages: Mapping[str, float],
    ts: int | None,
) -> float:
    rows = state.catalogue.encode([*sides[0], *sides[1]])
    counts, elapsed = state.stats.counts.view(np.recarray)[0], 0.0
    _, gaps = pace.step_to(counts, NO_TIME if ts is None else ts)
    half_life, now = rules.forgetting.half_life_ms, state.clock.now if state.clock else None
    if half_life and ts is not None and now is not None:
        elapsed = max(ts - now, 0) / half_life
    differences = np.array([advantages.get(name, 0) for name in state.covariates], np.float64)
    matchup = Matchup(rows, len(sides[0]), differences, 0.0, elapsed, float(gaps))
    return state.driver.forecast(state.stats, state.model, matchup)


def _latest(state: State, rows: Rows, top: int | None) -> Rows:
    if len(rows) < 2:
        return rows[:top]
    return rows[np.argsort(-state.stats.items["last_event"][rows], kind="stable")[:top]]


def _assess(
    state: State, active: ActiveScores, leaders: list[int], others: list[Rows]
) -> tuple[Records, int, tuple[float, float]]:
    """The lines of these leaders and other rows, the ranked groups, and the model's memory."""
    rows = np.concatenate([active.rows, *others]) if any(map(len, others)) else active.rows
    indices, relative = np.array(leaders, np.int64), state.model.relative
    table = StandingsTable.of(rows, active.scores, active.origin, indices, relative=relative)
    memory = state.driver.assess(state.stats, state.model, table)
    table.lines["error"] = (table.lines["upper"] - table.lines["score"]) / Z
    if state.stats.counts["unlinked"].item():
        return table.lines, _allow_for_groups(state, active, table), memory
    table.lines["group"] = 1
    return table.lines, 1, memory


def _allow_for_groups(state: State, active: ActiveScores, table: StandingsTable) -> int:
    """Any item of another group may be above or below. Returns the number of ranked groups."""
    by_row, lines, leaders = _group_numbers(state, active), table.lines, table.leaders
    numbers, lines["group"] = by_row[active.rows], by_row[lines["row"]]
    sizes = np.bincount(numbers, minlength=by_row.max() + 1)
    if state.model.relative:
        apart = Z * _GROUP_ERROR * (1 - sizes[lines["group"]] / max(len(numbers), 1))
        margins = np.maximum(lines["upper"] - lines["score"], apart)
        lines["lower"], lines["upper"] = lines["score"] - margins, lines["score"] + margins
    if (count := np.count_nonzero(sizes)) < 2:
        return 1
    ranked = lines[: len(leaders)]
    members, ends = np.argsort(numbers, kind="stable"), sizes.cumsum()
    ranked["best_rank"], ranked["worst_rank"] = 1, len(numbers)
    by_group = np.argsort(ranked["group"], kind="stable")
    by_group = by_group[ranked["group"][by_group] <= _MOST_ASSESSED_GROUPS]
    for positions in np.split(by_group, np.flatnonzero(np.diff(ranked["group"][by_group])) + 1):
        for group in ranked["group"][positions[:1]]:
            inside = members[ends[group] - sizes[group] : ends[group]]
            own_leaders = inside.searchsorted(leaders[positions])
            alone = StandingsTable.of(
                active.rows[inside], active.scores[inside], 0.0, own_leaders, relative=True
            )
            state.driver.assess(state.stats, state.model, alone)
            ranked["confidence"][positions] = alone.lines["confidence"]
            ranked["error"][positions] = alone.errors[own_leaders]
            ranked["best_rank"][positions] = alone.lines["best_rank"]
            ranked["worst_rank"][positions] = alone.lines["worst_rank"] + len(numbers) - len(inside)
    ranked["confidence"][:-1][np.diff(ranked["group"]) != 0] = 0.5
    return int(count)


def _group_numbers(state: State, active: ActiveScores) -> Rows:
    """Each row's group, counted from 1 in the order of the groups' best ranked items."""
    by_row = groups.numbers(state.stats) - 1
    best = np.full(by_row.max() + 1, -np.inf)
    np.maximum.at(best, by_row[active.rows], active.scores)
    return np.argsort(np.argsort(-best, kind="stable"))[by_row] + 1


def _effects(state: State, model: Pairwise) -> list[CovariateEffect]:
    return [
        CovariateEffect(name, estimate, estimate - Z * error, estimate + Z * error)
        for name, (estimate, error) in zip(state.covariates, model.effects(), strict=True)
        if math.isfinite(error)
    ]


def _theta(state: State) -> float | None:
    counts = state.stats.counts[0]
    weight, items = counts["spread_weight"], int(counts["spread_items"])
    if weight <= 0 or counts["recent_complete"] <= counts["recent_ballots"] / 2:
        return None
    return theta_for_distance(items, counts["spread_sum"] / weight * pair_count(items))
