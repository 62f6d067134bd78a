import json

import pytest

BALLOT = '{"ranking": ["é", "b"]}'


def test_lines_are_routed_and_keep_their_bytes(read):
    lines = [
        '{"ranking": ["a", "b"]}',
        '{"stream": "eu", "features": [1.50], "id": "q"}',
        "",
        '{"stream": 7, "topic": "examples", "id": "q", "ranking": ["x", "y"]}',
        '{"topic": "shop.rankings", "features": [1], "ranking": ["b", "a"]}',
    ]
    result = read("\n".join(lines))
    assert [event.kind for event in result.events] == [
        "rankings",
        "examples",
        "examples",
        "rankings",
    ]
    assert result.keys == [b"default", b"eu", b"7", b"default"]
    assert result.values == [line.encode() for line in lines if line]
    assert result.lines == [1, 2, 4, 5]
    assert [(e.record.offset, e.record.timestamp) for e in result.events] == [
        (offset, None) for offset in range(4)
    ]
    assert result.file.ordered
    assert result.warnings == []


def test_stream_option_names_only_lines_without_one(read):
    result = read(f'{BALLOT}\n{{"stream": "own", "ranking": [1]}}', stream="given")
    assert result.keys == [b"given", b"own"]


@pytest.mark.parametrize(
    "bad",
    [b"{broken", b"[1, 2]", b'{"ranking": ["\xe9"]}', b'{"x":' + b"[" * 100_000, b"null"],
    ids=range(5),
)
def test_a_bad_line_goes_through_and_harms_no_other(read, bad):
    lines = [BALLOT.encode(), bad, BALLOT.encode()]
    assert read(b"\n".join(lines)).values == lines


def test_a_bad_first_line_does_not_hide_the_format(read):
    assert read(f"oops\n{BALLOT}\n").values == [b"oops", BALLOT.encode()]


@pytest.mark.parametrize("route", ['"topic": "drift"', '"stream": ["a"]', '"topic": 1.5'])
def test_a_line_with_nowhere_to_go_is_skipped(read, route):
    result = read(f'{{{route}, "ranking": [1]}}\n{BALLOT}')
    assert [(event.line, event.record.offset) for event in result.events] == [(2, 0)]
    assert result.warnings[0].startswith("line 1: skipped")
    assert result.file.skipped == 1


def test_unranked_fills_in_only_ballots_that_lack_it(read):
    lines = [
        '{"ranking": ["a"]}  ',
        '{"ranking": ["b"], "unranked": null}',
        '{"ranking": ["c"], "unranked": "unknown"}',
        '{"ranking": ["d"], "features": [1]}',
        "{}",
    ]
    result = read("\n".join(lines), unranked="below")
    assert [m.get("unranked") for m in result.messages] == ["below", "below", "unknown", None, None]
    assert result.values[-1] == b"{}"
    assert result.warnings == []


def test_incomplete_ballots_get_one_warning(read):
    result = read('{"ranking": [1, 2, 3]}\n{"ranking": ["3", [2, 1]]}\n' + '{"ranking": [1]}\n' * 9)
    (warning,) = result.warnings
    assert "line 3" in warning
    assert "--unranked below" in warning


def test_streams_with_their_own_items_and_declared_lists_get_no_warning(read):
    lines = [
        '{"stream": "a", "ranking": [1, 2]}',
        '{"stream": "b", "ranking": [3, 4]}',
        '{"stream": "b", "ranking": [3], "unranked": "below"}',
    ]
    assert read("\n".join(lines)).warnings == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_output_becomes_utf8(read, encoding):
    assert read(f"{BALLOT}\r\n{BALLOT}\r\n".encode(encoding)).values == [BALLOT.encode()] * 2


@pytest.mark.parametrize("document", [f"[{BALLOT}]", f"[\n {BALLOT}\n]", "{\n " + BALLOT[1:]])
def test_a_json_document_of_messages_is_read_as_their_lines(read, document):
    assert read(document).rankings == [["é", "b"]]


def test_a_broken_document_names_its_last_good_record(refusal):
    assert "not valid JSON after record 1" in refusal(f"[{BALLOT}, {{oops}}]")


def test_a_line_with_a_querys_id_is_its_late_label(read):
    lines = [
        {"id": 1, "features": [0.5]},
        {"id": 2, "features": [0.5], "ranking": ["a", "b"]},
        {"id": "1", "ranking": ["a", "b"]},
        {"id": 1, "ranking": ["a", "b"], "stream": "other"},
        {"id": 1, "ranking": ["a", "b"], "topic": "rankings"},
        {"id": 2, "ranking": ["a", "b"]},
    ]
    events = read("\n".join(map(json.dumps, lines))).events
    assert [event.kind for event in events] == ["examples"] * 3 + ["rankings"] * 3
