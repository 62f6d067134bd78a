"""When the pairwise model refits, and on which ballots.

A state's window runs from the address `window_start` to its latest ballot. If that is None, the
ballots so far are not to be had, and a new window starts with the next. Windows are measured in the
seats of their games, which is what a refit's cost follows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rankdrift.models.consensus.model import Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.pairwise import FIRST_REFIT_SEATS, Pairwise, refit, rerun
from rankdrift.models.consensus.pairwise.games import OPPONENTS
from rankdrift.models.consensus.pairwise.window import BallotWindow
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats.catalogue import Catalogue
from rankdrift.models.consensus.stats.records import NO_ROW
from rankdrift.models.runs import NO_TIME, Run

PastBallots = Callable[[int, int], Run]
"""Gives the ballots that count, from one address to another, including both."""

YOUNG_BALLOTS = 1000
"""For so long, FBorda keeps a window for the pairwise model, in case that takes over."""

# A refit is due once the window has grown by a share, so a game is in 2 to 5 of them. Where anyone
# meets anyone, refits move scores by under this many standard errors, and the share is the larger.
_LEAST_GROWTH, _MOST_GROWTH, _SMALL_MOVE = 0.25, 1.0, 0.15
# A refit that is not due is repaid by this growth of the window, and so many may be owed. So
# however many alarms there are, they add about two refits for each game.
_HURRY_PRICE, _HURRIES_OWED = 0.5, 2
_BALLOTS_PER_ITEM = 20  # A summary freezes what groups share, so a shorter window does harm.
_MOST_SEATS = 1 << 21  # a million duels, which bounds the time that reading a window takes
# With fewer seats for each item, the filters forecast better alone. But a large stream has a core
# of regular players even if most have played once.
_SEATS_PER_ITEM, _AMPLE_SEATS = 20, 2000
_TAKE_OVER_SEATS = 30  # A few races are better fitted than taken from points. A few duels are not.
_FEWEST_BALLOTS = 20  # A refit samples the games of long ballots, which takes many to even out.
_NEVER = 2**62


def open_window(state: State, rules: Rules, address: int) -> None:
    """Call before learning the ballot at this address, if there is a journal but no window."""
    if not rules.options.window_ballots:
        return
    if not state.events and rules.options.model in ("auto", "pairwise"):
        state.window_start = address
    elif isinstance(model := state.model, Pairwise):
        rerun.summarise(model, state.stats)
        # Each item needs a few games before a refit can improve on the summary.
        wait = max(FIRST_REFIT_SEATS, 4 * len(state.catalogue.ids))
        model.totals[["seats", "refit_at", "hurry_at", "repaid_at"]] = 0, wait, wait, 0
        state.window_start, model.totals["refitted_after"] = address, state.events


def fit_at_once(state: State, learned: Run) -> bool:
    if not (isinstance(model := state.model, Pairwise) and len(learned.headers)):
        return False
    state.window_start = None
    return refit.fit_at_once(model, state.stats, _window_of(state, model, learned))


class Refitter(NamedTuple):
    """Refits a state under the pairwise model, whose window ends at the address `last`."""

    state: State
    rules: Rules
    past: PastBallots | None
    last: int

    def take_over(self) -> None:
        """Call after the change to that model, which then learns a young stream's ballots."""
        listings, events = self.state.stats.items["listed"].sum(), max(self.state.events, 1)
        self._model.totals["seats"] = listings * min(listings / events - 1, OPPONENTS)
        if run := self._run(_TAKE_OVER_SEATS):
            self._refit(run, 0)

    def hurry(self) -> None:
        """Refit before one is due. A few may come together, but their average cost is bounded."""
        totals = self._model.totals[0]
        if (seats := totals["seats"]) < totals["hurry_at"]:
            return
        totals["hurry_at"] = seats + max(len(self.state.catalogue.ids), FIRST_REFIT_SEATS)
        if run := self._run():
            price = _HURRY_PRICE * seats
            totals["repaid_at"] = max(totals["repaid_at"], seats) + price
            totals["hurry_at"] = max(
                totals["hurry_at"], totals["repaid_at"] - _HURRIES_OWED * price
            )
            self._refit(run, 0)

    def as_asked(self) -> None:
        """Call when the model asks for a refit, whether or not one is due."""
        totals, live = self._model.totals[0], len(self.state.catalogue.ids)
        if totals["seats"] < totals["refit_at"]:
            self.hurry()
            return
        if not (run := self._run()) or (ballots := len(run.headers)) < _FEWEST_BALLOTS:
            totals["refit_at"] = totals["seats"] * (1 + _LEAST_GROWTH) + 1
            return
        # The ballots that stay in the window must leave it room to grow.
        growth = max(totals["growth"], _LEAST_GROWTH)
        most = max(self.rules.options.window_ballots / (1 + growth), _BALLOTS_PER_ITEM * live)
        most = min(most, ballots * _MOST_SEATS / totals["seats"] / (1 + growth))
        kept = min(math.ceil(most), ballots)
        moved = self._refit(run, ballots - kept)
        self.state.window_start = run.headers["address"].item(-kept)
        totals["growth"] = max(min(_SMALL_MOVE / (moved + 1e-9), _MOST_GROWTH), _LEAST_GROWTH)
        # One small move may be chance, the more so while a ladder has yet to show its shape.
        growth = min(growth, totals["growth"]) if totals["seats"] > _AMPLE_SEATS else _LEAST_GROWTH
        dropped = totals["seats"] * (ballots - kept) // ballots
        for name in "seats", "hurry_at", "repaid_at":
            totals[name] -= dropped
        # Part of a refit's cost follows the items, and part is fixed.
        totals["refit_at"] = totals["seats"] + max(
            growth * totals["seats"], live, FIRST_REFIT_SEATS
        )

    @property
    def _model(self) -> Pairwise:
        assert isinstance(self.state.model, Pairwise)
        return self.state.model

    def _run(self, fewest_seats: int = 0) -> Run | None:
        """The window's ballots, or None if there are too few to be worth a refit."""
        start, live = self.state.window_start, len(self.state.catalogue.ids)
        usual = min(max(_SEATS_PER_ITEM * live, FIRST_REFIT_SEATS), _AMPLE_SEATS)
        if not self.past or start is None or self._model.totals["seats"] < (fewest_seats or usual):
            return None
        run = self.past(start, self.last)
        if self.rules.forgetting.half_life_ms is not None:
            run = replace(run, headers=run.headers.compress(run.headers["ts"] != NO_TIME))
        return run if len(run.headers) else None

    def _refit(self, run: Run, summarised: int) -> float:
        model, window = self._model, _window_of(self.state, self._model, run)
        model.totals[["unfitted", "misfit", "chance_misfit"]] = 0
        counts = self.state.stats.counts
        model.totals[["refitted_after", "unlinked"]] = counts[["events", "unlinked"]]
        return refit.refit(model, self.state.stats, window, self.rules.forgetting, summarised)


def _window_of(state: State, model: Pairwise, run: Run) -> BallotWindow:
    live, rows = len(state.catalogue.ids), state.catalogue.encode(run.ids)
    # An item that only a flood has listed has learned nothing, and must not do so here.
    rated = model.items["variances"][:live, 0] > 0
    first_events = np.where(rated, state.stats.items["first_event"][:live], _NEVER)
    former, items = np.full(live, NO_ROW), live
    if state.stats.counts["forgotten"].item():
        codes = _forgotten(run, np.append(first_events, _NEVER)[rows], state.events)
        for code in codes:
            if rows[code] == NO_ROW:
                rows[code] = items
            else:
                former[rows[code]] = items
            items += 1
    covariates = Catalogue(state.covariates).encode(run.covariates)
    units = np.where(model.scales["unit"] > 0, model.scales["unit"], 1.0)
    return BallotWindow(run, rows, covariates, first_events, former, items, units)


def _forgotten(run: Run, first_events: Rows, events: int) -> list[int]:
    """The indices of the ids that the run ranks before their first events, and so were forgotten.

    They are in order of their names, because the order of a run's ids varies with its corrections.
    """
    starts, lengths = run.headers["start"], run.headers["stop"] - run.headers["start"]
    positions = np.repeat(starts + lengths - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    codes, numbers = run.entries["item"][positions], events + np.arange(1 - len(lengths), 1)
    early = np.unique(codes[numbers.repeat(lengths) < first_events[codes]])
    return sorted(early.tolist(), key=run.ids.__getitem__)
