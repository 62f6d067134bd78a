"""Named features, candidates and late labels, as records."""

import json
import random

import pytest

from rankdrift.engine import example_ids
from rankdrift.engine.example_ids import Content, ExampleIds
from rankdrift.engine.partition import Partition
from rankdrift.errors import RankdriftError
from rankdrift.messages.outputs import encode_output
from rankdrift.messages.records import Record
from rankdrift.models.storage import join, split
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode
from tests.schemas.validation import check_output

AB = ["a", "b"]


def outputs_of(*messages, **settings):
    partition = Partition("examples", 0, load_settings(**settings))
    return partition.apply(Record(n, None, b"s", encode(sent)) for n, sent in enumerate(messages))


def reasons(outputs):
    return [getattr(output, "reason", None) for output in outputs]


def test_a_prediction_has_scores_and_confidence_and_candidates_limit_it():
    lessons = [
        {"features": {"city": city, "new": n % 3 == 0, "age": None}, "ranking": list(order)}
        for n in range(30)
        for city, order in (("Oslo", "abc"), ("Lima", "cba"))
    ]
    queries = [{"features": {"city": "Lima"}, "candidates": some} for some in (["a", "c"], "c", [])]
    *_, taught, limited, ignored, none = outputs_of(*lessons, *queries)
    assert [output.ranking for output in (limited, ignored, none)] == [["c", "a"], list("cba"), []]
    for output in taught, limited:
        check_output(json.loads(encode_output(output)))
        assert sorted(output.scores, key=output.scores.get, reverse=True) == output.ranking
        assert len(output.confidence) == len(output.ranking) - 1 and min(output.confidence) > 0.9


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


FIRST = {"id": 1, "features": {"x": 0, "y": "u"}, "ranking": ["a", ["b", "c"]], "ts": 1000}
LABEL = {"id": 1, "ranking": FIRST["ranking"]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"id": "1", "features": {"y": "u", "z": None, "x": -0.0}}, []),
        ({"ranking": [["a"], ["c", "b"]], "ts": "1970-01-01T00:00:01Z"}, []),
        ({"ts": None}, []),
        ({"features": None}, []),
        ({"ts": 1001}, ["id_conflict"]),
        ({"features": {"x": 1, "y": "u"}}, ["id_conflict"]),
        ({"ranking": ["a", "b", "c"]}, ["id_conflict"]),
        ({"features": None, "ranking": AB}, ["id_conflict"]),
        ({"truth": ["a", "b", "c"]}, ["id_conflict"]),
    ],
    ids=str,
)
def test_a_known_id_is_a_repeat_only_with_the_same_content(change, expected):
    assert reasons(outputs_of(FIRST, FIRST | change)[1:]) == expected


def test_a_query_is_always_answered_and_its_label_counts_once():
    query, other = {"id": 1, "features": [1]}, {"id": 1, "features": [2]}
    assert reasons(outputs_of(*[other, query, LABEL] * 2)) == [None] * 4
    assert reasons(outputs_of(query, LABEL, other, LABEL)) == [None, None, "id_conflict"]


def numbered(ids, first_offset=0):
    values = (encode({"id": n, "features": [n % 5], "ranking": AB}) for n in ids)
    return [Record(offset, offset, b"s", v) for offset, v in enumerate(values, first_offset)]


def test_a_resent_batch_counts_once_and_its_ids_take_no_room_from_the_streams():
    partition = Partition("examples", 0, load_settings(kfc_window=5))
    partition.apply(numbered(range(1100)))
    stream = partition.streams["s"]
    size, written = stream.measure(), stream.parts().blocks.keys()
    partition.apply(numbered(range(2100), 1100))
    assert (stream.model.events, stream.repeats, stream.measure()) == (2100, 1100, size)
    assert stream.parts().blocks.keys() - written == {"ids 1024 2048"}

    head, blocks = split(stream.snapshot())
    for damaged in {"ids 0 1024": blocks["ids 0 1024"]}, dict.fromkeys(blocks, b"short"):
        with pytest.raises(RankdriftError, match="damaged"):
            partition.open("s", join(head, damaged))
    stream.shrink_journal(most := stream.journal_size // 3)
    oldest = 2100 - len(stream.ids)
    assert (str(oldest - 1) in stream.ids, str(oldest) in stream.ids) == (False, True)
    assert most - 40 < stream.journal_size <= most


def test_by_default_at_least_100_000_ids_are_known():
    ids = ExampleIds(example_ids.DEFAULT_IDS)
    for key in range(1, 150_001):
        ids.add(key, Content(label=key))
    assert all(ids.find(key) == Content(label=key) for key in range(50_000, 150_001, 7))
    assert ids.size < 6e6


@pytest.mark.parametrize("most", [0, 1, 7, 8, 30])
def test_the_ids_are_the_last_so_many_whatever_is_cut_or_restored(most, monkeypatch):
    monkeypatch.setattr(example_ids, "_BLOCK_ROWS", 8)
    rng, expected, written = random.Random(most), [], {}
    straight, interrupted = ExampleIds(most), ExampleIds(most)
    for step in range(1, 600):
        key = rng.randrange(1, 100)
        content = dict(expected).get(key)
        assert straight.find(key) == interrupted.find(key) == content
        if content is None:
            expected = [*expected, (key, Content(step % 50))][-most:] if most else []
            for ids in straight, interrupted:
                ids.add(key, Content(step % 50))
        if step % 97 == 0:
            for ids in straight, interrupted:
                ids.shrink(600)
            assert straight.size <= 600 and len(straight) >= min(most, 3)
            expected = expected[len(expected) - len(straight) :]
        stored, blocks = interrupted.parts()
        assert (stored, blocks.keys()) == (straight.parts()[0], straight.parts()[1].keys())
        assert all(written.setdefault(name, read()) == read() for name, read in blocks.items())
        interrupted = ExampleIds(most)
        interrupted.load(stored, written)
