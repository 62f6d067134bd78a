import bz2
import gzip
import os
import sys
import tracemalloc

import pytest

from rankdrift.errors import UsageError
from rankdrift.files import FileOptions, opening, read_events, sampling
from tests.shared_data import data_file


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.csv: cannot be read: No such file"):
        read_events(tmp_path / "absent.csv")
    with pytest.raises(UsageError, match="Is a directory"):
        read_events(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n \n", "no rows"),
        (b"voter,1,2\n", "no rows"),
        (b"voter,1,2\nv,,\n", "cannot tell|no ballots"),
        (bz2.compress(b"1,2\na,b\n") + bytes(9), "not text"),
        (gzip.compress(b"1,2\na,b\n", mtime=0)[:-12], "cannot be read"),
        (b"PAR1 and no more", "no readable Parquet"),
        (b"PK\3\4 and no more", "no readable spreadsheet"),
    ],
)
def test_files_with_nothing_usable_are_refused(tmp_path, content, cause):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        list(read_events(tmp_path / "input", warn=print))


@pytest.fixture
def stdin_pipe(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


@pytest.mark.parametrize(
    "content", ['{"ranking":["2","1"]}\n', "# DATA TYPE: soc\n1: 2,1\n", "winner;loser\n2;1\n"]
)
def test_standard_input_is_known_by_its_content(stdin_pipe, content):
    stdin_pipe.write(content)
    stdin_pipe.close()
    assert [event.record.value for event in read_events("-")] == [b'{"ranking":["2","1"]}']


def test_json_lines_from_a_live_pipe_come_at_once(stdin_pipe):
    print('{"ranking": [1]}', file=stdin_pipe, flush=True)
    with read_events("-") as events:
        assert next(iter(events)).record.value == b'{"ranking": [1]}'
        assert events.size is None


def test_a_sample_that_ends_inside_a_character_is_still_utf8(read, monkeypatch):
    for size in range(64, 68):
        monkeypatch.setattr(opening, "HEAD_BYTES", size)
        assert read("1,2\n" + "東京都,大阪府\n" * 9).rankings == [["東京都", "大阪府"]] * 9


def test_a_long_start_without_ascii_is_read_promptly(refusal):
    assert "no rows" in refusal("é" * 600_000)


def test_an_endless_line_is_skipped_without_being_held(read, monkeypatch):
    monkeypatch.setattr(opening, "MAX_LINE", 100)
    result = read('{"ranking": [1]}\n' + "x" * 350 + '\n{"ranking": [1]}\n')
    assert result.lines == [1, 3]
    assert result.warnings == ["line 2: skipped, over 100 characters"]


def test_many_bad_rows_share_one_closing_warning(read):
    result = read("voter,1,2\nv,a,b\n" + "v,,\n" * 8)
    assert result.warnings[4:] == [
        "line 7: skipped, empty ballot",
        "3 more skipped (empty ballot), on lines 8, 9, 10",
    ]
    assert result.file.skipped == 8


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", '{{"stream": "s{0}", "ranking": ["a{0}"], "unranked": "below"}}\n'),
        ("# DATA TYPE: soi\n", "1: {0}\n"),
        ("1,2\n", "a{0},b{0}\n"),
        ("", '{{"winner": "a{0}", "loser": "b{0}"}}\n'),
        ("race,driver,position\n", "{0},a{0},1\n{0},b{0},2\n"),
    ],
)
@pytest.mark.parametrize(("in_order", "bytes_a_row"), [(True, 0), (False, 100)])
def test_memory_grows_only_by_the_index_of_a_mixed_order(
    tmp_path, monkeypatch, header, row, in_order, bytes_a_row
):
    monkeypatch.setattr("rankdrift.files.order._EVENTS_PER_CHUNK", 100)
    monkeypatch.setattr(opening, "HEAD_BYTES", 4096)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 50)
    monkeypatch.setattr("rankdrift.files.tables.reading._MOST_KNOWN", 100)

    def peak(rows):
        path = tmp_path / "input"
        path.write_text(header + "".join(map(row.format, range(rows))))
        tracemalloc.start()
        try:
            events = read_events(path, FileOptions(in_order=in_order), print)
            assert sum(1 for _ in events) == rows
            assert events.position == events.size == path.stat().st_size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    rows = 3000 if "stream" in row else 1200  # The cache of streams takes that long to settle.
    assert peak(rows) + 60_000 + 2400 * bytes_a_row > peak(rows + 2400)


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("streams/f1_race_results_2000_2025.csv", 503, b'"pedro-diniz"]],"ts":952819200000}'),
        ("streams/ap_basketball_ballots_2014_2020.csv", 8721 - 235, b'["wisconsin","kentucky"'),
        ("streams/llmfao_crowd_pairs_no_time.csv", 8931, b'[["Airoboros L2 70B","Weaver 12k"]]'),
        ("preflib/00001-00000002.soi", 29_988, b'["Brian Lenihan F.F.","Deirdre'),
        ("preflib/00002-00000001.toc", 475, b'["Bdale Garbee","Branden'),
        ("preflib/00005-00000001.toi", 9788, b'["Bob Kiss","Hinda Miller"]'),
        ("preflib/00009-00000001.soc", 146, b'["Course 9","Course 2"'),
        ("label_ranking/glass.csv", 214, b'["L2","L1","L5","L3","L4","L6"]'),
        ("label_ranking/yeast/spo.csv", 2465, b'["L10","L9","L11","L4","L1"'),
    ],
)
def test_public_files_load_by_detection(name, count, first):
    events = list(read_events(data_file(name), FileOptions(), print))
    assert len(events) == count
    assert first in min(events, key=lambda event: event.line).record.value
