"""Learns a run. The driver learns its ballots, and stops whenever Python has to step in."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from rankdrift.models.consensus.drift import alerts
from rankdrift.models.consensus.drift.alert_log import MOST_PAST_ITEMS, PastOrder
from rankdrift.models.consensus.drift.pair_tests import WATCHED, Slots
from rankdrift.models.consensus.learning.driver import (
    ITEM_ALARM,
    NEW_ITEMS,
    NEW_VOTERS,
    PAIR_ALARM,
    SUBSETS_ARE_COMMON,
    Driver,
    RunArrays,
)
from rankdrift.models.consensus.model import SPARE_WORK
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.pairwise import Pairwise, batch
from rankdrift.models.consensus.reading.scores import ActiveScores
from rankdrift.models.consensus.results import Change
from rankdrift.models.consensus.state import FIRST_MODEL, MODEL_FOR_SUBSETS, State
from rankdrift.models.consensus.stats.records import NO_ROW, PLACE
from rankdrift.models.half_life import STEP, steps_for
from rankdrift.models.runs import NO_TIME, Ballot, Records, Run

_NO_STEPS = np.zeros(0, STEP)


def learn(state: State, rules: Rules, run: Run, *, grow: bool = True) -> dict[int, Change]:
    """Returns the changes, each by the index of the ballot that confirmed it.

    Unless it may `grow`, the table of voters keeps its size.
    """
    times, count = run.headers["ts"], len(run.headers)
    if state.clock is None or (half_life := rules.forgetting.half_life_ms) is None:
        changes = _Runner(state, rules, run, _NO_STEPS, grow).learn(0, count)
    else:
        steps = steps_for(state.clock, times, half_life)
        runner, changes, start = _Runner(state, rules, run, steps, grow), {}, 0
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


def fit_at_once(state: State, runs: Iterable[Run]) -> bool:
    if not isinstance(model := state.arrays.model, Pairwise):
        return False
    coded = ((run, state.catalogue.encode(run.ids)) for run in runs)
    strengths = batch.strengths(coded, len(state.catalogue.ids))
    if strengths is not None:
        ratings = model.ratings[: len(strengths)]
        ratings["level"], ratings["form"] = strengths[:, None], 0
    return strengths is not None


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
        _Runner(state, rules, run, steps, grow=False, recount=True).learn(0, len(held))
    return bool(held)


def _scratch(run: Run, driver: Driver) -> tuple[Records, Records, Slots]:
    space: tuple[Records, Records, Slots] | None = run.scratch.get(driver)
    if space is None:
        places = np.empty(2 * run.longest, PLACE)  # a ranking, then its truth
        space = places, np.empty(run.longest + SPARE_WORK, driver.work), np.empty(WATCHED, np.int32)
        run.scratch[driver] = space
    return space


class _Runner:
    """Takes one run through the driver, and acts on the signals with which that stops."""

    __slots__ = ("_arrays", "_codes", "_grow", "_rules", "_run", "_state")

    def __init__(
        self,
        state: State,
        rules: Rules,
        run: Run,
        steps: Records,
        grow: bool,
        recount: bool = False,
    ) -> None:
        self._state, self._rules, self._run, self._grow = state, rules, run, grow
        self._codes: dict[str, int] = {}
        self._arrays = RunArrays(
            run.headers,
            run.entries,
            state.catalogue.encode(run.ids),
            steps,
            recount,
            rules.options.max_items,
            *_scratch(run, state.driver),
        )

    def learn(self, index: int, stop: int) -> dict[int, Change]:
        state, rules, changes = self._state, self._rules, {}
        alerting = rules.options.alerts
        while index < stop:
            first, wanted = state.name == FIRST_MODEL, PAIR_ALARM if alerting else 0
            if first and rules.options.model == "auto":
                wanted |= SUBSETS_ARE_COMMON
            if self._grow or not len(state.stats.voters):
                wanted |= NEW_VOTERS
            # The model for subsets learns from the tests of items, whether or not they alert.
            if not first or (alerting and len(state.catalogue.ids) > WATCHED):
                wanted |= ITEM_ALARM
                state.reserve_item_tests()
            save_at = stop + 1
            if alerting and not self._arrays.recount:
                save_at = index + max(state.alerts.next_save - state.events, 1)
            index, signals = state.driver.learn(
                state.arrays, self._arrays, index, min(save_at, stop), wanted
            )
            if index == save_at:
                self._save_order()
            if signals and (change := self._act(signals, index)):
                changes[index - 1] = change
        return changes

    def _save_order(self) -> None:
        ids, rows, scores, origin, _ = active = ActiveScores.of(self._state, self._rules)
        if len(rows) > MOST_PAST_ITEMS:
            leaders = active.leaders(MOST_PAST_ITEMS)
            rows, scores = rows[leaders], scores[leaders]
        self._state.alerts.save(PastOrder.of(self._state.events, rows, scores, origin), len(ids))

    def _act(self, signals: int, index: int) -> Change | None:
        state, rules, change = self._state, self._rules, None
        if signals & NEW_ITEMS:
            self._admit(index)
        if signals & NEW_VOTERS:
            state.grow_voters()
        if signals & PAIR_ALARM:
            change = alerts.on_pair_alarm(state, rules)
        if signals & ITEM_ALARM:
            change = alerts.on_item_alarm(state, rules) or change
        if signals & SUBSETS_ARE_COMMON:
            state.switch_model(MODEL_FOR_SUBSETS, rules.forgetting)
            self._arrays = self._arrays._replace(work=_scratch(self._run, state.driver)[1])
        return change

    def _admit(self, index: int) -> None:
        ids, rows, limit = self._run.ids, self._arrays.rows, self._rules.options.max_items
        codes = self._run.items(index)[:limit]
        ordering = [ids[code] for code in codes]
        if retired := self._state.admit(ordering, limit):
            self._codes = self._codes or {item: code for code, item in enumerate(ids)}
            rows[[self._codes[item] for item in retired if item in self._codes]] = NO_ROW
        rows[codes] = self._state.catalogue.encode(ordering)
