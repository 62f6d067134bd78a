"""The contract between the driver and a consensus model.

To add a model, write a module here whose `MODEL` meets it, and put the module's name in
`rankdrift.model_names`. The checks in tests/models/consensus/test_contract.py then run on it.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.model_names import ModelName
from rankdrift.models.compiling import method
from rankdrift.models.consensus.stats.records import CountedBallot, StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Records

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

SPARE_WORK = 32
"""The scratch records that a model gets beyond two for each place."""


class Strengths(NamedTuple):
    """What a model has learned of each live item, in a form from which another model can start.

    `information` is the precision that ballots gave each log-strength. `tuner` is the old model's.
    """

    strengths: Floats
    information: Floats
    tuner: Records


class Matchup(NamedTuple):
    """Two sides that meet once `elapsed` half-lives or so many `gaps` have passed.

    The first side is the first `first_seats` of `rows`, in which NO_ROW is an item yet unseen. It
    has so much more of each of the stream's covariates, and `bonus` adds to its score.
    """

    rows: Rows
    first_seats: int = 1
    differences: Floats = np.zeros(0)
    bonus: float = 0.0
    elapsed: float = 0.0
    gaps: float = 0.0


class Model(Protocol):
    """A named tuple of record arrays, which hold all that the model has learned.

    The first has one record. The second has a row for each item, where zeros mean a new item.
    Methods marked `method` are compiled into the driver, and allocate nothing.
    """

    @property
    def _fields(self) -> tuple[str, ...]: ...

    def __init__(self, *arrays: Records) -> None: ...

    def __iter__(self) -> Iterator[Records]: ...

    @classmethod
    def blank(cls, forgetting: Forgetting, items: int) -> Self: ...

    @property
    def work(self) -> np.dtype[Any]:
        """The scratch record that it needs for each place of a ballot."""

    @property
    def relative(self) -> bool:
        """Whether only differences of scores matter. If not, scores start from 0."""

    @method
    def score(self, stats: StreamStats, row: int) -> float:
        """Higher is better."""

    @method
    def predict(self, stats: StreamStats, places: Records, work: Records) -> None:
        """Write each place's score to its `predicted`. `learn` follows, with the same `work`."""

    @method
    def learn(self, stats: StreamStats, ballot: CountedBallot) -> bool:
        """Learn a ballot, which `stats` has already counted. Returns whether a refit is due."""

    @method
    def standard_errors(self, stats: StreamStats, rows: Rows, ranked: int, errors: Floats) -> None:
        """Write the standard error of each one's score. The first so many are `ranked`."""

    @method
    def confidence(self, stats: StreamStats, higher: int, lower: int) -> float:
        """The probability that the item with the higher score is truly the better."""

    @method
    def forecast(self, stats: StreamStats, matchup: Matchup) -> float:
        """The probability that a ballot puts the first above the second, given no tie."""

    @method
    def memory(self, stats: StreamStats) -> tuple[float, float]:
        """The number of equally weighted ballots that the memory is worth, and its ρ."""

    def export_strengths(self, stats: StreamStats, scores: Floats) -> Strengths: ...

    @classmethod
    def from_strengths(
        cls, stats: StreamStats, exported: Strengths, forgetting: Forgetting
    ) -> Self: ...

    def forgetting_as(self, stats: StreamStats, scores: Floats, forgetting: Forgetting) -> Self:
        """The memory as it stands, to decay in this way from here on."""


def model_named(name: ModelName) -> type[Model]:
    model: type[Model] = import_module(f"{__package__}.{name}").MODEL
    return model
