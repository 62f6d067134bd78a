"""A fitted mixture, by item id."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from rankdrift.models.mixture.ballots import BallotLog
from rankdrift.models.mixture.em import Point, log_joint, softmax
from rankdrift.models.mixture.errors import MixtureError
from rankdrift.models.mixture.region import Region
from rankdrift.models.mixture.table import Flags, Floats, Table, tabulate
from rankdrift.models.rankings import Ranking

Method = Literal["robust", "interval-em"]
Unranked = Literal["unknown", "below"]


class Bounds(NamedTuple):
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Camp:
    """One component. `preferred` is the transitive reduction of its asserted partial order."""

    id: int
    weight: Bounds
    strengths: dict[str, Bounds]
    preferred: list[tuple[str, str]]

    @property
    def ranking(self) -> list[str]:
        """The items by estimated strength, best first. Equals are ordered by id."""
        return sorted(self.strengths, key=lambda item: (-self.strengths[item].estimate, item))

    def asserted(self) -> set[tuple[str, str]]:
        """Every (a, b) for which the camp is asserted to put a before b."""
        below: dict[str, set[str]] = {item: set() for item in self.strengths}
        for first, second in self.preferred:
            below[first].add(second)
        for middle, lower in below.items():
            for followers in below.values():
                if middle in followers:
                    followers |= lower
        return {(first, second) for first, followers in below.items() for second in followers}


@dataclass(frozen=True)
class MixtureFit:
    """The camps in `rankings` ballots, heaviest first. A `vacuous` fit asserts no preference."""

    components: list[Camp]
    items: list[str]
    rankings: int
    method: Method
    converged: bool
    vacuous: bool
    log_likelihood: float
    held_out_log_likelihood: float | None
    notes: list[str]
    _ids: list[int] = field(repr=False, compare=False)
    _point: Point = field(repr=False, compare=False)
    _region: Region = field(repr=False, compare=False)

    @property
    def abstained(self) -> float:
        """The share of pairs, over all camps, whose order is not asserted."""
        return abstained_share(self.components)

    def membership(self, ranking: Ranking, unranked: Unranked = "unknown") -> dict[int, Bounds]:
        """By camp id, the probability that this ranking came from that camp.

        Items that the fit does not hold are struck out.
        """
        log = BallotLog()
        log.extend([ranking], is_top_k(unranked))
        row = tabulate(log.freeze(), self.items)
        if not row.ballots:
            shares = as_bounds(self._point.weights, self._region.weights)
        else:
            check_supported(row, self.method)
            estimates = softmax(log_joint(row, self._point)[0])
            shares = as_bounds(estimates, self._region.membership(row))
        return {camp.id: shares[self._ids.index(camp.id)] for camp in self.components}


def abstained_share(camps: Sequence[Camp]) -> float:
    pairs = sum(len(camp.strengths) * (len(camp.strengths) - 1) // 2 for camp in camps)
    return 1 - sum(len(camp.asserted()) for camp in camps) / max(pairs, 1)


def is_top_k(unranked: str) -> bool:
    if unranked not in ("unknown", "below"):
        raise MixtureError(f"unranked must be 'unknown' or 'below', not {unranked!r}")
    return unranked == "below"


def check_supported(table: Table, method: Method) -> None:
    if method == "interval-em" and (table.sizes[: table.ends.max()] > 1).any():
        raise MixtureError(
            "interval-em cannot take top-k lists or ties, for which its bounds are not exact: "
            "use the robust method"
        )


def as_bounds(estimates: Floats, bounds: Floats) -> list[Bounds]:
    # Rounding can leave an estimate just outside a bound that it should equal.
    columns = estimates, np.minimum(bounds[0], estimates), np.maximum(bounds[1], estimates)
    return [Bounds(*row) for row in np.column_stack(columns).tolist()]


def describe_camp(
    camp_id: int, camp: int, items: list[str], point: Point, region: Region, preferred: Flags
) -> Camp:
    strengths = as_bounds(point.strengths[camp], region.strengths[:, camp])
    order = np.argsort(-point.strengths[camp], kind="stable")
    direct = (preferred & ~(preferred @ preferred))[np.ix_(order, order)]
    return Camp(
        camp_id,
        as_bounds(point.weights, region.weights)[camp],
        {items[item]: strengths[item] for item in order},
        [(items[first], items[second]) for first, second in order[np.argwhere(direct)]],
    )
