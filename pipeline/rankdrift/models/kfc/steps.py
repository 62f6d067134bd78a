"""KFC's compiled steps: predict, test and train, and the state that they work on."""

from array import array
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rankdrift.models._compile import entry_point, kernel, routine
from rankdrift.models.kfc.arrays import Buffer, Floats, Integers, Singles, Votes
from rankdrift.models.kfc.neighbours import nearest_first, scaled, squared_distances
from rankdrift.models.kfc.tuning import Tuner, blend, judge
from rankdrift.models.kfc.voting import Memories, add_overall, expert_scores


class Past(NamedTuple):
    """The arrays of `Evidence` and of its `Window`, which describe them."""

    limit: int
    frame: Floats
    features: Floats
    points: Singles
    votes: Votes
    overall: Floats
    last_seen: Integers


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


@kernel
def _scores(past: Past, at: Counters, memories: Memories, query: Floats) -> Floats:
    """Of equally near points the newest comes first."""
    order = nearest_first(squared_distances(query, past.frame, past.points, at.start, at.length))
    partial = at.complete < at.length
    return expert_scores(order, memories, past.votes[at.start :], partial, past.overall)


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


def _predict(past: Past, at: Counters, memories: Memories, tuner: Tuner, query: Floats) -> Integers:
    return blend(_scores(past, at, memories, query), tuner.trust)


def _test_then_train(
    past: Past, at: Counters, memories: Memories, tuner: Tuner, stretch: Stretch, to_add: int
) -> tuple[Integers, Integers, Floats, Counters]:
    """Each example's prediction, its distance, and the recent errors of KFC and of the constant
    ranking after it (NaN before any). Only the first `to_add` are added.
    """
    count, bounds = len(stretch.late_errors), stretch.bounds
    features = np.frombuffer(stretch.features, np.float64).reshape(count, len(past.features))
    slots, votes = np.frombuffer(stretch.slots, np.int64), np.frombuffer(stretch.votes, np.int16)
    predictions = np.empty((count, len(past.last_seen)), np.int64)
    distances, errors = np.empty(count, np.int64), np.empty((count, 2))
    for i in range(count):
        ranking = slice(bounds[i], bounds[i + 1])
        scores = _scores(past, at, memories, features[i])
        order, distances[i] = judge(
            scores, tuner, slots[ranking], votes[ranking], stretch.late_errors[i]
        )
        for place in range(len(order)):
            predictions[i, place] = order[place]
        for kind in range(2):
            errors[i, kind] = tuner.tallies[kind, 2] if tuner.tallies[kind, 1] else np.nan
        if i < to_add:
            at = _add(past, at, features[i], slots[ranking], votes[ranking], memories.steps)
    return predictions, distances, errors, at


class Steps(NamedTuple):
    predict: Callable[[Past, Counters, Memories, Tuner, Floats], Integers]
    test_then_train: Callable[
        [Past, Counters, Memories, Tuner, Stretch, int], tuple[Integers, Integers, Floats, Counters]
    ]
    add: Callable[[Past, Counters, Buffer, Buffer, Buffer, Floats], Counters]


@cache
def compiled() -> Steps:
    """They check no types: every array must be C-contiguous, and of the type given here."""
    vector, matrix, integers = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
    points, votes = matrix.astype(np.float32), matrix.astype(np.int16)
    state = Past(0, matrix, matrix, points, votes, matrix, integers), Counters(0, 0, 0, 0)
    experts = Memories(0, matrix.astype(np.int32), matrix, matrix, matrix), Tuner(vector, matrix)
    stretch = Stretch.empty()
    return Steps(
        entry_point(_predict, *state, *experts, vector, allocates=True),
        entry_point(_test_then_train, *state, *experts, stretch, 0, allocates=True),
        entry_point(_add, *state, stretch.features, stretch.slots, stretch.votes, matrix),
    )
