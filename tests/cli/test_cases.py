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
        ("win_lowers_score.csv", "--in-order", ["a"]),
        ("winner_opponent.csv", "--columns winner,opponent", ["Ash"]),
        ("ties_skips.csv", "", ["Ash"]),
        ("ranks_empty_column.csv", "", ["Anna Berg"]),
        ("sorted_ballots.csv", "", ["Ash"]),
        ("grouped_battles.csv", "", ["strong", "weak"]),
        ("chain.csv", "", [f"p{n}" for n in range(10)]),
    ],
)
def test_leaders(name, flags, leaders):
    assert consensus(CASES / name, *flags.split())["ranking"][: len(leaders)] == leaders


def test_one_win_and_four_losses_are_mid_table():
    assert 2 <= consensus(CASES / "switch_overshoot.csv", "--in-order")["ranking"].index("Ash") <= 5


@pytest.mark.parametrize("flags", ["--in-order", "--forgetting auto", "--forgetting 0.9"])
def test_rows_count_in_their_order_only_when_the_user_says_so(flags):
    path = CASES / "sorted_ballots.csv"
    assert "--in-order" in replay(path).stderr
    assert "--in-order" not in replay(path, *flags.split()).stderr
    assert consensus(path, *flags.split())["ranking"][0] != consensus(path)["ranking"][0]


def test_a_late_bloc_does_not_decide_a_poll(tmp_path):
    rows = [f"3/14/2024 9:{n:02}:00,{'1,2,3' if n < 40 else '3,2,1'}\n" for n in range(60)]
    (path := tmp_path / "form.csv").write_text(
        "Timestamp,Q [Ash],Q [Elm],Q [Yew]\n" + "".join(rows)
    )
    messages = [json.loads(line) for line in replay(path, "--json").stdout.splitlines()]
    assert [(m["type"], m["ranking"][0]) for m in messages] == [("consensus", "Ash")]
    assert (messages[0]["effective_events"], messages[0]["ts"]) == (60, "2024-03-14T09:59:00Z")
    assert consensus(path, "--in-order")["ranking"][0] == "Yew"


def test_no_item_of_an_unordered_table_is_inactive(tmp_path):
    blocks = [
        (item, "ab"[n % 10 < wins]) for wins, item in enumerate("zyxw", 3) for n in range(200)
    ]
    rows = [f"ref,{item},{winner}\n" for item, winner in blocks[::-1]]
    (path := tmp_path / "blocks.csv").write_text("model_a,model_b,winner\n" + "".join(rows))
    assert [item for item in consensus(path)["ranking"] if item != "ref"] == list("wxyz")
    assert consensus(path, "--in-order")["inactive"] > 0


def shuffled(path, folder, seed, most=1500):
    header, *rows = path.read_text().splitlines()[:most]
    random.Random(seed).shuffle(rows)
    (folder / "shuffled.csv").write_text("\n".join([header, *rows]))
    return folder / "shuffled.csv"


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("sorted_ballots.csv", ""),
        ("grouped_battles.csv", ""),
        ("switch_overshoot.csv", ""),
        ("out_of_order.csv", "--unordered"),
        ("streams/llmfao_crowd_pairs_no_time.csv", "--voter-column worker"),
        ("streams/f1_race_results_2000_2025.csv", "--unordered"),
    ],
)
def test_unordered_rows_give_the_same_messages_in_any_order(tmp_path, name, flags):
    path = data_file(name) if "/" in name else CASES / name
    outputs = {
        replay(shuffled(path, tmp_path, seed), "--json", *flags.split()).stdout for seed in range(3)
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("seed", range(8))
def test_any_table_without_times_gives_the_same_messages_in_any_order(tmp_path, seed):
    """Complete ballots, subsets, ties, repeated rows and a voter who casts half of them all."""
    draw, items = random.Random(seed), [*"abcdef"][: 3 + seed % 4]
    rows = []
    for _ in range(draw.randrange(5, 120)):
        listed = items if draw.random() > seed / 10 else draw.sample(items, 2)
        ranks = [str(draw.randint(1, len(listed))) if item in listed else "" for item in items]
        rows += [",".join([draw.choice(["u", f"u{len(rows)}"]), *ranks])] * draw.randint(1, 3)
    (path := tmp_path / "ranks.csv").write_text("\n".join([",".join(["who", *items]), *rows]))
    flags = ["--json", "--best", "lowest", "--columns", ",".join(items), "--voter-column", "who"]
    expected = replay(path, *flags).stdout
    assert replay(shuffled(path, tmp_path, seed), *flags).stdout == expected


def test_queries_in_an_unordered_table_are_answered_from_all_its_examples(tmp_path):
    rows = "20,,\n60,,\n" + "21,a,b\n" * 20 + "59,b,a\n" * 20
    (path := tmp_path / "people.csv").write_text(f"age,1st,2nd\n{rows}")
    *_, young, old = map(json.loads, replay(path, "--json", "--features", "age").stdout.split())
    assert (young["ranking"], old["ranking"]) == (["a", "b"], ["b", "a"])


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
