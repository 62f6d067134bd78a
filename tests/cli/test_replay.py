import csv
import io
import json
import os
import pty
import random
import subprocess
import sys
from itertools import combinations
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from rankdrift.cli.replay import replay
from rankdrift.engine.partition import Partition
from rankdrift.errors import UsageError
from rankdrift.messages.outputs import encode_output
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import new_app
from support import processes
from tests.shared_data import data_file

ITEMS = list("abcdefg")
REVERSAL = [{"ranking": ITEMS}] * 200 + [{"ranking": ITEMS[::-1]}] * 100
PREFLIB = "# DATA TYPE: soc\n200: 1,2,3,4,5\n100: 5,4,3,2,1\n"


def json_lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


@pytest.fixture
def run(tmp_path):
    app = new_app("")
    app.command()(replay)

    def run(content, *flags):
        path = tmp_path / "input"
        path.write_text(content)
        result = CliRunner().invoke(app, [str(path), *map(str, flags)], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        lines = result.stdout.splitlines() if "--json" in flags else []
        return SimpleNamespace(
            out=result.stdout, err=result.stderr, messages=[json.loads(line) for line in lines]
        )

    return run


def test_a_file_says_what_the_engine_says_of_the_same_records(run):
    messages = [*REVERSAL, {"ranking": ["a", "a"]}, {"ranking": ITEMS}]
    partition = Partition("rankings", 0, load_settings())
    outputs = partition.apply(
        Record(offset, None, b"default", json.dumps(message).encode())
        for offset, message in enumerate(messages)
    )
    expected = [json.loads(encode_output(o)) for o in [*outputs, partition.consensus("default")]]
    assert [message["type"] for message in expected] == ["drift", "rejected", "consensus"]
    result = run(json_lines(messages), "--json")
    assert result.messages == expected
    assert "line 301: rejected (repeated_item)" in result.err


def test_every_counts_each_streams_ballots_and_repeats_no_message(run):
    ballots = [{"stream": "xy"[n % 2], "id": n, "ranking": ["a", "b"]} for n in range(9)]
    ballots.insert(3, ballots[2])  # dropped as a repeat, when x has 2
    messages = run(json_lines(ballots), "--json", "--every", 2).messages
    shown = [(message["stream"], message["events"]) for message in messages]
    assert shown == [("x", 2), ("y", 2), ("x", 4), ("y", 4), ("x", 5)]


def test_examples_and_ballots_share_a_file_and_its_offsets(run):
    example = {"features": [1], "ranking": ["x", "y"]}
    content = json_lines([example, {"ranking": [1, 2]}, {"features": [1], "id": "q"}])
    messages = run(content, "--json", "--prefix", "p.").messages
    assert [(m["type"], m["topic"], m["offset"], m["ranking"]) for m in messages] == [
        ("prediction", "p.examples", 0, []),
        ("prediction", "p.examples", 2, ["x", "y"]),
        ("consensus", "p.rankings", 1, ["1", "2"]),
    ]


def test_a_file_without_arrival_order_neither_forgets_nor_alerts(run):
    result = run(PREFLIB, "--json")
    (consensus,) = result.messages
    assert (consensus["ranking"], consensus["rho"]) == (list("12345"), 1)
    assert "All its rows count alike" in result.err


def test_own_settings_beat_the_defaults_for_such_a_file(run, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text("forgetting = 0.9")
    result = run(PREFLIB, "--json", "--config", config)
    assert result.messages[-1]["rho"] == 0.9
    assert "your own settings apply" in result.err
    assert "warning" not in run(PREFLIB, "--forgetting", 1, "--inactive-after", "never").err


def test_a_dump_keeps_its_places_and_a_split_stream_is_loud(run):
    line = {"topic": "shop.rankings", "ts": 5000, "payload": '{"ranking": ["a", "b"]}'}
    places = [(3, 40, "s"), (1, 7, "s"), (3, 40, "s"), (3, 45, None)]
    dump = json_lines(line | {"partition": p, "offset": o, "key": key} for p, o, key in places)
    result = run(dump, "--json")
    assert [(m["type"], m["topic"], m["partition"], m["offset"]) for m in result.messages] == [
        ("rejected", "shop.rankings", 3, 45),
        ("consensus", "shop.rankings", 1, 7),
        ("consensus", "shop.rankings", 3, 40),
    ]
    assert result.messages[1]["ts"] == "1970-01-01T00:00:05Z"
    assert "line 3: skipped (offset already passed)" in result.err
    assert "stream 's' is on partitions 1, 3 of shop.rankings" in result.err


def test_nothing_accepted_is_a_usage_error(run):
    with pytest.raises(UsageError, match=r"every record was rejected \(no_time\)"):
        run(json_lines(REVERSAL[:3]), "--forgetting", "7d")


def test_the_summary_stays_short_and_names_what_matters(run):
    examples = [{"features": [n % 2], "ranking": ["x", "y"][:: 1 - n % 2 * 2]} for n in range(300)]
    small = [{"stream": f"s{n}", "ranking": [1, 2]} for n in range(200)]
    result = run(json_lines(REVERSAL + examples + small) + "oops\n" * 500)
    assert len(result.out.splitlines()) < 100
    assert len(result.err.splitlines()) < 10
    text = " ".join(result.out.split())
    for part in (
        "drift default: at ballot 20",
        "295 more prediction messages",
        "default: 300 ballots, 7 items",
        "1 g ",
        " so far)",
        "Drift alerts: 1 After the drift: g ends 1st, a ends 7th",
        "default: 300 labelled examples KFC error: 0.",
        "Constant ranking: ",
        "172 smaller streams",
        "Rejected: 500 not_json",
    ):
        assert part in text


def test_an_item_that_left_is_counted_and_can_be_shown(run):
    def duels(items, count):
        pairs = list(combinations(items, 2))
        return [{"ranking": pairs[n % len(pairs)]} for n in range(count)]

    content = json_lines(duels(["gone", *"abc"], 123) + duels("abcd", 193))
    out = run(content).out
    assert "  gone" not in out and "1 of the items, long unlisted" in out
    out = run(content, "--inactive-after", "never").out
    assert " 1  gone" in out and "unlisted" not in out
    assert "4 items" in run(content, "--max-live-items", 4).out


def test_csv_holds_every_item_of_every_stream_and_runs_no_formula(run, tmp_path):
    items = ["=cmd()", *(f"n{n:03}" for n in range(149))]
    content = json_lines([{"ranking": items}] * 3 + [{"stream": "z", "ranking": [1, 2]}])
    assert "125 more (--csv FILE" in run(content, "--csv", tmp_path / "all.csv").out
    out = run(content, "--csv", "-").out
    assert out == (tmp_path / "all.csv").read_text()
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["item"] for row in rows] == ["'=cmd()", *items[1:], "1", "2"]
    assert [(row["stream"], row["rank"]) for row in rows[149:151]] == [
        ("default", "150"),
        ("z", "1"),
    ]


@pytest.mark.parametrize("flags", [["-", "--json"], ["input"], ["absent/all.csv"]])
def test_a_bad_place_for_the_csv_is_refused_before_reading(run, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="--csv"):
        run("", "--csv", *flags)


def test_unusable_voters_and_homes_are_counted(run):
    ballots = [{"ranking": ["a", "b"], "voter": [], "home": home} for home in ("a", "c", None)]
    assert "`voter` on 3 ballots, `home` on 1 ballot" in run(json_lines(ballots)).out


def test_items_that_are_merely_rare_are_not_marked(run):
    draw = random.Random(0)
    ballots = [{"ranking": sorted(draw.sample(range(20), 2))} for _ in range(1900)]
    for place in range(0, 1900, 300):
        ballots[place] = {"ranking": ["rare", 0]}
    out = run(json_lines(ballots)).out
    assert "pairwise model" in out and "rare" in out
    assert "ballots ago" not in out


def test_names_cannot_drive_the_terminal(run):
    ballot = {"stream": "\x1b[2J", "ranking": ["[red]x", "\x1b[1m"]}
    result = run(json_lines([ballot]), "--every", 1)
    assert "\x1b" not in result.out + result.err
    assert result.out.count("[red]x") == 3


def test_the_command_reads_standard_input_and_exits_2_with_a_question():
    result = processes.run("rankdrift", "replay", "-", "--json", input="a;b;c\n2;3;1\n")
    assert json.loads(result.stdout)["ranking"] == ["c", "a", "b"]
    result = processes.run("rankdrift", "replay", "-", input="1;2;3\n2;3;1\n")
    assert (result.returncode, result.stdout) == (2, "")
    doubt, *answers = result.stderr.splitlines()
    assert doubt.startswith("error: standard input: the numbers in '1', '2', '3' may be ranks")
    assert any(line.startswith("  rankdrift replay - --") for line in answers)


def test_a_terminal_gets_a_bar_that_stays_out_of_the_results(tmp_path):
    path = tmp_path / "input"
    path.write_text(json_lines(REVERSAL))
    script = (
        "import sys; from rankdrift.terminal import file_options as f; f.BAR_AFTER_SECONDS = 0\n"
        "with f.progress(f.open_events(sys.argv[1], f.FileOptions(), None)) as events:\n"
        "    for event in events: print(event.line)"
    )
    screen, terminal = pty.openpty()
    result = subprocess.run(
        [sys.executable, "-c", script, path],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        check=True,
        timeout=60,
    )
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"256 events" in shown
    assert result.stdout.split() == [b"%d" % line for line in range(1, 301)]


def test_the_plot_takes_any_names_and_both_kinds_of_stream(run, tmp_path):
    odd = [{"stream": "$\\bad{$", "ranking": ["$\\no{$", "_x", "東"], "ts": n} for n in range(30)]
    content = json_lines([*REVERSAL, *odd, {"features": [1]}])
    run(content, "--plot", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["absent/plot.png", "input", "."])
def test_a_bad_plot_path_is_refused_before_reading(run, tmp_path, name):
    with pytest.raises(UsageError, match="--plot"):
        run("", "--plot", tmp_path / name)


def test_formula_one_replays_race_by_race(run):
    content = data_file("streams/f1_race_results_2000_2025.csv").read_text()
    consensus = run(content, "--json", "--unranked", "unknown").messages[-1]
    assert (consensus["events"], consensus["ts"]) == (503, "2025-12-07T00:00:00Z")
    assert "max-verstappen" in consensus["ranking"][:5]
