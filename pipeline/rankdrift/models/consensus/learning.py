"""Learning a run: the driver does the ballots, and stops for what only Python can do."""

from typing import NamedTuple

import numpy as np

from rankdrift.model_names import ModelName
from rankdrift.models.clock import STEP
from rankdrift.models.consensus.alerts import MOST_BEFORE
from rankdrift.models.consensus.drift import WATCHED, Slots
from rankdrift.models.consensus.driver import (
    ALARM,
    NEW_ITEMS,
    NO_ROW,
    SUBSETS_ARE_COMMON,
    Driver,
    Job,
)
from rankdrift.models.consensus.ledger import PLACE
from rankdrift.models.consensus.reading import leaders
from rankdrift.models.consensus.results import Change
from rankdrift.models.consensus.state import State
from rankdrift.models.runs import NO_TIME, Ballot, Records, Run

FIRST_MODEL: ModelName = "fborda"
MODEL_FOR_SUBSETS: ModelName = "pairwise"

_NO_STEPS = np.zeros(0, STEP)


class Rules(NamedTuple):
    """The settings that learning goes by. `automatic` lets the stream choose its model."""

    max_items: int
    half_life_ms: float | None
    automatic: bool


def learn_many(state: State, rules: Rules, run: Run) -> dict[int, Change]:
    """Returns the changes, each by the index of the ballot that confirmed it."""
    times, count = run.headers["ts"], len(run.headers)
    if state.clock is None or rules.half_life_ms is None:
        changes = _Lesson(state, rules, run, _NO_STEPS).learn(0, count)
    else:
        steps = state.clock.follow(times, rules.half_life_ms)
        lesson, changes, start = _Lesson(state, rules, run, steps), {}, 0
        for stop in np.flatnonzero(steps["gap"]).tolist():
            changes |= lesson.learn(start, stop)
            if early := next(run.ballots(stop - 1)) if stop else state.held:
                _recount(state, rules, early, steps["gap"][stop])
            start = stop
        changes |= lesson.learn(start, count)
        state.held = None if state.clock.ahead is None else next(run.ballots(count - 1))
    if (last := times.item(-1)) != NO_TIME:
        state.ts = last
    elif count > 1 and len(timed := times[times != NO_TIME]):
        state.ts = timed.item(-1)
    return changes


def _recount(state: State, rules: Rules, ballot: Ballot, gap: float) -> None:
    """The first ballot after a gap was counted before it. Give back what the gap takes."""
    steps = np.array([(0.0, gap, 1 - 0.5**gap)], STEP)
    _Lesson(state, rules, Run.of_one(ballot), steps, recount=True).learn(0, 1)


def _scratch(run: Run, driver: Driver) -> tuple[Records, Records, Slots]:
    space: tuple[Records, Records, Slots] | None = run.scratch.get(driver)
    if space is None:
        places = np.empty(2 * run.longest, PLACE)  # a ranking, then its truth
        space = places, np.empty(run.longest, driver.work), np.empty(WATCHED, np.int32)
        run.scratch[driver] = space
    return space


class _Lesson:
    """One run on its way through the driver."""

    __slots__ = ("_codes", "_job", "_rules", "_run", "_state")

    def __init__(
        self, state: State, rules: Rules, run: Run, steps: Records, *, recount: bool = False
    ) -> None:
        self._state, self._rules, self._run = state, rules, run
        self._codes: dict[str, int] = {}
        self._job = Job(
            run.headers,
            run.entries,
            state.catalogue.encode(run.ids),
            steps,
            recount,
            rules.max_items,
            *_scratch(run, state.driver),
        )

    def learn(self, index: int, stop: int) -> dict[int, Change]:
        state, changes = self._state, {}
        while index < stop:
            may_switch = self._rules.automatic and state.name == FIRST_MODEL
            wanted = ALARM | SUBSETS_ARE_COMMON * may_switch
            note = stop + 1
            if state.detector.on and not self._job.recount:
                note = index + max(state.alerts.next_note - state.events, 1)
            index, signals = state.driver.learn(
                state.ledger, state.model, state.detector, self._job, index, min(note, stop), wanted
            )
            if signals & NEW_ITEMS:
                self._admit(index)
            if signals & SUBSETS_ARE_COMMON:
                state.switch_model(MODEL_FOR_SUBSETS)
                self._job = self._job._replace(work=_scratch(self._run, state.driver)[1])
            if index == note:
                rows, _ = leaders(state, MOST_BEFORE)
                state.alerts.note(state.events, rows, len(state.catalogue.ids))
            if signals & ALARM:
                ids = state.catalogue.ids
                changes[index - 1] = state.alerts.report(state.detector, state.ledger, ids)
        return changes

    def _admit(self, index: int) -> None:
        ids, rows, limit = self._run.ids, self._job.rows, self._rules.max_items
        codes = self._run.items(index)[:limit]
        ordering = [ids[code] for code in codes]
        if retired := self._state.admit(ordering, limit):
            self._codes = self._codes or {item: code for code, item in enumerate(ids)}
            rows[[self._codes[item] for item in retired if item in self._codes]] = NO_ROW
        rows[codes] = self._state.catalogue.encode(ordering)
