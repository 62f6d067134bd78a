"""Hypothesis strategies for record values: valid, nearly valid, and junk."""

import json

from hypothesis import strategies as st

_junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
_ids = st.sampled_from([*"abcdefg", "é", "\x1b[31m", 1, 2])
_strict = st.lists(_ids, min_size=1, max_size=7, unique=True)
_ranking = _strict | _strict.map(lambda ids: [ids[:2], *ids[2:]]) | _strict.map(lambda ids: [ids])
_common = {
    "id": st.integers(0, 5),
    "ts": st.integers(-(10**13), 2 * 10**14) | st.just("2025-03-01T12:00:00Z"),
    "truth": _strict,
}

valid_ballots = st.fixed_dictionaries(
    {"ranking": _ranking},
    optional=_common
    | {
        "unranked": st.sampled_from(["unknown", "below"]),
        "voter": _ids,
        "home": _ids,
        "weight": st.sampled_from([1e-6, 0.5, 3, 1e6]),
    },
)
_features = st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2)
valid_examples = st.fixed_dictionaries(
    {"features": _features, "ranking": _ranking}, optional=_common
) | st.fixed_dictionaries(
    {"id": _common["id"]}, optional={"features": _features, "ranking": _ranking}
)


def encode(message):
    return json.dumps(message).encode()


def _values(valid):
    fields = st.sampled_from(
        ["ranking", "features", "unranked", "weight", "voter", "home", *_common]
    )
    wrong_field = st.builds(lambda m, field, junk: m | {field: junk}, valid, fields, _junk)
    spliced = st.builds(
        lambda data, at, noise: data[: at % len(data)] + noise + data[at % len(data) + 1 :],
        valid.map(encode),
        st.integers(0, 500),
        st.binary(max_size=2),
    )
    return (valid | wrong_field | _junk).map(encode) | spliced | st.binary() | st.none()


ballot_values = _values(valid_ballots)
example_values = _values(valid_examples)

# Names, and JSON tokens that look like them without being them.
AWKWARD_NAMES = [
    "1",
    "5",
    "-1",
    "0",
    "1.5",
    "true",
    "é",
    "a,b",
    "a\\",
    '"',
    "[",
    "x" * 62,
    "x" * 63,
]
_tokens = st.sampled_from(
    [json.dumps(name, ensure_ascii=False) for name in AWKWARD_NAMES]
    + [
        "1",
        "5",
        "-1",
        "-0",
        "1.5",
        "1e5",
        "true",
        "null",
        '""',
        '"a"',
        '"\\u0061"',
        "[1]",
        "[]",
        "{}",
    ]
)
_lists = st.builds(
    lambda tokens, gap: f"[{gap}{f'{gap},{gap}'.join(tokens)}{gap}]",
    st.lists(_tokens, max_size=3),
    st.sampled_from(["", " ", "\n\t"]),
)
awkward_ballots = st.builds(
    lambda ranking, truth: f'{{"ranking": {ranking}{truth}}}'.encode(),
    _lists | _tokens,
    st.just("") | (_lists | _tokens).map(', "truth": {}'.format),
)
