"""`leaderboard`, results by row, and what a notebook shows."""

import io
import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from rankdrift import (
    KFC,
    ConsensusRanker,
    MixtureError,
    RankdriftError,
    Summary,
    fit_mixture,
    leaderboard,
    read_events,
)
from rankdrift.cli.main import app
from support.processes import ROOT

DATA = ROOT / "examples/data"
ODD_NAMES = ["$\\no{$", "<script>x</script>", "a & b", "_c"]


@pytest.fixture(scope="module")
def survey():
    return pd.read_csv(DATA / "survey.csv")


def replayed(path, *flags):
    return CliRunner().invoke(app, ["replay", str(path), *flags], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("name", "options", "flags"),
    [
        ("survey.csv", {}, ""),
        ("tastings.csv", {}, ""),
        ("tastings.csv", {"unordered": True}, "--unordered"),
        ("arena.csv", {"voter_column": "voter"}, "--voter-column voter"),
        ("arena.csv", {"forgetting": 0.99}, "--forgetting 0.99"),
    ],
)
def test_a_frame_and_its_file_give_what_replay_prints(name, options, flags):
    path, flags = DATA / name, flags.split()
    board = leaderboard(pd.read_csv(path), **options)
    assert isinstance(board, Summary)
    assert board.records() == leaderboard(path, **options).records()
    consensus = json.loads(replayed(path, "--json", *flags).splitlines()[-1])
    assert dict(zip(board.ordering, board.scores, strict=True)) == consensus["scores"]
    written = pd.read_csv(io.StringIO(replayed(path, "--csv", "-", *flags)))
    for column in "item", "status", "best_rank", "wins":
        assert written[column].equals(pd.DataFrame(board.records())[column])


def test_sorting_a_survey_misleads_neither_a_leaderboard_nor_a_ranker(survey):
    times = pd.date_range("2024-03-01", periods=len(survey), freq="min")
    by_park = survey.sort_values("park")
    assert leaderboard(by_park) == leaderboard(survey)
    assert leaderboard(by_park, in_order=True).ordering[-1] == "park"
    for frame in by_park, by_park.assign(**{"Completion time": times}):
        ranker = ConsensusRanker()
        assert ranker.learn_many(read_events(frame)) == []
        assert ranker.predict_one(1) == ["park"]


def test_the_summary_says_what_not_to_trust_and_the_records_hold_every_item(tmp_path):
    games = [("a", "b", "a")] * 70 + [("a", "b", "b")] * 20 + [("b", "a", "tie")] * 10
    games += [("x", "y", "x"), ("y", "x", "y"), ("y", "x", "x")] * 30 + [("new", "b", "new")]
    frame = pd.DataFrame(games, columns=["home", "away", "winner"])
    frame.to_csv(path := tmp_path / "games.csv", index=False)
    board = leaderboard(frame)
    records = {record["item"]: record for record in board.records()}
    assert [records["a"][key] for key in ("wins", "ties", "losses")] == [70, 10, 20]
    assert (records["new"]["status"], records["new"]["rank"]) == ("provisional", None)
    assert records["a"]["group"] == records["b"]["group"] != records["x"]["group"]
    (home,) = board.effects
    for shown in replayed(path), board._repr_html_(), board.plot().get_supxlabel():
        for part in "2 groups never met", "new (too few", "but not surely", f"{home.lower:+.3g}":
            assert part in shown
    assert "2 groups never met; 1 provisional; home " in replayed(path, "--every", "191")
    assert "a is surely first" in leaderboard(frame[:90], home_column="")._repr_html_()


def test_a_frame_of_lists_is_unordered_too():
    frame = pd.DataFrame({"ranking": [["a", "b"]] * 60 + [["b", "a"]] * 40})
    assert leaderboard(frame).ordering == ["a", "b"]
    assert leaderboard(frame.assign(ts=range(100))).ordering == ["b", "a"]


def test_an_index_of_dates_is_the_time_and_ids_with_gaps_stay_whole():
    frame = pd.DataFrame(
        {"winner": [101, 101, None], "loser": [102, 103, None]},
        pd.date_range("2024-03-01", periods=3),
    )
    with pytest.warns(UserWarning, match="^DataFrame, .* 3: skipped"):
        board = leaderboard(frame)
    assert (board.ordering[0], board.items, board.ts) == ("101", 3, 1_709_337_600_000)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"x": [0.5, 0.7], "y": [9.1, 3.3]}, "^DataFrame: "),
        ({"winner": [*"ab"], "loser": [*"ba"], "stream": ["eu", "us"]}, "2 streams.*'eu'"),
        ({"features": [[1]], "ranking": [[*"ab"]]}, "only examples"),
    ],
)
def test_what_is_not_one_leaderboard_is_refused(columns, cause):
    with pytest.raises(RankdriftError, match=cause):
        leaderboard(pd.DataFrame(columns))


def test_a_question_names_the_keywords_that_answer_it():
    stars = pd.DataFrame(
        {"tea": [5, 4, 5, 2] * 5, "mate": [1, 4, 2, 2] * 5, "cola": [2, 1, 5, 1] * 5}
    )
    with pytest.raises(RankdriftError) as asked:
        leaderboard(stars)
    keywords = next(line for line in str(asked.value).splitlines() if "best='highest'" in line)
    assert eval(f"leaderboard(stars, {keywords.partition(', pass ')[2]})").ordering[0] == "tea"


@pytest.mark.filterwarnings("ignore:.*skipped")
def test_every_row_gets_its_own_camp_whatever_is_blank(survey, tmp_path):
    frame = survey.copy()
    frame.iloc[[3, -1], 1:] = None
    frame.to_csv(tmp_path / "survey.csv", index=False)
    events = read_events(frame)
    fit = fit_mixture(events)
    answered = frame.iloc[:, 1:].dropna()
    alone = fit.assign([list(row.sort_values().index) for _, row in answered.iterrows()])
    expected = [*alone[:3], (None, None), *alone[3:], (None, None)]
    assert {camp for camp, _ in alone} == {1, 2}
    assert fit.assign(events) == fit.assign(frame) == expected
    assert fit.assign(read_events(tmp_path / "survey.csv")) == expected
    assert fit.assign(pickle.loads(pickle.dumps(events))) == expected


def test_a_column_cannot_be_misaligned_with_mixed_events(survey):
    with pytest.raises(MixtureError, match="weight_column"):
        fit_mixture(read_events(survey), weights=np.ones(400))
    assert fit_mixture(read_events(survey, in_order=True), 1, weights=np.ones(400)).rankings == 400


def test_predictions_come_in_the_order_of_the_rows():
    frame = pd.DataFrame({"age": [20] * 20 + [60] * 20, "1st": [*"a" * 20, *"b" * 20]})
    frame["2nd"] = frame["1st"].map({"a": "b", "b": "a"})
    events, model = read_events(frame, features=["age"]), KFC()
    model.learn_many(events)
    expected = frame[["1st", "2nd"]].to_numpy().tolist()
    for rows in frame, events, frame[["age"]].to_numpy(), frame.to_dict("records"):
        assert model.predict_many(rows) == expected
    assert model.predict_many(frame, candidates=iter("b")) == [["b"]] * 40


@pytest.fixture(scope="module")
def shown():
    rankings = [ODD_NAMES] * 90 + [ODD_NAMES[::-1]] * 30
    ranker = ConsensusRanker(1)
    ranker.learn_many(rankings)
    board = leaderboard(pd.DataFrame({"ranking": rankings}))
    return {"board": board, "summary": ranker.summary(), "camps": fit_mixture(rankings, 2)}


@pytest.mark.parametrize("result", ["board", "summary", "camps"])
def test_names_stay_text_in_a_notebooks_table(shown, result):
    table = ElementTree.fromstring(shown[result]._repr_html_()).find("table/tbody")
    assert [row[1].text for row in table] == ODD_NAMES


@pytest.mark.parametrize("result", ["board", "camps"])
def test_names_stay_text_in_a_plot(shown, result):
    figure = shown[result].plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == [f"{name}  {rank}" for rank, name in enumerate(ODD_NAMES, 1)]


def test_a_plot_draws_each_interval(shown):
    intervals = shown["board"].plot(top=2).axes[0].collections[0].get_segments()
    assert [[*ends[:, 0]] for ends in intervals] == [
        [line.lower, line.upper] for line in shown["board"].standings[:2]
    ]
