"""The exact range of a ranking's Plackett-Luce probability over a box of strengths.

The paper calls a nonlinear optimiser for each bound. Neither needs one.
"""

import math

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.compiling import long_kernel
from rankdrift.models.mixture.table import BallotTable, TableRows


def log_probability_bounds(table: BallotTable, lower: Floats, upper: Floats) -> Floats:
    """The least and the greatest log-probability of each row. Rows must hold no ties."""
    bounds = np.empty((2, len(table.rows.starts)))
    _bound_rows(table.rows, lower, upper, bounds)
    return bounds


@long_kernel
def _bound_rows(rows: TableRows, lower: Floats, upper: Floats, bounds: Floats) -> None:
    orderings, _, starts, ends = rows
    low, high = np.empty(len(lower)), np.empty(len(lower))
    hull, spare = np.empty((64, 3)), np.empty((64, 3))
    for row in range(len(starts)):
        length = ends[row] - starts[row]
        for place in range(length):
            item = orderings[starts[row] + place]
            low[place], high[place] = lower[item], upper[item]
        bounds[1, row] = _greatest(low, high, length)
        bounds[0, row] = _least(low, high, length, hull, spare)
        while bounds[0, row] == math.inf:
            hull, spare = np.empty((2 * len(hull), 3)), np.empty((2 * len(hull), 3))
            bounds[0, row] = _least(low, high, length, hull, spare)


@long_kernel
def _greatest(low: Floats, high: Floats, length: int) -> float:
    """The log-probability is concave in the log strengths, so its stationary point is the top.

    There the first strength is high, the last is low, and each other is 1 / Σ(1 / strength in
    play) over the stages so far, clipped to its box. So the total decides them all in turn, and
    what is left for the last item rises with the total: a bracketed Newton search finds it.
    """
    least = most = high[0] + low[length - 1]
    for place in range(1, length - 1):
        least += low[place]
        most += high[place]
    total = (least + most) / 2
    chosen = np.empty(length)
    chosen[0] = high[0]
    for _ in range(200):
        left, left_slope = total - high[0], 1.0
        exposure, exposure_slope = 1 / total, -1 / (total * total)
        for place in range(1, length - 1):
            chosen[place] = low[place]
            if left > 0:
                exposure += 1 / left
                exposure_slope -= left_slope / (left * left)
                if exposure * high[place] < 1:
                    chosen[place] = high[place]
                elif exposure * low[place] < 1:
                    chosen[place] = 1 / exposure
                    left_slope += exposure_slope / (exposure * exposure)
            left -= chosen[place]
        excess = left - low[length - 1]
        if excess > 0:
            most = total
        else:
            least = total
        move = excess / left_slope
        if abs(excess) < 1e-9 * low[length - 1] or most - least < 1e-15 * total:
            break
        total = total - move if least <= total - move <= most and move else (least + most) / 2
    in_play, value = low[length - 1], 0.0
    for place in range(length - 2, -1, -1):
        in_play += chosen[place]
        value += math.log(chosen[place] / in_play)
    return value


@long_kernel
def _least(low: Floats, high: Floats, length: int, hull: Floats, spare: Floats) -> float:
    """By concavity the least is at a vertex. Returns infinity if `hull` is too short.

    Going backwards, a choice of vertex so far matters only through (strength in play, its log,
    log-probability). The earlier stages add a concave function of that log, whose slope lies
    between 0 and minus their number, so only that stretch of the lower convex hull can win.
    """
    hull[0, 0], hull[0, 1], hull[0, 2] = high[length - 1], 0.0, 0.0
    first, end = 0, 1
    for place in range(length - 2, 0, -1):
        if 2 * (end - first) > len(hull):
            return math.inf
        log_low, log_high = math.log(low[place]), math.log(high[place])
        at_low = at_high = first
        size = 0
        while at_high < end:
            # Merge the two branches by rising strength in play.
            if at_low < end and hull[at_low, 0] + low[place] <= hull[at_high, 0] + high[place]:
                in_play, y = hull[at_low, 0] + low[place], hull[at_low, 2] + log_low
                at_low += 1
            else:
                in_play, y = hull[at_high, 0] + high[place], hull[at_high, 2] + log_high
                at_high += 1
            x = math.log(in_play)
            y -= x
            if size and x == spare[size - 1, 1] and y >= spare[size - 1, 2]:
                continue
            while size > 1:
                x0, y0 = spare[size - 2, 1], spare[size - 2, 2]
                if (spare[size - 1, 2] - y0) * (x - x0) < (y - y0) * (spare[size - 1, 1] - x0):
                    break
                size -= 1
            spare[size, 0], spare[size, 1], spare[size, 2] = in_play, x, y
            size += 1
        hull, spare = spare, hull
        first, end = 0, size
        while end - first > 1 and hull[first + 1, 2] <= hull[first, 2]:
            first += 1
        while end - first > 1 and (
            hull[end - 1, 2] - hull[end - 2, 2] >= place * (hull[end - 1, 1] - hull[end - 2, 1])
        ):
            end -= 1
    least = math.inf
    for state in range(first, end):
        value = hull[state, 2] + math.log(low[0] / (low[0] + hull[state, 0]))
        if value < least:
            least = value
    return least
