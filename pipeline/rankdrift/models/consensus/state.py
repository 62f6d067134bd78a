"""The arrays of one stream."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rankdrift.models._compile import kernel
from rankdrift.models.consensus import drift, fborda, pairwise, tuner
from rankdrift.models.consensus.ballots import REGULAR_LISTINGS
from rankdrift.models.consensus.layout import (
    HEAD,
    ITEM,
    LINKS,
    Floats,
    Records,
    Rows,
    Tests,
)
from rankdrift.models.consensus.results import ModelName
from rankdrift.models.forgetting import Forgetting

FIELDS = {"fborda": fborda.FIELDS, "pairwise": pairwise.FIELDS}
NO_LINKS = np.zeros(0, LINKS)


@dataclass(slots=True)
class State:
    """`items`, `memory` and `links` have a row per item, then spare rows of zeros.

    `links` is empty under FBorda, and `tests` when alerts are off.
    """

    model: ModelName
    head: Records
    items: Records
    memory: Floats
    links: Records
    tests: Tests

    @classmethod
    def empty(cls, model: ModelName, forgetting: Forgetting, alerts: bool) -> Self:
        head, rhos = np.zeros(1, HEAD), rhos_of(forgetting)
        head["alerts"], head["timed"] = alerts, forgetting.half_life_ms is not None
        head["rho"][0, : len(rhos)] = rhos
        head["trust"][0, : len(rhos)] = 1 / len(rhos)
        memory = np.zeros((0, FIELDS[model], len(rhos)))
        return cls(model, head, np.zeros(0, ITEM), memory, NO_LINKS, new_tests(0))

    @property
    def experts(self) -> int:
        return int(self.memory.shape[2])

    def reserve(self, rows: int, limit: int) -> None:
        """Make room for this many items."""
        if min(rows, limit) <= len(self.items):
            return
        rows = min(max(rows, len(self.items) * 3 // 2), limit)
        self.items, self.memory = _grown(self.items, rows), _grown(self.memory, rows)
        if self.model == "pairwise":
            self.links = _grown(self.links, rows)
        if self.head["alerts"][0]:
            old, self.tests = self.tests, new_tests(rows)
            self.tests[:, : old.shape[1]] = old

    def clear(self, rows: list[int]) -> None:
        """Erase retired items, for others to take their rows."""
        _clear(self.head, self.items, self.tests, np.array(rows))
        self.memory[rows] = 0
        if self.model == "pairwise":
            self.links[rows] = 0


def rhos_of(forgetting: Forgetting) -> Floats:
    """Each expert's decay per unit of age, which under a half-life is a half."""
    return tuner.RHOS if forgetting.auto else np.array([forgetting.rho or 0.5])


def new_tests(items: int) -> Tests:
    return np.zeros((drift.FIELDS, drift.columns(items)), np.int32)


def _grown(array: Records, rows: int) -> Records:
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _clear(heads: Records, items: Records, tests: Tests, rows: Rows) -> None:
    head = heads[0]
    for row in rows:
        item = items[row]
        head.regulars -= item.listed >= REGULAR_LISTINGS
        if drift.is_watched(head, items, row):
            drift.watch(head, items, tests, row, item.slot, False)
        item.listed = item.first_event = item.last_event = 0
        item.age = item.heat = 0.0
