"""The `interval-em` method: Eq. 4-7 of the paper, iterated from the precise fit.

Every step is monotone in the boxes and the precise fit is a fixed point, so the boxes only grow.
Until they settle they are too narrow, and nothing is asserted from them.

Strengths are in the units that make the precise fit's sum to 1, which fixes the prior rate b.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from rankdrift.models.arrays import Flags, Floats
from rankdrift.models.compiling import long_kernel
from rankdrift.models.mixture.box_bounds import log_probability_bounds
from rankdrift.models.mixture.em import PreciseMixture
from rankdrift.models.mixture.information import Mode, find_mode
from rankdrift.models.mixture.priors import PseudoCounts
from rankdrift.models.mixture.region import Region, vacuous_region
from rankdrift.models.mixture.table import BallotTable, TableRows

Dominance = Literal["interval", "endpoints"]

_ITERATIONS = 5000
# The growth still to come, as a share of the width. No absolute test: a tiny box would pass it.
_TOLERANCE = 1e-4
# Memberships whose intervals are this wide on average say nothing.
_VACUOUS_WIDTH = 0.95
_FEWEST_BALLOTS = 10


def interval_region(
    table: BallotTable, mode: Mode, prior: PseudoCounts, dominance: Dominance
) -> Region:
    region = _iterate(table, mode, prior, dominance)
    if table.ballots >= _FEWEST_BALLOTS or region.note:
        return region
    # These bounds hold no sampling error, so even a single ballot would order some pairs.
    note = f"No preference is asserted from fewer than {_FEWEST_BALLOTS} ballots."
    return replace(region, preferred=np.zeros_like(region.preferred), note=note)


def _iterate(table: BallotTable, mode: Mode, prior: PseudoCounts, dominance: Dominance) -> Region:
    point = mode.point
    if not mode.converged:
        note = "The fit did not converge, so no preference is asserted."
        return vacuous_region(point, False, note)
    if len(point.weights) == 1:
        return _one_camp(table, point, prior, dominance)
    weights, strengths = np.array([point.weights] * 2), np.array([point.strengths] * 2)
    if np.array_equal(prior.wins_lower, prior.wins_upper) and np.allclose(
        prior.members_lower, prior.members_upper, rtol=0, atol=1e-12
    ):
        return _settled(weights, strengths, dominance)  # Iterating would only amplify rounding.

    width, growth = np.zeros(point.logs.shape), math.nan
    for _ in range(_ITERATIONS):
        shares = membership_bounds(table, weights, strengths)
        weights, strengths = maximise(table, prior, shares, strengths)
        mean_width = np.average(shares[1] - shares[0], axis=0, weights=table.weights).min()
        if mean_width > _VACUOUS_WIDTH and not _dominates(strengths, "interval").any():
            note = (
                "The intervals grew until they said nothing, as they do once the ballots outweigh "
                "the prior. Use the robust method, or a stronger prior."
            )
            return vacuous_region(point, False, note)
        # Weights may reach 0, so their width is not taken in logs.
        wider = np.column_stack([np.log(strengths[1] / strengths[0]), weights[1] - weights[0]])
        earlier, growth, width = growth, np.abs(wider - width).max(), wider
        if growth < earlier and growth / (1 - growth / earlier) < _TOLERANCE * width.max():
            return _settled(weights, strengths, dominance)
    note = f"The intervals still grew after {_ITERATIONS:,} steps, so no preference is asserted."
    return vacuous_region(point, False, note)


def membership_bounds(table: BallotTable, weights: Floats, strengths: Floats) -> Floats:
    """Eq. 4 and 5, by bound, row and camp."""
    boxes = zip(*strengths, strict=True)
    joint = np.stack([log_probability_bounds(table, *box) for box in boxes], axis=2)
    joint += np.log(np.maximum(weights, 1e-300))[:, None, :]
    shares = np.ones_like(joint)
    for camp in range(joint.shape[2]):
        rivals = np.logaddexp.reduce(np.delete(joint[::-1], camp, axis=2), axis=2)
        shares[:, :, camp] = np.exp(-np.logaddexp(0, rivals - joint[:, :, camp]))
    return shares


def maximise(
    table: BallotTable, prior: PseudoCounts, shares: Floats, strengths: Floats
) -> tuple[Floats, Floats]:
    """Eq. 6 and 7: the bounds of the next weights and strengths."""
    counts = shares * table.weights[:, None]
    members = np.array([prior.members_lower, prior.members_upper]) + counts.sum(axis=1)
    weights = np.minimum(members / (table.weights.sum() + prior.members.sum()), 1)
    following = strengths.copy()
    for camp, rate in enumerate(prior.rates[:, 0]):
        few, many = np.ascontiguousarray(counts[:, :, camp])
        # The update rises with the prior's wins and with every current strength.
        sides = (prior.wins_lower, many, few), (prior.wins_upper, few, many)
        for side, (wins, if_below, if_above) in enumerate(sides):
            ratio = _Ratio(wins[camp], rate, if_below=if_below, if_above=if_above)
            _extreme_ratios(table.rows, strengths[side, camp], ratio, following[side, camp])
    return weights, following


def _one_camp(
    table: BallotTable, point: PreciseMixture, prior: PseudoCounts, dominance: Dominance
) -> Region:
    """With memberships certain, each bound tends to the precise fit under that end of the box."""
    strengths = np.empty((2, *point.strengths.shape))
    for side, wins in enumerate((prior.wins_lower, prior.wins_upper)):
        mode = find_mode(table, replace(prior, wins=wins), point)
        if not mode.converged:
            return vacuous_region(point, False, "A bound did not converge, so nothing is asserted.")
        strengths[side] = mode.point.strengths * wins.sum() / prior.wins.sum()
    return _settled(np.ones((2, 1)), strengths, dominance)


def _settled(weights: Floats, strengths: Floats, dominance: Dominance) -> Region:
    preferred = _dominates(strengths, dominance)
    membership = partial(_row_membership, weights, strengths)
    return Region(weights, np.minimum(strengths, 1), preferred, membership, converged=True)


def _row_membership(weights: Floats, strengths: Floats, row: BallotTable) -> Floats:
    return membership_bounds(row, weights, strengths)[:, 0]


def _dominates(strengths: Floats, dominance: Dominance) -> Flags:
    first, second = strengths[:, :, :, None], strengths[:, :, None, :] * (1 + 1e-6)
    ahead = first[0] > second[1] if dominance == "interval" else (first > second).all(axis=0)
    return np.asarray(ahead)


class _Ratio(NamedTuple):
    """An item's next strength: (prior_wins + Σ z·won) / (rate + Σ z·exposure), summed over rows.

    A row's membership z is `if_above` where its own ratio is above the whole, else `if_below`.
    """

    prior_wins: Floats
    rate: float
    if_below: Floats
    if_above: Floats


@long_kernel
def _extreme_ratios(rows: TableRows, strengths: Floats, terms: _Ratio, ratios: Floats) -> None:
    """Move every item's ratio to its extreme, by Dinkelbach's iteration."""
    orderings, _, starts, ends = rows
    prior_wins, rate, if_below, if_above = terms
    items = len(strengths)
    inverses, wins, exposure = np.empty(items), np.empty(items), np.empty(items)
    for _ in range(100):
        for item in range(items):
            wins[item], exposure[item] = prior_wins[item], rate
        for row in range(len(starts)):
            start, last = starts[row], ends[row] - 1
            in_play, passed = strengths[orderings[last]], 0.0
            inverses[last - start] = 0.0
            for entry in range(last - 1, start - 1, -1):
                in_play += strengths[orderings[entry]]
                inverses[entry - start] = 1 / in_play
            for entry in range(start, last + 1):
                item, won = orderings[entry], entry < last
                passed += inverses[entry - start]
                share = if_above[row] if won > ratios[item] * passed else if_below[row]
                wins[item] += share * won
                exposure[item] += share * passed
        moved = False
        for item in range(items):
            ratio = wins[item] / exposure[item]
            moved |= abs(ratio - ratios[item]) > 1e-13 * ratio
            ratios[item] = ratio
        if not moved:
            return
