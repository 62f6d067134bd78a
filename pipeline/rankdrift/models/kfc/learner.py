"""KFC's interface for the engine, which the library's `KFC` wraps."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from rankdrift.models.kfc import footprint, stored
from rankdrift.models.kfc.columns import Columns, Features
from rankdrift.models.kfc.confidence import Forecast, chance
from rankdrift.models.kfc.experts import Options
from rankdrift.models.kfc.footprint import Shape
from rankdrift.models.kfc.state import KFCState
from rankdrift.models.kfc.steps import compiled
from rankdrift.models.kfc.training import Labelled, Outcome, train
from rankdrift.models.kfc.tuning import CONSTANT_ERROR, ERROR, TRUTH_ERROR
from rankdrift.models.tally import Tally


class KFCLearner:
    """One KFC model, for a caller that has already checked its examples.

    The caller must pass rankings without repeats and of at most `max_labels` labels, and numbers
    within ±1e30. A list of features must be as long as the first example's, and may not be passed
    if the first example's features were named. None of this is checked again here.

    In return, the state and every answer depend only on the options and on the examples in their
    order. It makes no difference how they are divided among calls, whether forecasts are made
    between them, or whether the model is restored from a snapshot. It is not thread-safe.
    """

    __slots__ = ("_state",)

    def __init__(self, options: Options) -> None:
        self._state = KFCState(options)

    @classmethod
    def restore(cls, snapshot: bytes, **changes: Any) -> Self:
        """Continue from any release's snapshot, with its options but for these `changes`.

        It raises `RankdriftError` if the snapshot is damaged or comes from a later release.
        """
        learner = cls.__new__(cls)
        learner._state = stored.decode(snapshot, changes)
        return learner

    def snapshot(self) -> bytes:
        """The whole state, with the options. Equal states give equal bytes."""
        return stored.encode(self._state)

    def learn_many(self, examples: Sequence[Labelled]) -> list[Outcome]:
        """Predict, score and learn each example in turn, and return an outcome for each.

        If it `needs_time` and an example has no `ts`, it raises ValueError and learns none.
        """
        if self.needs_time and any(example.ts is None for example in examples):
            raise ValueError("a half-life needs each example's ts, in epoch milliseconds")
        return train(self._state, examples)

    def forecast(self, features: Features, candidates: Collection[str] | None = None) -> Forecast:
        """Rank the live labels, or those among `candidates`. This changes nothing."""
        evidence = self._state.evidence
        if evidence is None:
            no_columns = Columns.of_list(len(features) if isinstance(features, list) else 0)
            unused = no_columns.unused(features, np.ones(no_columns.listed, np.bool_))
            return Forecast([], {}, [], 0, 0.0, unused)
        query = np.array(evidence.columns.row(features), np.float64)
        memories, tuner = self._state.memories(), self._state.tuner
        order, by_slot, sharpness, unusable = compiled().predict(
            evidence.arrays, evidence.counters, memories, tuner, query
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

    def predict_one(self, features: Features) -> list[str]:
        """The live labels, best first."""
        return self.forecast(features).ranking

    def retire(self, label: str) -> bool:
        """Forget a label, and return whether it was live. Without its last, it starts afresh."""
        evidence = self._state.evidence
        if evidence is None or label not in evidence.labels:
            return False
        if len(evidence.labels) > 1:
            evidence.retire(label)
        else:
            self._state = KFCState(self.options)
        return True

    def allow_growth(self, allowed: bool) -> None:
        """Let the window grow to its limit, or keep it at its length. This is not stored."""
        if evidence := self._state.evidence:
            length = max(evidence.window.count, footprint.SHORTEST_WINDOW)
            evidence.limit_window(self.options.window if allowed else length)

    @property
    def shape(self) -> Shape:
        """The counts that decide how much memory it takes."""
        return footprint.shape_of(self._state)

    def largest_shape_after(self, points: Iterable[Features], orderings: list[list[str]]) -> Shape:
        """The most that `shape` can reach if it learns these orderings with any of the `points`."""
        return footprint.largest_after(self._state, points, orderings)

    @property
    def options(self) -> Options:
        return self._state.options

    @property
    def events(self) -> int:
        """The examples learned."""
        return self._state.evidence.events if self._state.evidence else 0

    @property
    def labels(self) -> list[str]:
        """The live labels, sorted. The caller must not change the list."""
        return self._state.evidence.labels if self._state.evidence else []

    @property
    def columns(self) -> Columns | None:
        """The live features, or None before the first example."""
        return self._state.evidence.columns if self._state.evidence else None

    @property
    def error(self) -> Tally:
        """The share of each ranking's untied pairs that the prediction before it got wrong."""
        return self._state.tuner.tally(ERROR)

    @property
    def constant_error(self) -> Tally:
        """The same for Borda's ranking of all earlier examples."""
        return self._state.tuner.tally(CONSTANT_ERROR)

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the prediction to `truth`, for examples that have one."""
        return self._state.tuner.tally(TRUTH_ERROR)

    @property
    def feature_weights(self) -> dict[str, float]:
        """Each feature's weight in the distance, largest first."""
        weights: Counter[str] = Counter()
        if evidence := self._state.evidence:
            columns = zip(evidence.columns.keys, evidence.relevance.weights.tolist(), strict=True)
            for (name, _), weight in columns:
                weights[name] += weight
        return dict(weights.most_common())

    @property
    def rho(self) -> float | None:
        """The forgetting factor in use, or None under a half-life."""
        if self.options.memory.auto:
            return min(math.fsum(self._state.tuner.trust * self._state.experts.rhos), 1.0)
        return self.options.memory.rho

    @property
    def needs_time(self) -> bool:
        """Whether examples need a `ts`, as they do under a half-life."""
        return self._state.half_life is not None

    @property
    def collapses(self) -> bool:
        """Whether the budget rule takes the whole window, so that features make no difference."""
        return self._state.experts.collapse
