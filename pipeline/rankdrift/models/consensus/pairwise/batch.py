"""Bradley-Terry strengths from all of a stream's ballots at once, whatever their order.

The filter sees each ballot once, so a result cannot change what earlier ones implied. This can.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.consensus.model import Floats
from rankdrift.models.consensus.pairwise.games import OPPONENTS
from rankdrift.models.runs import Run

Integers = NDArray[np.int64]

MOST_MATCHUPS = 4_000_000

_PRIOR_VARIANCES = 0.25, 10.0
_SIDE_VARIANCE = 0.1
_WIDE_VARIANCE, _WIDE_SHARE = 100.0, 1e-6


class Games(NamedTuple):
    """Each distinct matchup's wins. `side` is 1 if the winner was at home, and -1 if the loser."""

    winner: Integers
    loser: Integers
    side: Integers
    wins: Floats


def strengths(runs: Iterable[tuple[Run, Integers]], items: int) -> Floats | None:
    """By row, from learned runs and the rows of their ids (negative for none).

    None if there are top-k lists, or more than MOST_MATCHUPS.
    """
    keys: list[Integers] = [np.zeros(0, np.int64)]
    wins: list[Floats] = [np.zeros(0)]
    weight = ballots = held = 0
    for run, rows in runs:
        if run.headers["below"].any() or len(keys[0]) > MOST_MATCHUPS:
            return None
        weight, ballots = weight + run.headers["weight"].sum(), ballots + len(run.headers)
        for winner, loser, side, won in _games_of(run, rows):
            keys.append((winner * items + loser) * 3 + side + 1)
            wins.append(won)
            if (held := held + len(won)) > max(len(keys[0]), 1 << 18):
                key, won = _summed(keys, wins)
                keys, wins, held = [key], [won], 0
    key, won = _summed(keys, wins)
    games = Games(key // 3 // items, key // 3 % items, key % 3 - 1, won * ballots / weight)

    # The prior's width is fitted by EM, so that a few lucky wins count for what they are.
    fitted, variance = np.zeros(items + 1), 1.0
    for _ in range(4):
        fitted, information = _most_probable(games, fitted, variance, 1e-4)
        variance = np.clip(np.mean(fitted[:-1] ** 2 + 1 / information[:-1]), *_PRIOR_VARIANCES)
    fitted, _ = _most_probable(games, fitted, variance, 1e-10)
    # Along a chain of single wins that prior leaves gaps too small to see. A wide one orders them.
    wide, _ = _most_probable(games, fitted, _WIDE_VARIANCE, 1e-4)
    return np.asarray(fitted + _WIDE_SHARE * wide)[:-1]


def _games_of(run: Run, rows: Integers) -> Iterable[Games]:
    """Each place meets the others in turn, so each half of a tie is counted from its own end."""
    headers, lengths = run.headers, run.headers["stop"] - run.headers["start"]
    ballot = np.repeat(np.arange(len(headers)), lengths)
    length, start = lengths[ballot], headers["start"][ballot]
    position = np.arange(len(ballot)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    met = np.clip(length - 1, 1, OPPONENTS)
    weight = (headers["weight"] * headers["influence"])[ballot]
    weight *= 3 / (length + 1) * (length - 1) / met
    own = run.entries[start + position]
    for turn in range(met.max(initial=0)):
        step = 1 + (2 * turn + 1) * (length - 1) // (2 * met)
        other = run.entries[start + (position + step) % length]
        won = weight * (1 + np.sign(other["end"] - own["end"])) / 2
        winner, loser, home = rows[own["item"]], rows[other["item"]], headers["home"][ballot]
        side = (own["item"] == home).astype(np.int64) - (other["item"] == home)
        kept = (turn < met) & (won > 0) & (winner >= 0) & (loser >= 0)
        yield Games(winner[kept], loser[kept], side[kept], won[kept])


def _summed(keys: list[Integers], wins: list[Floats]) -> tuple[Integers, Floats]:
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    return distinct, np.bincount(places, np.concatenate(wins), len(distinct)).astype(float)


def _most_probable(
    games: Games, start: Floats, variance: float, tolerance: float
) -> tuple[Floats, Floats]:
    """Newton's method on the strengths and, last, the side's lead. Also gives their information."""
    winner, loser, side, wins = games
    size = len(start)
    precision = np.append(np.full(size - 1, 1 / variance), 1 / _SIDE_VARIANCE)

    def leads(values: Floats) -> Floats:
        return np.asarray(values[winner] - values[loser] + side * values[-1])

    def gathered(by_game: Floats, sign: int = -1) -> Floats:
        total = np.bincount(winner, by_game, size) + sign * np.bincount(loser, by_game, size)
        total[-1] = (by_game * (side if sign < 0 else side * side)).sum()
        return total.astype(float)

    values = start
    for _ in range(100):
        upset = (1 - np.tanh(leads(values) / 2)) / 2
        curvature = wins * upset * (1 - upset)
        information = gathered(curvature, 1) + precision
        step = _solve(
            lambda v, c=curvature: gathered(c * leads(v)) + precision * v,  # type: ignore[misc]
            gathered(wins * upset) - precision * values,
            information,
        )
        values = values + step / max(1, np.abs(leads(step)).max(initial=0) / 2)
        if np.abs(step).max() < tolerance:
            break
    return values, information


def _solve(times: Callable[[Floats], Floats], target: Floats, diagonal: Floats) -> Floats:
    """Conjugate gradients."""
    solution, residual = np.zeros_like(target), target
    direction = residual / diagonal
    size = first = (residual * direction).sum()
    for _ in range(200):
        if size <= 1e-6 * first:
            break
        image = times(direction)
        length = size / (direction * image).sum()
        solution, residual = solution + length * direction, residual - length * image
        size, earlier = (residual * residual / diagonal).sum(), size
        direction = residual / diagonal + size / earlier * direction
    return solution
