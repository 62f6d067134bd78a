"""Learns a run. The driver learns its ballots, and stops whenever Python has to step in."""

from itertools import islice

import numpy as np

from rankdrift.models.consensus.drift import alerts
from rankdrift.models.consensus.drift.alert_log import MOST_PAST_ITEMS, PastOrder
from rankdrift.models.consensus.drift.pair_tests import WATCHED
from rankdrift.models.consensus.learning import refits
from rankdrift.models.consensus.learning.driver import (
    ITEM_ALARM,
    NEEDS_PAIRWISE,
    NEW_COVARIATES,
    NEW_ITEMS,
    NEW_VOTERS,
    PAIR_ALARM,
    REFIT_DUE,
    SUBSETS_ARE_COMMON,
)
from rankdrift.models.consensus.learning.layout import NO_STEPS, RunArrays
from rankdrift.models.consensus.learning.refits import PastBallots
from rankdrift.models.consensus.model import Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.reading.scores import ActiveScores
from rankdrift.models.consensus.results import Change
from rankdrift.models.consensus.state import FIRST_MODEL, MODEL_FOR_SUBSETS, State
from rankdrift.models.consensus.stats.catalogue import Catalogue
from rankdrift.models.consensus.stats.records import NO_ROW
from rankdrift.models.half_life import STEP, steps_for
from rankdrift.models.runs import NO_TIME, Ballot, Records, Run

_NONE = np.zeros(0, np.int64)


def learn(
    state: State, rules: Rules, run: Run, past: PastBallots | None, *, grow: bool = True
) -> dict[int, Change]:
    """Returns the changes, each by the index of the ballot that confirmed it.

    Unless it may `grow`, the table of voters keeps its size.
    """
    times, count = run.headers["ts"], len(run.headers)
    if state.clock is None or (half_life := rules.forgetting.half_life_ms) is None:
        changes = _Runner(state, rules, run, NO_STEPS, grow, past).learn(0, count)
    else:
        steps = steps_for(state.clock, times, half_life)
        runner, changes, start = _Runner(state, rules, run, steps, grow, past), {}, 0
        for stop in np.flatnonzero(steps["gap"]).tolist():
            changes |= runner.learn(start, stop)
            held, gap = _last(state.held, run, stop, steps["held"].item(stop)), steps["gap"][stop]
            if not _recount(state, rules, held, gap):
                steps["elapsed"][stop] += gap
            start = stop
        changes |= runner.learn(start, count)
        state.held = _last(state.held, run, count, state.clock.held)
    if (last := times.item(-1)) != NO_TIME:
        state.ts = last
    elif count > 1 and len(timed := times[times != NO_TIME]):
        state.ts = timed.item(-1)
    return changes


def _last(earlier: list[Ballot], run: Run, stop: int, count: int) -> list[Ballot]:
    """The ballots just before `stop`, which may reach back to `earlier` ones."""
    if not count:
        return []
    return [*earlier, *islice(run.ballots(max(stop - count, 0)), min(count, stop))][-count:]


def _recount(state: State, rules: Rules, held: list[Ballot], gap: float) -> bool:
    """Let a confirmed gap in time pass, and restore the weight of the ballots that were `held`.

    Those came after the gap, but were learned before it was believed, so it would fade them too.
    Returns False, and does nothing, if each of them lists an item that has since retired.
    """
    live = state.catalogue.rows.keys()
    if held := [ballot for ballot in held if live >= {*ballot.ordering[: rules.options.max_items]}]:
        steps, run = np.zeros(len(held), STEP), Run.of((ballot, None, None) for ballot in held)
        steps["elapsed"][0], steps["discount"] = gap, 1 - 0.5**gap
        _Runner(state, rules, run, steps, grow=False, past=None, recount=True).learn(0, len(held))
    return bool(held)


class _Runner:
    """Takes one run through the driver, and acts on the signals with which that stops."""

    __slots__ = ("_arrays", "_codes", "_grow", "_past", "_rules", "_run", "_state")

    def __init__(
        self,
        state: State,
        rules: Rules,
        run: Run,
        steps: Records,
        grow: bool,
        past: PastBallots | None,
        recount: bool = False,
    ) -> None:
        self._state, self._rules, self._run, self._grow, self._past = state, rules, run, grow, past
        self._codes: dict[str, int] = {}
        self._lay_out(state.catalogue.encode(run.ids), steps, recount)

    def learn(self, index: int, stop: int) -> dict[int, Change]:
        state, rules, changes = self._state, self._rules, {}
        alerting, counting = rules.options.alerts, not self._arrays.recount
        while index < stop:
            first, wanted = state.name == FIRST_MODEL, PAIR_ALARM if alerting else 0
            if not first:
                wanted |= NEW_COVARIATES | REFIT_DUE
            elif rules.options.model == "auto":
                wanted |= SUBSETS_ARE_COMMON | NEEDS_PAIRWISE
            if self._grow or not len(state.stats.voters):
                wanted |= NEW_VOTERS
            # The model for subsets learns from the tests of items, whether or not they alert.
            if not first or (alerting and len(state.catalogue.ids) > WATCHED):
                wanted |= ITEM_ALARM
                state.reserve_item_tests()
            if state.window_start is None and self._past:
                refits.open_window(state, rules, self._run.headers["address"].item(index))
            save_at = old_at = stop + 1
            events = state.events
            if alerting and counting:
                save_at = index + max(state.alerts.next_save - events, 1)
            if first and counting and state.window_start is not None:
                young = min(refits.YOUNG_BALLOTS, rules.options.window_ballots)
                old_at = index + max(young - events, 1)
            index, signals = state.driver.learn(
                state.arrays, self._arrays, index, min(save_at, old_at, stop), wanted
            )
            if index == old_at:
                state.window_start = None
            if index == save_at:
                self._save_order()
            if signals and (change := self._act(signals, index)):
                changes[index - 1] = change
        return changes

    def _lay_out(self, rows: Rows, steps: Records, recount: bool) -> None:
        state, run, most = self._state, self._run, self._rules.options.max_items
        columns = Catalogue(state.covariates).encode(run.covariates) if run.covariates else _NONE
        self._arrays = RunArrays.of(run, rows, columns, state.driver.work, steps, recount, most)

    def _save_order(self) -> None:
        ids, rows, scores, origin, _ = active = ActiveScores.of(self._state, self._rules)
        if len(rows) > MOST_PAST_ITEMS:
            leaders = active.leaders(MOST_PAST_ITEMS)
            rows, scores = rows[leaders], scores[leaders]
        self._state.alerts.save(PastOrder.of(self._state.events, rows, scores, origin), len(ids))

    def _act(self, signals: int, index: int) -> Change | None:
        state, rules, run, change = self._state, self._rules, self._run, None
        if signals & NEW_ITEMS:
            self._admit(index)
            return None
        if signals & NEW_VOTERS:
            state.grow_voters()
        if signals & NEW_COVARIATES:
            start, stop = run.headers[["values_start", "values_stop"]].item(index)
            codes = dict.fromkeys(run.values["covariate"][start:stop].tolist())
            state.admit_covariates([run.covariates[code] for code in codes])
        # The window ends just before the ballot at `index` or, after a ballot, with that.
        addresses = run.headers["address"]
        last = addresses.item(index) - 1 if signals & NEEDS_PAIRWISE else addresses.item(index - 1)
        refitter = refits.Refitter(state, rules, self._past, last)
        if signals & REFIT_DUE:
            refitter.as_asked()
        if signals & PAIR_ALARM:
            change = alerts.on_pair_alarm(state, rules)
        if signals & ITEM_ALARM:
            change = alerts.on_item_alarm(state, rules, refitter.hurry) or change
        if signals & (SUBSETS_ARE_COMMON | NEEDS_PAIRWISE):
            state.switch_model(MODEL_FOR_SUBSETS, rules.forgetting)
            refitter.take_over()
        if signals & (SUBSETS_ARE_COMMON | NEEDS_PAIRWISE | NEW_COVARIATES):
            self._lay_out(self._arrays.rows, self._arrays.steps, self._arrays.recount)
        return change

    def _admit(self, index: int) -> None:
        ids, rows, limit = self._run.ids, self._arrays.rows, self._rules.options.max_items
        codes = self._run.items(index)[:limit]
        ordering = [ids[code] for code in codes]
        if retired := self._state.admit(ordering, limit):
            self._codes = self._codes or {item: code for code, item in enumerate(ids)}
            rows[[self._codes[item] for item in retired if item in self._codes]] = NO_ROW
        rows[codes] = self._state.catalogue.encode(ordering)
