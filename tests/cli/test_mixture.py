import json

import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from rankdrift.cli.main import app
from rankdrift.errors import UsageError
from rankdrift.messages.outputs import decode_output
from rankdrift.models.mixture import fit_mixture
from support.mixtures import draw


@pytest.fixture
def mixture(tmp_path):
    def run(lines, *flags, toml=""):
        path, config = tmp_path / "ballots.jsonl", tmp_path / "settings.toml"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        config.write_text(toml)
        return CliRunner().invoke(app, ["mixture", *map(str, (path, "--config", config, *flags))])

    return run


def ballots(count, **fields):
    return [{"ranking": ranking, **fields} for ranking in draw(count)]


def test_json_gives_the_librarys_fit_of_the_whole_file_and_names_bad_lines(mixture):
    result = mixture([{"ranking": [1, 1]}, *ballots(10_500)], "--json", "--components", 2)
    message, fit = decode_output(result.stdout), fit_mixture(draw(10_500), 2)
    assert (message.rankings, message.offset) == (10_500, 10_500)
    assert message.log_likelihood == pytest.approx(fit.log_likelihood)
    assert [c.preferred for c in message.components] == [c.preferred for c in fit.components]
    assert "line 1: repeated_item" in result.stderr


def test_the_table_says_which_items_each_is_surely_above(mixture):
    lines = [{"ranking": ["a", *middle, "d"]} for middle in ("bc", "cb")] * 200
    output = mixture(lines, "--components", 1).stdout
    assert "default: 1 camp in 400 ballots (robust)" in output
    assert "17% of pairs is left open" in output
    above = {
        row[1]: row[5:] for row in map(str.split, output.splitlines()) if row and row[0].isdigit()
    }
    assert above == {"a": ["2-4"], "b": ["4"], "c": ["4"], "d": []}


def test_odd_names_stay_text_in_the_table_and_the_plot(mixture, tmp_path):
    names = ["$\\broken{$", "[red]x[/red]", "\x1b[2J", "東京", "long" * 60, "5", "6", "7"]
    lines = [{"stream": "$s_$", "ranking": [names[i] for i in ranking]} for ranking in draw(300)]
    many_items = [{"ranking": list(range(15))}] * 50
    result = mixture(lines + many_items, "--components", 1, "--plot", tmp_path / "camps.png")
    assert result.exit_code == 0
    assert "[red]x[/red]" in result.stdout and "\x1b" not in result.stdout
    assert imread(tmp_path / "camps.png").std() > 0.05


def test_boxes_and_per_stream_settings_come_from_the_settings_file(mixture):
    toml = """
        [streams.paper]
        method = "interval-em"
        prior_concentration = 5
        prior_alpha = [[0.5, 0.7], [0.3, 0.5]]
        prior_shape_min = 100
        prior_shape_max = 101
        prior_item_shapes = [{0 = [300, 310]}, {7 = [300, 310]}]
    """
    result = mixture(ballots(40, stream="paper") + ballots(40), "--json", toml=toml)
    plain, paper = map(decode_output, result.stdout.splitlines())
    assert (plain.method, paper.method, paper.converged) == ("robust", "interval-em", True)
    assert {camp.id: camp.preferred[0][0] for camp in paper.components} == {1: "0", 2: "7"}


def test_the_plot_cannot_overwrite_the_input(mixture, tmp_path):
    result = mixture(ballots(5), "--plot", tmp_path / "ballots.jsonl")
    assert "would overwrite the input" in str(result.exception)


def test_an_age_without_times_is_not_ignored_in_silence(mixture):
    lines = ballots(5, stream="timed", ts=1000) + ballots(5, stream="untimed")
    stderr = mixture(lines, "--window-age", "1d").stderr
    assert "'untimed' has no times" in stderr and "'timed'" not in stderr


def test_one_stream_without_a_fit_does_not_hide_the_others(mixture):
    result = mixture([{"stream": "alone", "ranking": ["a"]}, *ballots(20)], "--json")
    assert decode_output(result.stdout).stream == "default"
    assert "cannot fit stream 'alone': no ballot puts one item above" in str(result.exception)


@pytest.mark.parametrize(
    ("lines", "flags", "toml", "cause"),
    [
        (ballots(5), ["--components", "0"], "", "bad setting components"),
        (ballots(5), ["--window-age", "soon"], "", "window_age"),
        (ballots(5), ["--plot", "no/such/folder.png"], "", "cannot write no/such/folder.png"),
        (ballots(5), [], "[streams.x]\nprior_shape_min = 1", "streams.'x'.*1 < lower"),
        ([{"features": [1], "ranking": [1, 2]}], [], "", "only examples"),
        ([{"ranking": []}], [], "", "no valid ballot"),
    ],
)
def test_bad_usage_names_its_cause(mixture, lines, flags, toml, cause):
    with pytest.raises(UsageError, match=cause):
        raise mixture(lines, *flags, toml=toml).exception


def test_ballots_with_teams_are_left_out_with_a_note_as_in_the_library(mixture, tmp_path):
    singles = [{"ranking": list("abcd"[:: 1 if n % 3 else -1])} for n in range(60)]
    game = {"ranking": ["red", "a"], "teams": {"red": ["d", "e"]}}
    alone = {"ranking": ["x", *"bcd"], "teams": {"x": ["a"]}, "covariates": {"n": {"x": 1}}}
    lines = [game, *singles, game, alone]
    result = mixture(lines, "--json", "--assign", tmp_path / "camps.csv")
    message, fit = decode_output(result.stdout.encode()), fit_mixture(lines)
    notes = ["Left out 2 ballots with teams, as camps compare single items."]
    assert (message.notes, message.rankings) == (fit.notes, fit.rankings) == (notes, 61)
    rankings = [camp.ranking for camp in message.components]
    assert rankings == [camp.ranking for camp in fit.components] == [[*"abcd"], [*"dcba"]]
    assert [camp for camp, _ in fit.assign(lines)[:3]] == [1, 2, 1]
    rows = (tmp_path / "camps.csv").read_text().splitlines()[1:]
    assert [int(row.split(",")[0]) for row in rows] == [*range(2, 62), 63]
    assert "2 ballots have teams" in str(mixture([game, game]).exception)


def test_assign_writes_each_ballots_camp_and_keeps_names_as_text(mixture, tmp_path):
    lines = [
        {"ranking": list("abcd"[:: 1 if n % 3 else -1]), "voter": f"=v{n % 30}"} for n in range(90)
    ]
    result = mixture([{"ranking": [1, 1]}, *lines], "--assign", tmp_path / "camps.csv")
    assert "90 ballots from 30 voters" in result.stdout
    header, *rows = (tmp_path / "camps.csv").read_text().splitlines()
    assert (header, len(rows)) == ("line,stream,id,voter,camp,probability", 90)
    assert rows[:2] == ["2,default,,'=v0,2,1.0000", "3,default,,'=v1,1,1.0000"]
