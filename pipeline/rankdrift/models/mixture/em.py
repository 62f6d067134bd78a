"""MAP-EM for a Plackett-Luce mixture (Eq. 3 of the paper), accelerated by SQUAREM.

The order inside a tie counts as unknown. Its probability follows Efron's approximation: a tie of
d takes d stages, and with r of them to go, r/d of the tie's strength is still in play.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankdrift.models._compile import long_kernel
from rankdrift.models.mixture.priors import PseudoCounts
from rankdrift.models.mixture.table import Floats, Integers, Table

# The inverse square of a strength, and its product with _TINY, must both fit in a float.
_LOG_FLOOR = math.log(1e-140)
_TINY = 1e-150


@dataclass(frozen=True)
class Point:
    """One precise mixture. The weights sum to 1, and so does each camp's row of strengths."""

    weights: Floats
    strengths: Floats

    @classmethod
    def from_logs(cls, logs: Floats) -> "Point":
        """The inverse of `logs`, for values on any scale."""
        return cls(softmax(logs[:, -1]), softmax(logs[:, :-1]))

    @property
    def logs(self) -> Floats:
        """A row for each camp: its log strengths, then its log weight."""
        return np.log(np.concatenate((self.strengths, self.weights[:, None]), axis=1))

    def take(self, camps: Integers) -> "Point":
        return Point.from_logs(self.logs[camps])


class Expectation(NamedTuple):
    """The E-step: each row's log-likelihood, and weighted sums by camp and item."""

    log_likelihoods: Floats
    members: Floats
    wins: Floats
    exposure: Floats


def expect(table: Table, point: Point) -> Expectation:
    camps = len(point.weights)
    wins, exposure, scratch = np.zeros((3, camps, table.items))
    sums = Expectation(np.empty(len(table.starts)), np.zeros(camps), wins, exposure)
    parameters = np.log(point.weights), point.strengths
    _expect(*table.rows, table.weights, *parameters, np.empty(camps), scratch, *sums)
    return sums


def log_joint(table: Table, point: Point) -> Floats:
    """log(weight × probability), by row and camp."""
    alone = [Point(np.ones(1), strengths[None]) for strengths in point.strengths]
    columns = [expect(table, camp).log_likelihoods for camp in alone]
    return np.column_stack(columns) + np.log(point.weights)


def step(table: Table, prior: PseudoCounts, point: Point) -> tuple[float, Floats]:
    """The log posterior at `point`, and the logs of the next iterate."""
    sums, logs = expect(table, point), point.logs
    objective = table.weights @ sums.log_likelihoods
    objective += (prior.wins * logs[:, :-1]).sum() + prior.members @ logs[:, -1]
    strengths = (prior.wins + sums.wins) / (prior.wins.sum(axis=1, keepdims=True) + sums.exposure)
    weights = prior.members + sums.members + _TINY
    following = Point(weights / weights.sum(), strengths / strengths.sum(axis=1, keepdims=True))
    return float(objective), np.maximum(following.logs, _LOG_FLOOR)


def climb(
    table: Table, prior: PseudoCounts, point: Point, tolerance: float, cycles: int
) -> tuple[float, Point]:
    """Raise the log posterior until no log moves by `tolerance` in a step. It never falls."""
    objective, first = step(table, prior, point)
    reach = 4.0
    for _ in range(cycles):
        logs = point.logs
        change = first - logs
        if np.abs(change).max() < tolerance:
            break
        floor, second = step(table, prior, Point.from_logs(first))
        bend = second - first - change
        ratio = math.sqrt(np.vdot(change, change) / (np.vdot(bend, bend) + _TINY))
        stride = min(max(ratio, 1.0), reach)
        point = Point.from_logs(logs + 2 * stride * change + stride**2 * bend)
        objective, first = step(table, prior, point)
        if objective >= floor:
            reach *= 4 if stride == reach else 1
        else:
            reach = max(stride / 4, 1.0)
            point = Point.from_logs(second)
            objective, first = step(table, prior, point)
    return objective, point


def softmax(logs: Floats) -> Floats:
    values: Floats = np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), _LOG_FLOOR))
    values /= values.sum(axis=-1, keepdims=True)
    return values


@long_kernel
def _expect(
    orderings: Integers,
    sizes: Integers,
    starts: Integers,
    ends: Integers,
    weights: Floats,
    log_weights: Floats,
    strengths: Floats,
    shares: Floats,
    inverses: Floats,
    log_likelihoods: Floats,
    members: Floats,
    wins: Floats,
    exposure: Floats,
) -> None:
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        last = end - sizes[end - 1]
        best = -math.inf
        for camp in range(len(shares)):
            # Backwards, so that the strength in play only grows and nothing cancels.
            below, probability, log_part = 0.0, 1.0, log_weights[camp]
            for entry in range(last, end):
                below += strengths[camp, orderings[entry]]
            tie, to_go = 0.0, 0
            for entry in range(last - 1, start - 1, -1):
                strength = strengths[camp, orderings[entry]]
                if sizes[entry] == 1:
                    below += strength
                    inverse = 1 / below
                else:
                    if to_go == 0:
                        tie = 0.0
                        for member in range(entry + 1 - sizes[entry], entry + 1):
                            tie += strengths[camp, orderings[member]]
                    to_go += 1
                    inverse = 1 / (below + tie * to_go / sizes[entry])
                    probability *= to_go
                    if to_go == sizes[entry]:
                        below, to_go = below + tie, 0
                inverses[camp, entry - start] = inverse
                probability *= strength * inverse
                if probability < _TINY:
                    probability, log_part = 1.0, log_part + math.log(probability)
            shares[camp] = log_part + math.log(probability)
            if shares[camp] > best:
                best = shares[camp]
        total = 0.0
        for camp in range(len(shares)):
            shares[camp] = 1.0 if shares[camp] == best else math.exp(shares[camp] - best)
            total += shares[camp]
        log_likelihoods[row] = best if total == 1 else best + math.log(total)
        for camp in range(len(shares)):
            share = weights[row] * shares[camp] / total
            members[camp] += share
            passed, own, to_go = 0.0, 0.0, 0
            for entry in range(start, last):
                if sizes[entry] == 1:
                    passed += inverses[camp, entry - start]
                    own = passed
                else:
                    if to_go == 0:
                        own, to_go = passed, sizes[entry]
                        for stage in range(to_go):
                            passed += inverses[camp, entry - start + stage]
                            own += inverses[camp, entry - start + stage] * (1 - stage / to_go)
                    to_go -= 1
                wins[camp, orderings[entry]] += share
                exposure[camp, orderings[entry]] += share * own
            for entry in range(last, end):
                exposure[camp, orderings[entry]] += share * passed
