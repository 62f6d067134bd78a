"""A file with corrections gives what the file without its mistakes gives."""

import csv
import json

import pytest
from typer.testing import CliRunner

from rankdrift import ConsensusRanker, fit_mixture, read_events
from rankdrift.cli.main import app
from rankdrift.messages.changes import Hide, Rename, encode_change
from rankdrift.models.consensus.journal.rewinding import Past
from support.mixtures import draw
from support.processes import run

NOW = 1_700_000_000_000
# The times fall, so that sorting by them would put each correction before its ballot.
CLEAN = [
    {"ranking": list(map(str, ranking)), "id": n, "ts": NOW - n * 1000}
    for n, ranking in enumerate(draw(300))
]
WRONG = [CLEAN[0] | {"ranking": CLEAN[0]["ranking"][::-1]}, *CLEAN[1:]]
EXTRA = [CLEAN[n] | {"id": f"extra{n}"} for n in range(50)]
CORRECTED = [
    *EXTRA,
    *WRONG,
    {"ranking": CLEAN[0]["ranking"], "replaces": 0},
    *({"retract": ballot["id"]} for ballot in EXTRA),
    CLEAN[5],
]


@pytest.fixture
def write(tmp_path):
    def written(lines):
        path = tmp_path / "ballots.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return path

    return written


def output(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    assert "rejected" not in result.stderr
    return result.stdout


def last(*arguments):
    return json.loads(output(*arguments, "--json").splitlines()[-1])


def dumped(lines):
    place = {"topic": "rankdrift.rankings", "partition": 0, "key": "default", "ts": NOW + 1}
    return [place | {"offset": n, "payload": json.dumps(line)} for n, line in enumerate(lines)]


@pytest.mark.parametrize("flags", [[], ["--sort-by-time"], ["--unordered"]])
def test_replay_in_any_order(write, flags):
    corrected, clean = (last("replay", write(lines), *flags) for lines in (CORRECTED, CLEAN))
    assert (corrected["events"], corrected["scores"]) == (300, clean["scores"])


def test_a_dump_and_what_is_produced_from_it(write):
    clean = last("replay", write(CLEAN), "--forgetting", "1m")["scores"]
    dump = write(dumped(CORRECTED))
    assert last("replay", dump, "--forgetting", "1m")["scores"] == clean
    produced = [*map(json.loads, run("rankdrift-produce", "file", dump).stdout.splitlines())]
    assert produced == [{"stream": "default", **line} for line in CORRECTED]


def test_a_run_of_corrections_is_counted_and_costs_a_report_one_rewind(write, monkeypatch):
    restart, rewinds = Past.restart, []
    monkeypatch.setattr(Past, "restart", lambda past: rewinds.append(1) or restart(past))
    path = write(CORRECTED)
    summary = output("replay", path, "--every", 7, "--report", path.with_suffix(".html"))
    assert "Corrections: 50 retract, 1 replace" in summary
    assert len(rewinds) == 1


@pytest.mark.parametrize("form", [list, dumped])
def test_mixture_and_its_assignments(write, tmp_path, form):
    def fitted(lines):
        message = last("mixture", write(form(lines)), "--assign", tmp_path / "camps.csv")
        rows = csv.DictReader((tmp_path / "camps.csv").read_text().splitlines())
        return message["components"], sorted((r["id"], r["camp"], r["probability"]) for r in rows)

    assert fitted(CORRECTED) == fitted(CLEAN)


@pytest.mark.filterwarnings("ignore:.*the dates go back")
def test_the_library(write):
    corrected, clean = (read_events(write(lines)) for lines in (CORRECTED, CLEAN))
    rankers = ConsensusRanker(), ConsensusRanker()
    for ranker, records in zip(rankers, (corrected, clean), strict=True):
        ranker.learn_many(records)
    assert rankers[0].summary() == rankers[1].summary()
    expected = fit_mixture(clean, 2).components
    assert fit_mixture(corrected, 2).components == fit_mixture(clean * 2, 2).components == expected
    with pytest.warns(UserWarning, match="`retract` names no earlier ballot: 'typo'"):
        assert fit_mixture([*clean, {"retract": "typo"}], 2).components == expected


def test_a_report_of_a_dump_names_no_item_that_was_renamed_or_hidden(write):
    lines = dumped([{"ranking": ["former-name", "hidden-name", "third"]}] * 32)
    for line, change in (
        (lines[20], Rename("former-name", "alias")),
        (lines[21], Hide("hidden-name")),
    ):
        key, value = encode_change("default", change)
        line |= {"key": key.decode(errors="surrogateescape"), "payload": value.decode()}
    page = write(lines).with_suffix(".html")
    output("replay", write(lines), "--report", page)
    shown = [name in page.read_text() for name in ('"alias"', "former-name", "hidden-name")]
    assert shown == [True, False, False]


def test_a_file_of_retractions_alone_is_not_taken_for_a_table(write):
    assert read_events(write([{"retract": "a"}])) == [{"stream": "default", "retract": "a"}]


def test_a_table_with_the_corrections_that_a_source_names(tmp_path):
    table, config = tmp_path / "games.csv", tmp_path / "settings.toml"
    table.write_text("id,won,lost,fixes,voids\n1,a,b,,\n2,c,a,,\n3,b,a,1,\n4,,,,2\n")
    config.write_text(
        '[sources.games]\ntopic = "games"\nstreams = ["games"]\nranking = ["won", "lost"]\n'
        'id = "id"\nreplaces = "fixes"\nretract = "voids"\n'
    )
    consensus = last("replay", table, "--source", "games", "--config", config, "--unordered")
    assert (consensus["events"], consensus["ranking"]) == (1, ["b", "a"])
