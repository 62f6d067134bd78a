"""What is shown of a result. The models' `Summary` and `Camp` meet these protocols."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

Estimate = tuple[float, float, float]
"""An estimate, its lower bound and its upper bound."""


class ShownBoard(Protocol):
    groups: int
    provisional: int
    inactive: int

    @property
    def provisional_items(self) -> Sequence[tuple[Any, ...]]: ...

    @property
    def effects(self) -> Sequence[tuple[str, float, float, float]]: ...

    def records(self) -> list[dict[str, Any]]: ...


class ShownCamp(Protocol):
    @property
    def id(self) -> int: ...

    @property
    def weight(self) -> Estimate: ...

    @property
    def strengths(self) -> Mapping[str, Estimate]: ...

    @property
    def preferred(self) -> list[tuple[str, str]]: ...

    @property
    def ranking(self) -> list[str]: ...

    def asserted(self) -> set[tuple[str, str]]: ...
