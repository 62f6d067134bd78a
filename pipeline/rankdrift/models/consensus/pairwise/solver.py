"""The joint fit: the likeliest strength of every node, which is a column in a block of time.

Were its opponents known, a column's nodes would be a chain, which Kalman's smoother solves exactly.
Conjugate gradients then add what the games between the chains change. The kernels do all of the
arithmetic, because a linear algebra library's results vary with the processor.
"""

from collections.abc import Callable
from functools import cache
from hashlib import shake_128
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.compiling import entry_point, routine, short_kernel
from rankdrift.models.consensus.model import Floats
from rankdrift.models.consensus.pairwise.filters import PROBES
from rankdrift.models.consensus.pairwise.games import outcome
from rankdrift.models.lanes import load, spread, total, where
from rankdrift.models.runs import Records

LEAST_WALK = 1e-10  # The pull between two nodes divides by it.

_TOLERANCE = 1e-3  # the share of a residual that is left. A looser one misses barely linked groups.
_PROBE_TOLERANCE = 1e-4  # The level of such a group is a still smaller part of a probe's residual.
_LARGEST_STEP = 2.0  # in a game's lead. Beyond it, the quadratic picture of the game misleads.
_MOST_STEPS = 20
_MOST_ROUNDS = 300
_MOST_PROBE_ROUNDS = 30
_PROBE_COST = 4  # of a round for all probes, in rounds for one vector
# Unsigned indices spare numba its test for a negative one, which is a third of a round.
_FIRST_SEAT: Any = np.uint64(0)
_MIXER = np.uint64(0x9E3779B97F4A7C15)

# One solver serves both the strengths and the probes, as each node's values act as one number.
_ONE = np.dtype([("x", "<f8", (1,))])
_MANY = np.dtype([("x", "<f4", (PROBES,))])
_SIGN_BITS = 12
_RANDOM_BYTES = np.frombuffer(shake_128().digest(2**_SIGN_BITS + PROBES), np.uint8)
_SIGNS = np.where(_RANDOM_BYTES & 1, 1, -1).astype(np.float32)


class Design(NamedTuple):
    """Each game has `sizes` seats, which are the next ones of `nodes` and `coefficients`."""

    sizes: NDArray[np.uint32]
    nodes: NDArray[np.uint32]
    coefficients: NDArray[np.float32]
    points: Floats
    weights: Floats


class WalkPrior(NamedTuple):
    """A column starts at its `means`, off by its `errors`, and enters each block by a random step.

    `walk` holds the variances of those steps, by block and column. Node b·columns + c is [b, c].
    """

    means: Floats
    errors: NDArray[np.float32]
    walk: Floats


class Derivatives(NamedTuple):
    """Of the games' log-likelihood: the curvature for each game, and the rest for each node."""

    curvatures: Floats
    pull: Floats
    information: Floats


class _System(NamedTuple):
    """The Hessian. `variances` are those of Kalman's filter, and `gains` those of his smoother."""

    design: Design
    curvatures: Floats
    information: Floats
    variances: Floats
    gains: Floats
    columns: int


class Effort(NamedTuple):
    """A fit stops at a step that moves no lead by `precision`, or once it has done its `work`.

    Work is counted in seats and nodes visited, and not in time, so that results never vary.
    """

    precision: float
    work: float


def differentiate(design: Design, strengths: Floats, ties: float) -> tuple[Derivatives, float]:
    """Also returns the number of ties that are expected."""
    found = Derivatives(np.empty(len(design.sizes)), *np.zeros((2, strengths.size)))
    return found, _differentiate(design, strengths.ravel(), ties, *found)


def fit(
    design: Design, prior: WalkPrior, guess: Floats, ties: float, effort: Effort
) -> tuple[Floats, Derivatives]:
    """Newton's method, from a guess for each column. Returns the strengths by block and column."""
    strengths = np.tile(guess, (len(prior.walk), 1))
    rounds = _affordable_rounds(design, prior, effort)
    for _ in range(_MOST_STEPS):
        derivatives, _ = differentiate(design, strengths, ties)
        tension = np.diff(strengths, axis=0, prepend=prior.means[None]) / prior.walk
        target = derivatives.pull + np.diff(tension, axis=0, append=0).ravel()
        step, used = _solve(_system(design, prior, derivatives), target.view(_ONE), rounds)
        longest = _longest_lead(design, step.view(np.float64))
        strengths += step.view(np.float64).reshape(strengths.shape) / max(
            longest / _LARGEST_STEP, 1
        )
        rounds -= used + 3  # The rest of a step costs about three rounds.
        if longest < effort.precision or rounds <= 0:
            break
    return strengths, differentiate(design, strengths, ties)[0]


def inherited_errors(
    design: Design, prior: WalkPrior, derivatives: Derivatives, effort: Effort
) -> NDArray[np.float32]:
    """By block, column and probe: the errors that luck alone would give, less each chain's own."""
    system = _system(design, prior, derivatives)
    target, *scratch = np.zeros((4, prior.walk.size), _MANY)
    _compiled(_simulate, _MANY)(system, prior.walk.ravel(), target, *scratch)
    target["x"][: system.columns] += prior.errors / prior.walk[0, :, None]
    rounds = min(_affordable_rounds(design, prior, effort) // _PROBE_COST, _MOST_PROBE_ROUNDS)
    errors: NDArray[np.float32] = _solve(system, target, rounds)[0]["x"]
    return errors.reshape(*prior.walk.shape, PROBES)


def _affordable_rounds(design: Design, prior: WalkPrior, effort: Effort) -> int:
    return int(min(effort.work / (len(design.nodes) + 2 * prior.walk.size), 1e6))


def _system(design: Design, prior: WalkPrior, derivatives: Derivatives) -> _System:
    walk, (variances, gains) = prior.walk.ravel(), np.zeros((2, prior.walk.size))
    _factorise(walk, derivatives.information, len(prior.means), variances, gains)
    curvatures, _, information = derivatives
    return _System(design, curvatures, information, variances, gains, len(prior.means))


def _solve(system: _System, target: Records, rounds: int) -> tuple[Records, int]:
    """Uses up the target. Also returns the rounds that it took."""
    solution, *scratch = np.zeros((4, len(target)), target.dtype)
    tolerance = _TOLERANCE if target.dtype == _ONE else _PROBE_TOLERANCE
    solve = _compiled(_conjugate_gradients, target.dtype)
    used = solve(system, min(rounds, _MOST_ROUNDS), tolerance, target, solution, *scratch)
    return solution, used


@cache
def _compiled(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    integers, floats, vector = np.zeros(0, np.uint32), np.zeros(0), np.zeros(0, dtype)
    design = Design(integers, integers, np.zeros(0, np.float32), floats, floats)
    arguments = (floats, *[vector] * 4) if function is _simulate else (0, 0.0, *[vector] * 5)
    return entry_point(function, _System(design, floats, floats, floats, floats, 0), *arguments)


@short_kernel
def _differentiate(
    design: Design, strengths: Floats, ties: float, curvatures: Floats, pull: Floats, info: Floats
) -> float:
    stop, expected_ties = _FIRST_SEAT, 0.0
    for game, size in enumerate(design.sizes):
        start, stop, weight = stop, stop + size, design.weights[game]
        expected, variance, tie = outcome(_lead(design, start, stop, strengths), ties)
        curvatures[game], expected_ties = weight * variance, expected_ties + weight * tie
        for seat in range(start, stop):
            node, coefficient = design.nodes[seat], design.coefficients[seat]
            pull[node] += coefficient * weight * (design.points[game] - expected)
            info[node] += coefficient * coefficient * curvatures[game]
    return expected_ties


def with_draws(design: Design, blocks: int, draws: Floats, evens: Floats, ties: float) -> Design:
    """The same with so many draws for each column, which are shared among its games.

    A draw earns the points that are expected if the columns' strengths are their `evens`.
    """
    played = np.zeros((blocks, len(draws)))
    _add_up_weights(design, played.ravel())
    shares = draws / (played.sum(axis=0) + 1e-100)
    drawn = design._replace(points=design.points.copy(), weights=design.weights.copy())
    _add_draws(drawn, np.tile(shares, blocks), np.tile(evens, blocks), ties)
    return drawn


@short_kernel
def _add_up_weights(design: Design, by_node: Floats) -> None:
    stop = _FIRST_SEAT
    for game, size in enumerate(design.sizes):
        start, stop = stop, stop + size
        for seat in range(start, stop):
            by_node[design.nodes[seat]] += design.weights[game]


@short_kernel
def _add_draws(design: Design, shares: Floats, evens: Floats, ties: float) -> None:
    stop = _FIRST_SEAT
    for game, size in enumerate(design.sizes):
        start, stop, added, items = stop, stop + size, 0.0, 0
        for seat in range(start, stop):
            share = shares[design.nodes[seat]]
            added, items = added + share, items + (share > 0)
        if items > 2:  # Or a team's members would each get all their draws.
            added *= 2 / items
        lead = _lead(design, start, stop, evens)
        points = outcome(lead, ties)[0] if lead else 0.5
        design.points[game] = (design.points[game] + added * points) / (1 + added)
        design.weights[game] *= 1 + added


@short_kernel
def _longest_lead(design: Design, strengths: Floats) -> float:
    stop, longest = _FIRST_SEAT, 0.0
    for size in design.sizes:
        start, stop = stop, stop + size
        longest = max(longest, abs(_lead(design, start, stop, strengths)))
    return longest


@routine
def _lead(design: Design, start: int, stop: int, strengths: Floats) -> float:
    lead = 0.0
    for seat in range(start, stop):
        lead += design.coefficients[seat] * strengths[design.nodes[seat]]
    return lead


@short_kernel
def _factorise(
    walk: Floats, information: Floats, columns: int, variances: Floats, gains: Floats
) -> None:
    for node in range(len(walk)):
        variance = walk[node]
        if node >= columns:
            variance += variances[node - columns]
            gains[node - columns] = variances[node - columns] / variance
        variances[node] = variance / (1 + variance * information[node])


@routine
def _solve_chains(system: _System, target: Records, out: Records) -> None:
    """Kalman's smoother, which stays accurate however short the steps of the walk are."""
    columns = system.columns
    for node in range(columns):
        out[node].x = system.variances[node] * target[node].x
    for node in range(columns, len(out)):
        before = out[node - columns].x
        surprise = target[node].x - system.information[node] * before
        out[node].x = before + system.variances[node] * surprise
    for node in range(len(out) - columns - 1, -1, -1):
        out[node].x += system.gains[node] * (out[node + columns].x - out[node].x)


@routine
def _add_couplings(system: _System, vector: Records, out: Records) -> None:
    """Add the product of a vector with the part of the Hessian that the chains leave out."""
    sizes, nodes, coefficients, _, _ = system.design
    stop = _FIRST_SEAT
    for game, size in enumerate(sizes):
        start, stop, lead = stop, stop + size, spread(0.0, vector[0].x)
        for seat in range(start, stop):
            lead += coefficients[seat] * vector[nodes[seat]].x
        for seat in range(start, stop):
            node, coefficient = nodes[seat], coefficients[seat]
            others = lead - coefficient * vector[node].x
            out[node].x += coefficient * system.curvatures[game] * others


def _conjugate_gradients(
    system: _System,
    most_rounds: int,
    tolerance: float,
    residual: Records,
    solution: Records,
    direction: Records,
    chained: Records,
    image: Records,
) -> int:
    """`chained` is the chains' own product with `direction`, which follows from the residuals."""
    zero = spread(0.0, residual[0].x)
    size, first_size = zero, 0.0
    for number in range(most_rounds):
        _solve_chains(system, residual, image)
        size, earlier = zero, size
        for node in range(len(residual)):
            size += residual[node].x * image[node].x
        first_size = first_size if number else total(size)
        if total(size) <= tolerance * tolerance * first_size:
            return number
        kept = where(earlier > 0, size / earlier, zero)
        for node in range(len(residual)):
            direction[node].x = image[node].x + kept * direction[node].x
            chained[node].x = image[node].x = residual[node].x + kept * chained[node].x
        _add_couplings(system, direction, image)
        curvature = zero
        for node in range(len(residual)):
            curvature += direction[node].x * image[node].x
        length = where(curvature > 0, size / curvature, zero)
        for node in range(len(residual)):
            solution[node].x += length * direction[node].x
            residual[node].x -= length * image[node].x
    return most_rounds


def _simulate(
    system: _System, walk: Floats, target: Records, drifted: Records, luck: Records, alone: Records
) -> None:
    """Write the pulls that each chain's own error puts on its opponents, for random luck."""
    design, stop = system.design, _FIRST_SEAT
    for node in range(len(walk)):
        drifted[node].x = _signs(-node - 1, luck[0].x) * walk[node] ** 0.5
        if node >= system.columns:
            drifted[node].x += drifted[node - system.columns].x
        luck[node].x = -system.information[node] * drifted[node].x
    for game, size in enumerate(design.sizes):
        start, stop = stop, stop + size
        pull = _signs(game, luck[0].x) * system.curvatures[game] ** 0.5
        for seat in range(start, stop):
            luck[design.nodes[seat]].x += design.coefficients[seat] * pull
    _solve_chains(system, luck, alone)
    for node in range(len(walk)):
        alone[node].x = -alone[node].x - drifted[node].x
    _add_couplings(system, alone, target)


@routine
def _signs(number: int, like: Any) -> Any:
    """A sign for each probe, as if drawn at random for this number."""
    mixed = np.uint64(number) * _MIXER
    mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
    signs = load(_SIGNS[mixed >> np.uint64(64 - _SIGN_BITS) :], like)
    return signs if mixed >> np.uint64(40) & np.uint64(1) else -signs
