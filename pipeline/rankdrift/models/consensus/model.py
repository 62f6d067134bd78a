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
from rankdrift.models._compile import method
from rankdrift.models.consensus.ledger import Ballot, Ledger
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Records

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]


class Handover(NamedTuple):
    """What one model tells another that takes its place.

    `strengths` are the live items' log-strengths. `linked` says that ballots have compared them
    all. `tuner` is the old model's.
    """

    strengths: Floats
    linked: bool
    tuner: Records


class Model(Protocol):
    """A named tuple of record arrays, which hold all that the model has learned.

    The first has one record. The others have a row for each item, where zeros mean a new item.
    Methods marked `method` are compiled into the driver, and allocate nothing.
    """

    def __init__(self, *arrays: Records) -> None: ...

    def __iter__(self) -> Iterator[Records]: ...

    @classmethod
    def empty(cls, forgetting: Forgetting) -> Self:
        """With no rows."""

    @property
    def work(self) -> np.dtype[Any]:
        """The scratch record that it needs for each place of a ballot."""

    @method
    def score(self, ledger: Ledger, row: int) -> float:
        """Higher is better."""

    @method
    def predict(self, ledger: Ledger, ballot: Ballot) -> None:
        """Write each place's score to its `predicted`. `learn` follows, with the same `work`."""

    @method
    def learn(self, ledger: Ledger, ballot: Ballot) -> None: ...

    @method
    def confidence(self, ledger: Ledger, higher: int, lower: int) -> float:
        """The probability that the item with the higher score is truly the better."""

    @method
    def memory(self, ledger: Ledger) -> tuple[float, float]:
        """The number of equally weighted ballots that the memory is worth, and its ρ."""

    def hand_over(self, ledger: Ledger, scores: Floats) -> Handover: ...

    @classmethod
    def take_over(cls, ledger: Ledger, handover: Handover) -> Self: ...

    def forgetting_as(self, forgetting: Forgetting) -> Self:
        """The memory as it stands, to decay in this way from here on."""

    def keeping(self, rows: Rows) -> Self:
        """With these rows alone."""


def model_named(name: ModelName) -> type[Model]:
    model: type[Model] = import_module(f"{__package__}.{name}").MODEL
    return model
