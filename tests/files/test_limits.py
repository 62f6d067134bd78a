"""A file that could exhaust the machine gets an answer, or a refusal that names a limit."""

import gzip
import io
import json
import random
import re
import sys
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankdrift.files import budget, conversion, opening

DUEL = "winner,loser\na,b\n"
ROWS, CELLS, BYTES = "limit of 5,000 rows", "limit of 100,000 cells", "limit of 2,000,000 bytes"


def packed(text):
    return gzip.compress(text.encode(), 6)


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd", store_schema=False)
    return file.getvalue()


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int32()), [text])


def workbook(more_rows="", shared_text=""):
    """A duel, and then rows in the sheet's own XML, which may refer to a shared text."""
    book, plain, file = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in ["winner", "loser", "note"], ["a", "b"]:
        book.active.append(row)
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        parts = {name: old.read(name).decode() for name in old.namelist()}
        parts["xl/sharedStrings.xml"] = "<sst>{}</sst>".format(
            "".join(
                f"<si><t>{t}</t></si>" for t in ("winner", "loser", "note", "a", "b", shared_text)
            )
        )
        for name, text in parts.items():
            new.writestr(name, text.replace("</sheetData>", more_rows + "</sheetData>"))
    return file.getvalue()


@pytest.fixture
def small_limits(monkeypatch):
    """The same rules at a size that a test can pass quickly."""
    for unit, least in (
        ("rows", 5000),
        ("cells", 10**5),
        ("table cells", 10**5),
        ("bytes", 2 * 10**6),
    ):
        monkeypatch.setitem(budget.LIMITS, unit, budget.LIMITS[unit]._replace(least=least))
    monkeypatch.setitem(budget.LIMITS, "items and features", budget.Limit(20_000, 10))
    monkeypatch.setitem(budget.LIMITS, "bad rows", budget.Limit(1000, 2))
    monkeypatch.setattr(opening, "MAX_BLANK_LINES", 6000)


def names(count):
    return ",".join(f"name{n}x" for n in range(count))


def test_a_duel_beside_20_000_unused_columns(read):
    assert read(f"winner,loser,{names(20_000)}\na,b{',x' * 20_000}\n").rankings == [["a", "b"]]


@pytest.mark.parametrize("flags", [{}, {"layout": "ranks"}])
def test_ranks_of_5_000_items(read, flags):
    row = ",".join(map(str, range(5000, 0, -1)))
    result = read(f"{names(5000)}\n{row}\n{row}\n", **flags)
    assert result.rankings == [names(5000).split(",")[::-1]] * 2


def test_a_header_that_fills_the_sample_still_has_rows(read):
    header = ",".join(f"{n}x{'y' * 100_000}" for n in range(30))
    assert read(f"winner,loser,{header}\na,b\n").rankings == [["a", "b"]]


EXPANDING = {
    "rows": (lambda: packed(DUEL + "a,b\n" * 50_000), ROWS),
    "bad rows": (lambda: packed(DUEL + "a,b\n" * 2000 + "a,b,c\n" * 20_000), "1,000 bad rows"),
    "blank lines": (lambda: packed("\n" * 10**5), ROWS),
    "blank messages": (lambda: packed('{"ranking": [1]}' + "\n" * 10**5), ROWS),
    "comments": (lambda: packed("# DATA TYPE: soc\n" + "#\n" * 10**5), ROWS),
    "array": (lambda: packed('[{"winner": "a", "loser": "b"}' + ",{}" * 50_000 + "]"), ROWS),
    "commas": (lambda: packed(("," * 10**5 + "\n") * 10), CELLS),
    "one line": (lambda: packed("x" * 10**7), BYTES),
    "plain blank lines": (lambda: DUEL + "\n" * 10**4, "limit of 6,000 blank lines"),
    "wide": (lambda: names(50_001) + "\na,b\n", "50,001 cells, past the limit of 50,000"),
    "sparse": (lambda: f"winner,loser,{names(500)}\n" + "a,b\n" * 2000, "100,000 table cells"),
    "open quotes": (lambda: DUEL + 'a","\n' * 2000, "limit of .* not closed"),
    "long names": (lambda: f"{'a' * 50_000},{'b' * 50_000}\n" + "1,2\n" * 500, BYTES),
    "long ballots": (
        lambda: packed("# DATA TYPE: soc\n" + f"1: {'1,' * 500}2\n" * 100),
        "20,000 items",
    ),
    "count": (lambda: "1,2,count\na,b,1e9\n", CELLS + ".* counts are too large"),
    "counts": (lambda: "# DATA TYPE: soc\n" + "9000: 1,2\n" * 100, CELLS),
    "parquet rows": (
        lambda: parquet(winner=repeated("a", 10**5), loser=repeated("b", 10**5)),
        "limit of (5,000 rows|100,000 cells)",
    ),
    "parquet text": (
        lambda: parquet(winner=["a"] * 500, loser=["b"] * 500, note=repeated("x" * 10**4, 500)),
        BYTES,
    ),
}


@pytest.mark.parametrize(("make", "limit"), EXPANDING.values(), ids=EXPANDING)
def test_a_small_file_may_not_expand_without_end(refusal, small_limits, make, limit):
    assert re.search(limit, refusal(make()))


def test_a_larger_file_may_hold_more(read, small_limits):
    votes = random.Random(0).choices(["ash,elm\n", "elm,ash\n"], k=20_000)
    assert len(read(packed("winner,loser\n" + "".join(votes))).events) == 20_000


ASKING_FOR_MEMORY = {
    "stray cell": lambda: workbook('<row r="1048576"><c r="Z1048576"><v>1</v></c></row>'),
    "last cell": lambda: workbook('<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
    "shared text": lambda: workbook('<row><c t="s"><v>5</v></c></row>' * 500, "x" * 10**6),
    "parquet": lambda: parquet(note=repeated("x" * 10**6, 500)),
    # Each column has a decompressor, and running out among them has left Rust's abort deadlocked.
    "parquet columns": lambda: parquet(**{f"c{n}": [1] for n in range(4000)}),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize("make", ASKING_FOR_MEMORY.values(), ids=ASKING_FOR_MEMORY)
def test_a_file_that_asks_for_too_much_memory_is_refused(refusal, monkeypatch, make):
    monkeypatch.setattr(conversion, "LEAST_MEGABYTES", 150)
    assert "limit of 150 MB of memory" in refusal(make())


def test_a_stray_cell_that_fits_costs_only_its_row(read):
    result = read(workbook('<row r="9000"><c r="Z9000"><v>1</v></c></row>'))
    assert result.rankings == [["a", "b"]]
    assert result.warnings[0].startswith("row 9000: skipped")


def test_a_record_of_many_fields_under_a_long_name(read):
    record = {"winner": "a", "loser": "b", "x" * 10**6: dict.fromkeys(range(50_000))}
    assert read(json.dumps(record), "votes.jsonl").rankings == [["a", "b"]]


def test_the_manual_states_each_limit():
    manual = (Path(__file__).parents[2] / "docs/files.md").read_text()
    for least, per_byte in budget.LIMITS.values():
        assert f"| {least:,} | {per_byte} |" in manual
    for limit in budget.MAX_CELLS, opening.MAX_LINE, opening.MAX_BLANK_LINES:
        assert f"{limit:,}" in manual
    assert f"{conversion.LEAST_MEGABYTES} MB of memory and {conversion.LEAST_SECONDS} s" in manual
