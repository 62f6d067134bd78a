import numpy as np
import pytest

from rankdrift.models.kfc.neighbours import distances, empty_points, nearest_first, terms_of

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values",
    [
        [0.0],
        [3.0],
        np.zeros(50),
        np.full(50, np.inf),
        RNG.chisquare(24, 1400),
        RNG.integers(0, 4, 1400),
        10 ** RNG.uniform(-45, 38, 1400),
        [1e-45, 0.0, 1e-45, 0.0, np.inf],
        [0, 1e-30, *(1 + RNG.random(5000) * 1e-4), np.inf],
    ],
    ids=["zero", "one", "zeros", "far", "usual", "ties", "wide", "tiny", "crowded"],
)
def test_the_sort_is_numpys_stable_argsort(values):
    values = np.array(values, np.float32)
    assert nearest_first(values).tolist() == values.argsort(kind="stable").tolist()


@pytest.mark.parametrize("power", [1, 2])
def test_distances_are_weighted_in_the_frame(power):
    features, query, frame = RNG.random((7, 30)), RNG.random(7), RNG.random((3, 7))
    points, weights = empty_points(7, 30), RNG.random(7)
    points[:, :30] = ((features.T - frame[0]) * frame[1]).T
    expected = abs((features.T[5:25] - query) * frame[1]) ** power @ weights
    terms = terms_of(query, frame, np.zeros(7, bool), weights)
    assert distances(terms, points, 5, 20, power == 2) == pytest.approx(expected, abs=1e-6)


def test_categories_match_or_differ_and_a_query_ignores_what_it_lacks():
    points, frame = empty_points(3, 3), np.array([[0.0] * 3, [1.0] * 3, [0.0] * 3])
    points[:, :3] = [[40, 9000, np.nan], [0.6, 0.6, np.nan], [5, 7, np.nan]]
    terms = terms_of(np.array([40, 0.6, np.nan]), frame, np.array([True, False, False]), np.ones(3))
    assert distances(terms, points, 0, 3, False) == pytest.approx([0, 2, 1 + 1])
