"""Named features, candidates and late labels, as records."""

import json

from rankdrift.engine.partition import Partition
from rankdrift.messages.outputs import encode_output
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode
from tests.schemas.validation import check_output

AB = ["a", "b"]


def outputs_of(*messages, **settings):
    partition = Partition("examples", 0, load_settings(**settings))
    return partition.apply(Record(n, None, b"s", encode(own)) for n, own in enumerate(messages))


def reasons(outputs):
    return [getattr(own, "reason", None) for own in outputs]


def test_a_prediction_has_scores_and_confidence_and_candidates_limit_it():
    lessons = [
        {"features": {"city": city, "new": n % 3 == 0, "age": None}, "ranking": list(order)}
        for n in range(30)
        for city, order in (("Oslo", "abc"), ("Lima", "cba"))
    ]
    queries = [{"features": {"city": "Lima"}, "candidates": own} for own in (["a", "c"], "c", [])]
    *_, taught, limited, ignored, none = outputs_of(*lessons, *queries)
    assert [own.ranking for own in (limited, ignored, none)] == [["c", "a"], list("cba"), []]
    for own in taught, limited:
        check_output(json.loads(encode_output(own)))
        assert sorted(own.scores, key=own.scores.get, reverse=True) == own.ranking
        assert len(own.confidence) == len(own.ranking) - 1 and min(own.confidence) > 0.9


def test_a_prediction_names_the_features_that_it_could_not_use():
    lessons = [{"features": {"age": n, "children": n % 3}, "ranking": AB} for n in range(20)]
    *learned, query, example = outputs_of(
        *lessons,
        {"features": {"kids": 3, "Age": 35}},
        {"features": {"age": "35", "children": 3}, "ranking": AB},
    )
    assert not any(prediction.unused_features for prediction in learned)
    assert (query.unused_features, example.unused_features) == (["Age", "kids"], ["age"])
    check_output(json.loads(encode_output(query)))


def test_a_late_labels_rejection_does_not_quote_its_id():
    (rejected,) = outputs_of({"id": "bob@example.com", "ranking": AB})
    assert (rejected.reason, "bob" in rejected.detail) == ("unknown_query", False)


def test_only_a_label_fixes_the_length_of_a_list():
    outputs = outputs_of(
        {"id": "early", "features": [1]},
        {"features": [1, 2], "ranking": AB},
        {"id": "early", "ranking": AB},
        {"features": {"0": 1, "extra": "x"}, "ranking": AB},
        {"features": [1, 2]},
        {"features": {"x": [1]}},
        {"features": {"x": 1e31}},
        {"features": {"x" * 257: 1}},
    )
    bad = ["bad_feature", "bad_feature", "id_too_long"]
    assert reasons(outputs) == [None, None, "feature_count_changed", None, None, *bad]


def test_thousands_of_queries_wait_for_their_labels():
    queries = [{"id": n, "features": [n]} for n in range(3000)]
    labels = [{"id": n, "ranking": AB} for n in range(3000)]
    assert reasons(outputs_of(*queries, *labels)) == [None] * 3000
    *_, rejected = outputs_of(*queries[:3], labels[0], pending_queries=2)
    assert "2 do (pending_queries)" in rejected.detail


def test_a_query_waits_for_a_time_and_a_wild_one_expires_nothing():
    times = {"old": 0, "kept": 3_000_000, "wild": 10**14, "new": 3_500_000}
    queries = [{"id": key, "features": [1], "ts": ts} for key, ts in times.items()]
    labels = [{"id": key, "ranking": AB, "ts": 3_700_000} for key in ("kept", "new", "old")]
    (rejected,) = outputs_of(*queries, *labels, pending_for="1h")[4:]
    assert (rejected.offset, "1h (pending_for)" in rejected.detail) == (6, True)


def test_a_restore_does_not_change_when_queries_lapse():
    straight, restored = (Partition("examples", 0, load_settings(pending_for="1h")) for _ in "ab")
    for offset, ts in enumerate([0, 1000, 2000, 10**14, 3000, 7_200_000, 7_201_000]):
        record = Record(offset, None, b"s", encode({"id": offset, "features": [1], "ts": ts}))
        assert restored.apply([record]) == straight.apply([record])
        snapshot = restored.streams["s"].snapshot()
        assert snapshot == straight.streams["s"].snapshot()
        restored.restore(offset + 1, restored.shared, [("s", snapshot)])
