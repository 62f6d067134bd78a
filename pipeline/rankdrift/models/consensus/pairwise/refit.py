"""The refit: a joint fit of a window of ballots, after which the filters are run through it again.

When the window grows too long, the filters' state at a border between its blocks becomes the
summary of all before it, and the next window starts there.
"""

import math
from typing import NamedTuple

import numpy as np

from rankdrift.models.consensus.model import Floats
from rankdrift.models.consensus.pairwise import Pairwise, blocks, filters, rerun, scales, solver
from rankdrift.models.consensus.pairwise import window as windows
from rankdrift.models.consensus.pairwise.filters import (
    COLUMN,
    COVARIATE_PACE,
    COVARIATE_VARIANCE,
    LEAST_SPREAD,
    RATES,
)
from rankdrift.models.consensus.pairwise.games import OPPONENTS
from rankdrift.models.consensus.pairwise.solver import Effort, WalkPrior
from rankdrift.models.consensus.pairwise.window import BallotWindow, WindowGames
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Records

_LOOSE_VARIANCE = 100.0  # the prior of an item. A tight one squashes a ladder towards its middle.
_LOOSE_COVARIATE_VARIANCE = 4.0  # After a hundred games it hardly shrinks an effect.
# Virtual draws say nothing of how teammates differ, so their prior is only so many times as wide as
# the field. Otherwise steady line-ups would give their members wild scores.
_TEAM_SPREADS = 2.0
_MOST_SPREAD = 12.0  # Without a cap, an unbeaten item would widen the field, and so run further.
# Rerunning the filters takes one more step for each column, so a finer fit changes no benchmark.
# This much work keeps a refit of 100,000 items under two seconds.
_LIVE_EFFORT = Effort(precision=0.8, work=6e7)
_FULL_EFFORT = Effort(precision=1e-3, work=4e9)
_FULL_ROUNDS = 5  # in which the field's spread and the odds of a tie settle
# So many take about a gigabyte. Up to a quarter of them, every pair of a long ballot is played.
_MOST_FULL_GAMES = 16_000_000


class _Timeline(NamedTuple):
    """The age that passes before each block, and the first block that is not to be summarised.

    `added` is the variance, other than drift, that each column gains before each block and, in one
    more row, after the last.
    """

    waits: Floats
    added: Floats
    border: int


def refit(
    model: Pairwise,
    stats: StreamStats,
    window: BallotWindow,
    forgetting: Forgetting,
    summarised: int,
) -> float:
    """So many of the window's first ballots go to the summary.

    Returns how far it moved the scores, in their standard errors.
    """
    totals, run = model.totals[0], window.run
    forgotten = np.zeros(window.items - window.live, COLUMN)
    columns = np.concatenate([model.items[: window.live], forgotten, model.covariates])
    weights = blocks.in_usual_weights(run, stats.counts["usual_weight"].item())
    earlier = stats.counts["events"].item() - len(weights)
    cut = blocks.cut(model, run, columns, forgetting, earlier, summarised)
    games = windows.read(window, stats, cut.numbers, weights * cut.discounts)
    waits = np.diff(cut.ages, prepend=totals["summary_age"]).clip(min=0)
    timeline = _Timeline(waits, cut.jumps, int(cut.numbers[summarised]))
    moved = _fit(model, stats, columns, window, games, timeline, _LIVE_EFFORT)
    if summarised:
        totals["summary_age"] = cut.ages[timeline.border - 1]
        columns["jump_variance"][columns["jump_after"] < earlier + summarised] = 0
    _store(model, columns, window, games, cut.ages[-1])
    return moved


def fit_at_once(model: Pairwise, stats: StreamStats, window: BallotWindow) -> bool:
    """Start afresh from all of a stream's ballots, as one block, so that their order is lost.

    Returns False, and changes nothing, if they have too many games.
    """
    totals, weights = model.totals[0], blocks.in_usual_weights(window.run, 0.0)
    most_sides = window.run.longest
    if windows.most_games(window.run, most_sides) > _MOST_FULL_GAMES / 4:
        most_sides = OPPONENTS + 1
    if windows.most_games(window.run, most_sides) > _MOST_FULL_GAMES:
        return False
    games = windows.read(window, stats, np.zeros(len(weights), np.int64), weights, most_sides)
    columns, played = np.zeros(games.listings.shape[1], COLUMN), games.design.weights.sum()
    totals["weight"], totals["weight_squares"] = weights.sum(), (weights * weights).sum()
    totals["ties"], totals["tie_exposure"] = games.ties + 0.1, (played - games.ties) / 2 + 0.5
    for _ in range(_FULL_ROUNDS):
        timeline = _Timeline(np.zeros(1), np.zeros((2, len(columns))), 0)
        _fit(model, stats, columns, window, games, timeline, _FULL_EFFORT)
        expected = solver.differentiate(games.design, model.blended(columns)[0], model.tie_odds)[1]
        totals["tie_exposure"] = expected / model.tie_odds + 0.5
    _store(model, columns, window, games, totals["age"])
    return True


def _store(
    model: Pairwise, columns: Records, window: BallotWindow, games: WindowGames, age: float
) -> None:
    """A column of which the fit knew nothing stays as it was."""
    unfitted = ~(games.listings.any(axis=0) | (columns["summary_variance"] > 0))
    columns["age"] = age
    for array, start in (model.items[: window.live], 0), (model.covariates, window.items):
        rows = np.flatnonzero(unfitted[start : start + len(array)])
        columns[start + rows] = array[rows]
        array.view(np.uint8)[:] = columns[start : start + len(array)].view(np.uint8)


def _fit(
    model: Pairwise,
    stats: StreamStats,
    columns: Records,
    window: BallotWindow,
    games: WindowGames,
    timeline: _Timeline,
    effort: Effort,
) -> float:
    """Overwrite the columns' filters, errors and summaries. Returns how far the scores moved."""
    totals, items, (waits, added, border) = model.totals[0], window.items, timeline
    is_item, ties = np.arange(len(columns)) < items, model.tie_odds
    scales.rescale(model.scales, columns, games.design)
    guess, variances = model.blended(columns)
    played = games.listings.sum(axis=0) * is_item + 1e-100
    totals["centre"] = _mean(guess, played)
    variance = _mean((guess - totals["centre"]) ** 2 + variances, played)
    totals["spread"] = min(LEAST_SPREAD + variance, _MOST_SPREAD)
    # An item's draws are shared among all its games, of which the window may hold only a part.
    draws, live = 4 / totals["spread"] * is_item, slice(window.live)
    draws[live] *= np.minimum(played[live] / np.maximum(stats.items["listed"][live], 1), 1)
    # Virtual draws liken an item to its opponents. 4 / V of them weigh as much as a normal prior of
    # variance V, which would pull all to one mean.
    evens = np.where(is_item, totals["centre"], guess)
    design = solver.with_draws(games.design, len(games.listings), draws, evens, ties)

    known = columns["summary_variance"] > 0
    level = _mean(
        guess, np.where(is_item & ~known, 1, 1e-100)
    )  # so that the prior moves nothing as a whole
    means = np.where(known, columns["summary_mean"], level * is_item)
    loose = np.where(is_item, _LOOSE_VARIANCE, _LOOSE_COVARIATE_VARIANCE)
    loose[games.in_teams] = _TEAM_SPREADS * totals["spread"]
    added[0] += np.where(known, columns["summary_variance"], loose)
    paces = np.where(is_item, 1, COVARIATE_PACE)
    if totals["tuner"]["timed"] or totals["kept"] < 1:
        information = solver.differentiate(design, np.tile(guess, len(waits)), ties)[0].information
        priors = np.where(is_item, totals["spread"], COVARIATE_VARIANCE)
        _add_fading(added, _lefts(model, games, waits) ** paces, information, priors)
    rate = math.exp((totals["tuner"]["trust"] * np.log(RATES)).sum()) * totals["rates"].any()
    walk = np.maximum(added[:-1] + rate * waits[:, None] * paces, solver.LEAST_WALK)
    prior = WalkPrior(means, columns["summary_errors"], walk)

    strengths, derivatives = solver.fit(design, prior, guess, ties, effort)
    errors = solver.inherited_errors(design, prior, derivatives, effort)
    pull, information = (by_node.reshape(walk.shape) for by_node in derivatives[1:])
    fitted = rerun.BlockFit(means, strengths, pull, information, waits, added)
    rerun.run_filters(model, columns, fitted, items, border)
    if border:
        columns["summary_errors"] = errors[border - 1]
        columns["summary_variance"] *= known | games.listings[:border].any(axis=0)
    # Centred on those in play, so that a newcomer's errors of 0 are like theirs.
    in_play = information[-1, :items, None] + 1e-100
    errors[-1, :items] -= (errors[-1, :items] * in_play).sum(axis=0) / in_play.sum()
    columns["errors"] = errors[-1]
    fitted_means, variances = model.blended(columns)
    moves = fitted_means - guess
    return math.sqrt(_mean((moves - _mean(moves, played)) ** 2 / variances, played))


def _mean(values: Floats, weights: Floats) -> float:
    return float((values * weights).sum() / weights.sum())


def _lefts(model: Pairwise, games: WindowGames, waits: Floats) -> Floats:
    """The share of the evidence that is left on entering each block, and after the last."""
    if model.totals["tuner"]["timed"]:
        return np.asarray(0.5 ** np.append(waits, 0)[:, None])
    padded = np.pad(games.listings, [(1, 1), (0, 0)])
    return np.asarray(model.totals["kept"] ** ((padded[:-1] + padded[1:]) / 2))


def _add_fading(added: Floats, lefts: Floats, information: Floats, priors: Floats) -> None:
    """Fading raises a variance, as a step of a walk does. Add steps of just that size."""
    variances, by_block = np.zeros(len(priors)), information.reshape(-1, len(priors))
    for block, left in enumerate(lefts):
        variances += added[block]
        steps = (filters.faded(variances, left, priors) - variances).clip(min=0)
        added[block] += steps
        variances += steps
        if block < len(by_block):
            variances /= 1 + variances * by_block[block]
