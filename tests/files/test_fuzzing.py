"""Any file gives records or one plain refusal, and what was written is what is read."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rankdrift.engine.partition import Partition
from rankdrift.errors import UsageError
from rankdrift.messages.outputs import encode_output
from rankdrift.settings.load import Settings

# Each example overwrites the fixture's one file.
fuzz = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])

SAMPLES = {
    "jsonl": '{"stream":"s","ranking":["a",["b","c"]],"ts":5}\n{"features":[1,2],"ranking":[1]}\n',
    "kcat": '{"topic":"x.rankings","partition":0,"offset":3,"ts":5,"key":"s","payload":'
    '"{\\"ranking\\":[1,2]}"}\n' * 2,
    "preflib": "# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n2: {1,2}\n1: 2\n",
    "orderings": "date,weight,stream,1,2\n13/01/2024 10:00,1.5,s,a,b\n14/01/2024,2,t,b,\n",
    "ranks": "id;a;b;c\n1;1;2;3\n2;2,5;1;2,5\n3;;1;2\n",
    "long": "date,race,driver,position\n1 May 2024,1,a,1\n1 May 2024,1,b,2\n2024-05-08,2,a,DNF\n",
    "pairs": "left,right,winner\na,b,left\nb,c,tie\nc,a,right\n",
    "scores": "date,home,away,home_goals,away_goals,neutral\n2024-05-08,a,b,1,0,0\n",
    "votes": "Ward,1st choice,2nd choice\n1,a|b,undervote\n1,a,a\n2,b,a\n",
    "survey": "Id,Date,Rank them,\n,,a,b\n1,3/16/24 9:01,1,2\n2,3/17/24 9:01,2,1\n",
    "records": '{"g":{"a":"x","b":"y"},"winner":"a","tstamp":1717000000.5,"l":[1,[2]]}\n' * 2,
    "array": '[{"order":["a",["b","c"]]},\n{"order":["b","a"]}]',
    "teams": "a1,a2,b1,b2,score_a,score_b\nu,v,w,x,2,1\nu,w,v,x,0,1\n",
    "best": "i1,i2,i3,best,worst\na,b,c,b,c\nc,a,b,a,b\n",
    "wins": "a,b,a_wins,b_wins,ties\nx,y,7,2,1\nx,z,0,3,0\n",
    "judges": "entry,Judge 1,Judge 2\na,1,2\nb,2,3\nc,3,1\n",
    "blt": '3 1\n-3\n2 1 2=3 0\n1 2 0\n0\n"a"\n"b"\n"c"\n"title"\n',
    "pgn": '[White "a"]\n[Black "b"]\n[Result "1-0"]\n[Date "2024.01.02"]\n\n1. e4 {x} 1-0\n',
    "examples": "A1,A2,L1,L2\n0.5,1e3,1,2\n-2,7,2,1\n",
}
PIECES = [
    *(bytes([byte]) for byte in b'\0\r\n\t ",;|:{}[]#-./0\\\xe9\xff'),
    *(text.encode() for text in ["\ufeff", "²", "٣", "nan", "e999", "\\ud800", "null", "+99:99"]),
    b"9" * 5000,
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.integers(0, 6), st.sampled_from(PIECES) | st.binary(max_size=3)
    ),
    max_size=5,
)
COLUMN = st.sampled_from(["1", "2", "a", "date", "race", "left", "winner", "A1", "", "*", "1..2"])
COLUMNS = st.sampled_from(["#1", "#1,#2", "#2,#3", "#3,#4,#5", "#1+#2,#3", "#1+#2,#2+#3"])
OPTIONS = st.lists(
    st.one_of(
        st.tuples(st.just("layout"), st.sampled_from(["orderings", "ranks", "long", "pairs"])),
        st.tuples(
            st.just("format"), st.sampled_from(["jsonl", "kcat", "preflib", "blt", "pgn", "csv"])
        ),
        st.tuples(st.just("unranked"), st.just("below")),
        st.tuples(
            st.sampled_from(["no_header", "zero_based", "sort_by_time", "transpose"]), st.just(True)
        ),
        st.tuples(st.sampled_from(["columns", "features", "ballot_columns"]), COLUMN),
        st.tuples(st.sampled_from(["time_column", "item_column", "winner_column"]), COLUMN),
        st.tuples(st.sampled_from(["score_columns", "winner_values", "home_column"]), COLUMN),
        st.tuples(st.sampled_from(["loser_column", "team_column", "tie_column"]), COLUMN),
        st.tuples(st.sampled_from(["wins_columns", "score_columns", "columns"]), COLUMNS),
        st.tuples(st.just("covariate"), COLUMNS.map(lambda columns: [f"x={columns}"])),
        st.tuples(st.just("best"), st.just("highest")),
        st.tuples(st.just("time_format"), st.sampled_from(["dmy", "s", "%Y", "%", "%d%d", "x"])),
        st.tuples(st.just("encoding"), st.sampled_from(["utf-16", "ascii", "hex", "idna", "\0"])),
        st.tuples(
            st.sampled_from(["separator", "item_separator", "team_separator", "missing"]),
            st.text(max_size=2),
        ),
    ),
    max_size=3,
).map(dict)


def survives(read, content, options):
    with suppress(UsageError):
        result = read(content, **options)
        assert result.lines == sorted(result.lines) or "sort_by_time" in options
        partitions = {kind: Partition(kind, 0, Settings()) for kind in ("rankings", "examples")}
        for event in result.events[:20]:
            for output in partitions[event.kind].apply([event.record]):
                assert json.loads(encode_output(output))["offset"] == event.record.offset


@pytest.mark.parametrize("sample", SAMPLES)
@fuzz
@given(edits=EDITS, options=st.just({}) | OPTIONS)
def test_damaged_files_give_records_or_a_refusal(read, sample, edits, options):
    content = bytearray(SAMPLES[sample].encode())
    for place, length, piece in edits:
        start = place % (len(content) + 1)
        content[start : start + length] = piece
    survives(read, bytes(content), options)


@fuzz
@given(content=st.binary() | st.lists(st.sampled_from(PIECES)).map(b"".join), options=OPTIONS)
def test_any_bytes_give_records_or_a_refusal(read, content, options):
    survives(read, content, options)


ITEMS = st.lists(
    st.text('abé東 ,;"|\n', max_size=4).map("x{}x".format), min_size=2, max_size=6, unique=True
)
BALLOTS = ITEMS.flatmap(lambda items: st.lists(st.permutations(items), min_size=1, max_size=6))


def as_orderings(ballots):
    return [[f"rank {n + 1}" for n in range(len(ballots[0]))], *ballots]


def as_ranks(ballots):
    items = sorted(ballots[0])
    return [items, *([ballot.index(item) + 1 for item in items] for ballot in ballots)]


def as_long(ballots):
    rows = [[v, item, n + 1] for v, ballot in enumerate(ballots) for n, item in enumerate(ballot)]
    return [["voter", "item", "rank"], *sorted(rows, key=lambda row: row[1])]


@pytest.mark.parametrize("layout", [as_orderings, as_ranks, as_long])
@fuzz
@given(
    ballots=BALLOTS,
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_layout_reads_back_what_was_written(read, layout, ballots, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerows(layout(ballots))
    assert read(text.getvalue().encode(encoding)).rankings == ballots
