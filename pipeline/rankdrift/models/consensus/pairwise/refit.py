"""The refit: a joint fit of a window of ballots, after which the filters are run through it again.

The window is cut into blocks that halve towards the present. When it grows too long, the filters'
state at a border becomes the summary of all before it, and the next window starts there.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.clock import Clock
from rankdrift.models.compiling import entry_point
from rankdrift.models.consensus.model import Floats, Rows
from rankdrift.models.consensus.pairwise import FIRST_REFIT_SEATS, Pairwise, filters, solver, step
from rankdrift.models.consensus.pairwise import window as windows
from rankdrift.models.consensus.pairwise.filters import (
    COLUMN,
    COVARIATE_PACE,
    COVARIATE_VARIANCE,
    LEAST_SPREAD,
    RATES,
    TOTALS,
    Belief,
)
from rankdrift.models.consensus.pairwise.scales import FIRST_DIFFERENCES, MOST_UNITS, USUAL_QUANTILE
from rankdrift.models.consensus.pairwise.solver import Design, Effort, Prior
from rankdrift.models.consensus.pairwise.window import Catalogues, WindowGames
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.half_life import steps_for
from rankdrift.models.lanes import minimum, spread
from rankdrift.models.runs import Records, Run

_GROWTH = 0.25  # A refit is due once the window has grown by this share, so a game is in about 5.
_BALLOTS_PER_ITEM = 20  # A summary freezes what groups share, so a shorter window does harm.
_MOST_SEATS = 1 << 21  # a million duels, which bounds the time that reading a window takes
_LOOSE_VARIANCE = 100.0  # the prior of an item. A tight one squashes a ladder towards its middle.
_LOOSE_COVARIATE_VARIANCE = 4.0  # After a hundred games it hardly shrinks an effect.
_MOST_SPREAD = 12.0  # Without a cap, an unbeaten item would widen the field, and so run further.
_MOST_JUMP_BORDERS = 8
_HALF_LIFE_BORDERS = 2.0 ** np.arange(-2, 5)  # Older ballots have no weight left to get right.
# A step of 0.2 leaves an error of a hundredth or two. This work takes about half a second.
_LIVE_EFFORT = Effort(precision=0.2, work=2e8)
_FULL_EFFORT = Effort(precision=1e-3, work=4e9)
_FULL_ROUNDS = 4  # in which the field's spread and the odds of a tie settle
_MOST_FULL_GAMES = 4_000_000  # Up to so many, a full fit plays every pair of a long ballot.


class _Blocks(NamedTuple):
    """Block b holds the window's ballots from `borders[b]` up to the next, at their mean age."""

    borders: Rows
    ages: Floats


def refit(
    model: Pairwise,
    stats: StreamStats,
    runs: Sequence[Run],
    catalogues: Catalogues,
    forgetting: Forgetting,
    summarised: int,
) -> None:
    """Fit these runs, which end at the latest ballot. So many of their first go to the summary."""
    totals, columns = model.totals[0], _columns(model, catalogues)
    weights = _in_usual_weights(runs, stats.counts["usual_weight"].item())
    earlier = stats.counts["events"].item() - len(weights)
    ages = _ages(model, runs, forgetting, earlier, weights)
    jumped = np.flatnonzero((columns["jump_variance"] > 0) & (columns["jump_after"] >= earlier))
    onsets = (columns["jump_after"][jumped] - earlier).clip(max=len(ages) - 1)
    blocks = _cut(ages, totals["seats"] / len(columns), onsets, summarised, forgetting)
    numbers = np.repeat(np.arange(len(blocks.ages)), np.diff(blocks.borders))
    window = windows.read(runs, catalogues, stats, numbers, weights)

    # What is not drift is added to every filter alike. The last row comes after the last block.
    added = np.zeros((len(blocks.ages) + 1, len(columns)))
    # A jump that lies within a block counts at both of its borders.
    inside = onsets > blocks.borders[numbers[onsets]]
    for block in numbers[onsets], numbers[onsets] + inside:
        added[block, jumped] = columns["jump_variance"][jumped]
    waits = np.diff(blocks.ages, prepend=totals["summary_age"]).clip(min=0)
    border = int(blocks.borders.searchsorted(summarised))
    _fit(model, stats, columns, catalogues, window, waits, added, border, _LIVE_EFFORT)
    if summarised:
        totals["summary_age"] = blocks.ages[border - 1]
        columns["jump_variance"][columns["jump_after"] < earlier + summarised] = 0
    _store(model, columns, window, blocks.ages[-1], catalogues)


def fit_at_once(
    model: Pairwise, stats: StreamStats, runs: Sequence[Run], catalogues: Catalogues
) -> None:
    """Start afresh from all of a stream's ballots, as one block, so that their order is lost."""
    totals, weights = model.totals[0], _in_usual_weights(runs, 0.0)
    lengths = np.concatenate([run.headers["stop"] - run.headers["start"] for run in runs])
    most_sides = 2**31 if (lengths * lengths).sum() <= 2 * _MOST_FULL_GAMES else None
    numbers = np.zeros(len(weights), np.int64)
    window = windows.read(runs, catalogues, stats, numbers, weights, most_sides)
    columns, games = np.zeros(window.listings.shape[1], COLUMN), window.design.weights.sum()
    totals["weight"], totals["weight_squares"] = weights.sum(), (weights * weights).sum()
    totals["ties"], totals["tie_exposure"] = window.ties + 0.1, (games - window.ties) / 2 + 0.5
    for _ in range(_FULL_ROUNDS):
        added = np.zeros((2, len(columns)))
        _fit(model, stats, columns, catalogues, window, np.zeros(1), added, 0, _FULL_EFFORT)
        ties = model.tie_odds
        expected = solver.differentiate(window.design, model.blended(columns)[0], ties)[1]
        totals["tie_exposure"] = expected / ties + 0.5
    _store(model, columns, window, totals["age"], catalogues)


def plan_next(model: Pairwise, ballots: int, live: int, most_ballots: int) -> int:
    """Set when the next refit is due. Returns how many of the window's ballots must go by then."""
    totals = model.totals[0]
    most = min(max(most_ballots, _BALLOTS_PER_ITEM * live), ballots * _MOST_SEATS / totals["seats"])
    kept = min(math.ceil(most / (1 + _GROWTH)), ballots)
    # Part of a refit's cost follows the items, and part is fixed.
    wait = max(_GROWTH * totals["seats"] * kept / ballots, live, FIRST_REFIT_SEATS)
    totals["refit_at"], totals["hurried"] = totals["seats"] + wait, False
    return ballots - kept


def drop_seats(model: Pairwise, share: float) -> None:
    """Count out this share of the window, which has gone to the summary."""
    dropped = int(model.totals["seats"].item() * share)
    model.totals["seats"] -= dropped
    model.totals["refit_at"] -= dropped


def restart_window(model: Pairwise, stats: StreamStats) -> None:
    """Take all that the filters know as the summary, for lack of the ballots."""
    _compiled_summarise()(model, stats)
    totals = model.totals[0]
    totals["seats"], totals["summary_age"] = 0, totals["age"]
    totals["refit_at"] = max(FIRST_REFIT_SEATS, 4 * stats.counts["live"].item())


def note_jump(model: Pairwise, rows: Rows, onset: int, move: float, variance: float) -> None:
    """These items jumped after `onset` ballots. Their filters still lack this `move`."""
    items = model.items
    items["means"][rows] += move
    items["variances"][rows] += variance / 8 * (items["variances"][rows] > 0)
    items["jump_variance"][rows] += variance
    items["jump_after"][rows] = onset


def _columns(model: Pairwise, catalogues: Catalogues) -> Records:
    forgotten = np.zeros(catalogues.items - catalogues.live, COLUMN)
    return np.concatenate([model.items[: catalogues.live], forgotten, model.covariates])


def _store(
    model: Pairwise, columns: Records, window: WindowGames, age: float, catalogues: Catalogues
) -> None:
    """A column of which the fit knew nothing stays as it was."""
    fitted = window.listings.any(axis=0) | (columns["summary_variance"] > 0)
    columns["age"] = age
    live, covariates = slice(catalogues.live), slice(catalogues.items, None)
    for array, part in (model.items[live], live), (model.covariates, covariates):
        np.copyto(array, columns[part], where=fitted[part])


def _in_usual_weights(runs: Sequence[Run], least_usual: float) -> Floats:
    weights = np.concatenate([run.headers["weight"] for run in runs])
    usual = weights[0] if (weights == weights[0]).all() else math.exp(np.log(weights).mean())
    return np.asarray(weights / max(usual, least_usual))


def _ages(
    model: Pairwise, runs: Sequence[Run], forgetting: Forgetting, earlier: int, weights: Floats
) -> Floats:
    """Each ballot's. Under a half-life this also lowers the `weights` of those that came late."""
    now = model.totals["age"].item()
    if forgetting.half_life_ms is None:
        marks = np.sort(model.marks.ravel(), order="events")
        events, ages = (
            np.append(marks["events"], earlier + len(weights)),
            np.append(marks["age"], now),
        )
        return np.asarray(np.interp(earlier + 1 + np.arange(len(weights)), events, ages))
    times = np.concatenate([run.headers["ts"] for run in runs])
    steps = steps_for(Clock(), times, forgetting.half_life_ms)
    weights *= steps["discount"]
    elapsed = steps["elapsed"].copy()
    np.add.at(elapsed, (np.arange(len(steps)) - steps["held"]).clip(min=0), steps["gap"])
    return np.asarray(elapsed.cumsum() - elapsed.sum() + now)


def _cut(
    ages: Floats, seats_each: float, onsets: Rows, summarised: int, forgetting: Forgetting
) -> _Blocks:
    """Blocks halve down to about a game for each column, and also end where items jumped."""
    count, halvings = len(ages), max(math.log2(max(seats_each, 1)), 1)
    borders = {count - math.ceil(count / 2**level) for level in range(math.ceil(halvings))}
    affordable = min(_MOST_JUMP_BORDERS, int(seats_each / 16))
    borders.update(np.unique(onsets)[::-1][:affordable].tolist(), [summarised, count])
    if forgetting.half_life_ms is not None:
        borders.update(ages.searchsorted(ages[-1] - _HALF_LIFE_BORDERS).tolist())
    ordered = np.array(sorted(borders))
    return _Blocks(ordered, np.add.reduceat(ages, ordered[:-1]) / np.diff(ordered))


def _fit(
    model: Pairwise,
    stats: StreamStats,
    columns: Records,
    catalogues: Catalogues,
    window: WindowGames,
    waits: Floats,
    added: Floats,
    border: int,
    effort: Effort,
) -> None:
    """Overwrite the columns' filters and errors, and their summaries if a `border` is given."""
    totals, items = model.totals[0], catalogues.items
    is_item = np.arange(len(columns)) < items
    _rescale(model, columns[items:], window.design, len(columns))
    (guess, variances), played = (
        model.blended(columns),
        window.listings.sum(axis=0) * is_item + 1e-100,
    )
    totals["centre"] = centre = np.average(guess, weights=played)
    variance = np.average((guess - centre) ** 2 + variances, weights=played)
    totals["spread"] = min(LEAST_SPREAD + variance, _MOST_SPREAD)
    shares = np.ones(len(columns))  # of each item's listings, that the window holds
    live = slice(catalogues.live)
    shares[live] = np.minimum(played[live] / stats.items["listed"][live].clip(min=1), 1)
    design = _with_virtual_draws(window.design, 4 / totals["spread"] * shares * is_item)

    known = columns["summary_variance"] > 0
    level = guess[is_item & ~known].mean() if (is_item & ~known).any() else 0.0
    means = np.where(known, columns["summary_mean"], level * is_item)
    fresh = np.where(is_item, _LOOSE_VARIANCE, _LOOSE_COVARIATE_VARIANCE)
    added[0] += np.where(known, columns["summary_variance"], fresh)
    paces, ties = np.where(is_item, 1, COVARIATE_PACE), model.tie_odds
    if totals["tuner"]["timed"] or totals["kept"] < 1:
        information = solver.differentiate(design, np.tile(guess, len(waits)), ties)[0].information
        priors = np.where(is_item, totals["spread"], COVARIATE_VARIANCE)
        _add_fading(added, _lefts(model, window, waits) ** paces, information, priors)
    rate = math.exp((totals["tuner"]["trust"] * np.log(RATES)).sum()) * totals["rates"].any()
    walk = (added[:-1] + rate * waits[:, None] * paces).clip(min=solver.LEAST_WALK)
    prior = Prior(means, columns["summary_errors"], walk)

    strengths, derivatives = solver.fit(design, prior, guess, ties, effort)
    errors = solver.inherited_errors(design, prior, derivatives, effort)
    pull, information = (by_node.reshape(walk.shape) for by_node in derivatives[1:])
    fitted = _Fitted(means, strengths, pull, information, waits, added)
    _compiled_rerun()(model.totals, columns, fitted, items, border)
    if border:
        columns["summary_errors"] = errors[border - 1]
        columns["summary_variance"] *= known | window.listings[:border].any(axis=0)
    # Centred on those in play, so that a newcomer's errors of 0 are like theirs.
    shared = np.average(errors[-1, :items], 0, information[-1, :items] + 1e-100)
    columns["errors"] = errors[-1]
    columns["errors"][:items] -= shared.astype(np.float32)


def _rescale(model: Pairwise, covariates: Records, design: Design, columns: int) -> None:
    """Measure each covariate in the unit that the window gives it, and bound its differences."""
    if not model.scales["differences"].any():
        return
    numbers = design.nodes % columns - (columns - len(covariates))
    seats = np.flatnonzero(numbers >= 0)
    for number, column in enumerate(covariates):
        own_seats = seats[numbers[seats] == number]
        differences = design.coefficients[own_seats]
        if len(differences) >= FIRST_DIFFERENCES:
            factor = float(np.quantile(abs(differences), USUAL_QUANTILE, method="lower"))
            if factor:
                differences /= factor
                model.scales["unit"][number] *= factor
                _convert(column, factor)
        design.coefficients[own_seats] = differences.clip(-MOST_UNITS, MOST_UNITS)


def _convert(column: Any, factor: float) -> None:
    """Express an effect in a unit so many times as large. After a great change, start afresh."""
    kept = 0.01 < factor < 100
    for name in "means", "summary_mean", "summary_errors":
        column[name] *= factor * kept
    column["summary_variance"] *= factor * factor * kept


def _with_virtual_draws(design: Design, draws: Floats) -> Design:
    """A prior that likens an item to its opponents: so many draws, shared among its games.

    4 / V draws weigh as much as a normal prior of variance V, which would pull all to one mean.
    """
    points, weights = design.points.copy(), design.weights.copy()
    solver.add_draws(design._replace(points=points, weights=weights), draws, np.zeros(len(draws)))
    return design._replace(points=points, weights=weights)


def _lefts(model: Pairwise, window: WindowGames, waits: Floats) -> Floats:
    """The share of the evidence that is left on entering each block, and after the last."""
    if model.totals["tuner"]["timed"]:
        return np.asarray(0.5 ** np.append(waits, 0)[:, None])
    padded = np.pad(window.listings, [(1, 1), (0, 0)])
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


class _Fitted(NamedTuple):
    """The `means` at the start. The rest is by block, and all but `waits` by column too."""

    means: Floats
    strengths: Floats
    pull: Floats
    information: Floats
    waits: Floats
    added: Floats


def _rerun(all_totals: Records, columns: Records, fitted: _Fitted, items: int, border: int) -> None:
    """Take each column's filters through the blocks, with its opponents as they were fitted."""
    totals = all_totals[0]
    for number, column in enumerate(columns):
        pace, most = (
            (1.0, totals.spread) if number < items else (COVARIATE_PACE, COVARIATE_VARIANCE)
        )
        belief = Belief(spread(fitted.means[number], totals.rates), spread(0.0, totals.rates))
        for block, wait in enumerate(fitted.waits):
            node = block, number
            variances = belief.variances + totals.rates * (wait * pace) + fitted.added[node]
            belief = filters.updated(
                Belief(belief.means, variances),
                fitted.strengths[node],
                fitted.pull[node],
                fitted.information[node],
            )
            if block + 1 == border:
                column.summary_mean, column.summary_variance = filters.blend(totals, belief)
        column.means = belief.means
        column.variances = minimum(belief.variances + fitted.added[-1, number], most)


def _summarise(model: Pairwise, stats: StreamStats) -> None:
    totals = model.totals[0]
    for columns, are_items in ((model.items, True), (model.covariates, False)):
        for row, column in enumerate(columns):
            if filters.is_rated(column):
                belief = (
                    step.item_at(model, stats, row, totals.age)
                    if are_items
                    else step.covariate_at(model, row, totals.age)
                )
                column.summary_mean, column.summary_variance = filters.blend(totals, belief)
                column.summary_errors, column.jump_variance = column.errors, 0.0


@cache
def _compiled_rerun() -> Callable[[Records, Records, _Fitted, int, int], None]:
    line: NDArray[Any] = np.zeros(0)
    table = np.zeros((0, 0))
    fitted = _Fitted(line, table, table, table, line, table)
    return entry_point(_rerun, np.zeros(0, TOTALS), np.zeros(0, COLUMN), fitted, 0, 0)


@cache
def _compiled_summarise() -> Callable[[Pairwise, StreamStats], None]:
    return entry_point(_summarise, Pairwise.blank(Forgetting(), 0), StreamStats.blank(0))
