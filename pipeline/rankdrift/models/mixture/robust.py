"""The `robust` method: the range of the fit over the prior set, widened by sampling error.

Both parts are first-order in a quantity q of the parameters. With v = H⁻¹∇q, a pseudo-count moves
q by the product of v and that count's score, and the variance of q is ∇q·v or the sandwich v·Jv.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.mixture.em import PreciseMixture, log_joint, softmax
from rankdrift.models.mixture.information import Mode, row_scores
from rankdrift.models.mixture.priors import PseudoCounts
from rankdrift.models.mixture.region import Region, vacuous_region
from rankdrift.models.mixture.table import BallotTable

_FEWEST_VOTERS = 5
_PAIRS_AT_ONCE = 500


def robust_region(
    mode: Mode, prior: PseudoCounts, confidence: float, simultaneous: bool, voters: int | None
) -> Region:
    """`voters` is their number if ballots are grouped by voter. Few voters widen the bounds."""
    point = mode.point
    if voters is not None and voters < _FEWEST_VOTERS:
        note = f"No preference is asserted from fewer than {_FEWEST_VOTERS} voters."
        return vacuous_region(point, mode.converged, note)
    if mode.covariance is None:
        cause = (
            "The ballots do not pin these camps down (try fewer)"
            if mode.converged
            else "The fit did not converge"
        )
        return vacuous_region(point, mode.converged, f"{cause}, so no preference is asserted.")
    camps, items = point.strengths.shape
    tests = camps * items * (items - 1) // 2 if simultaneous else 1
    z = -NormalDist().inv_cdf((1 - confidence) / 2 / tests)
    if voters is not None:  # Student's t, by Wallace's approximation
        freedom = max(voters - camps, 2)
        z = math.sqrt(freedom * math.expm1(z * z * (freedom - 1.5) / (freedom - 1) ** 2))
    sandwich = mode.covariance @ mode.scatter @ mode.covariance
    linear = _Linearised(point, prior, mode.covariance, sandwich, z)

    width = items + 1
    weights = linear.share_bounds(point.logs[:, -1], np.arange(camps) * width + items)
    strengths = np.empty((2, camps, items))
    preferred = np.zeros((camps, items, items), np.bool_)
    pairs, identity = np.column_stack(np.triu_indices(items, 1)), np.eye(items)
    for camp, logs in enumerate(np.log(point.strengths)):
        parameters = camp * width + np.arange(items)
        strengths[:, camp] = linear.share_bounds(logs, parameters)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            first, second = pairs[start : start + _PAIRS_AT_ONCE].T
            contrasts = identity[first] - identity[second]
            lower, upper = linear.bounds(contrasts @ logs, contrasts, parameters)
            preferred[camp, first, second] = lower > 0
            preferred[camp, second, first] = upper < 0
    return Region(weights, strengths, preferred, linear.membership, converged=True)


@dataclass(frozen=True)
class _Linearised:
    point: PreciseMixture
    prior: PseudoCounts
    covariance: Floats
    sandwich: Floats
    z: float

    def bounds(self, values: Floats, gradients: Floats, parameters: np.ndarray) -> Floats:
        """Bound quantities, given a row each of gradients in the parameters that they involve."""
        point, prior = self.point, self.prior
        moves = gradients @ self.covariance[parameters]
        model = (moves[:, parameters] * gradients).sum(axis=1)
        sandwich = (gradients @ self.sandwich[np.ix_(parameters, parameters)] * gradients).sum(1)
        sampling = self.z * np.sqrt(np.maximum(np.maximum(model, sandwich), 0))

        moves = moves.reshape(len(values), len(point.weights), -1)
        by_strength, by_weight = moves[:, :, :-1], moves[:, :, -1]
        by_win = by_strength - (by_strength * point.strengths).sum(axis=2, keepdims=True)
        spread = sampling + (np.abs(by_win) * (prior.wins_upper - prior.wins)).sum(axis=(1, 2))
        fall, rise = prior.largest_rise(-by_weight), prior.largest_rise(by_weight)
        return np.array([values - spread - fall, values + spread + rise])

    def share_bounds(
        self, logs: Floats, parameters: np.ndarray, jacobian: Floats | None = None
    ) -> Floats:
        """Bound softmax(logs) through its logits. By default `logs` are the parameters."""
        if len(logs) == 1:
            return np.ones((2, 1))
        identity = np.eye(len(logs))
        others = np.where(identity == 1, -np.inf, logs)
        gradients = identity - softmax(others)
        logits = logs - np.logaddexp.reduce(others, axis=1)
        gradients = gradients if jacobian is None else gradients @ jacobian
        shares: Floats = np.exp(-np.logaddexp(0, -self.bounds(logits, gradients, parameters)))
        return shares

    def membership(self, row: BallotTable) -> Floats:
        camps, width = len(self.point.weights), row.items + 1
        unused = np.zeros((camps, width, width))
        scores = row_scores(row, self.point, np.zeros((1, camps)), unused)[0]
        jacobian = (np.eye(camps)[:, :, None] * scores).reshape(camps, -1)
        return self.share_bounds(log_joint(row, self.point)[0], np.arange(camps * width), jacobian)
