"""Predicts, scores and learns valid examples, in as few compiled calls as it can."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rankdrift.models.kfc.columns import Features
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.state import KFCState
from rankdrift.models.kfc.steps import PackedExamples, compiled
from rankdrift.models.kfc.tuning import TRUTH_ERROR, compare, record
from rankdrift.models.kfc.voting import borda_votes


class Labelled(msgspec.Struct, gc=False):
    """A valid example. For a late label, `predicted` is the answer that its query got."""

    features: Features
    ordering: list[str]
    ties: list[int] | None = None
    ts: int | None = None
    truth: list[str] | None = None
    predicted: list[str] | None = None


class Outcome(NamedTuple):
    """What was predicted for an example before it was learned, rounded to `DIGITS` places.

    `distance` counts the pairs that were wrong, and is None if nothing was predicted. `errors`
    holds the recent error of KFC and of the constant ranking after this example, or NaN before
    any. For a late label, `ranking` is its query's answer and has no scores.
    """

    ranking: list[str]
    scores: list[float]
    confidence: list[float]
    distance: int | None
    errors: list[float]
    unused_features: list[str]


def train(state: KFCState, examples: Sequence[Labelled]) -> list[Outcome]:
    if state.half_life and any(example.ts is None for example in examples):
        raise ValueError("a half-life needs each example's ts, in epoch milliseconds")
    outcomes: list[Outcome] = []
    while (done := len(outcomes)) < len(examples):
        evidence = state.evidence = state.evidence or state.blank_evidence(examples[0].features)
        # Under a half-life each example changes the weights of all the others.
        upkeep_at = 0 if state.half_life else evidence.until_upkeep()
        run = examples[done : done + upkeep_at + 1]
        outcomes += _train_until_upkeep(state, evidence, run, upkeep_at)
    return outcomes


def _train_until_upkeep(
    state: KFCState, evidence: Evidence, examples: Sequence[Labelled], upkeep_at: int
) -> list[Outcome]:
    """Learn examples in one compiled call, up to and including the first that needs upkeep.

    That is the one at index `upkeep_at`, or an earlier one that brings a label or a feature.
    """
    features, bounds, slots, votes, late_errors = packed = PackedExamples.empty()
    columns = evidence.columns
    late: dict[int, tuple[list[str], list[float], list[float], int | None]] = {}
    with_unknown = []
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
        if unknown := columns.unknown_keys(example.features):
            with_unknown.append(i)
        if -1 in listed or (unknown and len(columns.keys) < state.options.max_features):
            upkeep_at = i
            break

    outcomes = [Outcome([], [], [], None, [math.nan, math.nan], [])]
    if evidence.events:
        (orders, *rest, unusable), evidence.counters = compiled().test_then_train(
            evidence.arrays, evidence.counters, state.memories(), state.tuner, packed, upkeep_at
        )
        unused: list[list[str]] = [[] for _ in range(len(orders))]
        for i in {*with_unknown, *unusable.nonzero()[0].tolist()}:
            unused[i] = columns.unused(examples[i].features, unusable[i])
        fields = (field.tolist() for field in rest)
        outcomes = [*map(Outcome, evidence.named(orders), *fields, unused)]
    for i in late:
        outcomes[i] = Outcome(*late[i], outcomes[i].errors, [])
    for example, outcome in zip(examples, outcomes, strict=False):
        if example.truth and outcome.ranking:
            distance = _compare(outcome.ranking, example.truth, None)[0]
            record(state.tuner.tallies[TRUTH_ERROR], float(distance))
    if upkeep_at < len(outcomes):
        _add_with_upkeep(state, evidence, examples[upkeep_at])
    return outcomes


def _add_with_upkeep(state: KFCState, evidence: Evidence, example: Labelled) -> None:
    steps = state.experts.memories.steps
    if state.half_life is not None and example.ts is not None:
        steps = state.half_life.advance(example.ts, evidence)
    votes = borda_votes(len(example.ordering), example.ties)
    evidence.add(example.features, example.ordering, votes, steps)


def _compare(
    prediction: list[str], ordering: list[str], ties: list[int] | None
) -> tuple[int, float]:
    """`compare` for labels rather than slots. An empty prediction is not scored."""
    if not prediction:
        return 0, -1.0
    place_of = {label: place for place, label in enumerate(prediction)}.get
    slots = np.array([place_of(label, -1) for label in ordering], np.int64)
    return compare(np.arange(len(prediction)), slots, borda_votes(len(ordering), ties))
