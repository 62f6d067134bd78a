"""KFC's compiled steps: predict, test and train, and the state that they work on."""

import math
from array import array
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Flags, Floats, Integers
from rankdrift.models.compiling import entry_point, kernel, routine
from rankdrift.models.kfc import logistic, relevance
from rankdrift.models.kfc.arrays import Buffer, Singles, Votes
from rankdrift.models.kfc.confidence import DIGITS, SHARPNESS, calibrate, chance, fit_sharpness
from rankdrift.models.kfc.logistic import Logistic, PairChances
from rankdrift.models.kfc.nearby import Nearby, gather, surface_scores
from rankdrift.models.kfc.neighbours import distances, nearest_first, scaled, terms_of
from rankdrift.models.kfc.relevance import Relevance
from rankdrift.models.kfc.tuning import (
    CONSTANT_ERROR,
    ERROR,
    RECENT,
    SCORED,
    Tuner,
    best_first,
    blend,
    compare,
    most_trusted_memory,
    record,
    update_trust,
)
from rankdrift.models.kfc.voting import FULL_SCORE, FULL_VOTE, Memories, add_overall, expert_scores
from rankdrift.models.kfc.window import ROUNDING_NOISE

FITTED_EXPERTS = 2
"""The surface and the logistic regression. They come first, where relevance is learned."""


class EvidenceArrays(NamedTuple):
    """The arrays of `Evidence` and of its `ExampleWindow`, which describe them."""

    limit: int
    frame: Floats
    categorical: Flags
    features: Floats
    points: Singles
    votes: Votes
    overall: Floats
    last_seen: Integers
    learns_relevance: bool
    relevance: Relevance
    logistic: Logistic


class Counters(NamedTuple):
    """The examples learned, and where in its arrays the window starts and how long it is."""

    events: int
    start: int
    length: int
    complete: int
    """How many of the newest examples list every live label."""


class PackedExamples(NamedTuple):
    """Examples packed end to end. Ranking i is the `slots` and `votes` from `bounds[i]` on.

    Python fills these arrays much faster than NumPy's.
    """

    features: "array[float]"
    bounds: "array[int]"
    slots: "array[int]"
    votes: "array[int]"
    late_errors: "array[float]"
    """The error of the answer that a late label's query got, and otherwise NaN."""

    @classmethod
    def empty(cls) -> "PackedExamples":
        return cls(array("d"), array("q", (0,)), array("q"), array("h"), array("d"))


Answer = tuple[Integers, Floats, float, Flags]
"""The slots, best first, the scores by slot, their sharpness, and which features were unusable."""

Results = tuple[Integers, Floats, Floats, Integers, Floats, Flags]
"""By example: the predicted slots, their scores and confidence, the prediction's distance, the
recent errors of KFC and of the constant ranking after it (NaN before any), and which of its
features were unusable."""


@kernel
def _score_experts(
    arrays: EvidenceArrays, at: Counters, memories: Memories, query: Floats
) -> tuple[Floats, Singles, Nearby, PairChances]:
    """The experts' scores, and what the fitted ones need to learn from the example later."""
    terms = terms_of(query, arrays.frame, arrays.categorical, arrays.relevance.weights)
    squared = not arrays.learns_relevance
    order = nearest_first(distances(terms, arrays.points, at.start, at.length, squared))
    partial, fitted = at.complete < at.length, FITTED_EXPERTS * arrays.learns_relevance
    votes = arrays.votes[at.start :]
    scores = expert_scores(order, memories, votes, partial, arrays.overall, fitted)
    # Without relevance, the fitted experts get empty inputs, which cost next to nothing.
    taken = order[: len(order) * arrays.learns_relevance]
    nearby = gather(taken, memories.weights[-1], terms, arrays.points, arrays.votes, at.start)
    pairs = logistic.predict(arrays.logistic, terms[: len(terms) * arrays.learns_relevance])
    if arrays.learns_relevance:
        by_logistic = by_surface = surface_scores(nearby, terms)
        if len(pairs.chances):
            by_logistic = logistic.expected_votes(pairs.chances, len(scores))
        for label in range(len(scores)):
            scores[label, 0] = FULL_SCORE * by_surface[label]
            scores[label, 1] = FULL_SCORE * by_logistic[label]
    return scores, terms, nearby, pairs


@routine
def _mark_unusable(arrays: EvidenceArrays, at: Counters, query: Floats, unusable: Flags) -> bool:
    """Mark the query's values that the window says nothing about. True if any other is left.

    Those are a category that no example has, a number whose feature no example has, and a number
    that differs from the one value that all examples share.
    """
    any_usable = False
    for j in range(len(query)):
        value, usable = query[j], False
        if not math.isnan(value):
            for seen in arrays.features[j][at.start : at.start + at.length]:
                if seen == value if arrays.categorical[j] else not math.isnan(seen):
                    usable = True
                    break
            centre, factor = arrays.frame[0, j], arrays.frame[1, j]
            if factor == 0 and at.length > 1:
                usable = abs(value - centre) <= ROUNDING_NOISE * abs(centre)
        unusable[j] = not (usable or math.isnan(value))
        any_usable |= usable
    return any_usable


@kernel
def _without_features(
    arrays: EvidenceArrays, at: Counters, memories: Memories, tuner: Tuner, by_expert: Floats
) -> tuple[Floats, float]:
    """The scores of people in general, and their sharpness, for a query with no usable feature.

    Its neighbours would be arbitrary, and the tuner's sharpness is for queries that have features.
    """
    fitted = FITTED_EXPERTS * arrays.learns_relevance
    memory = most_trusted_memory(tuner.trust[fitted:], memories)
    scores = np.empty(len(by_expert))
    for label in range(len(scores)):
        scores[label] = by_expert[label, fitted + memories.sizes.size + memory] / FULL_SCORE
    votes = arrays.votes[at.start : at.start + at.length]
    return scores, fit_sharpness(best_first(scores), scores, votes, memories.weights[memory])


@routine
def _add(
    arrays: EvidenceArrays,
    at: Counters,
    features: Floats,
    slots: Integers,
    votes: Votes,
    steps: Floats,
) -> Counters:
    """Add an example of live labels to a window that has room. The oldest leaves a full one."""
    newest, labels = at.start - 1, len(arrays.last_seen)
    for j in range(len(features)):
        arrays.features[j, newest] = features[j]
        arrays.points[j, newest] = scaled(features[j], arrays.frame[0, j], arrays.frame[1, j])
    for place in range(len(slots)):
        arrays.votes[newest, slots[place]] = votes[place]
        arrays.votes[newest, labels + slots[place]] = 1
        arrays.last_seen[slots[place]] = at.events + 1
    add_overall(arrays.overall, steps, arrays.votes, newest)
    complete = at.complete + 1 if len(slots) == labels else 0
    return Counters(at.events + 1, newest, min(at.length + 1, arrays.limit), complete)


def _predict(
    arrays: EvidenceArrays, at: Counters, memories: Memories, tuner: Tuner, query: Floats
) -> Answer:
    by_expert = _score_experts(arrays, at, memories, query)[0]
    unusable = np.empty(len(query), np.bool_)
    blended, sharpness = blend(by_expert, tuner.trust), tuner.calibration[SHARPNESS]
    if not _mark_unusable(arrays, at, query, unusable):
        blended, sharpness = _without_features(arrays, at, memories, tuner, by_expert)
    return best_first(blended), blended, sharpness, unusable


def _test_then_train(
    arrays: EvidenceArrays,
    at: Counters,
    memories: Memories,
    tuner: Tuner,
    examples: PackedExamples,
    to_add: int,
) -> tuple[Results, Counters]:
    """Predict and learn from every example. Only the first `to_add` are added to the window."""
    count, bounds, labels = len(examples.late_errors), examples.bounds, len(arrays.last_seen)
    features = np.frombuffer(examples.features, np.float64).reshape(count, len(arrays.features))
    all_slots = np.frombuffer(examples.slots, np.int64)
    all_votes = np.frombuffer(examples.votes, np.int16)
    orders, scores = np.empty((count, labels), np.int64), np.empty((count, labels))
    chances, errors = np.empty((count, labels - 1)), np.empty((count, 2))
    wrong, unusable = np.empty(count, np.int64), np.empty(features.shape, np.bool_)
    for i in range(count):
        slots, votes = all_slots[bounds[i] : bounds[i + 1]], all_votes[bounds[i] : bounds[i + 1]]
        by_expert, terms, nearby, pairs = _score_experts(arrays, at, memories, features[i])
        blended, sharpness = blend(by_expert, tuner.trust), tuner.calibration[SHARPNESS]
        has_features = _mark_unusable(arrays, at, features[i], unusable[i])
        if not has_features:
            blended, sharpness = _without_features(arrays, at, memories, tuner, by_expert)
        order = best_first(blended)
        for place in range(labels):
            orders[i, place], scores[i, place] = order[place], _rounded(blended[order[place]])
        for place in range(labels - 1):
            gap = blended[order[place]] - blended[order[place + 1]]
            chances[i, place] = _rounded(chance(gap, labels, sharpness))

        update_trust(tuner, by_expert, slots, votes)
        wrong[i], error = compare(order, slots, votes)
        error = error if math.isnan(examples.late_errors[i]) else examples.late_errors[i]
        if error >= 0:
            constant = best_first(by_expert[:, -1])
            record(tuner.tallies[ERROR], error)
            record(tuner.tallies[CONSTANT_ERROR], compare(constant, slots, votes)[1])
        for kind in ERROR, CONSTANT_ERROR:
            errors[i, kind] = tuner.tallies[kind, RECENT] if tuner.tallies[kind, SCORED] else np.nan
        given, listed = _by_slot(slots, votes, labels)
        if has_features:
            calibrate(tuner.calibration, order, blended, given, listed)
        if arrays.learns_relevance:
            if len(pairs.chances):
                logistic.learn(arrays.logistic, pairs, given, listed)
            relevance.learn(arrays.relevance, nearby, terms, arrays.frame[1], given, listed)
        if i < to_add:
            at = _add(arrays, at, features[i], slots, votes, memories.steps)
    return (orders, scores, chances, wrong, errors, unusable), at


@routine
def _rounded(value: float) -> float:
    return float(np.rint(value * 10.0**DIGITS) / 10.0**DIGITS)


@kernel
def _by_slot(slots: Integers, votes: Votes, labels: int) -> tuple[Floats, Floats]:
    """A ranking's votes from -1 to 1, and a 1 for each label that it lists."""
    given, listed = np.zeros(labels), np.zeros(labels)
    for place in range(len(slots)):
        if slots[place] >= 0:
            given[slots[place]], listed[slots[place]] = votes[place] / FULL_VOTE, 1
    return given, listed


class Steps(NamedTuple):
    predict: Callable[[EvidenceArrays, Counters, Memories, Tuner, Floats], Answer]
    test_then_train: Callable[
        [EvidenceArrays, Counters, Memories, Tuner, PackedExamples, int], tuple[Results, Counters]
    ]
    add: Callable[[EvidenceArrays, Counters, Buffer, Buffer, Buffer, Floats], Counters]


@cache
def compiled() -> Steps:
    """The steps check no types: every array must be C-contiguous, and of the type given here."""
    vector, matrix, integers = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
    window = matrix, vector.astype(bool), matrix, matrix.astype(np.float32), matrix.astype(np.int16)
    fitted = Relevance.blank(0, 0), Logistic.blank(0, 0, False)
    state = EvidenceArrays(0, *window, matrix, integers, True, *fitted), Counters(0, 0, 0, 0)
    memories = Memories(0, matrix.astype(np.int32), matrix, matrix, matrix)
    experts, examples = (memories, Tuner(vector, matrix, vector)), PackedExamples.empty()
    return Steps(
        entry_point(_predict, *state, *experts, vector, allocates=True),
        entry_point(_test_then_train, *state, *experts, examples, 0, allocates=True),
        entry_point(_add, *state, examples.features, examples.slots, examples.votes, matrix),
    )
