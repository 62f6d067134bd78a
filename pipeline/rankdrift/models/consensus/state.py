"""All that one stream has learned, and the changes to it that are no part of learning a ballot."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus.alerts import AlertLog
from rankdrift.models.consensus.catalogue import Catalogue
from rankdrift.models.consensus.drift import Detector, blocks_for
from rankdrift.models.consensus.driver import Driver, driver_for
from rankdrift.models.consensus.ledger import COUNTS, ITEM, RECENT, REGULAR_LISTINGS, Ledger
from rankdrift.models.consensus.model import Floats, Model, model_named
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Ballot, Records


@dataclass(slots=True)
class State:
    """Each array of items has a row for each id of the catalogue, then spare rows of zeros.

    `ts` is the latest ballot's. `clock` runs under a half-life, and `held` is a ballot whose
    timestamp awaits its confirmation.
    """

    name: ModelName
    model: Model
    ledger: Ledger
    detector: Detector
    catalogue: Catalogue = field(default_factory=Catalogue)
    alerts: AlertLog = field(default_factory=AlertLog)
    ts: int | None = None
    clock: Clock | None = None
    held: Ballot | None = None
    driver: Driver = field(init=False)

    def __post_init__(self) -> None:
        self.driver = driver_for(self.model)

    @classmethod
    def empty(cls, name: ModelName, forgetting: Forgetting, alerts: bool) -> Self:
        ledger = Ledger(np.zeros(1, COUNTS), np.zeros(0, ITEM))
        self = cls(
            name, model_named(name).empty(forgetting), ledger, Detector.blank(0, alerts=alerts)
        )
        self._pace(forgetting)
        return self

    @property
    def events(self) -> int:
        events: int = self.ledger.counts["events"].item()
        return events

    def scores(self) -> Floats:
        """By row."""
        scores = np.empty(len(self.catalogue.ids))
        self.driver.score(self.ledger, self.model, scores)
        return scores

    def admit(self, ordering: list[str], limit: int) -> list[str]:
        """Give each of a ballot's items a row. Returns the items that retire to make room."""
        rows = self.catalogue.rows
        self._reserve(len(rows) + sum([item not in rows for item in ordering]), limit)
        retired = self.catalogue.admit(ordering, self.ledger.items, limit)
        _, *by_item = self.model
        for row in retired.values():
            self.driver.retire(self.ledger, self.detector, row)
            for array in by_item:
                array[row : row + 1].view(np.uint8).fill(0)
        return list(retired)

    def switch_model(self, name: ModelName) -> None:
        handover = self.model.hand_over(self.ledger, self.scores())
        self.name = name
        self._adopt(model_named(name).take_over(self.ledger, handover))

    def change_forgetting(self, forgetting: Forgetting) -> None:
        self._adopt(self.model.forgetting_as(forgetting))
        self._pace(forgetting)

    def restart_detector(self, *, alerts: bool) -> None:
        self.detector = Detector.blank(len(self.ledger.items), alerts=alerts)
        self.alerts = AlertLog(self.alerts.count, self.alerts.last_events)

    def keep_newest(self, count: int) -> None:
        """Retire all but the `count` most recently listed items."""
        counts, items = self.ledger
        ids = self.catalogue.ids
        kept = np.sort(np.argsort(items["last_event"][: len(ids)], kind="stable")[-count:])
        self.catalogue = Catalogue(ids[row] for row in kept)
        self.ledger, self.model, self.held = (
            Ledger(counts, items[kept]),
            self.model.keeping(kept),
            None,
        )
        counts["live"], counts["regulars"] = count, sum(items["listed"][kept] >= REGULAR_LISTINGS)
        self.restart_detector(alerts=self.detector.on)

    def _adopt(self, model: Model) -> None:
        self.model, self.driver = model, driver_for(model)

    def _pace(self, forgetting: Forgetting) -> None:
        # Trust follows the order alone, so under the tuner the spread has a memory of its own.
        self.ledger.counts["spread_rho"] = RECENT if forgetting.auto else forgetting.rho or 1.0
        if forgetting.half_life_ms is None:
            self.clock = self.held = None
        elif self.clock is None:
            self.clock = Clock()

    def _reserve(self, rows: int, limit: int) -> None:
        counts, items = self.ledger
        if min(rows, limit) <= len(items):
            return
        rows = min(max(rows, len(items) * 3 // 2), limit)
        totals, *by_item = self.model
        self.ledger = Ledger(counts, _grown(items, rows))
        self.model = type(self.model)(totals, *(_grown(array, rows) for array in by_item))
        if self.detector.on:
            watched, watches, pairs, tests = self.detector
            blocks = blocks_for(rows)
            self.detector = Detector(
                watched, _grown(watches, rows), _grown(pairs, blocks), _grown(tests, blocks)
            )


def _grown(array: Records, rows: int) -> Records:
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    if len(array):
        larger[: len(array)] = array
    return larger
