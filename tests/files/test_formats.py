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

from rankdrift.settings.sources import Source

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
    source = Source(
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
    result = read(write(records), mapped_by=Source(ranking="laps.id"), source="race")
    assert (result.keys, result.rankings) == ([b"race"], [["3", "1"]])


def test_a_source_names_the_field_that_a_file_lacks(refusal):
    source = Source(pair=("model_a", "modelb_"), winner="winner")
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


def test_an_endless_value_in_a_document_is_refused(refusal, monkeypatch):
    monkeypatch.setattr("rankdrift.files.json_records.MAX_LINE", 100_000)
    assert "over 100,000" in refusal(json.dumps({"votes": [{"a": 1}] * 100_000}, indent=1))
