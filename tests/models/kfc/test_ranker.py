import math
from itertools import islice, pairwise

import numpy as np
import pytest

from rankdrift.models.kendall import kendall_distance
from rankdrift.models.kfc import KFC, KFCLearner, Labelled, Options
from rankdrift.models.rankings import flatten
from rankdrift_producers.scenarios import label_examples
from tests.models.kfc.plain_kfc import PlainKFC

HOUR = 3_600_000
AB, BA = ["a", "b"], ["b", "a"]


def predictions(model, features, rankings):
    answers = []
    for step, (x, ranking) in enumerate(zip(features, rankings, strict=True)):
        answers.append(model.predict_one(x))
        model.learn_one(x, ranking, ts=step * HOUR)
    return answers


def learn(learner, *example, **more):
    """The prediction for an example, and its distance."""
    (outcome,) = learner.learn_many([Labelled(*example, **more)])
    return outcome.ranking, outcome.distance


def scenario(count, **options):
    examples = list(islice(label_examples(**options), count))
    return np.array([e.features for e in examples]), [e.ranking for e in examples]


@pytest.mark.parametrize(
    ("rule", "size", "expected"),
    [("count", 2, "abc"), ("count", 3, "bac"), ("budget", 1, "cba"), ("fraction", 0.2, "abc")],
)
def test_an_example_worked_by_hand(rule, size, expected):
    model = KFC(0.5, rule=rule, size=size, scale="none")
    for x, ordering in [(0, "abc"), (1, "abc"), (2, "bca"), (9, "cba")]:
        model.learn_one([x], list(ordering))
    assert model.predict_one([0]) == list(expected)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"forgetting": 0.8},
        {"forgetting": 1, "size": 0.1},
        {"forgetting": 0.95, "size": 1},
        {"rule": "count"},
        {"forgetting": 0.7, "rule": "count", "size": 4},
        {"rule": "budget"},
        {"forgetting": 0.9, "rule": "budget", "size": 3},
    ],
    ids=str,
)
def test_predictions_follow_the_plain_definition(options, partial):
    rng = np.random.default_rng(1)
    model = KFCLearner(Options(scale="none", window=60, **options))
    plain = PlainKFC(window=60, **options)
    for step in range(150):
        features = rng.integers(0, 6, 5).astype(float)  # with many equal distances
        merits = features * (1 if step < 80 else -1) + rng.normal(size=5)
        ranks = dict(zip("abcde", merits.round() if partial else merits, strict=True))
        if partial:
            ranks = {a: ranks[a] for a in rng.permutation([*ranks])[: rng.integers(1, 6)].tolist()}
        ranking = [[a for a in ranks if ranks[a] == rank] for rank in sorted(set(ranks.values()))]
        scores = plain.update(features, ranks, model.error.recent)
        answer = model.predict_one(features.tolist())
        predicted, distance = learn(model, features.tolist(), *flatten(ranking))
        assert answer == predicted
        assert sorted(predicted) == sorted(scores)
        assert all(scores[a] > scores[b] - 0.05 for a, b in pairwise(predicted))  # of ±32,767
        assert distance == (kendall_distance(predicted, ranking) if step else None)
    assert model.rho == pytest.approx(plain.trust @ np.repeat(plain.rhos, len(plain.sizes)), 1e-5)


def test_it_works_before_any_example():
    model = KFC()
    assert (model.predict_one([1.0]), model.feature_count, model.events) == ([], None, 0)
    model.learn_one([1.0], AB, truth=AB)
    assert (model.error.scored, model.truth_error.scored, model.feature_count) == (0, 0, 1)


def test_equal_scores_go_by_label_id():
    model = KFC(1, size=1)
    model.learn_one([0], ["c", "a", "b"])
    model.learn_one([1], ["b", "a", "c"])
    assert model.predict_one([0]) == ["a", "b", "c"]


def test_errors_are_shares_of_untied_pairs_and_an_unknown_label_is_half_wrong():
    model = KFC(1, rule="count", size=1)
    for x, ordering in [(0, "abc"), (0, "abc"), (0, "abc"), (9, "cba")]:
        model.learn_one([x], list(ordering))
    assert model.error[:2] == model.constant_error[:2] == (1, 3)
    learner = KFCLearner.restore(model.snapshot())
    assert learn(learner, [9.0], ["c", "b", "a", "d"], [1, 2, 1]) == (["c", "b", "a"], 0)
    model.learn_one([9], ["c", ["b", "a"], "d"], truth=["b", "c", "a"])
    assert model.error == pytest.approx((1 + 1.5 / 5, 4, 1.3 / 4))
    assert model.constant_error.total == pytest.approx(1 + 3.5 / 5)
    assert model.truth_error == (1, 1, 1)
    model.learn_one([9], [["a", "b"]])
    assert model.error.scored == 4


def test_a_late_label_scores_the_answer_that_its_query_got():
    model = KFCLearner(Options())
    assert learn(model, [0.0], AB) == ([], None)
    assert learn(model, [0.0], AB, truth=AB, predicted=[]) == ([], None)
    assert learn(model, [0.0], AB, truth=AB, predicted=["gone", *BA]) == (["gone", *BA], 1)
    assert (model.error[:2], model.truth_error[:2], model.events) == ((1, 1), (1, 1), 3)


def test_self_tuning_follows_two_drifting_populations():
    tuned, stubborn = KFC(), KFC(1, rule="count", size=25)
    for example in islice(label_examples(seed=2), 2200):
        for model in tuned, stubborn:
            model.learn_one(example.features, example.ranking, truth=example.truth)
    assert tuned.truth_error.mean < 1 < 4 < stubborn.truth_error.mean
    assert tuned.error.mean < 0.6 * tuned.constant_error.mean
    assert 0.9 < tuned.rho < 0.995


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (1e29, 0), (1e-200, 0), (1e4, 1.7e12)])
def test_a_features_units_do_not_matter(factor, shift):
    features, rankings = scenario(600)
    changed = features * [factor, 1] + [shift, 0]
    assert predictions(KFC(), changed, rankings) == predictions(KFC(), features, rankings)


def test_unscaled_features_keep_their_units_at_any_magnitude():
    features, rankings = scenario(300)
    expected = predictions(KFC(scale="none"), features, rankings)
    assert predictions(KFC(scale="none"), features * [1000, 1], rankings) != expected
    for factor in 2.0**-600, 2.0**95:
        assert predictions(KFC(scale="none"), features * factor, rankings) == expected


def test_constant_features_and_rounding_noise_are_ignored():
    features, rankings = scenario(300)
    padded = np.column_stack([features, np.full(300, 1e30), np.resize([0.3, 0.1 + 0.2], 300)])
    assert predictions(KFC(), padded, rankings) == predictions(KFC(), features, rankings)


@pytest.mark.parametrize("scale", ["standard", "none"])
def test_an_outlier_does_no_lasting_harm(scale):
    model = KFC(scale=scale, window=50)
    model.learn_one([1e30], AB)
    for x in np.linspace(-1, 1, 100):
        model.learn_one([abs(x) + 1], AB)
        model.learn_one([-abs(x) - 1], BA)
    assert [model.predict_one([2]), model.predict_one([-2])] == [AB, BA]


def test_a_label_that_is_seldom_listed_can_still_come_first():
    model = KFC(1, size=1)
    for step in range(100):
        model.learn_one([0], ["rare", *"abcd"] if step % 3 == 2 else list("abcd"))
    assert model.predict_one([0]).index("rare") <= 1


def test_a_new_label_takes_its_place_and_one_that_left_the_window_retires():
    model = KFC(window=30)
    for ranking in [["a", "old", "b"]] * 50 + [["new", "a", "b"]] * 29:
        model.learn_one([0], ranking)
    assert model.predict_one([0])[0] == "new"
    assert "old" in model.predict_one([0])
    model.learn_one([0], ["new", "a", "b"])
    assert model.predict_one([0]) == ["new", "a", "b"]


def test_endless_new_labels_stay_bounded_and_the_longest_unseen_retire():
    model, sizes = KFC(window=20, max_labels=5), []
    for step in range(1000, 1200):
        model.learn_one([step], ["kept", f"x{step}", f"y{step}"])
        sizes.append(len(model.snapshot()))
    assert sorted(model.predict_one([0])) == ["kept", "x1198", "x1199", "y1198", "y1199"]
    assert sizes[-1] <= sizes[20] + 8


@pytest.mark.parametrize(
    ("forgetting", "rule", "size", "expected"),
    [
        (0.9, "budget", 9, True),
        (0.9, "budget", 8.9, False),
        (1, "budget", 1400, True),
        ("auto", "budget", 25, False),
        (0.9, "count", 9, False),
    ],
)
def test_the_budget_rule_reports_its_collapse(forgetting, rule, size, expected):
    assert KFC(forgetting, rule=rule, size=size).collapses is expected


@pytest.mark.parametrize("options", [{}, {"rule": "budget", "size": 3}])
def test_a_half_life_on_evenly_spaced_examples_is_a_factor(options):
    features, rankings = scenario(300)
    timed = KFC("10h", **options)
    answers = predictions(timed, features, rankings)
    rho = 0.5**0.1
    if options:  # under a factor the newest example weighs ρ, not 1
        options = options | {"size": 3 * rho}
    assert answers == predictions(KFC(rho, **options), features, rankings)
    assert (timed.rho, timed.needs_time) == (None, True)


@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        ([-3] * 15, AB),
        ([0] * 15, BA),
        ([9999], AB),
        ([9999, 0, 9999], AB),
        ([9999] * 9, AB),
        ([9999] * 11, BA),
        ([9, 9], BA),
    ],
    ids=[
        "late",
        "on time",
        "far ahead",
        "far ahead twice",
        "a run far ahead",
        "a far gap borne out",
        "a gap borne out",
    ],
)
def test_timestamps_that_are_late_or_far_ahead(hours, expected):
    model = KFC("1h", size=1)
    for _ in range(10):
        model.learn_one([0], AB, ts=0)
    for hour in hours:
        model.learn_one([0], BA, ts=hour * HOUR)
    assert model.predict_one([0]) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.learn_one([1], AB), "has 2 features, not 1"),
        (lambda m: m.predict_one([1, 2, 3]), "has 2 features, not 3"),
        (lambda m: m.learn_one([1, math.nan], AB, ts=0), "NaN"),
        (lambda m: m.predict_one([1, 1e31]), "1e30"),
        (lambda m: m.predict_one(["a", "b"]), "list of numbers"),
        (lambda m: m.predict_one([]), "not empty"),
        (lambda m: m.learn_one([1, 2], AB), "needs each example's ts"),
        (lambda m: m.learn_one([1, 2], AB, ts=math.inf), "epoch milliseconds"),
        (lambda m: m.learn_one([1, 2], [*"abcd"], ts=0), "max_labels"),
        (lambda m: m.learn_one([1, 2], AB, ts=0, truth=[AB]), "without ties"),
        (lambda m: KFC(rule="nearest"), "rule"),
        (lambda m: KFC(size=25), "size"),
        (lambda m: KFC(scale="minmax"), "scale"),
        (lambda m: KFC(window=0), "window"),
        (lambda m: KFC(max_labels=0), "max_labels"),
    ],
)
def test_bad_input_names_the_cause_and_changes_nothing(call, message):
    model = KFC("1h", max_labels=3)
    model.learn_one([1, 2], AB, ts=0)
    before = model.snapshot()
    with pytest.raises(ValueError, match=message):
        call(model)
    assert model.snapshot() == before
