"""The contract between the driver and a consensus model.

To add a model, write a module here whose `MODEL` meets it, and put the module's name in
`rankdrift.model_names`. The checks in tests/models/consensus/test_contract.py then run on it.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.model_names import ModelName
from rankdrift.models.compiling import method
from rankdrift.models.consensus.stats.records import CountedBallot, StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Records

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

SPARE_WORK = 8
"""The scratch records that a model gets beyond one for each place."""


class Strengths(NamedTuple):
    """What a model has learned of each live item, in a form from which another model can start.

    `information` is the precision that ballots gave each log-strength. Items with equal
    `components` are linked by a chain of ballots. `tuner` is the old model's.
    """

    strengths: Floats
    information: Floats
    components: Rows
    tuner: Records


class Matchup(NamedTuple):
    """Two rows, or NO_ROW for an item yet unseen, meeting once `elapsed` or `gaps` have passed.

    `side` is 1 if the first is at home and -1 if the second is. `bonus` adds to the first's score.
    """

    first: int
    second: int
    side: float = 0.0
    bonus: float = 0.0
    elapsed: float = 0.0
    gaps: float = 0.0


class Model(Protocol):
    """A named tuple of record arrays, which hold all that the model has learned.

    The first has one record. The others have a row for each item, where zeros mean a new item.
    Methods marked `method` are compiled into the driver, and allocate nothing.
    """

    _fields: ClassVar[tuple[str, ...]]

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
    def learn(self, stats: StreamStats, ballot: CountedBallot) -> None:
        """Learn a ballot, which `stats` has already counted."""

    @method
    def standard_errors(self, stats: StreamStats, rows: Rows, errors: Floats) -> None:
        """Write the standard error of the score of each active item."""

    @method
    def confidence(self, stats: StreamStats, higher: int, lower: int) -> float:
        """The probability that the item with the higher score is truly the better."""

    @method
    def forecast(self, stats: StreamStats, matchup: Matchup) -> float:
        """The probability that a ballot puts the first above the second, given no tie."""

    @method
    def memory(self, stats: StreamStats) -> tuple[float, float]:
        """The number of equally weighted ballots that the memory is worth, and its ρ."""

    def shift(self, row: int, move: float, variance: float) -> None:
        """Correct an item's log-strength, which a drift test has found to be off by `move`."""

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
