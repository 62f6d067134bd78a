"""A CSV file means the same however a person or a spreadsheet wrote it down."""

import unicodedata
from datetime import UTC, datetime

import pytest

CLEAN = """voter,date,weight,1,2,3
Zoë,2024-03-14,1.5,Café crème,Tea,Juice
Bo,2024-04-01,0.25,Tea,Juice,Café crème
"""
EXPECTED = [
    {"ranking": ["Café crème", "Tea", "Juice"], "ts": 1_710_374_400_000, "weight": 1.5},
    {"ranking": ["Tea", "Juice", "Café crème"], "ts": 1_711_929_600_000, "weight": 0.25},
]
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "padding": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("Tea", '"Tea"').replace("Bo", '"Bo, ""the""\nsecond"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Drinks, spring 2024\nExported by,Zoë,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN.replace("Bo,", "\ufeffvoter,date,weight,1,2,3\nBo,"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be")},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_messages(read, spelling):
    result = read(SPELLINGS[spelling])
    assert result.messages == EXPECTED
    assert not result.warnings


def test_valid_utf8_is_utf8_however_odd_its_words(read):
    assert read("1,2,3\n–x,½,€uro\n").rankings == [["–x", "½", "€uro"]]


@pytest.mark.parametrize(
    "text",
    [
        "1,2\nBo,Cy\nBo,Café\n",
        "stream,1,2\neu,Bo,Cy\nÜ,Bo,Cy\n",
        "# ALTERNATIVE NAME 1: Bo\n# ALTERNATIVE NAME 2: Café\n1: 1,2\n",
        '{"winner": "Bo", "loser": "Cy"}\n\n{"winner": "Bo", "loser": "Café"}\n',
    ],
)
def test_a_name_in_another_encoding_stops_the_file_until_that_is_named(read, refusal, text):
    assert "line 3 is not UTF-8. Pass --encoding" in refusal(text.encode("cp1252"))
    named, clean = read(text.encode("cp1252"), encoding="cp1252"), read(text)
    assert (named.keys, named.values) == (clean.keys, clean.values)


def test_a_json_document_in_another_encoding_does_not_merge_names(read, refusal):
    saved = '[{"ranking": ["Müller", "Möller"]}]'.encode("cp1252")
    assert "Pass --encoding" in refusal(saved)
    assert read(saved, encoding="cp1252").rankings == [["Müller", "Möller"]]


def test_another_encoding_in_an_unused_column_does_no_harm(read):
    result = read("1,2,note\nZoë,Bo,caf".encode() + b"\xe9\n")
    assert (result.rankings, result.warnings) == ([["Zoë", "Bo"]], [])


def test_other_encodings_can_be_named(read, refusal):
    assert read("1,2\nŁódź,Kraków\n".encode("cp1250"), encoding="cp1250").rankings == [
        ["Łódź", "Kraków"]
    ]
    assert "--encoding" in refusal(CLEAN, encoding="klingon")


def test_undecodable_text_costs_its_row_and_names_the_flag(read):
    result = read(b"1,2\na,b\n\xe9,b\n", encoding="utf-8", unranked="unknown")
    assert result.rankings == [["a", "b"]]
    assert "line 3" in result.warnings[0]
    assert "--encoding" in result.warnings[0]


def test_a_stray_quote_costs_only_its_own_line(read):
    result = read('1,2\na,b\n"a,b\nb,a\n"a","b"\nb,a\n')
    assert result.lines == [2, 4, 5, 6]
    assert result.warnings[0].startswith("line 3: skipped, a quote is not closed")


def test_a_row_with_too_many_cells_is_skipped(read):
    result = read("who,1,2\nu,a,b\nSmith, J.,a,b\nv,b,a\nw,b,a\n")
    assert result.lines == [2, 4, 5]
    assert result.warnings[0].startswith("line 3: skipped, more cells than the header")


def test_items_that_differ_only_in_case_are_pointed_out(read):
    result = read("1,2\nTea,Juice\nJuice,tea\n", unranked="unknown")
    assert result.warnings == ["'Tea' and 'tea' count as two items"]


def dated(*cells):
    return "date;1;2\n" + "".join(f"{cell};a;b\n" for cell in cells)


def milliseconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp() * 1000


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14T18:00:00Z",
        "2024-03-14 19:00+01:00",
        "2024/03/14 6:00:00 PM",
        "2024/03/14 7:00:00 PM GMT+1",
        "14/03/2024 18:00",
        "3/14/24 6:00 pm",
        "14.03.2024 18:00",
        "14 March 2024 18:00 UTC",
        "Thu, Mar 14, 2024 18:00",
        "1710439200",
        "1710439200000",
        "1710439200000000",
        "1710439200000000000",
        "45365,75",
    ],
)
def test_spellings_of_a_time(read, cell):
    assert read(dated(cell)).messages[0]["ts"] == milliseconds(2024, 3, 14, 18)


def test_day_and_month_are_never_guessed(read, refusal):
    assert "line 2" in refusal(dated("01/02/2024"))
    assert "--time-format dmy" in refusal(dated("01/02/2024"))
    assert "--time-format" in refusal(dated("13/02/2024", "02/13/2024"))
    assert "--time-format" in refusal(dated("24-01-02"))
    february, january = milliseconds(2024, 2, 1), milliseconds(2024, 1, 2)
    assert read(dated("01/02/2024"), time_format="dmy").messages[0]["ts"] == february
    assert read(dated("01/02/2024"), time_format="mdy").messages[0]["ts"] == january
    assert read(dated("24-01-02"), time_format="%y-%m-%d").messages[0]["ts"] == january
    assert read(dated("01/02/2024", "13/02/2024")).messages[0]["ts"] == february


@pytest.mark.parametrize("cell", ["13/02/2024", "March 2024", "10:30", "2024-03-14 10:00 CST"])
def test_a_doubtful_time_costs_its_row(read, cell):
    result = read(dated("01/02/2024", cell), time_format="mdy")
    assert result.lines == [2]
    assert "line 3: skipped, not a date" in result.warnings[0]


def test_a_finishing_time_is_no_event_time(read):
    result = read("race,driver,position,time\n1,a,1,1:34:01.987\n1,b,2,1:34:09.000\n")
    assert result.messages == [{"ranking": ["a", "b"]}]


def test_newest_first_gets_a_warning(read):
    (warning,) = read(dated("2024-03-03", "2024-03-02", "2024-03-01")).warnings
    assert "the dates go back: line 3" in warning
    assert "--sort-by-time" in warning


def weighted(*cells):
    return "weight;1;2\n" + "".join(f"{cell};a;b\n" for cell in cells)


def test_a_decimal_mark_is_never_guessed(read, refusal):
    def weights(*cells, **options):
        return [message["weight"] for message in read(weighted(*cells), **options).messages]

    assert "line 2: '1,234'" in refusal(weighted("1,234"))
    assert "--decimal" in refusal(weighted("1.234"))
    assert weights("1,234", decimal="point") == [1234]
    assert weights("1,234", "0,5", "1.000,5", "2 000") == [1.234, 0.5, 1000.5, 2000]
    assert weights("1,234", "0.5", "1e3") == [1234, 0.5, 1000]
