import math
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import chisquare

from rankdrift.models.kendall import kendall_distance
from rankdrift.models.mallows import (
    MAX_THETA,
    Mallows,
    evolving_mallows,
    expected_distance,
    expected_ranks,
    log_normaliser,
    reversal_path,
    solve_theta,
    theta_for_distance,
)


@pytest.mark.parametrize(
    ("n", "theta", "psi", "distance"),
    [
        (3, math.log(2), 21 / 8, 19 / 21),
        (5, 1.0, 5.0177004269, 1.7491367365),
        (7, 0.852634365864, 20.0106683721, 3.5),
        (10, 0.672998159611, 343.4866760680, 7.5),
        (15, 0.500460262047, 159620.38357026, 17.5),
    ],
)
def test_reference_values(n, theta, psi, distance):
    assert math.exp(log_normaliser(n, theta)) == pytest.approx(psi, rel=1e-10)
    assert expected_distance(n, theta) == pytest.approx(distance, rel=1e-10)
    assert theta_for_distance(n, distance) == pytest.approx(theta, rel=1e-10)


def test_reference_expected_ranks():
    assert expected_ranks(5, math.log(2)) == pytest.approx([57 / 31, 12 / 5, 3, 18 / 5, 129 / 31])


@pytest.mark.parametrize("n", [1, 2, 5])
@pytest.mark.parametrize("theta", [0, 1e-9, 1.9e-4, 2.1e-4, 0.3, 4, 900])
def test_closed_forms_match_enumeration(n, theta):
    model = Mallows(list("edcba"[:n]), theta)
    orderings = list(permutations(model.consensus))
    distances = np.array([kendall_distance(o, model.consensus) for o in orderings])
    chances = np.exp(-theta * distances) / np.exp(-theta * distances).sum()
    assert np.exp([model.log_probability(o) for o in orderings]) == pytest.approx(chances)
    assert model.expected_distance == pytest.approx(chances @ distances, abs=1e-10)
    for item, rank in model.expected_ranks.items():
        assert rank == pytest.approx(chances @ [o.index(item) + 1 for o in orderings], abs=1e-9)


@pytest.mark.parametrize("theta", [0, 0.7])
def test_samples_follow_the_exact_distribution(theta):
    model = Mallows(["c", "a", "d", "b"], theta)
    seen = Counter(map(tuple, model.sample(20_000, seed=3)))
    orderings = list(permutations("abcd"))
    expected = [20_000 * math.exp(model.log_probability(o)) for o in orderings]
    assert chisquare([seen[o] for o in orderings], expected).pvalue > 0.01


@pytest.mark.parametrize("n", [2, 3, 25, 1000, 10_000])
def test_theta_inverts_the_expected_distance_compiled_or_not(n):
    for theta in np.geomspace(1e-7, 19, 30).tolist():
        distance = expected_distance(n, theta)
        assert theta_for_distance(n, distance) == pytest.approx(theta, rel=1e-6)
        assert theta_for_distance(n, distance) == pytest.approx(solve_theta(n, distance), rel=1e-9)


def test_theta_is_finite_at_every_extreme():
    assert [theta_for_distance(7, d) for d in (10.5, 21.0, math.inf, math.nan)] == [0] * 4
    assert [theta_for_distance(7, d) for d in (0.0, 5e-324, -1.0)] == [MAX_THETA] * 3
    assert theta_for_distance(1, 0.0) == theta_for_distance(0, 0.0) == 0


def test_a_reversal_path_never_undoes_a_swap():
    path = list(reversal_path(list("abcdef"), seed=0))
    assert len(path) == 16
    assert all(
        kendall_distance(a, b) == abs(i - j) for i, a in enumerate(path) for j, b in enumerate(path)
    )


def test_an_evolving_model_changes_on_time():
    models = [Mallows(["a", "b"], 50), Mallows(["b", "a"], 50)]
    drawn = list(evolving_mallows(models, every=300, seed=0))
    assert drawn == [(["a", "b"], models[0])] * 300 + [(["b", "a"], models[1])] * 300


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Mallows(["a"], -1), "theta"),
        (lambda: Mallows(["a"], math.nan), "theta"),
        (lambda: Mallows([["a", "b"]], 1), "no ties"),
        (lambda: Mallows.fit([]), "no rankings"),
        (lambda: Mallows.fit([["a", "b"], ["a"]]), "differs in 'b'"),
        (lambda: Mallows(["a"], 1).log_probability(["z"]), "same items"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
