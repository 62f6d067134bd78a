"""All that one stream has learned, and the changes to it other than learning a ballot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.messages.inputs import MAX_COVARIATES
from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus.drift.alert_log import AlertLog
from rankdrift.models.consensus.drift.item_tests import ItemTests
from rankdrift.models.consensus.drift.pair_tests import PairTests, blocks_for
from rankdrift.models.consensus.learning.driver import Driver, StateArrays, driver_for
from rankdrift.models.consensus.model import Floats, Model, Rows, model_named
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.pairwise import Pairwise
from rankdrift.models.consensus.stats import groups, voters
from rankdrift.models.consensus.stats.activity import NEVER_INACTIVE, Inactivity
from rankdrift.models.consensus.stats.catalogue import Catalogue
from rankdrift.models.consensus.stats.records import HOME, RECENT, StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Ballot, Records

FIRST_MODEL: ModelName = "fborda"
MODEL_FOR_SUBSETS: ModelName = "pairwise"

_MOST_COVARIATES = 2 * MAX_COVARIATES + 1  # with `home`. So one ballot cannot push out another's.


@dataclass(slots=True)
class State:
    """An array of items has a row for each id of the catalogue, and then spare rows of zeros.

    `item_tests` get their rows only when they are first needed. A stream of complete ballots among
    a few items never needs them.

    `ts` is the time of the latest ballot. `clock` runs only under a half-life, and `held` are the
    ballots whose times it does not believe yet.

    `covariates` names the model's columns of those. `window_start` is an address in the journal
    (see `learning.refits`), so the journal stores it, and a snapshot does not.
    """

    name: ModelName
    model: Model
    stats: StreamStats
    pair_tests: PairTests
    item_tests: ItemTests
    catalogue: Catalogue = field(default_factory=Catalogue)
    alerts: AlertLog = field(default_factory=AlertLog)
    ts: int | None = None
    clock: Clock | None = None
    held: list[Ballot] = field(default_factory=list)
    covariates: list[str] = field(default_factory=lambda: ["home"])
    window_start: int | None = None
    driver: Driver = field(init=False)

    def __post_init__(self) -> None:
        self.driver = driver_for(self.model)

    @classmethod
    def blank(cls, name: ModelName, forgetting: Forgetting, alerts: bool, items: int = 0) -> Self:
        model, tests = model_named(name).blank(forgetting, items), ItemTests.blank(0)
        self = cls(
            name, model, StreamStats.blank(items), PairTests.blank(items, alerts=alerts), tests
        )
        self._set_forgetting(forgetting)
        return self

    @classmethod
    def new(cls, rules: Rules) -> Self:
        """The state of a stream that has had no ballot."""
        model = rules.options.model
        return cls.blank(
            FIRST_MODEL if model == "auto" else model, rules.forgetting, rules.options.alerts
        )

    @property
    def arrays(self) -> StateArrays:
        return StateArrays(self.stats, self.model, self.pair_tests, self.item_tests)

    def named_arrays(self) -> Iterator[tuple[str, Records]]:
        """Every array without its spare rows, under a name such as `stats.items`."""
        live, by_item = len(self.catalogue.ids), {"items", self.model._fields[1]}
        blocks = blocks_for(live)
        for group, arrays in self.arrays._asdict().items():
            for name, array in zip(arrays._fields, arrays, strict=True):
                rows = live if name in by_item else blocks if name in ("pairs", "tests") else None
                yield f"{group}.{name}", array if rows is None else array[:rows]

    @property
    def events(self) -> int:
        events: int = self.stats.counts["events"].item()
        return events

    def scores(self) -> tuple[Rows, Floats]:
        """Every item's row, and its score as the model keeps it."""
        return self._scored(NEVER_INACTIVE, 0)[:2]

    def ranked(self, rules: Rules) -> tuple[Rows, Floats, NDArray[np.int8]]:
        """The same for the ranked items alone, and every item's status."""
        return self._scored(rules.inactivity, rules.min_ballots)

    def _scored(self, inactivity: Inactivity, fewest: int) -> tuple[Rows, Floats, NDArray[np.int8]]:
        live = len(self.catalogue.ids)
        statuses, rows, scores = np.empty(live, np.int8), np.empty(live, np.int64), np.empty(live)
        count = self.driver.score(
            self.stats, self.model, inactivity, fewest, self.model.relative, statuses, rows, scores
        )
        return rows[:count], scores[:count], statuses

    def admit(self, ordering: list[str], limit: int) -> list[str]:
        """Give each of a ballot's items a row. Returns the items that retire to make room."""
        rows = self.catalogue.rows
        self._reserve(len(rows) + sum([item not in rows for item in ordering]), limit)
        retired = self.catalogue.admit(ordering, self.stats.items, limit)
        _, by_item, *_ = self.model
        for row in retired.values():
            self.driver.retire(self.stats, self.pair_tests, row)
            parent = self.stats.items["parent"][row]
            for array in by_item, self.stats.items, self.item_tests.items:
                array[row : row + 1].view(np.uint8).fill(0)
            self.stats.items["parent"][row] = parent
        return list(retired)

    def admit_covariates(self, names: list[str]) -> None:
        """Give each of a ballot's covariates a column. If all are taken, the longest unused go."""
        model, known = self.arrays.model, self.covariates
        assert isinstance(model, Pairwise)
        for name in [name for name in names if name not in known]:
            if len(known) < _MOST_COVARIATES:
                known.append(name)
                self.model = model = model.with_covariates(len(known))
                continue
            spare = [n for n in range(len(known)) if n != HOME and known[n] not in names]
            column = spare[model.scales["last_event"][spare].argmin()]
            known[column], model.covariates[column], model.scales[column] = name, 0, 0

    def rename(self, old: str, new: str) -> None:
        self.catalogue = Catalogue(new if item == old else item for item in self.catalogue.ids)
        self.held = [ballot.renamed(old, new) for ballot in self.held]

    def reserve_item_tests(self) -> None:
        if len(items := self.item_tests.items) < len(self.stats.items):
            self.item_tests = self.item_tests._replace(items=_grown(items, len(self.stats.items)))

    def grow_voters(self) -> None:
        self.stats = self.stats._replace(voters=voters.grown(self.stats.voters))

    def adapt_to(self, rules: Rules) -> None:
        """Go on under options that may differ from those so far, and carry over all that can be."""
        options = rules.options
        if len(self.catalogue.ids) > options.max_items:
            self._keep_newest(options.max_items)
        if options.alerts != self.pair_tests.on:
            self._restart_alerts(on=options.alerts)
        model = self.model.forgetting_as(self.stats, self.scores()[1], rules.forgetting)
        if model is not self.model or not options.window_ballots:
            self.window_start = None
        self._adopt(model)
        self._set_forgetting(rules.forgetting)
        if options.model not in ("auto", self.name):
            self.switch_model(options.model, rules.forgetting)
            self.window_start = None

    def switch_model(self, name: ModelName, forgetting: Forgetting) -> None:
        exported = self.model.export_strengths(self.stats, self.scores()[1])
        self._adopt(model_named(name).from_strengths(self.stats, exported, forgetting))
        # The items' tests and the past orders hold scores on the old model's scale.
        self.name, self.item_tests = name, ItemTests.blank(0)
        del self.covariates[HOME + 1 :]
        self.alerts.drop_scores()

    def _restart_alerts(self, *, on: bool) -> None:
        self.pair_tests = PairTests.blank(len(self.stats.items), alerts=on)
        self.alerts = AlertLog(self.alerts.count, self.alerts.last_events)

    def _keep_newest(self, count: int) -> None:
        """Retire all but the `count` most recently listed items."""
        last_events = self.stats.items["last_event"][: len(self.catalogue.ids)]
        self.keep(np.sort(np.argsort(last_events, kind="stable")[-count:]))

    def keep(self, rows: Rows) -> None:
        """Retire the other items. The pairs' tests and the voters' counts use rows, and restart."""
        counts, items, *_ = self.stats
        ids, (totals, by_item, *others), tests = self.catalogue.ids, self.model, self.item_tests
        labels = groups.numbers(self.stats)[rows]
        self.catalogue = Catalogue(ids[row] for row in rows)
        self.stats = self.stats._replace(items=items[rows], voters=self.stats.voters[:0].copy())
        self.model = type(self.model)(totals, by_item[rows], *others)
        groups.regroup(self.stats, labels)
        if len(tests.items):
            self.item_tests = tests._replace(items=_grown(tests.items, len(items))[rows])
        counts["forgotten"] += len(ids) - len(rows)
        counts["live"], counts["regulars"] = len(rows), items["regular"][rows].sum()
        counts["longest"], counts["voter_entries"] = counts["longest"].clip(max=len(rows)), 0
        self._restart_alerts(on=self.pair_tests.on)

    def _adopt(self, model: Model) -> None:
        self.model, self.driver = model, driver_for(model)

    def _set_forgetting(self, forgetting: Forgetting) -> None:
        # The tuner trusts memories by the order that they give, which says nothing of the spread.
        # So under `auto` the spread has a fixed memory of its own.
        self.stats.counts["spread_rho"] = RECENT if forgetting.auto else forgetting.rho or 1.0
        if forgetting.half_life_ms is None:
            self.clock, self.held = None, []
        elif self.clock is None:
            self.clock = Clock()

    def _reserve(self, rows: int, limit: int) -> None:
        items = self.stats.items
        if min(rows, limit) <= len(items):
            return
        rows = min(max(rows, len(items) * 9 // 8), limit)
        totals, by_item, *others = self.model
        self.stats = self.stats._replace(items=_grown(items, rows))
        self.model = type(self.model)(totals, _grown(by_item, rows), *others)
        if self.pair_tests.on:
            watched, watches, pairs, tests = self.pair_tests
            blocks = blocks_for(rows)
            self.pair_tests = PairTests(
                watched, _grown(watches, rows), _grown(pairs, blocks), _grown(tests, blocks)
            )


def _grown(array: Records, rows: int) -> Records:
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    if len(array):
        larger[: len(array)] = array
    return larger
