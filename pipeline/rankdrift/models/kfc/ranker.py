"""KFC, the k-nearest forgetful classifier."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, Self

import msgspec
import numpy as np

from rankdrift.models.forgetting import Forgetting
from rankdrift.models.kfc import stored
from rankdrift.models.kfc.arrays import Floats
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import check_settings, experts_for
from rankdrift.models.kfc.half_life import HalfLife
from rankdrift.models.kfc.steps import Stretch, compiled
from rankdrift.models.kfc.stored import pack, unpack
from rankdrift.models.kfc.tuning import Tuner, compare, record
from rankdrift.models.kfc.voting import Memories, borda_votes
from rankdrift.models.kfc.window import Window
from rankdrift.models.rankings import Ranking, flatten
from rankdrift.models.tally import Tally

Rule = Literal["fraction", "count", "budget"]
Scale = Literal["standard", "none"]

_LARGEST_FEATURE = 1e30


class Labelled(msgspec.Struct, gc=False):
    """A valid example. For a late label, `predicted` is the answer that its query got."""

    features: list[float]
    ordering: list[str]
    ties: list[int] | None = None
    ts: int | None = None
    truth: list[str] | None = None
    predicted: list[str] | None = None


Outcome = tuple[list[str], int | None]
Scored = tuple[list[str], int | None, list[float]]
"""An outcome, then the recent errors of KFC and of the constant ranking, or NaN."""
"""A prediction, and its discordant pairs."""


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
        self._given_forgetting, self._forgetting = forgetting, Forgetting.parse(forgetting)
        self._rule, self._size, self._scale = rule, None if size is None else float(size), scale
        self._window_limit, self._max_labels = window, max_labels
        self._experts = experts_for(self._forgetting, rule, self._size, window)
        experts = len(self._experts.rhos)
        self._tuner = Tuner(trust=np.full(experts, 1 / experts), tallies=np.zeros((3, 3)))
        self._evidence: Evidence | None = None
        half_life = self._forgetting.half_life_ms
        self._half_life = None if half_life is None else HalfLife(half_life)

    @property
    def error(self) -> Tally:
        """The share of each ranking's untied pairs that the prediction before it got wrong."""
        return _tally(self._tuner.tallies[0])

    @property
    def constant_error(self) -> Tally:
        """The same for Borda's ranking of all earlier examples, blind to features and drift."""
        return _tally(self._tuner.tallies[1])

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the prediction to `truth`, where `update` is given one."""
        return _tally(self._tuner.tallies[2])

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
            return min(math.fsum(self._tuner.trust * self._experts.rhos), 1.0)
        return self._forgetting.rho

    @property
    def collapses(self) -> bool:
        """Whether the budget fits a whole window, so that the features make no difference."""
        return self._experts.collapse

    def predict_one(self, features: Sequence[float]) -> list[str]:
        """The live labels, best first; equal ones by id. Empty before the first example."""
        query = self._checked(features)
        evidence = self._evidence
        if evidence is None:
            return []
        state = evidence.past, evidence.counters, self._memories(), self._tuner
        ordering: list[str] = evidence.named(compiled().predict(*state, query))
        return ordering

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
    ) -> Outcome:
        """Predict, score and learn an example that is known to be valid, in one search.

        Returns the prediction and its discordant pairs. For a late label, `predicted` is the answer
        that its query got, which is scored instead.
        """
        (scored,) = self._update_many([Labelled([*features], ordering, ties, ts, truth, predicted)])
        return scored[:2]

    def _update_many(self, examples: Sequence[Labelled]) -> list[Scored]:
        """For the engine: `update` for each in turn."""
        if self._half_life is not None and any(example.ts is None for example in examples):
            raise ValueError("a half-life needs each example's ts, in epoch milliseconds")
        outcomes: list[Scored] = []
        while (done := len(outcomes)) < len(examples):
            evidence = self._evidence or self._first_evidence(len(examples[0].features))
            self._evidence = evidence
            # Under a half-life each example changes the weights of all the others.
            calm = 0 if self._half_life else evidence.calm()
            outcomes += self._learn_stretch(evidence, examples[done : done + calm + 1], calm)
        return outcomes

    def _learn_stretch(
        self, evidence: Evidence, examples: Sequence[Labelled], calm: int
    ) -> list[Scored]:
        """Learn the examples in one compiled call, as far as the first that needs upkeep."""
        features, bounds, slots, votes, late_errors = stretch = Stretch.empty()
        late, with_truth = {}, []
        for i, example in enumerate(examples):
            listed = evidence.slots(example.ordering)
            features.fromlist(example.features)
            slots.fromlist(listed)
            votes += borda_votes(len(listed), example.ties)
            bounds.append(len(slots))
            error = math.nan
            if (predicted := example.predicted) is not None:
                distance, error = _compare(predicted, example.ordering, example.ties)
                late[i] = predicted, distance if predicted else None
            late_errors.append(error)
            if example.truth:
                with_truth.append((i, example.truth))
            if -1 in listed:
                calm = i
                break

        outcomes: list[Scored] = [([], None, [math.nan, math.nan])]
        if evidence.events:
            predictions, distances, errors, evidence.counters = compiled().test_then_train(
                evidence.past, evidence.counters, self._memories(), self._tuner, stretch, calm
            )
            columns = evidence.named(predictions), distances.tolist(), errors.tolist()
            outcomes = [*zip(*columns, strict=True)]
        for i in late:
            outcomes[i] = *late[i], outcomes[i][2]
        for i, truth in with_truth:
            if predicted := outcomes[i][0]:
                record(self._tuner.tallies[2], float(_compare(predicted, truth, None)[0]))
        if calm < len(outcomes):
            self._add_with_upkeep(evidence, examples[calm])
        return outcomes

    def _add_with_upkeep(self, evidence: Evidence, example: Labelled) -> None:
        steps = self._experts.memories.steps
        if self._half_life is not None and example.ts is not None:
            steps = self._half_life.arrive(example.ts, evidence)
        votes = borda_votes(len(example.ordering), example.ties)
        evidence.add(example.features, example.ordering, votes, steps)
        if evidence.events % evidence.window.rescale_period(evidence.events) == 0:
            evidence.window.rescale(self._scale == "standard")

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
            trust=pack(self._tuner.trust),
            clock=self._half_life.clock if self._half_life else None,
            feature_count=len(window.features),
            count=window.count,
            labels=evidence.labels,
            last_seen=pack(evidence.last_seen),
            overall=pack(evidence.overall),
            frame=pack(window.frame),
            features=pack(window.features[:, window.filled]),
            votes=pack(window.votes[window.filled].T),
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

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the snapshot, as kernels rely on the arrays' layout."""
        restore = partial(
            type(self).restore,
            rule=self._rule,
            size=self._size,
            scale=self._scale,
            window=self._window_limit,
            max_labels=self._max_labels,
        )
        return restore, (self.snapshot(), self._given_forgetting)

    def _load(self, state: stored.Stored) -> None:
        self._tuner.tallies[:] = state.tallies
        same_memory = Forgetting(state.rho, state.half_life_ms) == self._forgetting
        if same_memory and (state.rule, state.size) == (self._rule, self._size):
            self._tuner.trust[:] = unpack(state.trust, np.float64, len(self._tuner.trust))
        labels = len(state.labels)
        window = Window(
            self._window_limit,
            unpack(state.features, np.float64, state.feature_count, state.count),
            unpack(state.votes, np.int16, 2 * labels, state.count).T,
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
            overall = np.column_stack([window.sums(self._memories().weights), overall[:, -1]])
        last_seen = unpack(state.last_seen, np.int64, labels)
        self._evidence = Evidence(
            window, state.labels, last_seen, overall, state.events, self._max_labels
        )

    def _first_evidence(self, feature_count: int) -> Evidence:
        window = Window.empty(self._window_limit, feature_count)
        overall = np.zeros((1, self._experts.memories.steps.shape[1]))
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

    def _memories(self) -> Memories:
        if self._half_life is None:
            return self._experts.memories
        return self._experts.under_half_life(self._half_life.weights)


def _compare(
    prediction: list[str], ordering: list[str], ties: list[int] | None
) -> tuple[int, float]:
    """As `compare`. An empty prediction is not scored."""
    if not prediction:
        return 0, -1.0
    place_of = {label: place for place, label in enumerate(prediction)}.get
    slots = np.array([place_of(label, -1) for label in ordering], np.int64)
    return compare(np.arange(len(prediction)), slots, borda_votes(len(ordering), ties))


def _tally(fields: Floats) -> Tally:
    total, scored, recent = fields.tolist()
    return Tally(total, int(scored), recent)
