"""KFC's compiled steps: predict, test and train, and the state that they work on."""

import math
from array import array
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import entry_point, kernel, routine
from rankdrift.models.kfc import logistic, relevance
from rankdrift.models.kfc.arrays import Buffer, Flags, Floats, Integers, Singles, Votes
from rankdrift.models.kfc.confidence import DIGITS, SHARPNESS, calibrate, chance, fit_sharpness
from rankdrift.models.kfc.logistic import Guess, Logistic
from rankdrift.models.kfc.nearby import Nearby, gather, surface_scores
from rankdrift.models.kfc.neighbours import distances, nearest_first, scaled, terms_of
from rankdrift.models.kfc.relevance import Relevance
from rankdrift.models.kfc.tuning import Tuner, best_first, blend, judge, most_trusted_memory
from rankdrift.models.kfc.voting import FULL_SCORE, FULL_VOTE, Memories, add_overall, expert_scores
from rankdrift.models.kfc.window import ROUNDING_NOISE

FITTED_EXPERTS = 2
"""The surface and the logistic regression. They come first, where relevance is learned."""


class Past(NamedTuple):
    """The arrays of `Evidence` and of its `Window`, which describe them."""

    limit: int
    frame: Floats
    categorical: Flags
    features: Floats
    points: Singles
    votes: Votes
    overall: Floats
    last_seen: Integers
    weighs: bool
    relevance: Relevance
    logistic: Logistic


class Counters(NamedTuple):
    events: int
    start: int
    length: int
    complete: int
    """How many of the newest examples list every live label."""


class Stretch(NamedTuple):
    """Examples in a row, end to end. Ranking i is the `slots` and `votes` between two `bounds`.

    Python fills these arrays much faster than NumPy's.
    """

    features: "array[float]"
    bounds: "array[int]"
    slots: "array[int]"
    votes: "array[int]"
    late_errors: "array[float]"
    """The error of the answer that a late label's query got, and otherwise NaN."""

    @classmethod
    def empty(cls) -> "Stretch":
        return cls(array("d"), array("q", (0,)), array("q"), array("h"), array("d"))


Answer = tuple[Integers, Floats, float, Flags]
"""The slots, best first, the scores by slot, their sharpness, and which features were unusable."""

Results = tuple[Integers, Floats, Floats, Integers, Floats, Flags]
"""By example: the predicted slots, their scores and confidence, the prediction's distance, the
recent errors of KFC and of the constant ranking after it (NaN before any), and which of its
features were unusable."""


@kernel
def _consult(
    past: Past, at: Counters, memories: Memories, query: Floats
) -> tuple[Floats, Singles, Nearby, Guess]:
    """The experts' scores, and what they will learn from. Of equals the newest is nearest."""
    terms = terms_of(query, past.frame, past.categorical, past.relevance.weights)
    order = nearest_first(distances(terms, past.points, at.start, at.length, not past.weighs))
    partial, fitted = at.complete < at.length, FITTED_EXPERTS * past.weighs
    scores = expert_scores(order, memories, past.votes[at.start :], partial, past.overall, fitted)
    taken = order[: len(order) * past.weighs]
    nearby = gather(taken, memories.weights[-1], terms, past.points, past.votes, at.start)
    guess = logistic.guess(past.logistic, terms[: len(terms) * past.weighs])
    if past.weighs:
        straight = smooth = surface_scores(nearby, terms)
        if len(guess.chances):
            straight = logistic.expected_votes(guess.chances, len(scores))
        for label in range(len(scores)):
            scores[label, 0], scores[label, 1] = (
                FULL_SCORE * smooth[label],
                FULL_SCORE * straight[label],
            )
    return scores, terms, nearby, guess


@routine
def _mark_unusable(past: Past, at: Counters, query: Floats, unusable: Flags) -> bool:
    """Mark the query's values that the window says nothing about. True if any other is left.

    Those are a category that no example has, a number whose feature no example has, and a number
    that differs from the one value that all examples share.
    """
    any_usable = False
    for j in range(len(query)):
        value, usable = query[j], False
        if not math.isnan(value):
            for seen in past.features[j][at.start : at.start + at.length]:
                if seen == value if past.categorical[j] else not math.isnan(seen):
                    usable = True
                    break
            centre, factor = past.frame[0, j], past.frame[1, j]
            if factor == 0 and at.length > 1:
                usable = abs(value - centre) <= ROUNDING_NOISE * abs(centre)
        unusable[j] = not (usable or math.isnan(value))
        any_usable |= usable
    return any_usable


@kernel
def _without_features(
    past: Past, at: Counters, memories: Memories, tuner: Tuner, by_expert: Floats
) -> tuple[Floats, float]:
    """The scores of people in general, and their sharpness, for a query with no usable feature.

    Its neighbours would be arbitrary, and the tuner's sharpness is for queries that have features.
    """
    fitted = FITTED_EXPERTS * past.weighs
    memory = most_trusted_memory(tuner.trust[fitted:], memories)
    scores = np.empty(len(by_expert))
    for label in range(len(scores)):
        scores[label] = by_expert[label, fitted + memories.sizes.size + memory] / FULL_SCORE
    votes = past.votes[at.start : at.start + at.length]
    return scores, fit_sharpness(best_first(scores), scores, votes, memories.weights[memory])


@routine
def _add(
    past: Past, at: Counters, features: Floats, slots: Integers, votes: Votes, steps: Floats
) -> Counters:
    """Add an example of live labels to a window that has room. The oldest leaves a full one."""
    newest, labels = at.start - 1, len(past.last_seen)
    for j in range(len(features)):
        past.features[j, newest] = features[j]
        past.points[j, newest] = scaled(features[j], past.frame[0, j], past.frame[1, j])
    for place in range(len(slots)):
        past.votes[newest, slots[place]] = votes[place]
        past.votes[newest, labels + slots[place]] = 1
        past.last_seen[slots[place]] = at.events + 1
    add_overall(past.overall, steps, past.votes, newest)
    complete = at.complete + 1 if len(slots) == labels else 0
    return Counters(at.events + 1, newest, min(at.length + 1, past.limit), complete)


def _predict(past: Past, at: Counters, memories: Memories, tuner: Tuner, query: Floats) -> Answer:
    by_expert, unusable = _consult(past, at, memories, query)[0], np.empty(len(query), np.bool_)
    blended, sharpness = blend(by_expert, tuner.trust), tuner.calibration[SHARPNESS]
    if not _mark_unusable(past, at, query, unusable):
        blended, sharpness = _without_features(past, at, memories, tuner, by_expert)
    return best_first(blended), blended, sharpness, unusable


def _test_then_train(
    past: Past, at: Counters, memories: Memories, tuner: Tuner, stretch: Stretch, to_add: int
) -> tuple[Results, Counters]:
    """Only the first `to_add` examples are added to the window."""
    count, bounds, labels = len(stretch.late_errors), stretch.bounds, len(past.last_seen)
    features = np.frombuffer(stretch.features, np.float64).reshape(count, len(past.features))
    slots, votes = np.frombuffer(stretch.slots, np.int64), np.frombuffer(stretch.votes, np.int16)
    orders, scores = np.empty((count, labels), np.int64), np.empty((count, labels))
    chances, errors = np.empty((count, labels - 1)), np.empty((count, 2))
    wrong, unusable = np.empty(count, np.int64), np.empty(features.shape, np.bool_)
    for i in range(count):
        own_slots, own_votes = slots[bounds[i] : bounds[i + 1]], votes[bounds[i] : bounds[i + 1]]
        by_expert, terms, nearby, guess = _consult(past, at, memories, features[i])
        blended, sharpness = blend(by_expert, tuner.trust), tuner.calibration[SHARPNESS]
        has_features = _mark_unusable(past, at, features[i], unusable[i])
        if not has_features:
            blended, sharpness = _without_features(past, at, memories, tuner, by_expert)
        order = best_first(blended)
        for place in range(labels):
            orders[i, place], scores[i, place] = order[place], _rounded(blended[order[place]])
        for place in range(labels - 1):
            gap = blended[order[place]] - blended[order[place + 1]]
            chances[i, place] = _rounded(chance(gap, labels, sharpness))

        wrong[i] = judge(by_expert, order, tuner, own_slots, own_votes, stretch.late_errors[i])
        for kind in range(2):
            errors[i, kind] = tuner.tallies[kind, 2] if tuner.tallies[kind, 1] else np.nan
        given, listed = _by_slot(own_slots, own_votes, labels)
        if has_features:
            calibrate(tuner.calibration, order, blended, given, listed)
        if past.weighs:
            if len(guess.chances):
                logistic.learn(past.logistic, guess, given, listed)
            relevance.learn(past.relevance, nearby, terms, past.frame[1], given, listed)
        if i < to_add:
            at = _add(past, at, features[i], own_slots, own_votes, memories.steps)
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
    predict: Callable[[Past, Counters, Memories, Tuner, Floats], Answer]
    test_then_train: Callable[
        [Past, Counters, Memories, Tuner, Stretch, int], tuple[Results, Counters]
    ]
    add: Callable[[Past, Counters, Buffer, Buffer, Buffer, Floats], Counters]


@cache
def compiled() -> Steps:
    """They check no types: every array must be C-contiguous, and of the type given here."""
    vector, matrix, integers = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
    window = matrix, vector.astype(bool), matrix, matrix.astype(np.float32), matrix.astype(np.int16)
    fitted = Relevance.blank(0, 0), Logistic.blank(0, 0, False)
    state = Past(0, *window, matrix, integers, True, *fitted), Counters(0, 0, 0, 0)
    memories = Memories(0, matrix.astype(np.int32), matrix, matrix, matrix)
    experts, stretch = (memories, Tuner(vector, matrix, vector)), Stretch.empty()
    return Steps(
        entry_point(_predict, *state, *experts, vector, allocates=True),
        entry_point(_test_then_train, *state, *experts, stretch, 0, allocates=True),
        entry_point(_add, *state, stretch.features, stretch.slots, stretch.votes, matrix),
    )
