"""All that one stream has learned, and the changes to it that are no part of learning a ballot."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus import voters
from rankdrift.models.consensus.activity import FOREVER, Patience
from rankdrift.models.consensus.catalogue import Catalogue
from rankdrift.models.consensus.driver import Driver, Stream, driver_for
from rankdrift.models.consensus.item_tests import ItemTests
from rankdrift.models.consensus.ledger import RECENT, Ledger
from rankdrift.models.consensus.model import Floats, Model, Rows, model_named
from rankdrift.models.consensus.notes import AlertLog
from rankdrift.models.consensus.pair_tests import PairTests, blocks_for
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Ballot, Records


class Rules(NamedTuple):
    """The settings that a stream goes by. `automatic` lets it choose its model."""

    forgetting: Forgetting
    automatic: bool
    max_items: int
    patience: Patience


@dataclass(slots=True)
class State:
    """Each array of items has a row for each id of the catalogue, then spare rows of zeros.

    `item_tests` gain theirs when they are needed, which on a few complete items is never.

    `ts` is the latest ballot's. `clock` runs under a half-life, and `held` are the ballots whose
    timestamps await their confirmation.
    """

    name: ModelName
    model: Model
    ledger: Ledger
    pair_tests: PairTests
    item_tests: ItemTests
    catalogue: Catalogue = field(default_factory=Catalogue)
    alerts: AlertLog = field(default_factory=AlertLog)
    ts: int | None = None
    clock: Clock | None = None
    held: list[Ballot] = field(default_factory=list)
    driver: Driver = field(init=False)

    def __post_init__(self) -> None:
        self.driver = driver_for(self.model)

    @classmethod
    def blank(cls, name: ModelName, forgetting: Forgetting, alerts: bool, items: int = 0) -> Self:
        model, tests = model_named(name).blank(forgetting, items), ItemTests.blank(0)
        self = cls(name, model, Ledger.blank(items), PairTests.blank(items, alerts=alerts), tests)
        self._pace(forgetting)
        return self

    @property
    def arrays(self) -> Stream:
        return Stream(self.ledger, self.model, self.pair_tests, self.item_tests)

    @property
    def events(self) -> int:
        events: int = self.ledger.counts["events"].item()
        return events

    def scores(self, patience: Patience = FOREVER) -> tuple[Rows, Floats]:
        """The active items' rows, and their scores as the model keeps them."""
        live = len(self.catalogue.ids)
        rows, scores = np.empty(live, np.int64), np.empty(live)
        count = self.driver.score(self.ledger, self.model, patience, rows, scores)
        return rows[:count], scores[:count]

    def admit(self, ordering: list[str], limit: int) -> list[str]:
        """Give each of a ballot's items a row. Returns the items that retire to make room."""
        rows = self.catalogue.rows
        self._reserve(len(rows) + sum([item not in rows for item in ordering]), limit)
        retired = self.catalogue.admit(ordering, self.ledger.items, limit)
        _, *by_item = self.model
        for row in retired.values():
            self.driver.retire(self.ledger, self.pair_tests, row)
            for array in *by_item, self.ledger.items, self.item_tests.items:
                array[row : row + 1].view(np.uint8).fill(0)
        return list(retired)

    def reserve_item_tests(self) -> None:
        if len(items := self.item_tests.items) < len(self.ledger.items):
            self.item_tests = self.item_tests._replace(items=_grown(items, len(self.ledger.items)))

    def admit_voters(self) -> None:
        self.ledger = self.ledger._replace(voters=voters.grown(self.ledger.voters))

    def switch_model(self, name: ModelName, forgetting: Forgetting) -> None:
        handover = self.model.hand_over(self.ledger, self.scores()[1])
        self._adopt(model_named(name).take_over(self.ledger, handover, forgetting))
        # Both hold scores on the old model's scale.
        self.name, self.item_tests = name, ItemTests.blank(0)
        self.alerts.drop_scores()

    def change_forgetting(self, forgetting: Forgetting) -> None:
        self._adopt(self.model.forgetting_as(self.ledger, self.scores()[1], forgetting))
        self._pace(forgetting)

    def restart_alerts(self, *, on: bool) -> None:
        self.pair_tests = PairTests.blank(len(self.ledger.items), alerts=on)
        self.alerts = AlertLog(self.alerts.count, self.alerts.last_events)

    def keep_newest(self, count: int) -> None:
        """Retire all but the `count` most recently listed items."""
        last_events = self.ledger.items["last_event"][: len(self.catalogue.ids)]
        self.keep(np.sort(np.argsort(last_events, kind="stable")[-count:]))

    def keep(self, rows: Rows) -> None:
        """Retire the other items. Pairs' tests and voters' counts go by row, so they restart."""
        counts, items, *_ = self.ledger
        ids, (totals, *by_item), tests = self.catalogue.ids, self.model, self.item_tests
        self.catalogue = Catalogue(ids[row] for row in rows)
        self.ledger = self.ledger._replace(items=items[rows], voters=self.ledger.voters[:0].copy())
        self.model = type(self.model)(totals, *(array[rows] for array in by_item))
        if len(tests.items):
            self.item_tests = tests._replace(items=_grown(tests.items, len(items))[rows])
        counts["live"], counts["regulars"] = len(rows), items["regular"][rows].sum()
        counts["longest"], counts["voter_entries"] = counts["longest"].clip(max=len(rows)), 0
        self.restart_alerts(on=self.pair_tests.on)

    def _adopt(self, model: Model) -> None:
        self.model, self.driver = model, driver_for(model)

    def _pace(self, forgetting: Forgetting) -> None:
        # Trust follows the order alone, so under the tuner the spread has a memory of its own.
        self.ledger.counts["spread_rho"] = RECENT if forgetting.auto else forgetting.rho or 1.0
        if forgetting.half_life_ms is None:
            self.clock, self.held = None, []
        elif self.clock is None:
            self.clock = Clock()

    def _reserve(self, rows: int, limit: int) -> None:
        items = self.ledger.items
        if min(rows, limit) <= len(items):
            return
        rows = min(max(rows, len(items) * 9 // 8), limit)
        totals, *by_item = self.model
        self.ledger = self.ledger._replace(items=_grown(items, rows))
        self.model = type(self.model)(totals, *(_grown(array, rows) for array in by_item))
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
