"""KFC's state, and learning valid examples in as few compiled calls as it can."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from rankdrift.models.kfc.columns import Columns, Features
from rankdrift.models.kfc.confidence import FIRST_CALIBRATION, Forecast, chance
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import Options, experts_for
from rankdrift.models.kfc.half_life import HalfLife
from rankdrift.models.kfc.steps import Stretch, compiled
from rankdrift.models.kfc.tuning import Tuner, compare, record
from rankdrift.models.kfc.voting import Memories, borda_votes


class Labelled(msgspec.Struct, gc=False):
    """A valid example. For a late label, `predicted` is the answer that its query got."""

    features: Features
    ordering: list[str]
    ties: list[int] | None = None
    ts: int | None = None
    truth: list[str] | None = None
    predicted: list[str] | None = None


class Outcome(NamedTuple):
    """A prediction and its discordant pairs, as a row of `Results` describes them."""

    ranking: list[str]
    scores: list[float]
    confidence: list[float]
    distance: int | None
    errors: list[float]
    unused_features: list[str]


class Learner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.experts = experts_for(options)
        count = len(self.experts.rhos)
        self.tuner = Tuner(np.full(count, 1 / count), np.zeros((3, 3)), np.array(FIRST_CALIBRATION))
        self.evidence: Evidence | None = None
        half_life = options.memory.half_life_ms
        self.half_life = None if half_life is None else HalfLife(half_life)

    def forecast(self, features: Features, candidates: Collection[str] | None) -> Forecast:
        evidence = self.evidence
        if evidence is None:
            no_columns = Columns.of_list(len(features) if isinstance(features, list) else 0)
            unused = no_columns.unused(features, np.ones(no_columns.listed, np.bool_))
            return Forecast([], {}, [], 0, 0.0, unused)
        query = np.array(evidence.columns.row(features), np.float64)
        state = evidence.past, evidence.counters, self.memories(), self.tuner
        order, by_slot, sharpness, unusable = compiled().predict(*state, query)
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

    def learn_many(self, examples: Sequence[Labelled]) -> list[Outcome]:
        """Predict, score and learn each in turn."""
        if self.half_life is not None and any(example.ts is None for example in examples):
            raise ValueError("a half-life needs each example's ts, in epoch milliseconds")
        outcomes: list[Outcome] = []
        while (done := len(outcomes)) < len(examples):
            first = examples[0].features
            evidence = self.evidence = self.evidence or self.blank_evidence(
                len(first) if isinstance(first, list) else 0
            )
            # Under a half-life each example changes the weights of all the others.
            calm = 0 if self.half_life else evidence.calm()
            outcomes += self._learn_stretch(evidence, examples[done : done + calm + 1], calm)
        return outcomes

    def blank_evidence(self, listed_features: int) -> Evidence:
        memories = self.experts.memories.steps.shape[1]
        return Evidence.blank(self.options, Columns.of_list(listed_features), memories)

    def memories(self) -> Memories:
        if self.half_life is None:
            return self.experts.memories
        return self.experts.under_half_life(self.half_life.weights)

    def _learn_stretch(
        self, evidence: Evidence, examples: Sequence[Labelled], calm: int
    ) -> list[Outcome]:
        """Learn the examples in one compiled call, as far as the first that needs upkeep."""
        features, bounds, slots, votes, late_errors = stretch = Stretch.empty()
        columns = evidence.columns
        late: dict[int, tuple[list[str], list[float], list[float], int | None]] = {}
        with_truth, with_unknown = [], []
        for i, example in enumerate(examples):
            listed = evidence.slots(example.ordering)
            features.fromlist(columns.row(example.features))
            slots.fromlist(listed)
            votes += borda_votes(len(listed), example.ties)
            bounds.append(len(slots))
            error = math.nan
            if (predicted := example.predicted) is not None:
                distance, error = _compare(predicted, example.ordering, example.ties)
                late[i] = predicted, [], [], distance if predicted else None
            late_errors.append(error)
            if example.truth:
                with_truth.append((i, example.truth))
            if unknown := columns.unknown_keys(example.features):
                with_unknown.append(i)
            if -1 in listed or (unknown and len(columns.keys) < self.options.max_features):
                calm = i
                break

        outcomes = [Outcome([], [], [], None, [math.nan, math.nan], [])]
        if evidence.events:
            (orders, *rest, unusable), evidence.counters = compiled().test_then_train(
                evidence.past, evidence.counters, self.memories(), self.tuner, stretch, calm
            )
            unused: list[list[str]] = [[] for _ in range(len(orders))]
            for i in {*with_unknown, *unusable.nonzero()[0].tolist()}:
                unused[i] = columns.unused(examples[i].features, unusable[i])
            fields = (field.tolist() for field in rest)
            outcomes = [*map(Outcome, evidence.named(orders), *fields, unused)]
        for i in late:
            outcomes[i] = Outcome(*late[i], outcomes[i].errors, [])
        for i, truth in with_truth:
            if predicted := outcomes[i].ranking:
                record(self.tuner.tallies[2], float(_compare(predicted, truth, None)[0]))
        if calm < len(outcomes):
            self._add_with_upkeep(evidence, examples[calm])
        return outcomes

    def _add_with_upkeep(self, evidence: Evidence, example: Labelled) -> None:
        steps = self.experts.memories.steps
        if self.half_life is not None and example.ts is not None:
            steps = self.half_life.arrive(example.ts, evidence)
        votes = borda_votes(len(example.ordering), example.ties)
        evidence.add(example.features, example.ordering, votes, steps)


def _compare(
    prediction: list[str], ordering: list[str], ties: list[int] | None
) -> tuple[int, float]:
    """As `compare`. An empty prediction is not scored."""
    if not prediction:
        return 0, -1.0
    place_of = {label: place for place, label in enumerate(prediction)}.get
    slots = np.array([place_of(label, -1) for label in ordering], np.int64)
    return compare(np.arange(len(prediction)), slots, borda_votes(len(ordering), ties))
