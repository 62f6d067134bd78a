"""Direct calls into the kernels' machine code.

An ordinary call spends about a microsecond on recognising its record arrays. These check no
types, so they must be given the arrays of a `State` and no others.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rankdrift.models._compile import entry_point
from rankdrift.models.consensus import kernels
from rankdrift.models.consensus.results import ModelName
from rankdrift.models.consensus.state import State
from rankdrift.models.forgetting import Forgetting


class Calls(NamedTuple):
    learn: Callable[..., int]
    score: Callable[..., None]
    confide: Callable[..., None]
    describe: Callable[..., tuple[float, float, float]]


@cache
def calls_for(model: ModelName) -> Calls:
    """Compile a model's kernels, or load them from numba's cache."""
    learn, score, confide = {
        "fborda": (kernels.learn_fborda, kernels.score_fborda, kernels.confide_fborda),
        "pairwise": (kernels.learn_pairwise, kernels.score_pairwise, kernels.confide_pairwise),
    }[model]
    state, scores = State.empty(model, Forgetting(), alerts=True), np.empty(0)
    arrays = state.head, state.items, state.memory
    rows = np.empty(0, np.int64)
    ballot = rows, rows, rows, False, 1.0, 1.0, 0.0, False
    return Calls(
        entry_point(learn, *arrays, state.links, state.tests, scores, *ballot),
        entry_point(score, *arrays, scores),
        entry_point(confide, *arrays, state.links, rows, scores),
        entry_point(kernels.describe, state.head, state.experts),
    )
