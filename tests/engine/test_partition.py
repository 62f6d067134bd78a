import json

import pytest
from hypothesis import given
from hypothesis import settings as search
from hypothesis import strategies as st

from rankdrift.engine.partition import Partition
from rankdrift.messages.outputs import encode_output
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.engine.feeding import BALLOT, Feed, restored, state
from tests.fuzzing import (
    AWKWARD_NAMES,
    awkward_ballots,
    ballot_values,
    encode,
    example_values,
    valid_ballots,
    valid_examples,
)
from tests.traffic import Traffic


@pytest.mark.parametrize("kind", ["rankings", "examples"])
@search(max_examples=8)
@given(cuts=st.lists(st.integers(0, 900), max_size=5), seed=st.integers(0, 3))
def test_batch_borders_redelivery_and_restores_change_nothing(kind, cuts, seed):
    settings = load_settings(expire_after="8s", max_streams=2)
    traffic = Traffic(seed, streams=3)
    pairs = traffic.ballots(900) if kind == "rankings" else traffic.examples(900)
    records = [Record(n, n * 1000 if seed else 0, *pair) for n, pair in enumerate(pairs)]
    whole = Partition(kind, 0, settings)
    expected = whole.apply(records)

    pieces, outputs = Partition(kind, 0, settings), []
    for cut in [*sorted(cuts), len(records)]:
        outputs += pieces.apply(records[max(pieces.position - 10, 0) : cut])
        pieces = restored(pieces, settings)

    assert outputs == expected
    assert state(pieces) == state(whole)


@pytest.mark.parametrize("forgetting", ["auto", "0.001", "1", "1s"])
@given(
    ballots=st.lists(valid_ballots.map(encode) | ballot_values, max_size=25),
    examples=st.lists(valid_examples.map(encode) | example_values, max_size=15),
)
def test_no_input_stops_the_engine_and_a_rejection_changes_nothing(forgetting, ballots, examples):
    for kind, values in {"rankings": ballots, "examples": examples}.items():
        partition = Partition(kind, 0, load_settings(forgetting=forgetting))
        for offset, value in enumerate(values):
            before = state(partition)
            outputs = partition.apply([Record(offset, 1000 * offset, b"s", value)])
            if [output.type for output in outputs] == ["rejected"]:
                assert state(partition) == before
            elif kind == "rankings":
                consensus = json.loads(encode_output(partition.consensus("s")))
                # NaN would have been written as null.
                numbers = [*consensus["scores"].values(), *consensus["confidence"]]
                assert None not in [*numbers, consensus["effective_events"]]


@pytest.mark.parametrize("forgetting", ["auto", "1s"])
@given(
    values=st.lists(valid_ballots.map(encode) | ballot_values | awkward_ballots, max_size=40),
    live_items=st.sampled_from([3, 100]),
)
def test_one_batch_equals_its_records_one_by_one(forgetting, values, live_items):
    settings = load_settings(forgetting=forgetting, max_live_items=live_items, max_ballot_items=5)
    known = [encode({"ranking": [name, "a"]}) for name in [*AWKWARD_NAMES, *"bcdefg"]]
    records = [Record(n, n if n % 9 else None, b"s", v) for n, v in enumerate(known + values)]
    whole, single = Partition("rankings", 0, settings), Partition("rankings", 0, settings)
    assert whole.apply(records) == [out for record in records for out in single.apply([record])]
    assert state(whole) == state(single)


def test_a_repeated_id_is_dropped_only_while_it_is_recent():
    send = Feed("rankings", recent_ids=2)
    for event_id in ["x", "y", "x", "z", "x"]:
        send(BALLOT | {"id": event_id})
    stream = send.partition.streams["s"]
    assert (stream.model.events, stream.repeats) == (4, 1)


def test_a_rejection_names_its_place_and_holds_nothing_of_an_unreadable_value():
    partition = Partition("rankings", 3, load_settings())
    long, keyless = partition.apply(
        [Record(7, None, b"s", b"\xff" + b"x" * 5000), Record(9, None, None, b"{}")]
    )
    assert (long.stream, long.topic, long.partition, long.offset) == (
        "s",
        "rankdrift.rankings",
        3,
        7,
    )
    assert (long.value, long.truncated) == (None, True)
    assert (keyless.stream, keyless.reason, keyless.value) == (None, "no_key", None)
    assert not partition.streams


def test_a_half_life_needs_a_time():
    send = Feed("rankings", forgetting="7d")
    assert send(BALLOT)[0].reason == "no_time"
    assert send(BALLOT, hour=1) == send(BALLOT | {"ts": 5}) == []
    assert send.partition.consensus("s").rho is None


def test_a_query_is_learned_and_scored_when_its_label_comes():
    send = Feed("examples", pending_queries=2)
    (first,) = send({"features": [0], "ranking": ["a", "b"]})
    assert (first.ranking, first.distance) == ([], None)
    for query in ["old", "q", "other"]:
        (answer,) = send({"id": query, "features": [0]})
        assert (answer.id, answer.ranking, answer.distance) == (query, ["a", "b"], None)
    stream = send.partition.streams["s"]
    assert stream.model.events == 1

    (checked,) = send({"id": "q", "ranking": ["b", "a"]})
    assert (checked.type, checked.id, checked.distance, checked.error) == ("checked", "q", 1, 1.0)
    assert (stream.model.events, stream.model.error.recent) == (2, 1.0)
    assert send({"id": "q", "ranking": ["b", "a"]}) == []
    assert (stream.model.events, stream.repeats) == (2, 1)
    assert send({"id": "old", "ranking": ["a", "b"]})[0].reason == "unknown_query"
    assert send({"features": [0, 1]})[0].reason == "feature_count_changed"


def test_an_idle_stream_expires_soon_after_the_limit_and_starts_a_new_epoch():
    send = Feed("rankings", expire_after="10h", history_every="never")
    send(BALLOT, "idle", hour=0)
    expiries = [(n / 10, e.stream) for n in range(1, 300) for e in send(BALLOT, "busy", n / 10)]
    ((hour, stream),) = expiries
    assert stream == "idle"
    assert 10 < hour < 10.5
    send(BALLOT, "idle", hour=30)
    consensus = send.partition.consensus("idle")
    assert (consensus.events, consensus.epoch) == (1, 300)


def test_neither_one_wild_timestamp_nor_any_ts_expires_a_stream():
    send = Feed("rankings", expire_after="10h")
    send(BALLOT, "idle", hour=0)
    for hour in [1, 1, 1e6, 1, 1]:
        assert send(BALLOT | {"ts": 10**14}, "busy", hour) == []
    assert [e.stream for hour in (9, 9, 12, 12) for e in send(BALLOT, "busy", hour)] == ["idle"]


def test_a_stray_old_timestamp_does_not_age_its_neighbours():
    send = Feed("rankings", expire_after="30h", history_every="never")
    history = [("a", 0), ("a", 0), ("c", 29), ("a", 0), *[("a", hour) for hour in (29, 29, 31, 31)]]
    assert [output for stream, hour in history for output in send(BALLOT, stream, hour)] == []


def test_time_that_passes_while_expiry_is_off_does_not_count():
    send = Feed("rankings", expire_after="1h")
    send(BALLOT, "a", 0), send(BALLOT, "b", 0)
    send.partition = restored(send.partition, load_settings())
    send(BALLOT, "a", 50), send(BALLOT, "b", 50)
    send.partition = restored(send.partition, load_settings(expire_after="1h"))
    assert send(BALLOT, "c", 50) + send(BALLOT, "c", 50) == []


def test_the_first_stream_after_a_long_silence_survives_it():
    send = Feed("rankings", expire_after="1h")
    for stream, hour in [("old", 0), ("old", 0), ("first", 50), ("second", 50)]:
        send(BALLOT, stream, hour)
    assert set(send.partition.streams) == {"first", "second"}


def test_a_run_of_far_future_timestamps_expires_nothing_and_a_real_leap_does():
    send = Feed("rankings", expire_after="10h", history_every="never")
    send(BALLOT, "idle", 0), send(BALLOT, "busy", 0)
    assert [e for hour in [1e6] * 99 + [1, 1] for e in send(BALLOT, "busy", hour)] == []
    assert [e.stream for hour in (9, 9, 12, 12) for e in send(BALLOT, "busy", hour)] == ["idle"]
    send(BALLOT, "first after the leap", 1e4)
    assert [e.stream for _ in range(200) for e in send(BALLOT, "later", 1e4)] == ["busy"]


def test_each_stream_expires_after_its_own_limit(tmp_path):
    (config := tmp_path / "own.toml").write_text(
        'expire_after = "10h"\nhistory_every = "never"\n'
        '[streams."brief*"]\nexpire_after = "2h"\n[streams.lasting]\nexpire_after = "never"'
    )
    send = Feed("rankings", config=config)
    for stream in "brief", "usual", "lasting":
        send(BALLOT, stream, 0)
    ends = {e.stream: n // 10 for n in range(1, 300) for e in send(BALLOT, "busy", n / 10)}
    assert ends == {"brief": 2, "usual": 10}


def test_far_future_queries_end_no_others_wait():
    send = Feed("examples", pending_for="1h")
    for key, hour in ("a", 0), ("wild", 1e6), ("wilder", 1e6):
        send({"id": key, "features": [0]}, hour=hour)
    assert send({"id": "a", "ranking": ["x", "y"]}, hour=0.5) == []


@pytest.mark.parametrize("kind", ["rankings", "examples"])
def test_the_default_size_admits_all_that_the_other_limits_allow_and_no_more(kind):
    def longest(count):
        return [[f"{n:04}" + "\1" * 252] for n in range(count)]

    message = dict.fromkeys(["ranking", "truth"], longest(1000 if kind == "rankings" else 100))
    if kind == "examples":
        message["features"] = {name: "\1" * 256 for (name,) in longest(1024)}
    send = Feed(kind)
    assert "rejected" not in [own.type for own in send(message)]
    assert [own.reason for own in send(message | {"note": "x" * 2**22})] == ["too_large"]
    assert [(own.reason, own.value) for own in send(BALLOT, "k" * 5_000_000)] == [
        ("too_large", None)
    ]
