"""KFC, the k-nearest forgetful classifier."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import msgspec
import numpy as np

from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc import stored
from rankdrift.models.kfc.arrays import Floats, Votes, Weights
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import check_settings, experts_for
from rankdrift.models.kfc.half_life import HalfLife
from rankdrift.models.kfc.stored import pack, unpack
from rankdrift.models.kfc.tuning import blend, compare, judge, record
from rankdrift.models.kfc.voting import BUDGET, borda_votes, to_weights
from rankdrift.models.kfc.window import Window
from rankdrift.models.rankings import Ranking, flatten
from rankdrift.models.tally import Tally

Rule = Literal["fraction", "count", "budget"]
Scale = Literal["standard", "none"]

_FLOAT = np.dtype(np.float64)
_LARGEST_FEATURE = 1e30


class KFC:
    """Predicts a ranking of labels from features: FBorda over the nearest recent examples.

    `forgetting` is `"auto"`, a factor ρ for each example, or a half-life such as `"7d"`. Of the
    last `window` examples, the neighbours are the nearest that hold a `fraction` of the weight,
    the nearest `count`, or the nearest whose weights fit a `budget`. `size` is that fraction, count
    or budget; None tunes it. `scale="standard"` divides each feature by its standard deviation.

    From Irurozki, Lobo, Pérez and Del Ser, "Online Ranking with Concept Drifts in Streaming Data".

    >>> model = KFC()
    >>> for _ in range(20):
    ...     model.learn_one([25, 0], ["city", "suv", "van"])
    ...     model.learn_one([40, 3], ["van", "suv", "city"])
    >>> model.predict_one([38, 2])
    ['van', 'suv', 'city']
    """

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        rule: Rule = "fraction",
        size: float | None = None,
        scale: Scale = "standard",
        window: int = 1400,
        max_labels: int = 100,
    ) -> None:
        check_settings(rule, size, scale, window, max_labels)
        self._forgetting = Forgetting.parse(forgetting)
        self._rule, self._size, self._scale = rule, None if size is None else float(size), scale
        self._window_limit, self._max_labels = window, max_labels
        self._experts = experts_for(self._forgetting, rule, self._size, window)
        self._trust = np.full(len(self._experts.rhos), 1 / len(self._experts.rhos))
        self._evidence: Evidence | None = None
        half_life = self._forgetting.half_life_ms
        self._half_life = None if half_life is None else HalfLife(half_life)
        self._tallies = np.zeros((3, 3))

    @property
    def error(self) -> Tally:
        """The share of each ranking's untied pairs that the prediction before it got wrong."""
        return _tally(self._tallies[0])

    @property
    def constant_error(self) -> Tally:
        """The same for Borda's ranking of all earlier examples, blind to features and drift."""
        return _tally(self._tallies[1])

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the prediction to `truth`, where `update` is given one."""
        return _tally(self._tallies[2])

    @property
    def events(self) -> int:
        """The examples learned."""
        return self._evidence.events if self._evidence else 0

    @property
    def feature_count(self) -> int | None:
        """Fixed by the first example."""
        return len(self._evidence.window.features) if self._evidence else None

    @property
    def needs_time(self) -> bool:
        """Whether examples need a `ts`, as they do under a half-life."""
        return self._half_life is not None

    @property
    def rho(self) -> float | None:
        """The forgetting factor: under `auto` the tuner's weighted mean, under a half-life None."""
        if self._forgetting.auto:
            return min(math.fsum(self._trust * self._experts.rhos), 1.0)
        return self._forgetting.rho

    @property
    def collapses(self) -> bool:
        """Whether the budget fits a whole window, so that the features make no difference."""
        return self._experts.collapse

    def predict_one(self, features: Sequence[float]) -> list[str]:
        """The live labels, best first; equal ones by id. Empty before the first example."""
        query = self._checked(features)
        if self._evidence is None:
            return []
        scores = self._scores(self._evidence, query)
        return self._evidence.named(blend(scores, self._trust))

    def learn_one(
        self, features: Sequence[float], ranking: Ranking, *, ts: int | None = None
    ) -> None:
        """Score the prediction, then learn. A ranking may hold ties and leave labels out.

        `ts` is in epoch milliseconds.
        """
        ordering, ties = flatten(ranking)
        if len(ordering) > self._max_labels:
            raise ValueError(f"the ranking has more than max_labels = {self._max_labels} labels")
        if ts is not None and not abs(ts) < 2**62:
            raise ValueError(f"ts is in epoch milliseconds, which {ts!r} cannot be")
        self.update(
            self._checked(features).tolist(), ordering, ties, None if ts is None else int(ts), None
        )

    def update(
        self,
        features: list[float],
        ordering: list[str],
        ties: list[int] | None,
        ts: int | None,
        truth: list[str] | None,
        predicted: list[str] | None = None,
    ) -> tuple[list[str], int | None]:
        """Predict, score and learn an example that is known to be valid, in one search.

        Returns the prediction and its discordant pairs. For a late label, `predicted` is the answer
        that its query got, which is scored instead.
        """
        if ts is None and self._half_life is not None:
            raise ValueError("a half-life needs each example's ts, in epoch milliseconds")
        point = np.fromiter(features, _FLOAT, len(features))
        votes = borda_votes(len(ordering), ties)
        evidence = self._evidence = self._evidence or self._first_evidence(len(point))
        slots = evidence.slots(ordering)
        distance, late_error = None, math.nan
        if predicted is not None:
            distance, late_error = (
                _compare(predicted, ordering, votes) if predicted else (None, -1.0)
            )
        if evidence.events:
            scores = self._scores(evidence, point)
            order, discordant = judge(scores, self._trust, slots, votes, self._tallies, late_error)
            if predicted is None:
                predicted, distance = evidence.named(order), discordant
        if truth and predicted:
            missed, _ = _compare(predicted, truth, borda_votes(len(truth), None))
            record(self._tallies[2], float(missed))

        steps = self._experts.steps
        if self._half_life is not None and ts is not None:
            steps = self._half_life.arrive(ts, evidence)
        evidence.add(point, ordering, slots, votes, steps)
        if evidence.window.needs_rescale(evidence.events):
            evidence.window.rescale(self._scale == "standard")
        return predicted or [], distance

    def snapshot(self) -> bytes:
        """The whole state. Equal states give equal bytes."""
        evidence = self._evidence or self._first_evidence(0)
        window = evidence.window
        state = stored.Stored(
            format=stored.FORMAT,
            rho=self._forgetting.rho,
            half_life_ms=self._forgetting.half_life_ms,
            rule=self._rule,
            size=self._size,
            scale=self._scale,
            events=evidence.events,
            tallies=(self.error, self.constant_error, self.truth_error),
            trust=pack(self._trust),
            clock=self._half_life.clock if self._half_life else None,
            feature_count=len(window.features),
            count=window.count,
            labels=evidence.labels,
            last_seen=pack(evidence.last_seen),
            overall=pack(evidence.overall),
            frame=pack(window.frame),
            features=pack(window.features[:, window.filled]),
            votes=pack(window.votes[:, window.filled]),
            weights=pack(self._half_life.weights) if self._half_life else b"",
        )
        return msgspec.msgpack.encode(state)

    @classmethod
    def restore(
        cls,
        data: bytes,
        forgetting: str | float = "auto",
        *,
        rule: Rule = "fraction",
        size: float | None = None,
        scale: Scale = "standard",
        window: int = 1400,
        max_labels: int = 100,
    ) -> Self:
        """Continue from a snapshot. The settings may differ from those it was taken with.

        The examples, labels and errors carry over, as far as `window` and `max_labels` allow. The
        tuner starts afresh if `forgetting`, `rule` or `size` changed. A half-life that replaces a
        factor takes all stored examples as new.
        """
        model = cls(
            forgetting, rule=rule, size=size, scale=scale, window=window, max_labels=max_labels
        )
        state = stored.decode(data)
        if state.events:
            try:
                model._load(state)
            except ValueError as error:
                raise stored.damaged(error) from None
        return model

    def _load(self, state: stored.Stored) -> None:
        self._tallies = np.array(state.tallies, np.float64)
        same_memory = Forgetting(state.rho, state.half_life_ms) == self._forgetting
        if same_memory and (state.rule, state.size) == (self._rule, self._size):
            self._trust = unpack(state.trust, np.float64, len(self._trust))
        labels = len(state.labels)
        window = Window(
            self._window_limit,
            unpack(state.features, np.float64, state.feature_count, state.count),
            unpack(state.votes, np.int16, 2 * labels, state.count),
            unpack(state.frame, np.float64, 2, state.feature_count),
        )
        if state.scale != self._scale:
            window.rescale(self._scale == "standard")
        if self._half_life:
            self._half_life.clock = state.clock or self._half_life.clock
            weights = np.ones(state.count)
            if state.clock:
                weights = unpack(state.weights, np.float64, state.count)
            self._half_life.weights = weights[: window.count]
        overall = unpack(state.overall, np.float64, 2 * labels + 1, -1)
        if not same_memory:
            overall = np.column_stack([window.sums(self._weights(window)[0]), overall[:, -1]])
        last_seen = unpack(state.last_seen, np.int64, labels)
        self._evidence = Evidence(
            window, state.labels, last_seen, overall, state.events, self._max_labels
        )

    def _first_evidence(self, feature_count: int) -> Evidence:
        window = Window.empty(self._window_limit, feature_count)
        overall = np.zeros((1, self._experts.steps.shape[1]))
        return Evidence(window, [], np.zeros(0, np.int64), overall, 0, self._max_labels)

    def _checked(self, features: Sequence[float]) -> Floats:
        try:
            point = np.array(features, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("features must be a flat list of numbers") from None
        if point.ndim != 1 or not len(point):
            raise ValueError("features must be a flat list of numbers, and not empty")
        if self.feature_count not in (None, len(point)):
            raise ValueError(f"the model has {self.feature_count} features, not {len(point)}")
        if not np.abs(point).max() <= _LARGEST_FEATURE:
            raise ValueError("features must lie within ±1e30, and none may be NaN")
        return point

    def _scores(self, evidence: Evidence, query: Floats) -> Floats:
        window, rule = evidence.window, self._experts.rule
        weights, sizes = self._weights(window)
        return window.scores(query, weights, rule, sizes, evidence.partial, evidence.overall)

    def _weights(self, window: Window) -> tuple[Weights, Floats]:
        """The points' weights, and the sizes in their units."""
        experts, count = self._experts, window.count
        if self._half_life is not None:
            heaviest = self._half_life.weights.max()
            weights = to_weights(self._half_life.weights / heaviest)[None]
            sizes = experts.limits(weights.sum(keepdims=True, dtype=np.float64))
            return weights, sizes / heaviest if experts.rule == BUDGET else sizes
        if count == window.limit:
            return experts.weights, experts.full_limits
        return experts.weights, experts.limits(experts.masses[:, count - 1 : count])


def _compare(prediction: list[str], ordering: list[str], votes: Votes) -> tuple[int, float]:
    place_of = {label: place for place, label in enumerate(prediction)}.get
    slots = np.array([place_of(label, -1) for label in ordering], np.int64)
    return compare(np.arange(len(prediction)), slots, votes)


def _tally(fields: Floats) -> Tally:
    total, scored, recent = fields.tolist()
    return Tally(total, int(scored), recent)
