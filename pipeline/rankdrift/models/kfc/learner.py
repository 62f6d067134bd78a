"""KFC's interface for the engine."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

from rankdrift.models.kfc import stored
from rankdrift.models.kfc.base import KFCBase
from rankdrift.models.kfc.columns import Columns, Features, Key
from rankdrift.models.kfc.confidence import Forecast
from rankdrift.models.kfc.experts import Options
from rankdrift.models.kfc.footprint import SHORTEST_WINDOW, Shape
from rankdrift.models.kfc.state import KFCState
from rankdrift.models.kfc.training import Labelled, Outcome, train


class KFCLearner(KFCBase):
    """One KFC model, for a caller that has already checked its examples.

    The caller must pass rankings without repeats and of at most `max_labels` labels, and numbers
    within `MAX_FEATURE`. A list of features must be as long as the first example's, and may not be
    passed if the first example's features were named. None of this is checked again here.

    In return, the state and every answer depend only on the options and on the examples in their
    order. It makes no difference how they are divided among calls, whether forecasts are made
    between them, or whether the model is restored from a snapshot. It is not thread-safe.
    """

    __slots__ = ()

    def __init__(self, options: Options) -> None:
        self._state = KFCState(options)

    @classmethod
    def restore(cls, snapshot: bytes, **changes: Any) -> Self:
        """Continue from any release's snapshot, with its options but for these `changes`.

        It raises `RankdriftError` if the snapshot is damaged or comes from a later release.
        """
        self = cls.__new__(cls)
        self._state = stored.decode(snapshot, changes)
        return self

    def learn_many(self, examples: Sequence[Labelled]) -> list[Outcome]:
        """Predict, score and learn each example in turn, and return an outcome for each.

        If it `needs_time` and an example has no `ts`, it raises ValueError and learns none.
        """
        return train(self._state, examples)

    def forecast(self, features: Features, candidates: Collection[str] | None = None) -> Forecast:
        """Rank the live labels, or those among `candidates`. This changes nothing."""
        return self._state.forecast(features, candidates)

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
            length = max(evidence.window.count, SHORTEST_WINDOW)
            evidence.limit_window(self.options.window if allowed else length)

    @property
    def shape(self) -> Shape:
        """The counts that decide how much memory it takes."""
        if (evidence := self._state.evidence) is None:
            return Shape(0, 0, 0)
        return Shape(evidence.window.count, len(evidence.columns.keys), len(evidence.labels))

    def largest_shape_after(self, points: Iterable[Features], orderings: list[list[str]]) -> Shape:
        """The most that `shape` can reach if it learns these orderings with any of the `points`."""
        options, columns, now = self.options, self._state.columns, self.shape
        listed, keys = 0, set[Key]()
        for features in points:
            if isinstance(features, dict):
                keys.update((columns or Columns()).new_keys(features, options.max_features))
            elif columns is None:
                listed = max(listed, len(features))
        labels = set[str]().union(*orderings).difference(self.labels)
        return Shape(
            min(now.examples + len(orderings), options.window),
            max(min(now.features + listed + len(keys), options.max_features), now.features),
            min(now.labels + len(labels), options.max_labels),
        )

    @property
    def options(self) -> Options:
        return self._state.options

    @property
    def labels(self) -> list[str]:
        """The live labels, sorted. The caller must not change the list."""
        return self._state.evidence.labels if self._state.evidence else []
