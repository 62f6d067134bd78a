import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdrift.messages.decoding import Decoder, Limits
from rankdrift.messages.inputs import Ballot, Example
from rankdrift.messages.rejections import BadRecordError
from tests.fuzzing import ballot_values, example_values
from tests.traffic import BAD_BALLOTS, BAD_EXAMPLES, BAD_KEYS

decoder = Decoder(Limits())


def ballot(timestamp=None, **fields):
    return decoder.ballot(json.dumps({"ranking": ["a", "b"]} | fields).encode(), timestamp)


def outcome(decode, *arguments):
    try:
        return decode(*arguments)
    except BadRecordError as error:
        assert error.detail.endswith(".")
        return error.reason


def test_a_ballot_takes_the_defaults_of_the_contract():
    assert ballot(7, other="ignored") == Ballot(["a", "b"], None, False, 7, 1.0, None, None)
    assert ballot(7, ts=None, weight=None, unranked=None, id=None) == ballot(7)


def test_integers_are_their_text_and_a_tie_has_no_order():
    decoded = ballot(ranking=[10, ["z", 2], ["y"]], id=5, unranked="below", truth=[2, 10])
    assert decoded == Ballot(["10", "2", "z", "y"], [1, 2, 1], True, None, 1.0, "5", ["2", "10"])
    assert outcome(lambda: ballot(ranking=[1, "1"])) == "repeated_item"


@pytest.mark.parametrize(
    ("ts", "expected"),
    [
        ("1970-01-01T01:00:01.5+01:00", 1500),
        ("1969-12-31T23:59:59Z", -1000),
        (1500.9, 1500),
        ("2025-03-01T12:00:00", "bad_time"),
        ("yesterday", "bad_time"),
        (1_700_000_000_000_000_000, "bad_time"),
        ("0001-01-01T00:00:00+05:00", "bad_time"),
        (True, "bad_time"),
    ],
)
def test_times(ts, expected):
    assert outcome(lambda: ballot(ts=ts).ts) == expected


@pytest.mark.parametrize("reason", BAD_BALLOTS)
def test_a_bad_ballot_gets_its_reason(reason):
    assert outcome(decoder.ballot, BAD_BALLOTS[reason], None) == reason


@pytest.mark.parametrize("reason", ["bad_feature", "too_many_features", "too_many_labels"])
def test_a_bad_example_gets_its_reason(reason):
    assert outcome(decoder.example, BAD_EXAMPLES[reason], None) == reason


@pytest.mark.parametrize("reason", BAD_KEYS)
def test_a_bad_key_gets_its_reason(reason):
    assert outcome(decoder.stream, BAD_KEYS[reason]) == reason


def test_limits_are_inclusive():
    assert len(ballot(ranking=list(range(1000))).ordering) == 1000
    assert ballot(ranking=["é" * 128], id="x" * 256, weight=1e6).weight == 1e6
    assert decoder.stream(b"k" * 256) == "k" * 256
    assert outcome(lambda: ballot(weight=0)) == "bad_weight"


def test_brackets_in_text_and_many_ties_are_not_depth():
    assert ballot(ranking=["[" * 200, '\\"' + "{" * 200]).ties is None
    assert len(ballot(ranking=[[2 * i, 2 * i + 1] for i in range(300)]).ties) == 300


def test_the_three_kinds_of_example():
    def example(**fields):
        return outcome(decoder.example, json.dumps(fields).encode(), None)

    assert example(features=[1], ranking=["a"]) == Example([1.0], ["a"], None, None, None, None)
    assert example(features=[1], id="q").ordering is None
    assert example(id="q", ranking=["a"]).features is None
    assert example(ranking=["a"]) == example(id="q") == "bad_field"


@settings(max_examples=400)
@given(ballot_values)
def test_any_value_is_a_valid_ballot_or_is_refused(value):
    result = outcome(decoder.ballot, value, 5)
    if isinstance(result, Ballot):
        assert len(set(result.ordering)) == len(result.ordering) > 0
        assert sum(result.ties or [1] * len(result.ordering)) == len(result.ordering)
        assert 1e-6 <= result.weight <= 1e6


@settings(max_examples=300)
@given(example_values, st.none() | st.binary(max_size=5))
def test_any_value_is_a_valid_example_or_is_refused(value, key):
    assert isinstance(outcome(decoder.stream, key), str)
    result = outcome(decoder.example, value, 5)
    if isinstance(result, Example):
        assert all(abs(feature) <= 1e30 for feature in result.features or [])
        assert result == decoder._any_example(value, 5)
