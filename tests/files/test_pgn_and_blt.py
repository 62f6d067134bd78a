"""Chess games and elections, as their own programs save them."""

import pytest

GAMES = r"""[Event "Club night"]
[Date "2024.03.14"]
[White "Ash, A."]
[Black "O'Elm \"Red\""]
[Result "0-1"]
[WhiteElo "1500"]
[BlackElo "1620"]

1. e4 {a comment that goes on
[White "Nobody"]
to here} e5 ; and [Black "Nobody"]
2. Nf3 0-1

[Event "Club night"] [Date "2024.??.??"] [White "Oak"] [Black "Ash, A."] [Result "1/2-1/2"]
1. d4 1/2-1/2
[Event "Adjourned"]
[Date "2024.03.15"]
[White "Oak"]
[Black "Yew"]
[Result "*"]
[Event "No moves"]
[UTCDate "2024.03.16"]
[UTCTime "00:00:01"]
[Result "1-0"]
[Black "Oak"]
[White "Yew"]
"""


@pytest.mark.parametrize("name", ["games.pgn", "input"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_pgn(read, name, newline):
    result = read(GAMES.replace("\n", newline), name)
    assert result.messages == [
        {"ranking": ['O\'Elm "Red"', "Ash, A."], "ts": 1_710_374_400_000, "home": "Ash, A."},
        {"ranking": [["Oak", "Ash, A."]], "home": "Oak"},
        {"ranking": ["Yew", "Oak"], "ts": 1_710_547_201_000, "home": "Yew"},
    ]
    assert result.warnings == ["line 16: skipped, the winner is missing"]
    assert result.file.ordered


def test_a_pgn_tag_is_a_column(read):
    result = read(GAMES, stream_column="Event", covariate=["elo=WhiteElo,BlackElo"])
    assert result.keys == [b"Club night", b"Club night", b"No moves"]
    assert result.messages[0]["covariates"] == {"elo": {"Ash, A.": 1500, 'O\'Elm "Red"': 1620}}


def test_pgn_without_dates_has_no_order(read):
    game = '[Date "????.??.??"]\n[White "a"]\n[Black "b"]\n[Result "1-0"]\n\n1-0\n\n'
    assert not read(game * 2).file.ordered


ELECTIONS = {
    "spaces": '3 1\n2 1 3 0\n1 2 0\n0\n"Ash"\n"Elm Jr"\n"Oak"\n"Ward 4"\n',
    "parties": '3 1\n2 1 3 0\n1 2 0\n0\n"Ash" "Red"\nElm Jr "Blue"\n"Oak" ""\nWard 4\n',
    "one line": '3 1\n(a) 2 1 - 3 1 0 # a note\n1 2 0\n0\n"Ash" "Elm Jr" "Oak" "Ward 4"\n',
    "withdrawn": '4 1\n-4\n2 1 4 3 0\n1 4 2 0\n0\n"Ash"\n"Elm Jr"\n"Oak"\n"Yew"\n"Ward 4"\n',
    "commas": '3,1,\n2,1,3,\n1,2,\n"Candidate 1","Ash","Red",\n"Candidate 2","Elm Jr","Blue",\n'
    '"Candidate 3","Oak","",\n"Ward 4",',
    "saved again": "sep=;\n3;1;\n2;1;3.0\n1;2;\n;;\nCandidate 1;Ash;Red\nCandidate 2;Elm Jr;Blue\n"
    "Candidate 3;Oak;\nWard 4;;\n",
}


@pytest.mark.parametrize("spelling", ELECTIONS)
def test_blt(read, spelling):
    result = read(ELECTIONS[spelling], "ward.csv")
    assert result.rankings == [["Ash", "Oak"], ["Ash", "Oak"], ["Elm Jr"]]
    assert {message["unranked"] for message in result.messages} == {"below"}
    assert (result.warnings, result.file.ordered) == ([], False)


def test_blt_ties_weights_and_bad_lines(read):
    result = read('3 1\n1 1=2 3 0\n0.5 3 0\n1 7 0\n1 x 0\n0\n"a"\n"b"\n"c"\n"t"\n')
    assert result.rankings == [[["a", "b"], "c"], ["c"]]
    assert result.messages[1]["weight"] == 0.5
    assert [warning[:24] for warning in result.warnings] == [
        "line 4: skipped, unknown",
        "line 5: skipped, not of ",
    ]


def test_a_blt_file_that_is_cut_off_is_refused(refusal):
    assert "3 candidates, but names only 0" in refusal("3 1\n2 1 3 0\n1 2")


def test_blt_may_have_several_ballots_on_a_line(read):
    result = read('2 1\n1 1 2 0 1 2 1 0\n0\n"Ash"\n"Elm"\n"Title"\n', "votes.blt")
    assert sorted(result.rankings) == [["Ash", "Elm"], ["Elm", "Ash"]]
