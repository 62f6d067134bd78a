"""Compiled lanes against the same code run by NumPy."""

import numpy as np
import pytest

from rankdrift.models import lane_math, lanes
from rankdrift.models.compiling import entry_point

REALS = np.dtype([(name, "f8", (5,)) for name in ("a", "b", "out")])
INTEGERS = np.dtype([(name, "i8", (5,)) for name in ("a", "b", "out")])


def reals(rows, table):
    for row in rows:
        a, b = row.a, row.b
        row.out = (a + b) * (a - 2) / (1 + abs(b)) - lanes.sqrt(abs(-a))
        row.out += lanes.where((a < b) & (a >= 0) | (b == 1), a, 7.0) + lanes.spread(len(a), a)
        row.out += lanes.maximum(a, 0.5) * lanes.minimum(a, b) + lanes.load(table[1:], a)
        row.out += lanes.total(a) + lanes.least(b) + lanes.count(a != b) + a[3]


def integers(rows, table):
    for row in rows:
        a, b = row.a, row.b
        row.out = (a << 2) + (b >> 1) - a * b + lanes.gather(table, a & 7) + lanes.maximum(a, b)
        row.out += (
            lanes.to_bits(lanes.from_bits(a)) + lanes.where(a > b, 1, b) + lanes.count(a <= b)
        )
        lanes.store(table[2:], b)


@pytest.mark.parametrize(("code", "dtype"), [(reals, REALS), (integers, INTEGERS)])
def test_lanes_mean_what_numpy_does(code, dtype):
    rng, rows = np.random.default_rng(0), np.zeros(200, dtype)
    rows["a"], rows["b"] = rng.integers(-8, 9, (2, 200, 5)) / 2
    table = np.arange(10, 18, dtype=dtype["a"].base)
    expected = rows.copy()
    code(expected.view(np.recarray), table.copy())
    entry_point(code, rows, table)(rows, table)
    assert rows["out"].any()
    np.testing.assert_array_equal(rows, expected)


def exp_and_log(rows):
    for row in rows:
        row.a, row.b = lane_math.exp(row.a), lane_math.log(row.b)


def test_exp_and_log_are_right_to_the_last_digits():
    rng, rows = np.random.default_rng(0), np.zeros(4000, REALS)
    powers = rng.uniform(-700, 700, (4000, 5)) * 10.0 ** -rng.integers(0, 6, (4000, 5))
    rows["a"], rows["b"] = powers, np.exp(powers)
    entry_point(exp_and_log, rows)(rows)
    np.testing.assert_allclose(rows["a"], np.exp(powers), rtol=1e-15)
    np.testing.assert_allclose(rows["b"], np.log(np.exp(powers)), rtol=1e-15)
