"""A rejection, which any subscriber can read, holds nothing of its record but item ids."""

import json
import logging

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import MARK, Retire, encode_change
from rankdrift.messages.outputs import Rejected, encode_output
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.traffic import BAD_BALLOTS, BAD_EXAMPLES, BAD_KEYS

WORD, DIGITS = "s3cr3t", "7351972"
SETTINGS = load_settings()
# The secret as each type of JSON value, and inside text that imitates msgspec's own wording.
SECRETS = [
    *(WORD, WORD * 100, f"{WORD}` - at `$.{WORD}`", f"Expected `{WORD}`, got `{WORD}`"),
    *(int(DIGITS), -float(DIGITS), float(f"{DIGITS}e40"), int(DIGITS * 9)),
    *([WORD], [[WORD], {WORD: WORD}], {WORD: WORD}, {WORD: [WORD]}, {WORD * 100: 1}),
    {WORD: float(f"{DIGITS}e40")},
    *({WORD: {WORD: int(DIGITS)}}, {WORD: {"a": WORD}}, {"a": [WORD * 100]}),
]
FIELDS = ["id", "ts", "weight", "voter", "home", "unranked", "features", "candidates", WORD]
FIELDS += ["teams", "covariates"]
BAD_VALUES = [
    *filter(None, [*BAD_BALLOTS.values(), *BAD_EXAMPLES.values()]),
    b'{"ranking": ["a", "b"]}',
    json.dumps({"ranking": ["a", {"voter": WORD}]}).encode(),
    json.dumps({"ranking": ["a", WORD * 100]}).encode(),
    json.dumps({"ranking": WORD}).encode(),
    json.dumps({"ranking": [], "pad": WORD * 1_000_000}).encode(),
]


def rejections(kind, key, value):
    """A stream is open, so that the rules that depend on its state apply too."""
    first = Record(0, 0, b"s", b'{"features": [1, 2], "ranking": ["a", "b"]}')
    outputs = Partition(kind, 0, SETTINGS).apply([first, Record(1, 0, key, value)])
    return [output for output in outputs if isinstance(output, Rejected)]


def planted(value, fields):
    """Last, so that a planted field overrides the record's own."""
    return value[:-1] + b", " + json.dumps(fields).encode()[1:]


def assert_private(rejected):
    text = b"".join(map(encode_output, rejected)).decode()
    assert WORD not in text
    assert DIGITS[1:] not in text  # as 7.351972e+46 too


@pytest.mark.parametrize("kind", ["rankings", "examples"])
def test_no_field_of_any_bad_record_is_published_or_logged(kind, caplog):
    caplog.set_level(logging.DEBUG, "rankdrift")
    values = [
        planted(value, {field: secret})
        for value in BAD_VALUES[:-1]
        for field in FIELDS
        for secret in SECRETS
    ]
    values = [b'{"features": [1, 2], "ranking": ["a", "b"]}', *values, BAD_VALUES[-1]]
    records = [Record(offset, 0, b"s", value) for offset, value in enumerate(values)]
    outputs = Partition(kind, 0, SETTINGS).apply(records)
    rejected = [output for output in outputs if isinstance(output, Rejected)]
    expected = BAD_BALLOTS.keys() - {"null_value"} if kind == "rankings" else BAD_EXAMPLES.keys()
    assert {rejection.reason for rejection in rejected} >= {*expected, "too_large"}
    assert_private(rejected)
    assert WORD not in caplog.text


@settings(max_examples=150)
@given(
    st.sampled_from(["rankings", "examples"]),
    st.sampled_from([b"s", b"s", MARK + b"s", *BAD_KEYS.values()]),
    st.sampled_from(BAD_VALUES[:-1]),
    st.dictionaries(st.sampled_from(FIELDS), st.sampled_from(SECRETS), min_size=1),
    st.none() | st.integers(1, 60),
)
def test_nor_are_several_fields_of_a_record_that_is_cut_or_badly_keyed(
    kind, key, value, fields, cut
):
    assert_private(rejections(kind, key, planted(value, fields)[: cut and -cut]))


def test_a_rejection_holds_its_place_cause_and_items_and_decodes_as_it_always_did():
    class Released(msgspec.Struct):
        reason: str
        detail: str
        value: str | None
        truncated: bool
        offset: int

    value = b'{"ranking":["a","a"],"voter":"bob@example.com","ip":"10.1.2.3"}'
    (rejected,) = rejections("rankings", b"s", value)
    assert msgspec.json.decode(encode_output(rejected), type=Released) == Released(
        "repeated_item", "`ranking` lists 'a' more than once.", '{"ranking":["a","a"]}', True, 1
    )
    assert (rejected.stream, rejected.change) == ("s", None)


def test_a_refused_change_is_told_by_its_type_and_no_ballot_can_pass_for_one():
    key, value = encode_change("s", Retire(item="z"))
    records = [(key, value), (key, b"?"), (b"s", value)]
    refused = [rejections("rankings", *record)[0] for record in records]
    assert [rejected.change for rejected in refused] == ["retire", "unknown", None]
