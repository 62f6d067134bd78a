"""Learning a run: the driver does the ballots, and stops for what only Python can do."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from rankdrift.model_names import ModelName
from rankdrift.models.clock import STEP
from rankdrift.models.consensus import alerts
from rankdrift.models.consensus.driver import (
    ITEM_ALARM,
    NEW_ITEMS,
    NEW_VOTERS,
    PAIR_ALARM,
    SUBSETS_ARE_COMMON,
    Driver,
    Job,
)
from rankdrift.models.consensus.ledger import NO_ROW, PLACE
from rankdrift.models.consensus.model import SPARE_WORK
from rankdrift.models.consensus.notes import MOST_NOTED, Note
from rankdrift.models.consensus.pair_tests import WATCHED, Slots
from rankdrift.models.consensus.pairwise import Pairwise, batch
from rankdrift.models.consensus.reading import Field
from rankdrift.models.consensus.results import Change
from rankdrift.models.consensus.state import Rules, State
from rankdrift.models.runs import NO_TIME, Ballot, Records, Run

FIRST_MODEL: ModelName = "fborda"
MODEL_FOR_SUBSETS: ModelName = "pairwise"

_NO_STEPS = np.zeros(0, STEP)


def learn_many(state: State, rules: Rules, run: Run, *, grow: bool = True) -> dict[int, Change]:
    """Returns the changes, each by the index of the ballot that confirmed it.

    Unless it may `grow`, the table of voters keeps its size.
    """
    times, count = run.headers["ts"], len(run.headers)
    if state.clock is None or (half_life := rules.forgetting.half_life_ms) is None:
        changes = _Lesson(state, rules, run, _NO_STEPS, grow).learn(0, count)
    else:
        steps = state.clock.follow(times, half_life)
        lesson, changes, start = _Lesson(state, rules, run, steps, grow), {}, 0
        for stop in np.flatnonzero(steps["gap"]).tolist():
            changes |= lesson.learn(start, stop)
            held, gap = _last(state.held, run, stop, steps["held"].item(stop)), steps["gap"][stop]
            if not _recount(state, rules, held, gap):
                steps["elapsed"][stop] += gap
            start = stop
        changes |= lesson.learn(start, count)
        state.held = _last(state.held, run, count, state.clock.held)
    if (last := times.item(-1)) != NO_TIME:
        state.ts = last
    elif count > 1 and len(timed := times[times != NO_TIME]):
        state.ts = timed.item(-1)
    return changes


def settle(state: State, runs: Iterable[Run]) -> bool:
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
    """The first ballots after a gap were counted before it. Give back what the gap takes.

    False if none is left whose items are all live.
    """
    live = state.catalogue.rows.keys()
    if held := [own for own in held if live >= {*own.ordering[: rules.max_items]}]:
        steps, run = np.zeros(len(held), STEP), Run.of((own, None, None) for own in held)
        steps["elapsed"][0], steps["discount"] = gap, 1 - 0.5**gap
        _Lesson(state, rules, run, steps, grow=False, recount=True).learn(0, len(held))
    return bool(held)


def _scratch(run: Run, driver: Driver) -> tuple[Records, Records, Slots]:
    space: tuple[Records, Records, Slots] | None = run.scratch.get(driver)
    if space is None:
        places = np.empty(2 * run.longest, PLACE)  # a ranking, then its truth
        space = places, np.empty(run.longest + SPARE_WORK, driver.work), np.empty(WATCHED, np.int32)
        run.scratch[driver] = space
    return space


class _Lesson:
    """One run on its way through the driver."""

    __slots__ = ("_codes", "_grow", "_job", "_rules", "_run", "_state")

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
        state, rules, changes = self._state, self._rules, {}
        alerting = state.pair_tests.on
        while index < stop:
            first = state.name == FIRST_MODEL
            wanted = PAIR_ALARM * alerting | SUBSETS_ARE_COMMON * (rules.automatic and first)
            wanted |= NEW_VOTERS * (self._grow or not len(state.ledger.voters))
            # The model for subsets learns from the tests of items, whether or not they alert.
            if not first or (alerting and len(state.catalogue.ids) > WATCHED):
                wanted |= ITEM_ALARM
                state.reserve_item_tests()
            note = stop + 1
            if alerting and not self._job.recount:
                note = index + max(state.alerts.next_note - state.events, 1)
            index, signals = state.driver.learn(
                state.arrays, self._job, index, min(note, stop), wanted
            )
            if index == note:
                self._note()
            if signals and (change := self._act(signals, index)):
                changes[index - 1] = change
        return changes

    def _note(self) -> None:
        ids, rows, scores, origin = field = Field.of(self._state, self._rules)
        if len(rows) > MOST_NOTED:
            leaders = field.leaders(MOST_NOTED)
            rows, scores = rows[leaders], scores[leaders]
        self._state.alerts.note(Note.of(self._state.events, rows, scores, origin), len(ids))

    def _act(self, signals: int, index: int) -> Change | None:
        state, rules, change = self._state, self._rules, None
        if signals & NEW_ITEMS:
            self._admit(index)
        if signals & NEW_VOTERS:
            state.admit_voters()
        if signals & PAIR_ALARM:
            change = alerts.on_pair_alarm(state, rules)
        if signals & ITEM_ALARM:
            change = alerts.on_item_alarm(state, rules) or change
        if signals & SUBSETS_ARE_COMMON:
            state.switch_model(MODEL_FOR_SUBSETS, rules.forgetting)
            self._job = self._job._replace(work=_scratch(self._run, state.driver)[1])
        return change

    def _admit(self, index: int) -> None:
        ids, rows, limit = self._run.ids, self._job.rows, self._rules.max_items
        codes = self._run.items(index)[:limit]
        ordering = [ids[code] for code in codes]
        if retired := self._state.admit(ordering, limit):
            self._codes = self._codes or {item: code for code, item in enumerate(ids)}
            rows[[self._codes[item] for item in retired if item in self._codes]] = NO_ROW
        rows[codes] = self._state.catalogue.encode(ordering)
