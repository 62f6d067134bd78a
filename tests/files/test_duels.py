"""However a table says who won, it gives the same duels."""

import pytest

from tests.files.test_layouts import table

# x beats y as the second side, then z as the first, and y and z draw.
SPELLINGS = {
    "scores": "home_team,away_team,home_score,away_score / y,x,0,2 / x,z,3,1 / y,z,1,1",
    "scores between": "Home,HG,AG,Away / y,0,2,x / x,3,1,z / y,1,1,z",
    "numbered": "team1,team2,elo1,elo2,score1,score2 / y,x,9,1,7,21 / x,z,1,9,3,0 / y,z,1,2,6,6",
    "visitor first": "visitor,home,visitor_pts,home_pts / y,x,0,2 / x,z,3,1 / y,z,1,1",
    "one cell": "home,away,score / y,x,0-2 / x,z,3–1 / y,z,1:1",
    "H/D/A": "HomeTeam,AwayTeam,FTR / y,x,A / x,z,H / y,z,D",
    "H/D/A of unnamed sides": "team1,team2,result / y,x,A / x,z,H / y,z,D",
    "1X2": "home,away,outcome / y,x,2 / x,z,1 / y,z,X",
    "chess": "White,Black,Result / y,x,0-1 / x,z,1-0 / y,z,½-½",
    "chess, Black first": "Black,White,Result / y,x,1-0 / x,z,0-1 / y,z,1/2-1/2",
    "colours": "white_id,black_id,winner / y,x,black / x,z,white / y,z,draw",
    "Elo's score": "left,right,winner / y,x,0 / x,z,1 / y,z,0.5",
    "one side's result": "model_a,model_b,a_wins / y,x,false / x,z,true / y,z,0.5",
    "the other's": "model_a,model_b,b_won / y,x,1 / x,z,0 / y,z,0.5",
    "W/L": "team,opponent,result / y,x,L / x,z,W / y,z,T",
    "one-hot": "model_a,model_b,winner_model_a,winner_model_b,winner_tie / y,x,0,1,0 / x,z,1,0,0"
    " / y,z,0,0,1",
    "one-hot flags": "home,away,home_win,draw,away_win / y,x,FALSE,FALSE,TRUE / x,z,TRUE,FALSE,"
    "FALSE / y,z,FALSE,TRUE,FALSE",
    "enum": "model_a,model_b,winner / y,x,WINNER_MODEL_B / x,z,WINNER_MODEL_A / y,z,WINNER_TIE",
    "letters beside answers": "model_a,model_b,response_a,response_b,winner / y,x,hi,ho,B"
    " / x,z,yo,ya,A / y,z,eh,oh,both bad",
    "draw,draw": "white,black,winner,loser / y,x,x,y / x,z,x,z / y,z,draw,draw",
    "no winner for a draw": "home,away,home_goals,away_goals,winner / y,x,0,1,x / x,z,1,0,x"
    " / y,z,0,0,",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_a_result(read, spelling):
    result = read(table(SPELLINGS[spelling]))
    assert result.rankings == [["x", "y"], ["x", "z"], [["y", "z"]]]
    assert result.warnings == []


@pytest.mark.parametrize(
    "content",
    [
        "prompt,rejected,chosen / hi,y,x",
        "chosen,rejected,chosen_model,rejected_model / Yes.,No.,x,y",
        "year,winner,opponent / 2018,x,y",
        "winning_team,losing_team / x,y",
        "winner_id,winner_name,loser_id,loser_name,score / 7,x,9,y,6-3 6-4",
    ],
)
def test_a_winner_beside_a_loser(read, content):
    assert read(table(content)).rankings == [["x", "y"]]


@pytest.mark.parametrize(
    ("content", "flag", "options"),
    [
        ("p,q,winner / x,y,0 / z,x,1", "--winner-values", {"winner_values": "0,1"}),
        (
            "p,q,winner / x,y,links / z,x,rechts",
            "--winner-values",
            {"winner_values": "links,rechts"},
        ),
        ("n,winner,victim,at / 1,x,y,u / 2,x,z,v", "WINNER,LOSER", {"columns": "winner,victim"}),
        ("heim,gast,th,tg / x,y,2,1 / z,x,1,2", "--score-columns", {"score_columns": "th,tg"}),
        (
            "home,away,home_sets,away_sets,home_points,away_points / x,y,2,1,0,9 / z,x,0,2,9,0",
            "--score-columns",
            {"score_columns": "home_sets,away_sets"},
        ),
    ],
)
def test_the_flag_that_a_refusal_names_settles_it(read, refusal, content, flag, options):
    assert flag in refusal(table(content))
    assert read(table(content), **options).rankings == [["x", "y"], ["x", "z"]]


@pytest.mark.parametrize("options", [{}, {"zero_based": True}])
@pytest.mark.parametrize("names", ["score_x,score_q", "u,v", "points_for,points_against"])
def test_columns_that_measure_a_duel_are_never_ranked(refusal, names, options):
    content = table(f"p,q,{names} / x,y,1,2 / y,z,2,1 / z,x,1,2")
    assert "--score-columns" in refusal(content, **options)


@pytest.mark.parametrize(
    ("content", "options", "homes"),
    [
        ("away,home,result / x,y,H", {}, ["y"]),
        ("White,Black,Result / x,y,0-1", {}, ["x"]),
        ("home,away,winner,neutral / x,y,y,FALSE / x,y,y,TRUE", {}, ["x", None]),
        ("a,b,winner,neutral / x,y,b,0 / x,y,b,1", {}, ["x", None]),
        ("winner,loser,home / x,y,y", {}, ["y"]),
        ("left,right,winner / x,y,x", {}, [None]),
        ("left,right,winner / x,y,x", {"home_column": "left"}, ["x"]),
        ("home,away,winner / x,y,x", {"home_column": ""}, [None]),
    ],
)
def test_who_is_at_home(read, content, options, homes):
    assert [m.get("home") for m in read(table(content), **options).messages] == homes


def test_a_voter_is_read_only_on_request(read):
    content = table("judge,winner,loser / u7,x,y / ,x,y")
    assert [m.get("voter") for m in read(content).messages] == [None, None]
    assert [m.get("voter") for m in read(content, voter_column="judge").messages] == ["u7", None]


def test_a_game_yet_to_be_played_costs_its_row(read):
    result = read(table("home,away,home_score,away_score" + " / x,y,1,0" * 4 + " / x,z,NA,NA"))
    assert len(result.events) == 4
    assert "line 6: skipped, not a score: 'NA'" in result.warnings[0]


def test_a_column_that_may_swap_the_sides_is_asked_about(read, refusal):
    def table(*winners):
        games = zip(["ada,bo", "bo,cy", "cy,ada"], winners, [0, 1, 0], strict=True)
        return "model_a,model_b,winner,swapped\n" + "".join(f"{s},{w},{x}\n" for s, w, x in games)

    shown = table("left", "right", "left")
    assert "--winner-column winner" in refusal(shown)
    right = [["ada", "bo"], ["cy", "bo"], ["cy", "ada"]]
    assert read(shown, winner_column="winner").rankings == right
    assert read(table("model_a", "model_b", "model_a")).rankings == right
    assert read(table("ada", "cy", "cy")).rankings == right
