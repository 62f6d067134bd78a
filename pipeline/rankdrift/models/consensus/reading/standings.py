"""Intervals on scores, the ranks that those allow, and the confidence in each lead."""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.model import Floats, Model, Rows
from rankdrift.models.consensus.results import LINE
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.runs import Records

Z = 1.96
SURE = 0.95
"""From this confidence on, an item's range of ranks ends above the next item, and only then."""

# The grid on which items are counted is fine enough that few share a cell.
_CELLS_PER_ITEM, _FEWEST_CELLS, _MOST_CELLS = 8, 64, 1024
# In a large field, an item whose error spans so many cells is counted at every eighth cell only.
_LARGE_FIELD, _WIDE_ERROR, _STRIDE = 1000, 32, 8
_REACH = 3.0  # in standard errors, beyond which `_normal_below` is 0 or 1


class StandingsTable(NamedTuple):
    """Items' rows, scores and standard errors. The first so many are `ranked`.

    The others' scores are yet to be found, less `origin`. There is a LINE for each of `leaders`,
    which are indices of ranked items, best first, and then for each of the others. No interval
    reaches below `floor`. `grid` is scratch space: two fine rows, and two coarse ones.
    """

    rows: Rows
    scores: Floats
    errors: Floats
    ranked: int
    origin: float
    leaders: Rows
    lines: Records
    floor: float
    grid: Floats

    @classmethod
    def of(
        cls, rows: Rows, scores: Floats, origin: float, leaders: Rows, *, relative: bool
    ) -> Self:
        """There are `scores` for the ranked items, which are the first of `rows`."""
        ranked, floor = len(scores), -math.inf if relative else 0.0
        lines = np.zeros(len(leaders) + len(rows) - ranked, LINE)
        if len(rows) > ranked:
            scores = np.append(scores, np.zeros(len(rows) - ranked))
        grid = np.zeros((4, min(max(_CELLS_PER_ITEM * ranked, _FEWEST_CELLS), _MOST_CELLS)))
        return cls(rows, scores, np.empty(len(rows)), ranked, origin, leaders, lines, floor, grid)


@routine
def fill(stats: StreamStats, model: Model, table: StandingsTable) -> None:
    """Write all of each line but its status and group. The last leader gets no confidence."""
    model.standard_errors(stats, table.rows, table.ranked, table.errors)
    leaders = len(table.leaders)
    for position, line in enumerate(table.lines):
        index = table.leaders[position] if position < leaders else table.ranked + position - leaders
        if position >= leaders:
            table.scores[index] = model.score(stats, table.rows[index]) - table.origin
        score, margin, row = table.scores[index], Z * table.errors[index], table.rows[index]
        line.row, line.score, item = row, score, stats.items[row]
        line.lower, line.upper = max(score - margin, min(table.floor, score)), score + margin
        line.ballots, line.last_ts = item.listed, item.last_ts
        line.wins, line.ties, line.losses = item.wins, item.ties, item.losses
    if leaders:
        _fill_ranks(table)
        _fill_confidence(stats, model, table)


@routine
def _fill_ranks(table: StandingsTable) -> None:
    """An item's best rank is one more than the others that are expected above all its interval.

    Its worst rank comes likewise from the bottom of the interval. Those expected numbers are read
    from a grid of scores, so that the cost does not grow with the square of the items.
    """
    above, cells = table.grid[0], table.grid.shape[1]
    low, high, lowest_asked = math.inf, -math.inf, math.inf
    for index in range(table.ranked):
        margin = Z * table.errors[index]
        low, high = min(low, table.scores[index] - margin), max(high, table.scores[index] + margin)
    for index in table.leaders:
        lowest_asked = min(lowest_asked, table.scores[index] - Z * table.errors[index])
    width = max(high - low, 1e-12) / (cells - 1)
    first_asked = int((lowest_asked - low) / width)
    for index in range(table.ranked):
        centre, error = (table.scores[index] - low) / width, table.errors[index] / width
        wide = table.ranked > _LARGE_FIELD and error > _WIDE_ERROR
        row, stride = (2, _STRIDE) if wide else (0, 1)
        start = max(math.ceil((centre - _REACH * error) / stride), first_asked // stride)
        stop = min(int((centre + _REACH * error) / stride) + 1, (cells - 2) // stride + 2)
        if first_asked // stride < start <= cells:
            table.grid[row + 1, start - 1] += 1  # It is surely above this cell, and all lower ones.
        reached, lead, step = table.grid[row, start:stop], centre - start * stride, 1 / error
        for cell in range(len(reached)):  # Narrow integers let this loop be vectorised.
            reached[np.uint32(cell)] += _normal_below((lead - np.int32(cell * stride)) * step)
    for row in (0, 2):
        surely_above = 0.0
        for cell in range(cells - 1, -1, -1):
            surely_above += table.grid[row + 1, cell]
            table.grid[row, cell] += surely_above
    for cell in range(first_asked, cells):
        lower, share = cell // _STRIDE, cell % _STRIDE / _STRIDE
        above[cell] += (1 - share) * table.grid[2, lower] + share * table.grid[2, lower + 1]

    for position, index in enumerate(table.leaders):
        centre, error = (table.scores[index] - low) / width, table.errors[index] / width
        for end in (1, -1):
            point = min(max(centre + end * Z * error, first_asked), cells - 1.001)
            cell, others = int(point), 0.0
            for near in (cell, cell + 1):
                itself = _normal_below((centre - near) / error)
                others += (1 - abs(point - near)) * (above[near] - itself)
            if end == 1:
                table.lines[position].best_rank = min(int(1.5 + others), position + 1)
            else:
                table.lines[position].worst_rank = max(int(1.5 + others), position + 1)


@routine
def _fill_confidence(stats: StreamStats, model: Model, table: StandingsTable) -> None:
    """Also make the ranges of ranks agree with it.

    If an item is surely above the next, but its range says that others may pass it, its confidence
    becomes that of being above all of those. Then its range follows that.
    """
    settled = deepest = 0
    for position, index in enumerate(table.leaders[:-1]):
        line, following = table.lines[position], table.lines[position + 1]
        doubt = 0.0
        for turn in range(table.ranked + 1):
            other = turn - 1 if turn else table.leaders[position + 1]
            lead = table.scores[index] - table.scores[other]
            near = 0 <= lead < _REACH * (table.errors[index] + table.errors[other])
            if not turn or (near and other != index and other != table.leaders[position + 1]):
                more = 1 - model.confidence(stats, table.rows[index], table.rows[other])
                # With points, which have a floor, each is mostly the same doubt about the memory.
                doubt = max(doubt, more) if table.floor == 0 else doubt + more
            if not turn:
                line.confidence = 1 - doubt
            if doubt > 1 - SURE or line.worst_rank == position + 1:
                break
        if doubt > 1 - SURE:
            line.confidence = max(1 - doubt, 0.5)
            line.worst_rank = max(line.worst_rank, position + 2)
            following.best_rank = min(following.best_rank, position + 1)
        else:
            line.worst_rank = position + 1
        # No item can take one of the first places if their holders are all sure to keep them.
        deepest = max(deepest, line.worst_rank)
        settled = deepest if deepest == position + 1 else settled
        following.best_rank = max(following.best_rank, settled + 1)


@routine
def _normal_below(z: float) -> float:
    """Φ, within 0.02, at a tenth of the cost."""
    x = min(max(z * (1 / _REACH), -1.0), 1.0)
    square = x * x
    return 0.5 + x * (315 - square * (420 - square * (378 - square * (180 - square * 35)))) / 256
