"""The same records give the same ballots in every format, with or without a source."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankdrift.files import sampling
from rankdrift.settings.sources import SourceSettings

WHEN = datetime(2024, 3, 14, 18, tzinfo=UTC)
RECORDS = [
    {"model_a": "Zoë", "model_b": 7, "winner": "model_b", "tstamp": WHEN, "language": "de"},
    {"model_a": "bo", "model_b": 8, "winner": "tie", "tstamp": WHEN, "language": None},
]
EXPECTED = [
    {"ranking": ranking, "ts": 1_710_439_200_000} for ranking in (["7", "Zoë"], [["bo", "8"]])
]


def as_csv(records):
    text = io.StringIO()
    csv.writer(text).writerows([records[0], *(record.values() for record in records)])
    return text.getvalue().encode()


def as_lines(records):
    return "".join(json.dumps(r, default=datetime.timestamp) + "\n" for r in records).encode()


def as_array(records, **style):
    return json.dumps(records, default=datetime.isoformat, ensure_ascii=False, **style).encode()


def as_parquet(records):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), file, compression="zstd")
    return file.getvalue()


def as_xlsx(records):
    book, file = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("Votes")  # after an empty one
    for row in [["Spring's votes"], [], records[0], *(record.values() for record in records)]:
        sheet.append([v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in row])
    book.create_sheet("Notes").append(["none"])
    book.save(file)
    return file.getvalue()


FORMATS = {
    "csv": as_csv,
    "lines": as_lines,
    "old-mac": lambda records: as_lines(records).replace(b"\n", b"\r"),
    "array": as_array,
    "indented": lambda records: b"\xef\xbb\xbf" + as_array(records, indent=2),
    "objects": lambda records: b"\n".join(as_array(r, indent=2) for r in records),
    "wrapped": lambda records: as_array({"name": "Spring", "data": {"votes": records}}),
    "utf-16": lambda records: as_array(records).decode().encode("utf-16"),
    "parquet": as_parquet,
    "xlsx": as_xlsx,
}
every_format = pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)


@every_format
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_by_detection(read, write, pack):
    result = read(pack(write(RECORDS)))
    assert (result.messages, result.warnings) == (EXPECTED, [])


@every_format
def test_by_a_source(read, write):
    source = SourceSettings(
        pair=("model_a", "model_b"),
        winner="winner",
        time="tstamp",
        streams=["all", "in-{language}"],
    )
    result = read(write(RECORDS), mapped_by=source, source="arena")
    assert result.keys == [b"all", b"in-de", b"all"]
    assert result.messages == [EXPECTED[0], *EXPECTED]


@pytest.mark.parametrize("write", [as_lines, as_parquet])
def test_nested_records_and_lists(read, write):
    records = [
        {"game": {"first": "NA", "second": "b"}, "winner": "first", "laps": [{"id": 3}, {"id": 1}]}
    ]
    assert read(write(records)).rankings == [["NA", "b"]]
    result = read(write(records), mapped_by=SourceSettings(ranking="laps.id"), source="race")
    assert (result.keys, result.rankings) == ([b"race"], [["3", "1"]])


def test_a_source_names_the_field_that_a_file_lacks(refusal):
    source = SourceSettings(pair=("model_a", "modelb_"), winner="winner")
    message = refusal(as_lines(RECORDS), mapped_by=source, source="arena")
    assert "no record has the field 'modelb_'; the nearest is 'model_b'" in message


def test_a_bad_record_costs_only_itself(read):
    good = '{"winner": "a", "loser": "b", "note": "\\ud83d", "cost": NaN}\n'
    result = read(good + "oops\n[1]\n" + good)
    assert result.lines == [1, 4]
    assert [warning[:15] for warning in result.warnings] == ["line 2: skipped", "line 3: skipped"]


def test_a_sheet_can_be_named(read, refusal):
    assert "'Votes' (see --sheet)" in read(as_xlsx(RECORDS)).file.description
    assert "it has 'Sheet', 'Votes', 'Notes'" in refusal(as_xlsx(RECORDS), sheet="votes")
    assert "no rows" in refusal(as_xlsx(RECORDS), sheet="Notes")


def test_a_hidden_sheet_is_passed_over(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["a form's key"])
    book.active.sheet_state = "veryHidden"
    sheet = book.create_sheet("Form")
    for row in ["winner", "loser"], ["a", "b"]:
        sheet.append(row)
    book.active = sheet
    book.save(file)
    assert read(file.getvalue()).rankings == [["a", "b"]]


def test_of_several_lists_the_fullest_is_read_unless_another_is_named(read):
    game = {"home": "a", "away": "b", "score": {"ht": [1, 0], "ft": [1, 2]}}
    cup = [{"matches": [{"winner": "c", "loser": "d"}]}] * 2
    content = json.dumps({"clubs": [{"id": 1, "name": "a"}] * 2, "games": [game] * 2, "cup": cup})
    assert read(content).rankings == [["b", "a"]] * 2
    assert read(content, records="cup.matches").rankings == [["c", "d"]] * 2


def test_lines_that_each_hold_a_list_are_still_the_records(read):
    record = {"a": "x", "b": "y", "result": "b", "turns": [{"role": "user", "text": "hi"}] * 3}
    assert read(as_lines([record] * 2)).rankings == [["y", "x"]] * 2


def test_an_endless_value_in_a_document_is_refused(refusal, monkeypatch):
    monkeypatch.setattr("rankdrift.files.json_records.MAX_LINE", 100_000)
    assert "over 100,000" in refusal(json.dumps({"votes": [{"a": 1}] * 100_000}, indent=1))


YEAR_10000 = 253_402_300_800_000
TIME = pa.timestamp("ms")
LAP = pa.struct([("id", pa.string()), ("until", TIME)])


def parquet_of(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def test_parquet_values_that_python_cannot_hold_cost_nothing_unless_they_are_used(read):
    content = parquet_of(
        winner=["a", "b"],
        game=pa.array([{"id": "c", "until": YEAR_10000}, {"id": "d", "until": 0}], LAP),
        laps=pa.array([[{"id": "e", "until": YEAR_10000}], [{"id": "f"}]], pa.list_(LAP)),
        until=pa.array([YEAR_10000, 10**12], TIME),
        local=pa.array([0, 0], pa.timestamp("ms", "Nowhere/Known")),
        ends=pa.array([[("x", YEAR_10000)], None], pa.map_(pa.string(), TIME)),
    )

    def by(**keys):
        return read(content, mapped_by=SourceSettings(**keys), source="votes", unranked="unknown")

    result = by(ranking=["winner", "game.id"])
    assert (result.rankings, result.warnings) == ([["a", "c"], ["b", "d"]], [])
    assert by(ranking="laps.id").rankings == [["e"], ["f"]]
    timed = by(ranking="laps.id", time="until")
    assert timed.messages == [{"ranking": ["f"], "unranked": "unknown", "ts": 10**12}]
    assert "record 1: skipped, not a date" in timed.warnings[0]


def test_a_workbook_with_dates_that_python_cannot_hold(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["winner", "loser", "until"])
    for row, (days, style) in enumerate([(2_958_466, "yyyy-mm-dd"), (1e10, "[h]"), (1, "0")], 2):
        book.active.append(["a", "b", days])
        book.active.cell(row, 3).number_format = style
    book.save(file)
    result = read(file.getvalue())
    assert result.lines == [2, 4]
    assert result.warnings == ["row 3: skipped, a date or a duration of millions of years"]


@pytest.mark.parametrize(
    "how",
    [
        {"features": "traits"},
        {"source": "cars", "mapped_by": SourceSettings(ranking="order", features="traits")},
    ],
)
def test_a_parquet_map_works_as_features(read, how):
    traits = [[("age", 35), ("kids", 1)], [("age", float("nan")), ("pets", 2)], []]
    content = parquet_of(
        order=[["van", "suv"]] * 3, traits=pa.array(traits, pa.map_(pa.string(), pa.float64()))
    )
    result = read(content, **how)
    assert result.rankings == [["van", "suv"]] * 3
    features = [message["features"] for message in result.messages]
    assert features == [{"age": 35, "kids": 1}, {"age": None, "pets": 2}, {}]


def test_records_after_the_sample_keep_every_field_that_is_used(read, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 2)
    record = {"note": "x", "stream": "eu", "winner": "a", "loser": "b", "weight": 2}
    result = read(as_lines([record] * 4 + [{"note": "no vote"}, {"note": None}]))
    assert result.keys == [b"eu"] * 4
    assert result.messages == [{"ranking": ["a", "b"], "weight": 2}] * 4
    assert result.warnings == ["line 5: skipped, an item is missing"]
