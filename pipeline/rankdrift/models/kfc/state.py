"""All that one KFC model holds."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from rankdrift.models.kfc.columns import Columns, Features
from rankdrift.models.kfc.confidence import Forecast, chance
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import Options, experts_for
from rankdrift.models.kfc.half_life import HalfLife
from rankdrift.models.kfc.steps import compiled
from rankdrift.models.kfc.tuning import Tuner
from rankdrift.models.kfc.voting import Memories
from rankdrift.models.kfc.window import ExampleWindow


class KFCState:
    """`evidence` is None until the first example, which says whether features come as a list."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.experts = experts_for(options)
        self.tuner = Tuner.blank(len(self.experts.rhos))
        self.evidence: Evidence | None = None
        half_life = options.memory.half_life_ms
        self.half_life = None if half_life is None else HalfLife(half_life)

    @property
    def columns(self) -> Columns | None:
        return self.evidence.columns if self.evidence else None

    def blank_evidence(self, first: Features) -> Evidence:
        """For a stream whose first example has these features."""
        columns = Columns.by_place(first)
        evidence = Evidence(
            options=self.options,
            window=ExampleWindow.empty(self.options.window, columns.listed),
            columns=columns,
            labels=[],
            last_seen=np.zeros(0, np.int64),
            overall=np.zeros((1, self.experts.memories.steps.shape[1])),
            events=0,
        )
        evidence.relabel([])
        return evidence

    def memories(self) -> Memories:
        """The weights of the window's examples as they are now."""
        if self.half_life is None:
            return self.experts.memories
        return self.experts.under_half_life(self.half_life.weights)

    def forecast(self, features: Features, candidates: Collection[str] | None) -> Forecast:
        if (evidence := self.evidence) is None:
            columns = Columns.by_place(features)
            unused = columns.unused(features, np.ones(columns.listed, np.bool_))
            return Forecast([], {}, [], 0, 0.0, unused)
        query = np.array(evidence.columns.row(features), np.float64)
        order, by_slot, sharpness, unusable = compiled().predict(
            evidence.arrays, evidence.counters, self.memories(), self.tuner, query
        )
        if candidates is not None:
            order = order[np.isin(order, evidence.slots(list(candidates)))]
        ranking, scores, labels = evidence.named(order), by_slot[order].tolist(), len(by_slot)
        return Forecast(
            ranking=ranking,
            scores=dict(zip(ranking, scores, strict=True)),
            confidence=[chance(high - low, labels, sharpness) for high, low in pairwise(scores)],
            labels=labels,
            sharpness=sharpness,
            unused_features=evidence.columns.unused(features, unusable),
        )
