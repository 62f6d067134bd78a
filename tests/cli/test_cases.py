"""Small files of the kinds that people have, through the whole of `rankdrift replay`."""

import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rankdrift.cli.main import app
from tests.shared_data import data_file

CASES = Path(__file__).with_name("cases")


def replay(path, *flags):
    result = CliRunner().invoke(app, ["replay", str(path), *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def consensus(path, *flags):
    return json.loads(replay(path, "--json", *flags).stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "name",
    [
        *("arena_battles.jsonl", "arena_array.json", "rlhf.jsonl", "arena_onehot.csv"),
        *("football_HDA.csv", "football_scores.csv", "chess_result.csv", "chess_draw_draw.csv"),
        *("pairs_numeric.csv", "winner_opponent.csv"),
        *("cvr_undervote.csv", "cvr_repeat.csv", "cvr_overvote_bar.csv"),
        *("surveymonkey.csv", "qualtrics.csv", "gforms_bracket.csv", "msforms.csv"),
    ],
)
def test_the_order_is_ash_elm_yew(name):
    result = replay(CASES / name, "--json")
    messages = map(json.loads, result.stdout.splitlines())
    (consensus,) = (message for message in messages if message["type"] != "history")
    assert [item.lower() for item in consensus["ranking"]] == ["ash", "elm", "yew"]
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("name", "flags", "leaders"),
    [
        ("short_ballots.csv", "--unranked below --forgetting 1", ["Ash"]),
        ("short_ballots_spelled_out.jsonl", "--forgetting 1", ["Ash"]),
        ("win_lowers_score.csv", "", ["a"]),
        ("winner_opponent.csv", "--columns winner,opponent", ["Ash"]),
        ("ties_skips.csv", "", ["Ash"]),
        ("ranks_empty_column.csv", "", ["Anna Berg"]),
        ("sorted_ballots.csv", "--unordered", ["Ash"]),
        ("grouped_battles.csv", "--unordered", ["strong", "weak"]),
        ("chain.csv", "--unordered", [f"p{n}" for n in range(10)]),
    ],
)
def test_leaders(name, flags, leaders):
    assert consensus(CASES / name, *flags.split())["ranking"][: len(leaders)] == leaders


def test_one_win_and_four_losses_are_mid_table():
    assert 2 <= consensus(CASES / "switch_overshoot.csv")["ranking"].index("Ash") <= 5


@pytest.mark.parametrize(
    ("name", "overall"),
    [("sorted_ballots.csv", "Ash > Elm > Yew"), ("grouped_battles.csv", "strong > weak > base")],
)
def test_it_says_when_the_rows_order_decides_the_winner(name, overall):
    for text in replay(CASES / name).stdout, replay(CASES / name, "--json").stderr:
        assert "their order decides the winner" in text
        assert overall in text
        assert "--unordered" in text
    assert "decides" not in replay(CASES / name, "--unordered").output


def shuffled(path, folder, seed, most=1500):
    header, *rows = path.read_text().splitlines()[:most]
    random.Random(seed).shuffle(rows)
    (folder / "shuffled.csv").write_text("\n".join([header, *rows]))
    return folder / "shuffled.csv"


def test_it_is_silent_where_the_order_matters_little(tmp_path):
    path = shuffled(CASES / "sorted_ballots.csv", tmp_path, 0)
    assert "decides" not in replay(path).output


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("sorted_ballots.csv", ""),
        ("grouped_battles.csv", ""),
        ("switch_overshoot.csv", ""),
        ("out_of_order.csv", ""),
        ("streams/llmfao_crowd_pairs_no_time.csv", "--voter-column worker"),
        ("streams/f1_race_results_2000_2025.csv", ""),
    ],
)
def test_unordered_rows_give_the_same_messages_in_any_order(tmp_path, name, flags):
    path = data_file(name) if "/" in name else CASES / name
    outputs = {
        replay(shuffled(path, tmp_path, seed), "--unordered", "--json", *flags.split()).stdout
        for seed in range(3)
    }
    assert len(outputs) == 1


def test_unordered_rows_still_drop_repeated_ids(tmp_path):
    lines = [json.dumps({"ranking": ["a", "b"], "id": n % 3000}) for n in range(6000)]
    (tmp_path / "ballots").write_text("\n".join(lines))
    assert consensus(tmp_path / "ballots", "--unordered")["events"] == 3000


def test_dates_that_go_back_are_told_and_can_be_sorted(tmp_path):
    path = CASES / "out_of_order.csv"
    assert "line 7 has 2024-02-13" in replay(path).stderr
    header, *rows = path.read_text().splitlines()
    (tmp_path / "sorted.csv").write_text("\n".join([header, *sorted(rows)]))
    assert consensus(path, "--sort-by-time") == consensus(tmp_path / "sorted.csv")
    assert "warning" not in replay(path, "--sort-by-time").stderr


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ([{"stream": "EU"}, {"stream": "eu "}], "'EU' and 'eu ' look alike"),
        ([{"stream": "é"}, {"stream": "e\u0301"}], r"'\xe9' and 'e\u0301' look alike"),
        ([{"ts": 1_717_000_000}], "looks like epoch seconds"),
    ],
)
def test_likely_mistakes_get_a_warning(tmp_path, fields, warning):
    lines = [json.dumps({"ranking": ["a", "b"], **own}) for own in fields]
    (tmp_path / "ballots").write_text("\n".join(lines))
    assert warning in replay(tmp_path / "ballots").stderr


def test_a_plot_named_as_something_else_gets_a_warning(tmp_path):
    result = replay(CASES / "chess_result.csv", "--plot", str(tmp_path / "plot.html"))
    assert "will hold a PNG picture" in result.stderr
