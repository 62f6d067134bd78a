"""Features as people have them, their learned weights, and confidence."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift import KFC
from rankdrift.models.kfc import KFCLearner, Labelled, Options
from rankdrift.models.kfc.nearby import Nearby, surface_scores
from rankdrift.models.kfc.neighbours import terms_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ABC, CBA = list("abc"), list("cba")


def noise(rng, count):
    return {f"noise{n}": value for n, value in enumerate(rng.normal(size=count).tolist())}


def train(model, example, count, seed=0):
    rng = np.random.default_rng(seed)
    for step in range(count):
        model.learn_one(*example(rng), ts=step * 1000)
    return model


def by_sign_of(name, shape=lambda ranking, rng: ranking):
    def example(rng):
        features = noise(rng, 20) | {"x": rng.normal(), "y": rng.normal()}
        return features, shape(list("abcd")[:: 1 if features[name] > 0 else -1], rng)

    return example


@pytest.mark.parametrize("forgetting", ["auto", "10m"])
@pytest.mark.parametrize(
    "shape",
    [
        lambda ranking, rng: ranking,
        lambda ranking, rng: [ranking[:2], *ranking[2:]],
        lambda ranking, rng: [ranking[n] for n in sorted(rng.choice(4, 2, replace=False))],
    ],
    ids=["complete", "tied", "partial"],
)
def test_it_finds_the_feature_that_matters_and_follows_it_when_it_moves(forgetting, shape):
    model = KFC(forgetting)
    for name in "xy":
        train(model, by_sign_of(name, shape), 1500, seed=ord(name))
        (first, weight), (_, next_weight), *_ = model.feature_weights.items()
        assert (first, weight > 3 * next_weight) == (name, True)
        assert model.error.recent < 0.12


def test_features_that_matter_only_together_are_kept():
    def xor(rng):
        features = noise(rng, 8) | {"x": rng.normal(), "y": rng.normal()}
        return features, ABC if features["x"] * features["y"] > 0 else CBA

    model, unweighted = train(KFC(), xor, 1500), train(KFC(relevance=False), xor, 1500)
    assert model.error.recent < 0.12 < unweighted.error.recent
    weights = Counter()  # over a while, as noise has its lucky moments
    for seed in range(1, 11):
        weights.update(train(model, xor, 50, seed).feature_weights)
    assert {name for name, _ in weights.most_common(2)} == {"x", "y"}


def test_a_constant_has_no_weight_unless_it_is_sometimes_missing():
    def tagged(rng):
        return ({"one": 1, "tag": 1}, ABC) if rng.random() < 0.3 else ({"one": 1}, CBA)

    model = train(KFC(), tagged, 300)
    assert model.feature_weights == {"tag": 1, "one": 0}
    assert model.predict_one({"one": 1, "tag": 1}) == ABC


def shopper(rng):
    city, member = rng.choice(["Oslo", "Lima", "Pune", "Kyiv", "Apia", "Graz"]), rng.random() < 0.5
    features = {"city": city, "member": member, "age": rng.normal() if rng.random() < 0.6 else None}
    return features, (ABC if city in ("Oslo", "Pune") else CBA) if member else list("bac")


def test_categories_booleans_and_gaps_are_learned_and_an_id_does_no_harm():
    def with_id(rng):
        features, ranking = shopper(rng)
        return features | {"user": f"u{rng.integers(10**9)}"}, ranking

    model = train(KFC(window=300), with_id, 900)
    assert model.error.recent < 0.02
    assert model.predict_one({"member": True, "city": "Pune", "unheard of": 3}) == ABC
    assert model.predict_one({"member": False}) == list("bac")
    assert len(model.snapshot()) < 1.01 * len(train(KFC(window=300), with_id, 400).snapshot())


@pytest.fixture(scope="module")
def at_its_limit():
    model = KFC(window=30, max_features=5)
    for step in range(35):
        features = {"age": step, "city": "Oslo", "member": step % 2 == 0, "shops": 1}
        model.learn_one(
            features | ({"extra": step} if step > 4 else {"city": "Rome", "rare": 1}), ABC
        )
    assert "rare" in model.feature_weights  # It has left the window, but still has a column.
    return model


@pytest.mark.parametrize(
    ("features", "unused"),
    [
        ({"age": 99, "city": "Oslo", "member": 1, "shops": 1}, []),
        ({"age": None, "unknown": None}, []),
        ({"kids": 3, "Age": 35, "age": 35}, ["Age", "kids"]),
        ({"age": "35", "member": "true"}, ["age", "member"]),
        ({"city": 7}, ["city"]),
        ({"city": "oslo"}, ["city"]),
        ({"city": "Rome", "rare": 1}, ["city", "rare"]),
        ({"extra": 3}, ["extra"]),
        ({"shops": 2}, ["shops"]),
    ],
    ids=str,
)
def test_a_forecast_names_the_features_that_it_could_not_use(at_its_limit, features, unused):
    assert at_its_limit.forecast_one(features).unused_features == unused


def test_a_model_without_examples_can_use_no_feature():
    assert KFC().forecast_one([3, 4]).unused_features == ["0", "1"]
    assert KFC().forecast_one({"x": 3, "y": None}).unused_features == ["x"]


@pytest.mark.parametrize("options", [{}, {"forgetting": "1h"}, {"rule": "count", "size": 3}])
@pytest.mark.parametrize("share", [0.5, 0.7, 0.9])
def test_without_a_usable_feature_confidence_is_the_share_of_all_people(options, share):
    def example(rng):
        return {"x": (x := rng.random()), "city": "Oslo"}, ABC if x < share else CBA

    model = train(KFC(**options), example, 800)
    for _ in range(3):  # The newest examples are no guide to a stranger.
        model.learn_one({"x": 0.99, "city": "Oslo"}, CBA, ts=800_000)
    assert min(model.forecast_one({"x": 0.1}).confidence) > 0.9
    for features in {}, {"X": 0.1}, {"x": "0.1"}, {"city": "Lima"}:
        forecast = model.forecast_one(features)
        assert forecast.confidence == pytest.approx([share] * 2, abs=0.05)
        assert forecast.ranking == ABC or share == 0.5


def test_without_a_usable_feature_a_forecast_follows_a_change():
    model = train(KFC(), lambda rng: ({"x": rng.random()}, ABC), 1000)
    forecast = train(model, lambda rng: ({"x": rng.random()}, CBA), 100).forecast_one({})
    assert (forecast.ranking, min(forecast.confidence) > 0.8) == (CBA, True)


def test_a_new_feature_is_taken_up_and_endless_names_stay_bounded():
    model = train(KFC(), lambda rng: (rng.normal(size=3), ABC if rng.random() < 0.5 else CBA), 600)
    train(model, lambda rng: ({"0": 1, "x": (x := rng.normal())}, ABC if x > 0 else CBA), 600)
    assert (next(iter(model.feature_weights)), model.error.recent < 0.1) == ("x", True)

    bounded = KFC(window=20, max_features=8)
    for n in range(200):
        bounded.learn_one({f"tag{n}": True}, ABC)
        assert bounded.feature_count <= 8
    assert all(int(name[3:]) > 150 for name in bounded.feature_weights)


VALUE = st.none() | st.booleans() | st.sampled_from(["", "x", "y"]) | st.floats(-1e30, 1e30)
NAMED = st.dictionaries(st.sampled_from("pqrst"), VALUE, max_size=3)
RANKING = st.lists(st.sampled_from("abcde"), min_size=1, max_size=4, unique=True)


@given(st.lists(st.tuples(NAMED, RANKING), max_size=40), st.sampled_from(["standard", "none"]))
def test_restoring_and_batch_borders_change_nothing(examples, scale):
    options = {"window": 6, "scale": scale, "max_features": 4}
    whole, interrupted = KFCLearner(Options(**options)), KFC(**options)
    outcomes = whole.learn_many([Labelled(*example) for example in examples])
    for (features, ranking), outcome in zip(examples, outcomes, strict=True):
        interrupted = KFC.restore(interrupted.snapshot())
        forecast = interrupted.forecast_one(features)
        assert forecast.ranking == outcome.ranking
        assert forecast.unused_features == outcome.unused_features or not interrupted.events
        assert forecast.confidence == pytest.approx(outcome.confidence, abs=1e-4)
        assert all(map(math.isfinite, [*outcome.scores, *interrupted.feature_weights.values()]))
        interrupted.learn_one(features, ranking)
    assert interrupted.snapshot() == whole.snapshot()


def test_the_surface_is_kernel_ridge_regression():
    rng = np.random.default_rng(0)
    points, query, votes = rng.normal(size=(3, 30)), rng.normal(size=3), rng.normal(size=(30, 4))
    frame, weights = np.array([[0.0] * 3, [1.0] * 3, [0.0] * 3]), rng.random(3)
    terms, gaps = terms_of(query, frame, np.zeros(3, bool), weights), abs(points - query[:, None])
    nearby = Nearby(*np.float32([points, gaps]), weights @ gaps, votes, np.ones_like(votes))
    near, reach = points.T[:16], 2 * nearby.distances[:16].max()
    gram = np.exp(-abs(near[:, None] - near) @ weights / reach) + 0.03 * np.eye(16)
    pull = np.linalg.solve(gram, np.exp(-nearby.distances[:16] / reach))
    expected = (pull + (1 - pull.sum()) / 16) @ votes[:16]
    assert surface_scores(nearby, terms) == pytest.approx(expected, abs=1e-4)


def test_confidence_is_calibrated_and_a_threshold_gives_a_partial_order():
    rng, model, stated, right = np.random.default_rng(0), KFC(), [], []
    for _ in range(1500):
        x = rng.normal(size=2)
        ranking = np.argsort(-np.array([4, 2 * x[0], x[1], 0, -4]) - rng.gumbel(size=5)).tolist()
        forecast = model.forecast_one(x)
        stated += forecast.confidence
        right += [
            ranking.index(int(a)) < ranking.index(int(b)) for a, b in pairwise(forecast.ranking)
        ]
        model.learn_one(x, ranking)
    bins = (np.array(stated) * 10).astype(int)
    assert np.abs(np.bincount(bins, np.subtract(stated, right))).sum() / len(stated) < 0.05
    sure = model.forecast_one([0, 0]).preferred(0.85)
    assert ("0", "4") in sure and not {("2", "3"), ("3", "2")} & set(sure)
    assert model.predict_one([0, 0], candidates=[4, "0", "never seen"]) == ["0", "4"]
