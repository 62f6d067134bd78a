"""MAP-EM for a Plackett-Luce mixture (Eq. 3 of the paper), with Anderson acceleration.

The order inside a tie counts as unknown. Its probability follows Efron's approximation: a tie of
d takes d stages, and with r of them to go, r/d of the tie's strength is still in play.
"""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Floats, Integers
from rankdrift.models.compiling import long_kernel
from rankdrift.models.mixture.priors import PseudoCounts
from rankdrift.models.mixture.table import BallotTable, TableRows

# The inverse square of a strength, and its product with _TINY, must both fit in a float.
_LOG_FLOOR = math.log(1e-140)
_TINY = 1e-150
_MEMORY = 5  # the earlier steps that Anderson acceleration mixes


class PreciseMixture(NamedTuple):
    """One precise mixture. The weights sum to 1, and so does each camp's row of strengths."""

    weights: Floats
    strengths: Floats

    @classmethod
    def from_logs(cls, logs: Floats) -> "PreciseMixture":
        """The inverse of `logs`, for values on any scale."""
        return cls(softmax(logs[:, -1]), softmax(logs[:, :-1]))

    @property
    def logs(self) -> Floats:
        """A row for each camp: its log strengths, then its log weight."""
        return np.log(np.concatenate((self.strengths, self.weights[:, None]), axis=1))

    def take(self, camps: Integers) -> "PreciseMixture":
        return PreciseMixture.from_logs(self.logs[camps])


class Expectation(NamedTuple):
    """The E-step: each unit's log-likelihood, and weighted sums by camp, or by camp and item.

    An item's `exposure` sums 1 / (the strength in play) over the stages that it took part in.
    """

    log_likelihoods: Floats
    members: Floats
    wins: Floats
    exposure: Floats


def expect(table: BallotTable, point: PreciseMixture) -> Expectation:
    if table.firsts is not None:
        return _expect_voters(table, point)
    camps = len(point.weights)
    wins, exposure = np.zeros(point.strengths.shape), np.zeros(point.strengths.shape)
    sums = Expectation(np.empty(len(table.weights)), np.zeros(camps), wins, exposure)
    likelihoods = _expect(table.rows, table.weights, point, sums)
    np.add(sums.log_likelihoods, np.log(likelihoods), out=sums.log_likelihoods)
    return sums


def _expect_voters(table: BallotTable, point: PreciseMixture) -> Expectation:
    """A voter's shares need all of the voter's rows, so those are passed over twice."""
    joint = log_joint(table, point)
    members = softmax(joint) * table.weights[:, None]
    by_camp = [
        expect(table.flat(table.by_row(shares)), camp)
        for shares, camp in zip(members.T, _each_alone(point), strict=True)
    ]
    return Expectation(
        log_likelihoods=np.logaddexp.reduce(joint, axis=1),
        members=members.sum(axis=0),
        wins=np.concatenate([sums.wins for sums in by_camp]),
        exposure=np.concatenate([sums.exposure for sums in by_camp]),
    )


def log_joint(table: BallotTable, point: PreciseMixture) -> Floats:
    """log(weight × probability), by unit and camp."""
    rows = table if table.firsts is None else table.flat(np.zeros(len(table.rows.starts)))
    columns = [expect(rows, camp).log_likelihoods for camp in _each_alone(point)]
    return np.asarray(table.by_unit(np.column_stack(columns)) + np.log(point.weights))


def _each_alone(point: PreciseMixture) -> list[PreciseMixture]:
    return [PreciseMixture(np.ones(1), strengths[None]) for strengths in point.strengths]


def step(table: BallotTable, prior: PseudoCounts, point: PreciseMixture) -> tuple[float, Floats]:
    """The log posterior at `point`, and the logs of the next iterate."""
    sums, logs = expect(table, point), point.logs
    objective = table.weights @ sums.log_likelihoods
    objective += (prior.wins * logs[:, :-1]).sum() + prior.members @ logs[:, -1]
    strengths = (prior.wins + sums.wins) / (prior.rates + sums.exposure)
    weights = prior.members + sums.members + _TINY
    following = PreciseMixture(
        weights / weights.sum(), strengths / strengths.sum(axis=1, keepdims=True)
    )
    return float(objective), np.maximum(following.logs, _LOG_FLOOR)


def climb(
    table: BallotTable, prior: PseudoCounts, point: PreciseMixture, tolerance: float, steps: int
) -> tuple[float, PreciseMixture]:
    """Raise the log posterior until EM would move no log by `tolerance`.

    Each step mixes the last few EM updates so that their residuals cancel. If that would lower
    the posterior, the plain update is taken instead.
    """
    objective, update = step(table, prior, point)
    updates: list[Floats] = []
    residuals: list[Floats] = []
    for _ in range(steps):
        residual = (update - point.logs).ravel()
        if np.abs(residual).max() < tolerance:
            break
        updates, residuals = [*updates[-_MEMORY:], update], [*residuals[-_MEMORY:], residual]
        if len(updates) > 1:
            mix = np.linalg.lstsq(np.diff(residuals, axis=0).T, residual, rcond=1e-8)[0]
            mixed = PreciseMixture.from_logs(update - (np.diff(updates, axis=0).T @ mix).T)
            reached, following = step(table, prior, mixed)
            if reached >= objective - 1e-13 * abs(objective):
                point, objective, update = mixed, reached, following
                continue
            del updates[:-1], residuals[:-1]
        point = PreciseMixture.from_logs(update)
        objective, update = step(table, prior, point)
    return objective, point


def softmax(logs: Floats) -> Floats:
    values: Floats = np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), _LOG_FLOOR))
    values /= values.sum(axis=-1, keepdims=True)
    return values


@long_kernel
def _expect(rows: TableRows, weights: Floats, point: PreciseMixture, sums: Expectation) -> Floats:
    """Add to `sums`. Returns each row's likelihood, over a scale that keeps it from underflowing.

    `sums.log_likelihoods` gets the log of that scale alone, as NumPy takes the other logs faster.
    """
    orderings, sizes, starts, ends = rows
    camp_weights, strengths = point
    log_units, members, wins, exposure = sums
    shares, log_scales = np.empty(len(members)), np.empty(len(members))
    inverses, likelihoods = np.empty(wins.shape), np.empty(len(starts))
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        last = end - sizes[end - 1]
        best = -math.inf
        for camp in range(len(shares)):
            # Backwards, so that the strength in play only grows and nothing cancels.
            below, probability, log_scale = 0.0, camp_weights[camp], 0.0
            for entry in range(last, end):
                below += strengths[camp, orderings[entry]]
            tie, to_go = 0.0, 0
            for entry in range(last - 1, start - 1, -1):
                # Unsigned, which spares the test for an index counted from the end.
                item, size = orderings[np.uintp(entry)], sizes[np.uintp(entry)]
                strength = strengths[camp, item]
                if size == 1:
                    below += strength
                    inverse = 1 / below
                else:
                    if to_go == 0:
                        tie = 0.0
                        for member in range(entry + 1 - size, entry + 1):
                            tie += strengths[camp, orderings[member]]
                    to_go += 1
                    inverse = 1 / (below + tie * to_go / size)
                    probability *= to_go
                    if to_go == size:
                        below, to_go = below + tie, 0
                inverses[camp, item] = inverse
                probability *= strength * inverse
                if probability < _TINY:
                    probability, log_scale = 1.0, log_scale + math.log(probability)
            shares[camp], log_scales[camp] = probability, log_scale
            if log_scale > best:
                best = log_scale
        total = 0.0
        for camp in range(len(shares)):
            if log_scales[camp] < best:
                shares[camp] *= math.exp(log_scales[camp] - best)
            total += shares[camp]
        likelihoods[row], log_units[row] = total, best
        for camp in range(len(shares)):
            share = weights[row] * (shares[camp] / total)
            members[camp] += share
            passed, exposed, to_go = 0.0, 0.0, 0
            for entry in range(start, last):
                item, size = orderings[np.uintp(entry)], sizes[np.uintp(entry)]
                if size == 1:
                    passed += inverses[camp, item]
                    exposed = passed
                else:
                    if to_go == 0:
                        exposed, to_go = passed, size
                        for stage in range(to_go):
                            inverse = inverses[camp, orderings[entry + stage]]
                            passed += inverse
                            exposed += inverse * (1 - stage / size)
                    to_go -= 1
                wins[camp, item] += share
                exposure[camp, item] += share * exposed
            for entry in range(last, end):
                exposure[camp, orderings[entry]] += share * passed
    return likelihoods
