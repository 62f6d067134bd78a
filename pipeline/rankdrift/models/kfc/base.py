"""What the library's `KFC` and the engine's `KFCLearner` both tell of their state."""

import math
from collections import Counter

from rankdrift.models.kfc import stored
from rankdrift.models.kfc.state import KFCState
from rankdrift.models.kfc.tuning import CONSTANT_ERROR, ERROR, TRUTH_ERROR
from rankdrift.models.tally import Tally


class KFCBase:
    __slots__ = ("_state",)
    _state: KFCState

    @property
    def error(self) -> Tally:
        """The share of each ranking's untied pairs that the prediction before it got wrong."""
        return self._state.tuner.tally(ERROR)

    @property
    def constant_error(self) -> Tally:
        """The same for Borda's ranking of all earlier examples, blind to features and drift."""
        return self._state.tuner.tally(CONSTANT_ERROR)

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the prediction to `truth`, for examples that have one."""
        return self._state.tuner.tally(TRUTH_ERROR)

    @property
    def events(self) -> int:
        """The examples learned."""
        return self._state.evidence.events if self._state.evidence else 0

    @property
    def feature_count(self) -> int | None:
        """The live features. The first example fixes the length of a list."""
        columns = self._state.columns
        return len({name for name, _ in columns.keys}) if columns else None

    @property
    def feature_weights(self) -> dict[str, float]:
        """Each feature's weight in the distance, largest first. Their mean is about 1.

        A list's features are called "0", "1" and so on.
        """
        weights: Counter[str] = Counter()
        if evidence := self._state.evidence:
            columns = zip(evidence.columns.keys, evidence.relevance.weights.tolist(), strict=True)
            for (name, _), weight in columns:
                weights[name] += weight
        return dict(weights.most_common())

    @property
    def needs_time(self) -> bool:
        """Whether examples need a `ts`, as they do under a half-life."""
        return self._state.half_life is not None

    @property
    def rho(self) -> float | None:
        """The forgetting factor: under `auto` the tuner's weighted mean, under a half-life None."""
        if self._state.options.memory.auto:
            return min(math.fsum(self._state.tuner.trust * self._state.experts.rhos), 1.0)
        return self._state.options.memory.rho

    @property
    def collapses(self) -> bool:
        """Whether the budget fits a whole window, so that the features make no difference."""
        return self._state.experts.collapse

    def snapshot(self) -> bytes:
        """The whole state, with the settings. Equal states give equal bytes."""
        return stored.encode(self._state)
