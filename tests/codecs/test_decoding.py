import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdrift.codecs.ballots import BallotCodec
from rankdrift.codecs.checks import stream_name
from rankdrift.codecs.examples import ExampleCodec
from rankdrift.codecs.verdicts import check_ballot, check_example
from rankdrift.messages.inputs import BallotMessage, Example
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.runs import voter_key
from rankdrift.settings.limits import Limits
from tests import decoded
from tests.decoded import Ballot
from tests.fuzzing import awkward_ballots, ballot_values, example_values
from tests.traffic import BAD_BALLOTS, BAD_EXAMPLES, BAD_KEYS


def ballot(timestamp=None, **fields):
    return decoded.ballot(json.dumps({"ranking": ["a", "b"]} | fields).encode(), timestamp)


def outcome(decode, *arguments):
    try:
        return decode(*arguments)
    except BadRecordError as error:
        assert error.detail.endswith(".")
        return error.reason


def test_a_ballot_takes_the_defaults_of_the_contract():
    assert ballot(7, other="ignored") == Ballot(["a", "b"], None, False, 1.0, 7, None, None)
    assert ballot(7, ts=None, weight=None, unranked=None, id=None) == ballot(7)


def test_integers_are_their_text_and_a_tie_has_no_order():
    read = ballot(ranking=[10, ["z", 2], ["y"]], id=5, unranked="below", truth=[2, 10])
    assert read == Ballot(["10", "2", "z", "y"], [1, 2, 1], True, 1.0, None, "5", ["2", "10"])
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
    assert outcome(decoded.ballot, BAD_BALLOTS[reason], None) == reason


@pytest.mark.parametrize("reason", ["bad_feature", "too_many_features", "too_many_labels"])
def test_a_bad_example_gets_its_reason(reason):
    assert outcome(decoded.example, BAD_EXAMPLES[reason], None) == reason


@pytest.mark.parametrize("reason", BAD_KEYS)
def test_a_bad_key_gets_its_reason(reason):
    assert outcome(stream_name, BAD_KEYS[reason], Limits()) == reason


def test_limits_are_inclusive():
    assert len(ballot(ranking=list(range(1000))).ordering) == 1000
    assert ballot(ranking=["é" * 128], id="x" * 256, weight=1e6).weight == 1e6
    assert stream_name(b"k" * 256, Limits()) == "k" * 256
    assert outcome(lambda: ballot(weight=0)) == "bad_weight"


def test_brackets_in_text_and_many_ties_are_not_depth():
    assert ballot(ranking=["[" * 200, '\\"' + "{" * 200]).ties is None
    assert len(ballot(ranking=[[2 * i, 2 * i + 1] for i in range(300)]).ties) == 300


def test_the_three_kinds_of_example():
    def example(**fields):
        return outcome(decoded.example, json.dumps(fields).encode(), None)

    assert example(features=[1], ranking=["a"]) == Example([1.0], ["a"], None, None, None, None)
    assert example(features=[1], id="q").ordering is None
    assert example(id="q", ranking=["a"]).features is None
    assert example(ranking=["a"]) == example(id="q") == "bad_field"


def flat(ranking):
    """The plain twin of the compiled reading of a ranking."""
    if ranking is None:
        return None, None
    groups = [sorted(map(str, g)) if isinstance(g, list) else [str(g)] for g in ranking]
    ordering = [item for group in groups for item in group]
    return ordering, [*map(len, groups)] if len(groups) < len(ordering) else None


def in_groups(values):
    records = [Record(n, n if n % 3 else None, b"s", value) for n, value in enumerate(values)]
    return [records[:2], [], records[2:]]


def fault(check, record):
    try:
        check(record.value, Limits())
    except BadRecordError as error:
        return error
    return None


def check_against_the_rules(check, groups, refusals):
    """The columns let no bad record through. Returns the good ones."""
    faults = {r.offset: fault(check, r) for group in groups for r in group}
    found = {record.offset: error.detail for record, error in refusals}
    assert found == {offset: error.detail for offset, error in faults.items() if error}
    return [[r for r in group if not faults[r.offset]] for group in groups]


@settings(max_examples=300)
@given(st.lists(ballot_values | awkward_ballots, max_size=8))
def test_each_value_of_a_batch_is_the_ballot_that_it_spells_or_is_refused(values):
    codec, groups = BallotCodec(Limits(), Counter()), in_groups(values)
    batches, refusals = codec.decode(groups)
    valid = check_against_the_rules(check_ballot, groups, refusals)
    assert [batch.records for batch in batches] == valid
    for batch in batches:
        for record, read in zip(batch.records, decoded.ballots_of(batch), strict=True):
            message = json.loads(record.value)
            truth, tied = flat(message.get("truth"))
            assert (read.ordering, read.ties) == flat(message["ranking"])
            assert read.truth == (None if tied else truth)
            assert read.weight == (message.get("weight") or 1)
            assert read == decoded.ballot(record.value, record.timestamp)


@pytest.mark.parametrize("field", BallotMessage.__struct_fields__)
def test_the_codec_applies_the_rule_of_every_field(field):
    junk = [0, -1, 1e300, True, "", "a", "é" * 129, [], ["a", "a"], [[]], {}, {"a": [""]}]
    groups = in_groups([json.dumps({"ranking": ["a"], field: value}).encode() for value in junk])
    _, refusals = BallotCodec(Limits(), Counter()).decode(groups)
    check_against_the_rules(check_ballot, groups, refusals)


@settings(max_examples=200)
@given(st.lists(example_values, max_size=8))
def test_each_value_of_a_batch_is_the_example_that_it_spells_or_is_refused(values):
    codec, groups = ExampleCodec(Limits(), Counter()), in_groups(values)
    batches, refusals = codec.decode(groups)
    records = [[record for record, _ in batch] for batch in batches]
    assert records == check_against_the_rules(check_example, groups, refusals)
    for record, read in (pair for batch in batches for pair in batch):
        message = json.loads(record.value)
        assert (read.ordering, read.ties) == flat(message.get("ranking"))
        features = read.features.values() if type(read.features) is dict else read.features or []
        assert all(abs(value) <= 1e30 for value in features if type(value) is float)
        assert read == decoded.example(record.value, record.timestamp)


@pytest.mark.parametrize("junk", ['""', "1.5", "1e999", "true", "[1]", "{}", f'"{"x" * 257}"'])
def test_an_unusable_voter_or_home_is_ignored_and_counted(junk):
    counts, start = Counter(), '{"ranking": ["a", 7]'
    values = [f'{start}, "voter": {junk}, "home": {junk}}}', f'{start}, "voter": 5, "home": "7"}}']
    values += [f'{start}, "voter": "5", "home": "elsewhere"}}', f'{start}, "voter": null}}']
    values += ['{"ranking": [], "voter": [], "home": []}', '{"ranking": ["elsewhere"]}']
    records = [Record(n, None, b"s", value.encode()) for n, value in enumerate(values)]
    (batch,), refusals = BallotCodec(Limits(), counts).decode([records])
    read = [(ballot.voter, ballot.home) for ballot in batch.run.ballots()]
    assert read == [(0, None), (voter_key("5"), "7"), (voter_key("5"), None), (0, None), (0, None)]
    assert [record.offset for record, _ in refusals] == [4]
    assert counts == {"ignored_voter": 1, "ignored_home": 2}


def test_names_that_differ_late_or_in_their_escapes_stay_apart_or_merge():
    names = [f"{'x' * 200}{n}" for n in range(900)]
    assert ballot(ranking=names).ordering == names
    assert outcome(decoded.ballot, rb'{"ranking": ["a", "\u0061"]}') == "repeated_item"
