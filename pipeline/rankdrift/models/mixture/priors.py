"""The set of priors: boxes on the Dirichlet's α and on each Gamma's shape a."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.mixture.errors import MixtureError

Box = tuple[float, float]
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Prior:
    """A set of priors. A box is (lower, upper).

    `shape` bounds every strength's Gamma shape a. `item_shapes` overrides it, with one mapping
    from item to box for each camp. `alpha` holds one box for each camp's expected weight α, and
    `concentration` is the Dirichlet's s. By default s = 1.5·camps + 2 and α is at least 1.5/s.

    >>> Prior(alpha=[(0.5, 0.7), (0.3, 0.5)], concentration=5).components
    2
    """

    shape: Box = (1.1, 2.0)
    item_shapes: Sequence[Mapping[str, Box]] = ()
    alpha: Sequence[Box] = ()
    concentration: float | None = None

    def __post_init__(self) -> None:
        shapes = [self.shape, *(box for camp in self.item_shapes for box in camp.values())]
        for lower, upper in shapes:
            if not 1 < lower <= upper <= 1e9:
                raise MixtureError(
                    f"a prior shape needs 1 < lower ≤ upper ≤ 1e9, not ({lower:g}, {upper:g})"
                )
        if self.concentration is not None and not 1 <= self.concentration < math.inf:
            raise MixtureError("the prior concentration must be finite and at least 1")
        if self.alpha and self.item_shapes and len(self.alpha) != len(self.item_shapes):
            raise MixtureError("the prior's alpha and item shapes differ in their number of camps")
        if self.alpha:
            self.weight_boxes(len(self.alpha))

    @property
    def components(self) -> int | None:
        """The number of camps, if the boxes fix it."""
        return len(self.alpha) or len(self.item_shapes) or None

    def weight_boxes(self, components: int) -> tuple[Floats, Floats, float]:
        """The limits of s·α - 1, and what these must sum to."""
        s = 1.5 * components + 2 if self.concentration is None else self.concentration
        default = [(min(1.5 / s, 1 / components), 1.0)] * components
        lower, upper = np.array(self.alpha or default, np.float64).T
        if not np.all((lower <= upper) & (upper <= 1)):
            raise MixtureError("a box on alpha needs lower ≤ upper ≤ 1")
        if lower.sum() > 1 + _ROUNDING or upper.sum() < 1 - _ROUNDING:
            raise MixtureError("the boxes on alpha hold no weights that sum to 1")
        if s * lower.min() < 1 - _ROUNDING:
            raise MixtureError(
                f"concentration × alpha must be at least 1, or a weight can turn negative: "
                f"raise the concentration from {s:g}, or alpha from {lower.min():g}"
            )
        # Each α is also bounded by what the others leave.
        lower, upper = (
            np.maximum(lower, 1 - (upper.sum() - upper)),
            np.minimum(upper, 1 - (lower.sum() - lower)),
        )
        least = np.maximum(s * lower - 1, 0)
        return least, np.maximum(s * upper - 1, least), max(s - components, 0)

    def pseudo_counts(self, components: int, items: Sequence[str]) -> "PseudoCounts":
        shapes = np.tile(np.array(self.shape, np.float64), (components, len(items), 1))
        for camp, boxes in enumerate(self.item_shapes):
            by_id = {str(item): box for item, box in boxes.items()}
            shapes[camp] = [by_id.get(item, self.shape) for item in items]
        least, most, total = self.weight_boxes(components)
        room = (most - least).sum()
        members = least + (most - least) * ((total - least.sum()) / room if room > 0 else 0)
        members = np.clip(members, least, most)
        wins = shapes - 1
        return PseudoCounts(wins.mean(axis=2), wins[..., 0], wins[..., 1], members, least, most)


@dataclass(frozen=True)
class PseudoCounts:
    """The priors as imagined data, at the set's centre and its limits.

    `wins` is a - 1, by camp and item. `members` is s·α - 1, by camp.
    """

    wins: Floats
    wins_lower: Floats
    wins_upper: Floats
    members: Floats
    members_lower: Floats
    members_upper: Floats

    @cached_property
    def rates(self) -> Floats:
        """Each camp's Gamma rate b, as a column. It makes the prior's strengths sum to 1."""
        return np.asarray(self.wins.sum(axis=1, keepdims=True))

    def largest_rise(self, slopes: Floats) -> Floats:
        """For each row, the most that `slopes @ members` can rise from the centre."""
        order = np.argsort(-slopes, axis=1)
        room = (self.members_upper - self.members_lower)[order]
        spare = (self.members - self.members_lower).sum()
        given = np.clip(spare - (np.cumsum(room, axis=1) - room), 0, room)
        gain = (np.take_along_axis(slopes, order, axis=1) * given).sum(axis=1)
        rise: Floats = gain + slopes @ (self.members_lower - self.members)
        return rise
