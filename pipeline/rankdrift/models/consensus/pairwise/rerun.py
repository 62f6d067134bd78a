"""Kernels that set every column's filters from a joint fit, or its summary from its filters."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rankdrift.models.compiling import entry_point
from rankdrift.models.consensus.model import Floats
from rankdrift.models.consensus.pairwise import Pairwise, filters, step
from rankdrift.models.consensus.pairwise.filters import (
    COLUMN,
    COVARIATE_PACE,
    COVARIATE_VARIANCE,
    TOTALS,
    Belief,
)
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lanes import minimum, spread
from rankdrift.models.runs import Records


class BlockFit(NamedTuple):
    """The `means` at the start. The rest is by block, and all but `waits` by column too."""

    means: Floats
    strengths: Floats
    pull: Floats
    information: Floats
    waits: Floats
    added: Floats


def run_filters(
    model: Pairwise, columns: Records, fitted: BlockFit, items: int, border: int
) -> None:
    """The first so many columns are `items`. The blocks before the `border` are summarised."""
    _compiled_rerun()(model.totals, columns, fitted, items, border)


def summarise(model: Pairwise, stats: StreamStats) -> None:
    """Take all that the filters know as the summary, for lack of the ballots."""
    _compiled_summarise()(model, stats)
    model.totals["summary_age"] = model.totals["age"]


def _rerun(
    all_totals: Records, columns: Records, fitted: BlockFit, items: int, border: int
) -> None:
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
def _compiled_rerun() -> Callable[[Records, Records, BlockFit, int, int], None]:
    line, table = np.zeros(0), np.zeros((0, 0))
    fitted = BlockFit(line, table, table, table, line, table)
    return entry_point(_rerun, np.zeros(0, TOTALS), np.zeros(0, COLUMN), fitted, 0, 0)


@cache
def _compiled_summarise() -> Callable[[Pairwise, StreamStats], None]:
    return entry_point(_summarise, Pairwise.blank(Forgetting(), 0), StreamStats.blank(0))
