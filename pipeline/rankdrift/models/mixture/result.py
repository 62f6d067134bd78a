"""A fitted mixture, by item id."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from rankdrift.messages.event_list import EventList
from rankdrift.messages.inputs import Unranked
from rankdrift.models.arrays import Floats
from rankdrift.models.mixture.ballots import Ballots
from rankdrift.models.mixture.em import PreciseMixture, log_joint, softmax
from rankdrift.models.mixture.errors import MixtureError
from rankdrift.models.mixture.given import Rankings, Voters, check_order, corrects, counted, packed
from rankdrift.models.mixture.people import Assignment, Completion, camp_shares, plausible
from rankdrift.models.mixture.region import Region
from rankdrift.models.mixture.search import Gain
from rankdrift.models.mixture.table import BallotTable, tabulate
from rankdrift.models.rankings import Ranking, flatten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_CAMP = Assignment(None, None)

Method = Literal["robust", "interval-em"]


class Bounds(NamedTuple):
    """An estimate, with the interval that the fit allows it."""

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

    def __repr__(self) -> str:
        ranking = self.ranking
        order = " > ".join(ranking[:5] + ["..."] * (len(ranking) > 5))
        return f"<Camp {self.id}: {self.weight.estimate:.0%}, {order}>"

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
    """The camps in `rankings` ballots, heaviest first. A `vacuous` fit asserts no preference.

    `voters` is their number, if ballots were grouped by voter. `evidence` is for the number of
    camps, where that was chosen.
    """

    components: list[Camp]
    items: list[str]
    rankings: int
    method: Method
    converged: bool
    vacuous: bool
    log_likelihood: float
    held_out_log_likelihood: float | None
    notes: list[str]
    voters: int | None
    evidence: list[Gain]
    _names: frozenset[str] = field(repr=False, compare=False)
    _ids: list[int] = field(repr=False, compare=False)
    _point: PreciseMixture = field(repr=False, compare=False)
    _region: Region = field(repr=False, compare=False)
    _read: Callable[[Any], Any] | None = field(default=None, repr=False, compare=False)

    def __repr__(self) -> str:
        title = f"<MixtureFit of {self.rankings:,} rankings"
        return "\n  ".join([title, *map(repr, self.components), *self.notes]) + ">"

    @property
    def abstained(self) -> float:
        """The share of pairs, over all camps, whose order is not asserted."""
        return abstained_share(self.components)

    def records(self) -> list[dict[str, object]]:
        """A row for each camp and item, as `pandas.DataFrame` takes them."""
        names = "strength", "lower", "upper"
        return [
            {"camp": camp.id, "weight": camp.weight.estimate, "rank": rank, "item": item}
            | dict(zip(names, camp.strengths[item], strict=True))
            for camp in self.components
            for rank, item in enumerate(camp.ranking, 1)
        ]

    def plot(self) -> "Figure":
        """A matplotlib figure of each camp's strengths and sure preferences."""
        from rankdrift.display.camps import DrawnFit, camps_figure

        title = f"The camps in {self.rankings:,} ballots"
        return camps_figure([DrawnFit(title, self.components, bool(self.voters))])

    def _repr_html_(self) -> str:
        from rankdrift.display.html import camps_html

        return camps_html(self.components, self.notes, by_voter=bool(self.voters))

    def membership(self, ranking: Ranking, unranked: Unranked = "unknown") -> dict[int, Bounds]:
        """By camp id, the probability that this ranking came from that camp.

        Items that the fit does not hold are struck out, with a warning if no ballot had them.
        """
        flatten(ranking)
        ballots = packed([ranking], unranked)[0]
        self._warn_of_unknown_items(ballots)
        row = tabulate(ballots, self.items)
        estimates, bounds = self._point.weights, self._region.weights
        if row.ballots:
            check_supported(row, self.method)
            estimates = softmax(log_joint(row, self._point)[0])
            if self._region.membership:
                bounds = self._region.membership(row)
        shares = _as_bounds(estimates, bounds)
        return {camp.id: shares[self._ids.index(camp.id)] for camp in self.components}

    def assign(
        self,
        rankings: Rankings,
        unranked: Unranked | Sequence[Unranked] = "unknown",
        *,
        voters: Voters | None = None,
        warn: bool = True,
    ) -> list[Assignment]:
        """Each ranking's likeliest camp. With `voters`, a voter's rankings all get the same.

        What `read_events` gives has one result for each row of its table, in the table's order.
        So has a DataFrame, if the fit came from `read_events`, whose flags it is then read under.
        A blank row gets no camp, and nor does a ballot that was retracted or replaced.
        """
        if self._read and hasattr(rankings, "columns"):
            rankings = self._read(rankings)
        if isinstance(rankings, EventList):
            check_order(rankings, unranked, voters)
            kept = counted(rankings) if corrects(rankings) else rankings
            plain = [{**ballot, "replaces": None} for ballot in kept]
            results = self.assign(plain, unranked, voters=voters, warn=warn) if plain else []
            return rankings.by_row(zip(kept, results, strict=True), _NO_CAMP)
        ballots = packed(rankings, unranked, voters)[0]
        if warn:
            self._warn_of_unknown_items(ballots)
        shares = camp_shares(ballots, self.items, self._point)
        camps = np.array(self._ids)[shares.argmax(axis=1)].tolist()
        return [*map(Assignment, camps, shares.max(axis=1).tolist())]

    def complete(self, first_choices: Ranking, threshold: float = 0.9) -> Completion:
        """Predict the rest of a ranking from its start.

        A preference is asserted only if the camps that assert it surely hold `threshold` of the
        probability.
        """
        if not 0.5 <= threshold <= 1:
            raise MixtureError(f"threshold must be from 0.5 to 1, not {threshold!r}")
        if len(first_choices):
            chosen, shares = set(flatten(first_choices)[0]), self.membership(first_choices, "below")
        else:
            chosen, shares = set(), {camp.id: camp.weight for camp in self.components}
        left = [place for place, item in enumerate(self.items) if item not in chosen]
        estimates = np.array([shares[camp].estimate for camp in self._ids])
        strengths = self._point.strengths[:, left]
        chances = (estimates @ (strengths / strengths.sum(axis=1, keepdims=True))).tolist()
        likeliest = sorted(zip(chances, left, strict=True), key=lambda pair: -pair[0])
        next_choice = {self.items[place]: chance for chance, place in likeliest}
        camps = plausible({camp: share.upper for camp, share in shares.items()}, threshold)
        orders = [camp.asserted() for camp in self.components if camp.id in camps]
        pairs = permutations(next_choice, 2)
        preferred = [pair for pair in pairs if all(pair in order for order in orders)]
        return Completion(list(next_choice), next_choice, preferred)

    def _warn_of_unknown_items(self, ballots: Ballots) -> None:
        if unknown := sorted(set(ballots.names) - self._names):
            some = ", ".join(map(repr, unknown[:5]))
            warnings.warn(f"the fit knows nothing of {some}, which it leaves out", stacklevel=3)


def abstained_share(camps: Sequence[Camp]) -> float:
    pairs = sum(len(camp.strengths) * (len(camp.strengths) - 1) // 2 for camp in camps)
    return 1 - sum(len(camp.asserted()) for camp in camps) / max(pairs, 1)


def check_supported(table: BallotTable, method: Method) -> None:
    if method == "interval-em" and (table.rows.sizes[: table.rows.ends.max()] > 1).any():
        raise MixtureError(
            "interval-em cannot take top-k lists or ties, for which its bounds are not exact: "
            "use the robust method"
        )


def _as_bounds(estimates: Floats, bounds: Floats) -> list[Bounds]:
    # Rounding can leave an estimate just outside a bound that it should equal.
    columns = estimates, np.minimum(bounds[0], estimates), np.maximum(bounds[1], estimates)
    return [Bounds(*row) for row in np.column_stack(columns).tolist()]


def describe_camp(
    camp: int, camp_id: int, items: list[str], point: PreciseMixture, region: Region
) -> Camp:
    preferred = region.preferred[camp]
    strengths = _as_bounds(point.strengths[camp], region.strengths[:, camp])
    order = np.argsort(-point.strengths[camp], kind="stable")
    direct = (preferred & ~(preferred @ preferred))[np.ix_(order, order)]
    return Camp(
        camp_id,
        _as_bounds(point.weights, region.weights)[camp],
        {items[item]: strengths[item] for item in order},
        [(items[first], items[second]) for first, second in order[np.argwhere(direct)]],
    )
