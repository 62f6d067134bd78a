"""What each CSV layout means, and when a file must be asked about."""

import pytest

# 2,3,1 is not its own inverse, so reading it the wrong way round shows.
AS_RANKS = [["c", "a", "b"], ["a", "b", "c"]]


def table(text):
    return text.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    "header",
    ["1,2,3", "rank1,rank2,rank3", "1st,2nd,3rd", "First choice,Second choice,Third choice"],
)
def test_positions_that_hold_items(read, header):
    assert read(table(f"voter,{header} / v1,c,a,b / v2,a,b,c")).rankings == AS_RANKS


def test_positions_are_read_by_their_number(read):
    content = table("pos_1,pos_10,pos_2 / c,b,a")
    assert read(content).rankings == [["c", "a", "b"]]
    assert read(content, columns="pos_*").rankings == [["c", "a", "b"]]
    assert read(content, columns="pos_2..pos_1").rankings == [["a", "b", "c"]]


def test_numeric_ids_too_large_for_ranks_are_items(read):
    assert read(table("1,2 / 205,101.0 / 101,205")).rankings == [["205", "101"], ["101", "205"]]


def test_gaps_close_and_a_repeated_item_is_left_to_the_engine(read):
    result = read(table("v,1,2,3 / u,a,,b / v,a,a,b / w,,, / x,b,NA"), unranked="below")
    assert result.rankings == [["a", "b"], ["a", "a", "b"], ["b"]]
    assert result.warnings[0] == "line 4: skipped, empty ballot"
    assert "'NA' (line 5)" in result.warnings[1]


def test_missing_replaces_the_markers(read):
    assert read(table("1,2,3 / NA,EU,skipped"), missing="skipped").rankings == [["NA", "EU"]]


def test_a_ranking_in_one_cell(read):
    content = table("id,answer / 1,c;a;b; / 2,a;b;c;")
    assert read(content, item_separator=";").rankings == AS_RANKS
    assert read(table("ranking / c;a;b / a;b;c"), item_separator=";").rankings == AS_RANKS


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c / 2,3,1 / 1,2,3",
        "id,age,a,b,c,comment / 1,41,2,3,1,fine / 2,3,1,2,3,",
        ",a,b,c / 0,2.0,3.0,1.0 / 1,1.0,2.0,3.0",
        "a,b,c / 2nd,3rd,1st / First choice,Second choice,Third choice",
        "a,b,c / Please rank a,Please rank b,Please rank c / 2,3,1" + " / 1,2,3" * 3,
    ],
    ids=range(5),
)
def test_items_that_hold_ranks(read, content):
    assert read(table(content)).rankings[:2] == AS_RANKS


def test_equal_ranks_tie_and_empty_ones_are_left_out(read):
    result = read(table("a,b,c / 1,1,3 / 2.5,1,2.5 / ,2,1 / 1,-99,2 / 1,2,3"), unranked="unknown")
    assert result.rankings[:4] == [[["a", "b"], "c"], ["b", ["a", "c"]], ["c", "b"], ["a", "c"]]


def test_a_row_of_totals_is_no_ballot(read):
    result = read(table("who,a,b,c" + " / v,1,2,3" * 4 + " / Total,4,8,12"))
    assert len(result.events) == 4
    assert "line 6: skipped, rank out of range" in result.warnings[0]


@pytest.mark.parametrize(
    "header", ["1,2,3", "rank1,rank2,rank3", "Q1_1,Q1_2,Q1_3", "gold,silver,bronze"]
)
def test_small_numbers_under_numbered_columns_are_never_guessed(read, refusal, header):
    content = table(f"{header} / 2,3,1 / 3,1,2")
    assert "--layout ranks" in refusal(content)
    assert "--layout orderings" in refusal(content)
    first, second, third = header.split(",")
    assert read(content, layout="ranks").rankings[0] == [third, first, second]
    assert read(content, layout="orderings").rankings[0] == ["2", "3", "1"]


def test_rank_zero_is_never_guessed(read, refusal):
    content = table("a,b,c / 1,2,0 / 0,1,2")
    assert "--zero-based" in refusal(content)
    assert read(content, zero_based=True).rankings == AS_RANKS
    assert read(content, missing="0").rankings == [["a", "b"], ["b", "c"]]


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c,d,e / 5,4,5,3,4 / 2,2,5,4,4 / 5,5,1,3,3",  # ratings
        "region,a,b,c / 1,2,3,1 / 2,1,2,3 / 1,3,2,1",  # a stray column of codes
        "team1,team2,laps1,laps2 / x,y,1,2 / y,z,2,1",  # a duel's measures
    ],
)
def test_what_only_looks_like_rankings_is_refused(refusal, content):
    assert "--columns" in refusal(table(content))


def test_a_first_ballot_is_not_lost_as_a_header(read, refusal):
    content = table("c,a,b / a,b,c")
    assert "--no-header" in refusal(content, layout="orderings")
    assert read(content, layout="orderings", no_header=True).rankings == AS_RANKS


def test_a_voter_column_is_not_taken_for_a_position(refusal):
    assert "'who'" in refusal(table("who,x,y / u,a,b / v,b,a"), layout="orderings")


RACES = "race,driver,position / 1,a,2 / 1,b,3 / 1,c,1 / 2,a,1 / 2,b,2 / 2,c,3"


def test_one_row_per_ballot_and_item(read):
    result = read(table(RACES))
    assert (result.rankings, result.lines) == (AS_RANKS, [2, 5])


def test_a_ballots_rows_need_not_be_adjacent(read):
    melted = "voter,item,rank / z,a,2 / y,a,1 / z,b,3 / y,b,2 / z,c,1 / y,c,3"
    assert read(table(melted)).rankings == AS_RANKS


def test_those_who_did_not_finish_tie_for_last_and_non_starters_are_left_out(read):
    content = table(RACES + " / 1,d,DNF / 1,e,DSQ / 2,d,DNS / 2,e,=3")
    result = read(content, unranked="unknown")
    assert result.rankings == [["c", "a", "b", ["d", "e"]], ["a", "b", ["c", "e"]]]
    (warning,) = result.warnings
    assert "'DNS' (line 10)" in warning
    assert read(content, unfinished="out").rankings[0] == ["c", "a", "b"]


def test_a_row_cut_off_from_its_ballot_is_told(read):
    result = read(table(RACES + " / two,d,4"), unranked="unknown")
    assert result.warnings == ["line 8 is a ballot by itself: no other row has its 'race'"]


def test_times_of_single_rows_do_not_split_a_ballot(read):
    rows = [f"v,2024-01-01T10:00:0{rank},{item},{rank}" for rank, item in enumerate("cab", 1)]
    assert read(table(" / ".join(["voter,time,item,rank", *rows]))).rankings == AS_RANKS[:1]


@pytest.mark.parametrize(
    "content",
    [
        "left,right,winner / x,y,right / x,z,left / y,z,tie",
        "right,left,winner / y,x,right / z,x,left / z,y,tie",
        "model_a,model_b,winner / x,y,model_b / x,z,model_a / y,z,tie (bothbad)",
        "p,q,winner / x,y,y / x,z,x / y,z,Draw",
        "player1,player2,winner / x,y,2 / x,z,1 / y,z,tie",
        "home_team,away_team,home_xg,away_xg,winner / x,y,0,1,away / x,z,1,0,home / y,z,0,0,draw",
    ],
    ids=range(6),
)
def test_pairs_with_a_winner(read, content):
    result = read(table(content))
    assert result.rankings[:2] == [["y", "x"], ["x", "z"]]
    assert result.rankings[2] in ([["y", "z"]], [["z", "y"]])
    assert result.warnings == []


def test_winner_and_loser_columns(read):
    assert read(table("loser,winner / x,y / y,z")).rankings == [["y", "x"], ["z", "y"]]


def test_a_winner_of_zero_or_one_is_never_guessed(refusal):
    content = table("player1,player2,winner" + " / x,y,1" * 9 + " / x,y,0")
    assert "'0'" in refusal(content, columns="player1,player2")


def test_an_unknown_winner_costs_its_row(read):
    result = read(table("a,b,winner" + " / x,y,x" * 4 + " / x,y,w"))
    assert len(result.events) == 4
    assert "line 6: skipped, unknown winner: 'w'" in result.warnings[0]


def test_features_with_label_ranks(read):
    result = read(table("A2,A1,L1,L2,L3 / 0.5,1,2,3,1 / 1,2,1,2,3 / 3,4,,, / ?,1,1,2,3"))
    assert {event.kind for event in result.events} == {"examples"}
    assert result.messages == [
        {"features": [1, 0.5], "ranking": ["L3", "L1", "L2"]},
        {"features": [2, 1], "ranking": ["L1", "L2", "L3"]},
        {"features": [4, 3]},
    ]
    assert result.warnings == ["line 5: skipped, not a number: '?' in column 'A2'"]


def test_named_features_with_ranks_or_orderings(read):
    for content in ("age,weight,a,b,c / 2,70,2,3,1", "age,weight,1st,2nd,3rd / 2,70,c,a,b"):
        assert read(table(content), features="age,weight").messages == [
            {"features": [2, 70], "ranking": ["c", "a", "b"]}
        ]


def test_stream_time_and_weight_columns_are_found_but_ids_are_not(read):
    content = table("id,stream,date,weight,1,2 / 7,eu,1970-01-02,2.5,a,b")
    result = read(content)
    assert result.messages == [{"ranking": ["a", "b"], "ts": 86_400_000, "weight": 2.5}]
    assert result.keys == [b"eu"]
    result = read(content, id_column="id", time_column="", weight_column="", stream="all")
    assert result.messages == [{"ranking": ["a", "b"], "id": "7"}]
    assert result.keys == [b"all"]
    assert "not using 'stream', 'date', 'weight'" in result.file.description


def test_weight_can_be_an_item(read):
    result = read(table("price,weight,colour / 2,1,3 / 1,2,3 / 3,1,2"))
    assert result.messages[0] == {"ranking": ["weight", "price", "colour"]}


def test_counted_rows_are_repeated_and_have_no_order(read):
    result = read(table("count,1,2 / 2,a,b / 1,b,a"))
    assert result.rankings == [["a", "b"], ["a", "b"], ["b", "a"]]
    assert not result.file.ordered


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (RACES, {"item_column": "pilot"}, "no column is called 'pilot'"),
        (RACES, {"layout": "long", "columns": "race"}, "--columns does not go"),
        (RACES, {"stream": "a", "stream_column": "race"}, "not both"),
        ("winner,loser / a,b", {"unranked": "below"}, "not top-k"),
        ("a,a,b / 1,2,3", {}, "name of its own"),
        ("food choice 1,food choice 2,drink choice 1,drink choice 2 / a,b,c,d", {}, "several"),
        ("# DATA TYPE: soc / 1: 1,2", {"layout": "ranks"}, "--layout is for tables"),
        (RACES, {"sheet": "one"}, "--sheet is for xlsx"),
    ],
)
def test_flags_and_columns_that_make_no_sense_are_refused(refusal, content, options, cause):
    assert cause in refusal(table(content), **options)


def test_labels_that_a_top_k_example_leaves_out_come_below(read):
    content = table("age,1st,2nd / 20,a, / 60,c,b / 40,,")
    result = read(content, features="age", unranked="below")
    assert result.rankings == [["a", ["b", "c"]], ["c", "b", ["a"]], None]
    assert result.warnings == []
    lines = '{"features": [1], "ranking": ["a"]}\n{"features": [2], "ranking": ["b"]}\n'
    assert read(lines, unranked="below").rankings == [["a", ["b"]], ["b", ["a"]]]
