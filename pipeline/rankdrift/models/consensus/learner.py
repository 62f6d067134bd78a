"""The consensus of one stream, as the engine and `ConsensusRanker` use it."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from rankdrift.model_names import ModelName
from rankdrift.models.consensus.learning import refits, runs
from rankdrift.models.consensus.learning.refits import PastBallots
from rankdrift.models.consensus.options import ConsensusOptions, Rules
from rankdrift.models.consensus.reading import summary
from rankdrift.models.consensus.reading.scores import ActiveScores
from rankdrift.models.consensus.results import INACTIVE, Change, ItemTable, PeriodScores, Summary
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats import activity
from rankdrift.models.consensus.storage import footprint, snapshot
from rankdrift.models.consensus.storage.footprint import Footprint
from rankdrift.models.runs import Run
from rankdrift.models.tally import Tally


class ConsensusLearner:
    """Learns runs of ballots that are already known to be valid, and answers from them.

    A caller may rely on three things. The state depends on the options and the ballots alone, and
    not on how the ballots were cut into runs. Only `learn`, `retire`, `rename` and `fit_at_once`
    change it. And a learner that is restored from a snapshot goes on exactly as the original would.
    """

    __slots__ = ("_rules", "_state", "hidden", "past")

    def __init__(self, options: ConsensusOptions, state: State | None = None) -> None:
        """Raises ValueError for a bad option. A given `state` is adapted to the options."""
        self._rules = Rules.of(options)
        self.hidden: Set[str] = frozenset()
        """Items that are learned as usual, but left out of every answer. They are not stored."""
        self.past: PastBallots | None = None
        """The ballots that it has learned. Without them the pairwise model never refits."""
        if state is None or not state.catalogue.ids:
            self._state = State.new(self._rules)
        else:
            self._state = state
            state.adapt_to(self._rules)

    @classmethod
    def restore(cls, data: bytes, window_start: int | None = None, **changed_options: Any) -> Self:
        """Go on from a snapshot, under its own options except for those that are given.

        Raises RankdriftError if the snapshot is damaged or from a newer release.
        """
        state, options = snapshot.decode(data)
        state.window_start = window_start
        return cls(replace(options, **changed_options), state)

    def snapshot(self) -> bytes:
        """The state and the options. Equal states give equal bytes."""
        return snapshot.encode(self._state, self._rules)

    def learn(self, run: Run, *, grow: bool = True) -> dict[int, Change]:
        """Learn one or more ballots, which need times if `needs_time` is true.

        Returns each change by the index of the ballot that confirmed it. Unless the state may
        `grow`, the table of voters keeps its size.
        """
        changes = runs.learn(self._state, self._rules, run, self.past, grow=grow)
        if changes and self.hidden:
            shown = {index: change.without(self.hidden) for index, change in changes.items()}
            return {index: change for index, change in shown.items() if change.items}
        return changes

    def retire(self, items: list[str]) -> None:
        """Forget some of `items`. Forgetting the last one forgets the stream's counts too."""
        catalogue = self._state.catalogue
        if len(kept := np.delete(np.arange(len(catalogue.ids)), catalogue.encode(items))):
            self._state.keep(kept)
        else:
            self._state = State.new(self._rules)

    def rename(self, old: str, new: str) -> None:
        """Give one of `items` another name. If that is in use, the item with more ballots stays."""
        if self.knows(new):
            listed, rows = self._state.stats.items["listed"], self._state.catalogue.rows
            self.retire([min(old, new, key=lambda item: listed[rows[item]])])
        if self.knows(old):
            self._state.rename(old, new)

    def knows(self, item: str) -> bool:
        return item in self._state.catalogue.rows

    def fit_at_once(self, learned: Run) -> bool:
        """Replace the scores by those of one fit to all the ballots that were learned.

        Returns False, and changes no score, if the model has no such fit for these ballots.
        """
        return refits.fit_at_once(self._state, learned)

    @property
    def window_start(self) -> int | None:
        """The address of the first ballot that its next refit will read, if it needs any."""
        return self._state.window_start

    def give_up_window(self) -> None:
        """Call when `past` loses that ballot. Refits then start from what is known by now."""
        self._state.window_start = None

    @property
    def options(self) -> ConsensusOptions:
        return self._rules.options

    @property
    def needs_time(self) -> bool:
        """Whether every ballot needs a time, as it does under a half-life."""
        return self._rules.forgetting.half_life_ms is not None

    @property
    def model(self) -> ModelName:
        """The model in use, which can change once if the option is `auto`."""
        return self._state.name

    @property
    def events(self) -> int:
        """The number of ballots learned."""
        return self._state.events

    @property
    def items(self) -> list[str]:
        """Every item that is remembered, whether it is active or not. Do not change the list."""
        return self._state.catalogue.ids

    @property
    def alert_count(self) -> int:
        return self._state.alerts.count

    @property
    def error(self) -> Tally:
        """The share of each ballot's untied pairs that the consensus until then had wrong."""
        return self._tally("error")

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the consensus to each ballot's `truth`, before learning."""
        return self._tally("truth_error")

    def predict_one(self, top: int | None = None) -> list[str]:
        """The `top` ranked items or all of them, best first. Equal scores are ordered by id."""
        return self._shown().ordering(top)

    def period_scores(self, top: int, ballots: int) -> PeriodScores:
        """Those of the same items, and of any that the last `ballots` listed, with no intervals."""
        return summary.period_scores(self._state, self._shown(), top, ballots)

    def summary(self, top: int | None = 100) -> Summary:
        return summary.summarise(self._state, self._shown(), top)

    def inactive_items(self) -> list[str]:
        """Those that can be forgotten for room, the longest unlisted first."""
        state = self._state
        inactive = state.ranked(self._rules)[2] == INACTIVE
        rows = activity.long_unlisted(state.stats, inactive, self._rules.inactivity)
        return [state.catalogue.ids[row] for row in rows.tolist()]

    @property
    def forgotten(self) -> int:
        """The number of items that it has forgotten."""
        forgotten: int = self._state.stats.counts["forgotten"].item()
        return forgotten

    def table(self) -> ItemTable:
        return summary.tabulate(self._state, self._shown())

    def win_probability(
        self,
        first: Sequence[str],
        second: Sequence[str],
        advantages: Mapping[str, float],
        ts: int | None,
    ) -> float:
        """The chance that one side beats another, with so much more of each of these covariates."""
        return summary.forecast(self._state, self._rules, (first, second), advantages, ts)

    @property
    def footprint(self) -> Footprint:
        return Footprint.of(self._state)

    def growth(self, run: Run, id_bytes: int, *, signed: bool) -> int:
        """The most bytes that learning a run can add. It is `signed` if it has any voter."""
        return footprint.growth(self._state, run, self.options.max_items, id_bytes, signed=signed)

    def ballots_needing_room(self, run: Run) -> list[int]:
        """The indices of the ballots that would add an item."""
        rows = self._state.catalogue.rows
        new = {code for code, item in enumerate(run.ids) if item not in rows}
        if not new or len(rows) >= self.options.max_items:
            return []
        return [index for index in range(len(run.headers)) if not new.isdisjoint(run.items(index))]

    def _shown(self) -> ActiveScores:
        scores = ActiveScores.of(self._state, self._rules)
        if not self.hidden:
            return scores
        rows = self._state.catalogue.rows
        return scores.without([rows[item] for item in self.hidden if item in rows])

    def _tally(self, name: str) -> Tally:
        total, scored, recent = self._state.stats.counts[name].item(0)
        return Tally(total, int(scored), recent)
