import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from rankdrift.models.mixture.matching import cheapest_pairs


@pytest.mark.parametrize("shape", [(1, 1), (3, 0), (2, 5), (5, 2), (16, 16)])
@pytest.mark.parametrize("levels", [3, 10**6])  # with ties, and without
def test_it_costs_what_scipys_assignment_does(shape, levels):
    for costs in np.random.default_rng(0).integers(-levels, levels, (40, *shape)) / 7:
        pairs = cheapest_pairs(costs)
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == min(shape)
        assert sum(costs[pair] for pair in pairs) == pytest.approx(
            costs[linear_sum_assignment(costs)].sum()
        )
