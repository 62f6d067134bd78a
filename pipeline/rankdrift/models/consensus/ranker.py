"""The consensus of one stream, by item id."""

import math
from itertools import combinations
from typing import Literal, Self

import msgspec

from rankdrift.models.consensus.results import Change, ModelName, Summary
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.rankings import Ranking, flatten
from rankdrift.models.tally import RECENT_WEIGHT, Tally


class ConsensusRanker:
    """FBorda over complete and top-k ballots."""

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        model: Literal["auto", "fborda", "pairwise"] = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
    ) -> None:
        parsed = Forgetting.parse(forgetting)
        self.needs_time = parsed.half_life_ms is not None
        self.model: ModelName = "fborda"
        self.events = self.alert_count = 0
        self.last_alert_ts: int | None = None
        self.error = self.truth_error = Tally(0.0, 0, 0.0)
        self._rho = parsed.rho or 0.95
        self._sums: dict[str, float] = {}
        self._mass = 0.0
        self._ts: int | None = None

    def learn_one(
        self,
        ranking: Ranking,
        *,
        unranked: Literal["unknown", "below"] = "unknown",
        weight: float = 1.0,
        ts: int | None = None,
    ) -> Change | None:
        return self.update(*flatten(ranking), unranked == "below", weight, ts, None)

    def update(
        self,
        ordering: list[str],
        ties: list[int] | None,
        below: bool,
        weight: float,
        ts: int | None,
        truth: list[str] | None,
    ) -> Change | None:
        if len(ordering) > 1:
            self.error = _add(self.error, self._distance(ordering) / math.comb(len(ordering), 2))
        if truth:
            self.truth_error = _add(self.truth_error, self._distance(truth))
        sums = {item: total * self._rho for item, total in self._sums.items()}
        start = 0
        for size in ties or [1] * len(ordering):
            for item in ordering[start : start + size]:
                sums[item] = sums.get(item, 0.0) + weight * (len(ordering) - start - (size - 1) / 2)
            start += size
        self._sums, self._mass, self._ts = sums, self._mass * self._rho + weight, ts
        self.events += 1
        return None

    def _distance(self, ordering: list[str]) -> float:
        scores = [self._sums.get(item, 0.0) for item in ordering]
        return sum((a < b) + (a == b) / 2 for a, b in combinations(scores, 2))

    def predict_one(self, top: int | None = None) -> list[str]:
        return sorted(self._sums, key=lambda item: (-self._sums[item], item))[:top]

    def summary(self, top: int | None = 100) -> Summary:
        ordering = self.predict_one(top)
        scores = [self._sums[item] / self._mass for item in ordering]
        return Summary(
            ordering,
            scores,
            [0.5] * (len(ordering) - 1),
            self.model,
            self._mass,
            self._rho,
            None,
            self._ts,
            len(self._sums),
        )

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(
            (self._sums, self._mass, self._ts, self.events, self.error, self.truth_error)
        )

    @classmethod
    def restore(
        cls,
        data: bytes,
        forgetting: str | float = "auto",
        *,
        model: Literal["auto", "fborda", "pairwise"] = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
    ) -> Self:
        self = cls(forgetting, model=model, alerts=alerts, max_items=max_items)
        self._sums, self._mass, self._ts, self.events, error, truth = msgspec.msgpack.decode(data)
        self.error, self.truth_error = Tally(*error), Tally(*truth)
        return self


def _add(tally: Tally, error: float) -> Tally:
    step = max(RECENT_WEIGHT, 1 / (tally.scored + 1))
    recent = tally.recent + step * (error - tally.recent)
    return Tally(tally.total + error, tally.scored + 1, recent)
