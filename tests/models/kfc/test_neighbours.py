import numpy as np
import pytest

from rankdrift.models.kfc.neighbours import nearest_first, squared_distances

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "distances",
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
def test_the_sort_is_numpys_stable_argsort(distances):
    distances = np.array(distances, np.float32)
    assert nearest_first(distances).tolist() == distances.argsort(kind="stable").tolist()


@pytest.mark.parametrize("width", [1, 4, 7])
def test_distances_are_euclidean_in_the_frame(width):
    features, query, frame = RNG.random((width, 30)), RNG.random(width), RNG.random((2, width))
    points = np.zeros((8, 30), np.float32)
    points[:width] = ((features.T - frame[0]) * frame[1]).T
    expected = (((features.T[5:25] - query) * frame[1]) ** 2).sum(axis=1)
    assert squared_distances(query, frame, points, 5, 20) == pytest.approx(expected, abs=1e-6)
