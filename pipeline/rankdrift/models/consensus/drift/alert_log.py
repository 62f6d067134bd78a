"""The alerts so far, and copies of past orders, from which an alert takes its `before`."""

import numpy as np
from msgspec import Struct

from rankdrift.models.consensus.drift.pair_tests import WARM_UP

MOST_PAST_ITEMS = 100

_MOST_ORDERS = 12
_SHORTEST_PERIOD = 32
_CALM_PERIOD = 128
_ROWS, _SCORES = np.dtype("<i4"), np.dtype("<f4")


class PastOrder(Struct, array_like=True, gc=False):
    """The leaders' rows after `events` ballots, with their scores.

    If the scores are missing, as after a change of model, the rows are in order, best first.
    """

    events: int
    rows: bytes
    scores: bytes = b""
    origin: float | None = None
    """The amount by which the model's own scores exceeded these published ones."""

    @classmethod
    def of(
        cls, events: int, rows: object, scores: object = (), origin: float | None = None
    ) -> "PastOrder":
        packed = np.asarray(rows, _ROWS).tobytes(), np.asarray(scores, _SCORES).tobytes()
        return cls(events, *packed, origin)

    def read(self) -> tuple[list[int], list[float]]:
        """The rows and their scores, best first."""
        rows, scores = np.frombuffer(self.rows, _ROWS), np.frombuffer(self.scores, _SCORES)
        order = np.argsort(-scores, kind="stable") if len(scores) else slice(None)
        return rows[order].tolist(), scores[order].tolist()


class AlertLog(Struct, array_like=True, gc=False):
    """There have been `count` alerts, the last of them after `last_events` ballots.

    `orders` are oldest first, and the next is due after `next_save` ballots. An item's alarm whose
    onset is no later than `reported_until` repeats an alert of the pairs, so it raises none.
    """

    count: int = 0
    last_events: int = 0
    orders: list[PastOrder] = []
    next_save: int = WARM_UP
    reported_until: int = -1

    def save(self, order: PastOrder, live: int) -> None:
        """Add an order. A full log drops the one that covers the fewest ballots for its age."""
        events, orders = order.events, self.orders
        # A calm stream saves less often. So does a big catalogue, as saving reads every item.
        calm = min((events - self.last_events) // 2, _CALM_PERIOD)
        self.next_save = events + max(_SHORTEST_PERIOD, calm, min(live, events) // 4)
        orders.append(order)
        if len(orders) > _MOST_ORDERS:
            at = [kept.events for kept in orders]
            worth = [(at[i + 1] - at[i - 1]) / (events - at[i]) for i in range(1, _MOST_ORDERS)]
            del orders[1 + worth.index(min(worth))]

    def at(self, events: int) -> PastOrder:
        """The last order that was saved by then, or else the first."""
        earlier = [order for order in self.orders if order.events <= events]
        return earlier[-1] if earlier else self.orders[0] if self.orders else PastOrder(0, b"")

    def drop_scores(self) -> None:
        self.orders, self.next_save = (
            [PastOrder.of(old.events, old.read()[0]) for old in self.orders],
            0,
        )
