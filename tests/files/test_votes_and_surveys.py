"""Cast vote records, and what survey tools export."""

import pytest

from tests.files.test_layouts import AS_RANKS, table


@pytest.mark.parametrize(
    "header",
    [
        "1st Choice,2nd Choice,3rd Choice",
        "1ST CHOICE MAYOR,2ND CHOICE MAYOR,3RD CHOICE MAYOR",
        "Mayor Choice 1 of 3 (024306),Mayor Choice 2 of 3 (224306),Mayor Choice 3 of 3 (324306)",
        "Rep. 1st Choice District 2,Rep. 2nd Choice District 2,Rep. 3rd Choice District 2",
    ],
)
def test_a_cast_vote_record(read, header):
    rows = "a,undervote,UNDERVOTE / overvote,b,a / a,a,b / b,skipped,c / a|b,c,a / Under vote,,"
    result = read(table(f"{header} / {rows}"))
    assert result.rankings == [["a"], ["b", "a"], ["a", "b"], ["b", "c"], [["a", "b"], "c"]]
    assert {message["unranked"] for message in result.messages} == {"below"}
    assert result.warnings == ["line 7: skipped, empty ballot"]
    assert not result.file.ordered


def test_a_bar_inside_names_is_no_tie(read):
    content = table("rank1,rank2 / A|X,B|Y / B|Y,A|X")
    assert read(content).rankings == [["A|X", "B|Y"], ["B|Y", "A|X"]]


@pytest.mark.parametrize(
    "content",
    [
        "Id,Rank them,,,Age / ,a,b,c,Response / 7,2,3,1,41 / 8,1,2,3,2",
        "Finished,Q1_1,Q1_2,Q1_3,Q2 / Finished,Rank - all - a,Rank - all - b,Rank - all - c,"
        "Your age / 1,2,3,1,2 / 1,1,2,3,3",
        "Q1_1,Q1_2,Q1_3,Q2_1,Q2_2 / Rank - a,Rank - b,Rank - c,Rate - x,Rate - y / "
        + ",".join(['"{""ImportId"":""Q""}"'] * 5)
        + " / 2,3,1,4,4 / 1,2,3,5,3",
        "Rank them [a],Rank them [b],Rank them [c] / 2nd,3rd,1st / 1st,2nd,3rd",
        "Chair [First],Chair [Second],Chair [Third] / c,a,b / a,b,c",
        "Chair [1st choice],Chair [2nd choice],Chair [3rd choice] / c,a,b / a,b,c",
        "ID,Drinks,Snacks / 1,c;a;b;,x;y; / 2,a;b;c;,x;",
        "ID,Answer / 1,c > a > b / 2,a > b > c",
        'ID,Your order / 1,"c, a, b" / 2,"a, b, c"',
        'ID,Answer / 1,"[""c"",""a"",""b""]" / 2,"[""a"",""b"",""c""]"',
    ],
    ids=range(10),
)
def test_survey_exports(read, content):
    result = read(table(content))
    assert (result.rankings, result.warnings) == (AS_RANKS, [])


def test_of_two_ranking_questions_the_suggested_one_is_read(read, refusal):
    content = table("Id,Food,,,Drink, / ,a,b,c,x,y / 7,2,3,1,1,2 / 8,1,2,3,2,1")
    assert "--columns 'Drink - x,Drink - y'" in refusal(content)
    assert "--columns 'Food - a,Food - b,Food - c'" in refusal(content)
    assert read(content, columns="Food - a,Food - b,Food - c").rankings == AS_RANKS


def test_ticked_boxes_are_no_ranking(refusal):
    assert "cannot tell" in refusal(table("ID,Snacks / 1,a;b;c; / 2,a;c; / 3,b;c; / 4,a;b;"))


def test_skipped_ranks_keep_their_order(read):
    result = read(table("a,b,c,d / 1,4,2, / 1,1,3, / 2,1,4,"), unranked="unknown")
    assert result.rankings == [["a", "c", "b"], [["a", "b"], "c"], ["b", "a", "c"]]


def test_a_stray_column_does_not_pass_for_skipped_ranks(refusal):
    rows = " / ".join(f"{n % 4 + 1},1,2,," for n in range(20))
    assert "--columns" in refusal(table(f"region,a,b,c,d / {rows} / 4,,,1,2"))
