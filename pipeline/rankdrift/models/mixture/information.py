"""The curvature of the log posterior, and Newton's steps to its mode.

Parameters are `PreciseMixture.logs`, flattened. Adding a constant to one camp's log strengths, or
to all log weights, changes nothing; those directions are pinned by a unit of curvature.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.compiling import long_kernel
from rankdrift.models.mixture.em import PreciseMixture, climb, log_joint, softmax, step
from rankdrift.models.mixture.priors import PseudoCounts
from rankdrift.models.mixture.table import BallotTable, TableRows

_CHUNK_NUMBERS = 100_000  # the scores held at once
_NEWTON_ROUNDS = 40
_LONGEST_STEP = 20.0
# In standard errors. Unlike the size of an EM step, this is not small merely because EM is slow.
_CLOSE_ENOUGH = 0.01


@dataclass(frozen=True)
class Information:
    """The log posterior's gradient and negated Hessian, and the scatter of the ballots' scores."""

    gradient: Floats
    curvature: Floats
    scatter: Floats


@dataclass(frozen=True)
class Mode:
    """`covariance` inverts the curvature; it is None where that is not positive definite."""

    point: PreciseMixture
    converged: bool
    covariance: Floats | None
    scatter: Floats


def find_mode(table: BallotTable, prior: PseudoCounts, point: PreciseMixture) -> Mode:
    """Alternate EM, which is safe, with Newton's steps, which cross the ridges that stall it."""
    for _ in range(_NEWTON_ROUNDS):
        objective, point = climb(table, prior, point, tolerance=1e-5, steps=50)
        mode, direction = _newton_step(table, prior, point)
        if mode.covariance is not None:
            return mode
        higher = _search_line(table, prior, point, objective, direction)
        if higher is None:
            return mode
        point = higher
    return Mode(point, False, None, np.empty(0))


def _newton_step(
    table: BallotTable, prior: PseudoCounts, point: PreciseMixture
) -> tuple[Mode, Floats]:
    """Whether `point` is close enough to a mode, and the direction in which to go on.

    A matrix can take 83 MB, so each is deleted as soon as it has been used.
    """
    local = information(table, prior, point)
    gradient, scatter = local.gradient, local.scatter
    values, vectors = np.linalg.eigh(local.curvature)
    del local
    flat = max(values[-1] * 1e-13, 1e-9)
    sizes = np.maximum(np.abs(values), flat)
    direction = vectors @ (gradient @ vectors / sizes)
    stationary = bool(direction @ gradient < _CLOSE_ENOUGH**2)
    if stationary and values[0] > flat:
        polished = PreciseMixture.from_logs(point.logs + direction.reshape(len(point.weights), -1))
        return Mode(polished, True, (vectors / sizes) @ vectors.T, scatter), direction
    # A saddle is left along the direction that curves upwards.
    direction = vectors[:, 0].copy() if stationary else direction
    return Mode(point, stationary, None, np.empty(0)), direction


def _search_line(
    table: BallotTable,
    prior: PseudoCounts,
    point: PreciseMixture,
    objective: float,
    direction: Floats,
) -> PreciseMixture | None:
    direction = direction.reshape(len(point.weights), -1)
    direction = direction * min(1.0, _LONGEST_STEP / np.abs(direction).max())
    for halvings in range(12):
        candidate = PreciseMixture.from_logs(point.logs + direction / 2**halvings)
        if step(table, prior, candidate)[0] > objective + 1e-9:
            return candidate
    return None


def information(table: BallotTable, prior: PseudoCounts, point: PreciseMixture) -> Information:
    """Louis's identity: the curvature with memberships known, less what not knowing them loses."""
    camps, width = len(point.weights), table.items + 1
    size = camps * width
    is_weight = np.arange(size) % width == table.items
    expected = np.zeros(size)
    expected[is_weight] = point.weights

    blocks = np.zeros((camps, width, width))
    curvature, scatter = np.zeros((2, size, size))
    gradient, score_sum = np.zeros((2, size))
    unweighted = np.array_equal(table.weights, table.squares)
    for chunk in _chunks(table, max(_CHUNK_NUMBERS // size, 1000)):
        weights, squares = chunk.weights, chunk.squares
        shares = softmax(log_joint(chunk, point)) if camps > 1 else np.ones((len(weights), 1))
        row_weights = chunk.by_row(shares * weights[:, None])
        scores = chunk.by_unit(row_scores(chunk, point, row_weights, blocks))
        scores[:, :, -1] = 1  # A voter joins a camp once, however many rows there are.
        mean = (scores * shares[:, :, None]).reshape(-1, size) if camps > 1 else scores[:, 0]
        outer = _gram(mean, weights)
        if camps > 1:
            curvature += outer
            for camp in range(camps):
                blocks[camp] -= _gram(scores[:, camp], weights * shares[:, camp])
        scatter += outer if unweighted else _gram(mean, squares)
        del outer
        gradient += weights @ mean
        score_sum += squares @ mean
    # A log weight's score is the share less the weight; `mean` held the share alone.
    shift = np.outer(score_sum - table.squares.sum() * expected / 2, point.weights)
    scatter[:, is_weight] -= shift
    scatter[is_weight] -= shift.T

    for camp, (strengths, wins) in enumerate(zip(point.strengths, prior.wins, strict=True)):
        span = slice(camp * width, camp * width + table.items)
        blocks[camp, :-1, :-1] += wins.sum() * _multinomial(strengths) + 1 / table.items
        curvature[span.start : span.stop + 1, span.start : span.stop + 1] += blocks[camp]
        gradient[span] += wins - wins.sum() * strengths
    members = table.weights.sum() + prior.members.sum()
    curvature[np.ix_(is_weight, is_weight)] += members * _multinomial(point.weights) + 1 / camps
    gradient[is_weight] += prior.members - members * point.weights
    return Information(gradient, curvature, scatter)


def _chunks(table: BallotTable, rows: int) -> Iterator[BallotTable]:
    firsts = np.arange(len(table.rows.starts)) if table.firsts is None else table.firsts[:-1]
    borders = np.flatnonzero(np.diff(firsts // rows)) + 1
    return map(table.take, np.split(np.arange(len(firsts)), borders))


def row_scores(
    table: BallotTable, point: PreciseMixture, weights: Floats, blocks: Floats
) -> Floats:
    """By row and camp, the gradient of log(weight × probability) in that camp's `logs`.

    Adds each camp's curvature to its block, counting each row by `weights[row, camp]`.
    """
    scores = np.zeros((*weights.shape, table.items + 1))
    scores[:, :, -1] = 1
    halves = _score(table.rows, weights, point.strengths, scores)
    blocks += halves + halves.transpose(0, 2, 1)
    return scores


def _gram(rows: Floats, weights: Floats) -> Floats:
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _multinomial(shares: Floats) -> Floats:
    return np.diag(shares) - np.outer(shares, shares)


@long_kernel
def _score(rows: TableRows, weights: Floats, strengths: Floats, scores: Floats) -> Floats:
    """Fill `scores`. Returns half of each camp's curvature, to be added to its transpose."""
    orderings, sizes, starts, ends = rows
    camps, items = strengths.shape
    listed, inverses = np.empty(items), np.empty(items)
    halves = np.zeros((camps, items + 1, items + 1))
    for row in range(len(starts)):
        start, length = starts[row], ends[row] - starts[row]
        for camp in range(len(strengths)):
            below, group = 0.0, length
            while group > 0:
                size, tie = sizes[start + group - 1], 0.0
                for place in range(group - size, group):
                    listed[place] = strengths[camp, orderings[start + place]]
                    tie += listed[place]
                for to_go in range(1, size + 1):
                    # The last group takes no stage.
                    in_play = below + tie * to_go / size
                    inverses[group - to_go] = 1 / in_play if group < length else 0.0
                below, group = below + tie, group - size
            passed = passed_squares = 0.0
            while group < length:
                following = group + sizes[start + group]
                exposed, with_later, with_tied = passed, passed_squares, passed_squares
                for stage in range(group, following):
                    inverse, part = inverses[stage], (following - stage) / (following - group)
                    exposed += part * inverse
                    with_later += part * inverse * inverse
                    with_tied += part * part * inverse * inverse
                    passed += inverse
                    passed_squares += inverse * inverse
                for place in range(group, following):
                    item, strength = orderings[start + place], listed[place]
                    scores[row, camp, item] = (following < length) - strength * exposed
                    scale = weights[row, camp] * strength
                    halves[camp, item, item] += scale * (exposed - strength * with_tied) / 2
                    for other in range(place + 1, length):
                        overlap = with_tied if other < following else with_later
                        rival = orderings[start + other]
                        halves[camp, item, rival] -= scale * overlap * listed[other]
                group = following
    return halves
