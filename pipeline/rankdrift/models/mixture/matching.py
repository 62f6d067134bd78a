"""The cheapest way to pair rows with columns: Kuhn's Hungarian method, for a few camps."""

import numpy as np
from numpy.typing import NDArray


def cheapest_pairs(costs: NDArray[np.float64]) -> list[tuple[int, int]]:
    """As many (row, column) pairs as the shorter side allows, by row. Costs must be finite.

    >>> cheapest_pairs(np.array([[1.0, 2.0, 9.0], [1.0, 9.0, 9.0]]))
    [(0, 1), (1, 0)]
    """
    rows, columns = costs.shape
    if rows > columns:
        return sorted((row, column) for column, row in cheapest_pairs(costs.T))
    row_prices, prices = np.zeros(rows), np.zeros(columns + 1)
    row_of = np.full(columns + 1, -1)  # the last column is where each search starts
    for row in range(rows):
        column, row_of[columns] = columns, row
        slack, came_from = np.full(columns, np.inf), np.full(columns, columns)
        reached = np.zeros(columns + 1, np.bool_)
        while row_of[column] >= 0:
            reached[column], matched = True, row_of[column]
            reduced = costs[matched] - row_prices[matched] - prices[:columns]
            better = ~reached[:columns] & (reduced < slack)
            slack[better], came_from[better] = reduced[better], column
            free = np.flatnonzero(~reached[:columns])
            column = int(free[slack[free].argmin()])
            step = slack[column]
            row_prices[row_of[reached]] += step
            prices[reached] -= step
            slack -= step
        while column != columns:
            row_of[column], column = row_of[came_from[column]], int(came_from[column])
    return sorted((int(row), column) for column, row in enumerate(row_of[:columns]) if row >= 0)
