"""When the pairwise model refits, and on which ballots.

A state's window runs from the address `window_start` to its latest ballot. If that is None, the
ballots so far are not to be had, and a new window starts with the next.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from rankdrift.models.consensus.model import Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.pairwise import FIRST_REFIT_SEATS, Pairwise, refit
from rankdrift.models.consensus.pairwise.games import OPPONENTS
from rankdrift.models.consensus.pairwise.window import Catalogues
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats.catalogue import Catalogue
from rankdrift.models.consensus.stats.records import NO_ROW
from rankdrift.models.runs import NO_TIME, Run

PastBallots = Callable[[int, int], Iterable[Run]]
"""Gives the ballots that count, from one address to another, including both."""

YOUNG_BALLOTS = 1000
"""For so long, FBorda keeps a window for the pairwise model, in case that takes over."""

# With fewer games for each item, the filters forecast better alone. But a large stream has a core
# of regular players even if most have played once.
_SEATS_PER_ITEM, _AMPLE_SEATS = 20, 2000
_TAKE_OVER_SEATS = 30  # A few races are better fitted than taken from points. A few duels are not.
_FEWEST_BALLOTS = 20  # A refit samples the games of long ballots, which takes many to even out.


def open_window(state: State, rules: Rules, address: int) -> None:
    """Call before learning the ballot at this address, if there is a journal but no window."""
    if rules.options.window_ballots:
        model, events = state.arrays.model, state.events
        if not events and rules.options.model in ("auto", "pairwise"):
            state.window_start = address
        elif isinstance(model, Pairwise):
            refit.restart_window(model, state.stats)
            state.window_start = address


def take_over(state: State, rules: Rules, past: PastBallots | None, last: int) -> None:
    """Call after a change to the pairwise model, which then learns a young stream's ballots."""
    model, listings = state.arrays.model, state.stats.items["listed"].sum()
    assert isinstance(model, Pairwise)
    model.totals["seats"] = listings * min(listings / max(state.events, 1) - 1, OPPONENTS)
    _refit(state, rules, model, _window(state, rules, past, last, _TAKE_OVER_SEATS), 0)


def when_due(state: State, rules: Rules, past: PastBallots | None, last: int) -> None:
    model = state.arrays.model
    assert isinstance(model, Pairwise)
    if model.totals["seats"] < model.totals["refit_at"]:
        hurry(state, rules, past, last)
        return
    runs, live = _window(state, rules, past, last), len(state.catalogue.ids)
    if (ballots := sum(len(run.headers) for run in runs)) < _FEWEST_BALLOTS:
        model.totals["refit_at"] = model.totals["seats"] * 5 // 4 + 1
        return
    summarised = refit.plan_next(model, ballots, live, rules.options.window_ballots)
    _refit(state, rules, model, runs, summarised)
    refit.drop_seats(model, summarised / ballots)
    state.window_start = np.concatenate([run.headers["address"] for run in runs]).item(summarised)


def hurry(state: State, rules: Rules, past: PastBallots | None, last: int) -> None:
    """Refit after an alarm or an upset. That is done only once between two refits that are due."""
    model = state.arrays.model
    assert isinstance(model, Pairwise)
    if not model.totals["hurried"]:
        model.totals["hurried"] = True
        _refit(state, rules, model, _window(state, rules, past, last), 0)


def fit_at_once(state: State, learned: Iterable[Run]) -> bool:
    model, runs = state.arrays.model, [run for run in learned if len(run.headers)]
    if not (isinstance(model, Pairwise) and runs):
        return False
    catalogues = _catalogues(state, model, runs)
    catalogues.first_events[:] = 0
    refit.fit_at_once(model, state.stats, runs, catalogues)
    state.window_start = None
    return True


def _window(
    state: State, rules: Rules, past: PastBallots | None, last: int, enough: int = 0
) -> list[Run]:
    """It is empty if there is none, or if it has too few games to be worth a refit."""
    usual = max(_SEATS_PER_ITEM * len(state.catalogue.ids), FIRST_REFIT_SEATS)
    enough = enough or min(usual, _AMPLE_SEATS)
    if past is None or state.window_start is None or next(iter(state.model))["seats"] < enough:
        return []
    runs = past(state.window_start, last)
    if rules.forgetting.half_life_ms is not None:
        runs = (replace(run, headers=run.headers[run.headers["ts"] != NO_TIME]) for run in runs)
    return [run for run in runs if len(run.headers)]


def _refit(state: State, rules: Rules, model: Pairwise, runs: list[Run], summarised: int) -> None:
    if runs:
        catalogues = _catalogues(state, model, runs)
        refit.refit(model, state.stats, runs, catalogues, rules.forgetting, summarised)


def _catalogues(state: State, model: Pairwise, runs: Sequence[Run]) -> Catalogues:
    live, rows = len(state.catalogue.ids), [state.catalogue.encode(run.ids) for run in runs]
    # Sorted, and only those on rankings, as a run's ids vary with what was corrected.
    unknown = [_ranked_unknown(*pair) for pair in zip(runs, rows, strict=True)]
    forgotten = Catalogue(sorted({name for names in unknown for name in names.values()})).rows
    for found, names in zip(rows, unknown, strict=True):
        found[[*names]] = [live + forgotten[name] for name in names.values()]
    # An item that only a flood has listed has learned nothing, and must not do so here.
    rated = model.items["variances"][:live, 0] > 0
    first_events = np.zeros(live + len(forgotten), np.int64)
    first_events[:live] = np.where(rated, state.stats.items["first_event"][:live], 2**62)
    covariates = Catalogue(state.covariates)
    units = np.where(model.scales["unit"] > 0, model.scales["unit"], 1.0)
    columns = [covariates.encode(run.covariates) for run in runs]
    return Catalogues(rows, columns, first_events, live, len(first_events), units)


def _ranked_unknown(run: Run, rows: Rows) -> dict[int, str]:
    """By index into the run's ids, those that its rankings list and that have no row."""
    if rows.min() != NO_ROW:
        return {}
    starts, lengths = run.headers["start"], run.headers["stop"] - run.headers["start"]
    positions = np.repeat(starts + lengths - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    codes = run.entries["item"][positions]
    return {code: run.ids[code] for code in np.unique(codes[rows[codes] == NO_ROW]).tolist()}
