import pytest

HEADER = """# DATA TYPE: toi
# NUMBER VOTERS: 3
# ALTERNATIVE NAME 1: Ada: the first
# ALTERNATIVE NAME 2: Bo
# ALTERNATIVE NAME 3: Cy
"""


def test_counts_become_ballots_of_names(read):
    result = read(HEADER + "2: 3, {1, 2}\n\n1: 2\n", unranked="below")
    assert result.rankings == [["Cy", ["Ada: the first", "Bo"]]] * 2 + [["Bo"]]
    assert {message["unranked"] for message in result.messages} == {"below"}
    assert result.lines == [6, 6, 8]
    assert sorted(event.record.offset for event in result.events) == [0, 1, 2]
    assert not result.file.ordered
    assert result.warnings == []


def test_incomplete_ballots_get_one_warning(read):
    (warning,) = read(HEADER + "1: 1,2\n1: 2\n1: 3\n").warnings
    assert "--unranked" in warning


@pytest.mark.parametrize("bad", ["1: 1,{2,3", "1: 1,9", "x: 1", "1: 1 2", "1:", "-1: 1"])
def test_bad_lines_are_skipped_and_the_shortfall_is_told(read, bad):
    result = read(f"{HEADER}2: 1,2,3\n{bad}\n")
    assert len(result.events) == 2
    assert result.warnings[0].startswith("line 7: skipped")
    assert result.warnings[1] == "the header counts 3 voters, but 2 ballots were read"


def test_alternatives_that_share_a_name_stay_apart(read):
    result = read(HEADER.replace("Cy", "Bo") + "3: 3,2\n")
    assert result.rankings[0] == ["Bo #3", "Bo #2"]


def test_without_names_the_numbers_are_the_items(read):
    assert read("1: 2,1\n", "votes.soc").rankings == [["2", "1"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER.replace("toi", "cat") + "1: {1},{2}\n", "'cat'"),
        ("2\n1,Ada\n2,Bo\n3,3,1\n3,1,2\n", "current format"),
        ((HEADER + "3: 1,2\n") * 2, "second header"),
        (HEADER, "no ballots"),
    ],
)
def test_other_preflib_files_are_refused(refusal, content, cause):
    assert cause in refusal(content, "votes.soc")


def test_decomposed_accents_and_no_break_spaces(read):
    result = read("# ALTERNATIVE NAME\xa01: Zoe\u0308\n1:\xa01\n")
    assert result.rankings == [["Zoë"]]
