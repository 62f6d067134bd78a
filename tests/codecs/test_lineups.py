"""Teams and covariates reach the model alike from a topic and from the library, and are kept."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rankdrift import ConsensusRanker
from rankdrift.codecs.ballots import BallotCodec
from rankdrift.messages.inputs import BallotMessage
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.consensus.journal import words
from rankdrift.models.consensus.journal.ballots import BallotJournal
from rankdrift.models.runs import Ballot
from rankdrift.settings.limits import Limits
from tests.models.consensus.voters import messy_ballots, with_teams_and_covariates

GAME = {
    "ranking": [["red", "al"], 7],
    "teams": {"red": ["ed", "bo"], "7": ["di", 3, "cy"]},
    "home": 7,
    "covariates": {"rest": {"red": 2.5, "al": None, "7": -0.0}, "odd": None, "new": {"al": True}},
}
READ = Ballot(
    ordering=["al", "bo", "ed", "3", "cy", "di"],
    ties=[3, 3],
    below=False,
    weight=1.0,
    home="3",
    teams=[1, 2, 3],
    covariates=[("new", 0, 1.0), ("rest", 1, 2.5), ("rest", 3, 0.0)],
)


def decoded(*groups, counts=None):
    records = [[Record(0, None, b"s", json.dumps(b).encode()) for b in group] for group in groups]
    return BallotCodec(Limits(), Counter() if counts is None else counts).decode(records)


def journaled(ranker):
    return [ballot for run in ranker._consensus.counted_runs() for ballot in run.ballots()]


def learned(*ballots, **options):
    ranker = ConsensusRanker(**options)
    ranker.learn_many(ballots)
    return ranker


def test_the_members_are_the_items_and_a_sides_name_is_not():
    (batch,), _ = decoded([GAME])
    assert [*batch.run.ballots()] == journaled(learned(GAME)) == [READ]
    assert (sorted(batch.run.ids), batch.run.covariates) == (sorted(READ.ordering), ["new", "rest"])


def test_a_batch_of_several_streams_gives_what_the_library_does():
    rng, bad = random.Random(0), {"ranking": ["x", "y"], "teams": {"x": ["y", "z"]}}
    groups = [[with_teams_and_covariates(b, rng) for b in messy_ballots(n, 40)] for n in range(4)]
    batches, refusals = decoded([], *([bad, *group] for group in groups), [{"ranking": ["a"]}])
    assert len(refusals) == len(groups)
    for batch, group in zip(batches[1:], groups, strict=False):
        assert [*batch.run.ballots()] == journaled(learned(*group))


def test_the_library_takes_numpy_and_pandas_values():
    ranker, rest = ConsensusRanker(), pd.Series({"red": 2.5, "al": np.nan, 7: 0})
    teams = {"red": {"ed", "bo"}, 7: ("di", np.int64(3), "cy")}
    covariates = {"rest": rest, "new": {"al": np.True_, "red": pd.NA}}
    ranker.learn_one(GAME["ranking"], home=7, teams=teams, covariates=covariates)
    assert journaled(ranker) == [READ]
    with pytest.raises(TypeError, match="list of item ids"):
        ranker.learn_one(["red", "al"], teams={"red": "bo"})
    with pytest.raises(TypeError, match="'rest' must be a dict"):
        ranker.learn_one(["bo", "al"], covariates={"rest": 2})
    with pytest.raises(ValueError, match="finite"):
        ranker.learn_one(["bo", "al"], covariates={"rest": {"bo": np.inf}})


@pytest.mark.parametrize(
    ("fields", "reason", "cause"),
    [
        ({"teams": {"a": []}}, "empty_ranking", "empty team"),
        ({"teams": {"a": ["x", ""]}}, "bad_field", "is empty"),
        ({"teams": {"a": [1, "1"]}}, "repeated_item", "'1' more than once"),
        ({"teams": {"a": ["x"], "b": ["x", "y"]}}, "repeated_item", "'x' more than once"),
        ({"teams": {"a": ["x", "b"]}}, "repeated_item", "'b' more than once"),
        ({"teams": {"A": ["x", "y"]}}, "bad_field", "does not name"),
        ({"teams": {"a": [*range(1000)]}}, "too_many_items", "1,001 ids"),
        ({"teams": {"a": ["x", "é" * 129]}}, "id_too_long", "258 bytes"),
        ({"teams": {"a": ["x", "y"]}, "unranked": "below"}, "bad_field", "no top-k list"),
        ({"teams": {"a": ["x", "y"]}, "truth": ["a", "b"]}, "bad_field", "lists a team"),
        ({"teams": {"a": ["x", "y"]}, "covariates": {"n": {"x": 1}}}, "bad_field", "does not name"),
        ({"covariates": {"": {"a": 1}}}, "bad_field", "name is empty"),
        ({"covariates": {"é" * 129: {"a": 1}}}, "id_too_long", "covariate's name"),
        ({"covariates": {"home": {"a": 1}}, "home": "b"}, "bad_field", "one effect"),
        ({"covariates": {str(n): {} for n in range(17)}}, "too_many_covariates", "limit is 16"),
    ],
)
def test_a_bad_ballot_is_refused_with_its_cause(fields, reason, cause):
    _, ((_, error),) = decoded([{"ranking": ["a", "b"], **fields}])
    assert (error.reason, cause in error.detail) == (reason, True)
    with pytest.raises(BadRecordError, match=cause):
        BallotMessage(["a", "b"], **fields).check(Limits())


def test_a_home_that_names_a_member_is_ignored_and_counted():
    (batch,), _ = decoded(
        [GAME | {"home": "bo"}, GAME, GAME | {"home": None}], counts=(n := Counter())
    )
    assert ([ballot.home for ballot in batch.run.ballots()], n["ignored_home"]) == (
        [None, "3", None],
        1,
    )


def test_a_repeat_goes_by_the_members_and_the_values_but_not_by_the_names_of_sides():
    def game(red=("a", "b"), blue=("c",), name="red", length=1):
        teams, covariates = {name: red, "blue": blue}, {"length": {name: length}}
        return {"ranking": [[name, "blue"]], "teams": teams, "covariates": covariates, "id": 1}

    assert learned(game(), game(red=("b", "a"), name="another", length=True)).events == 1
    others = [game(red=("a",), blue=("b", "c")), game(length=2), game(length=None)]
    for other in [*others, game() | {"covariates": {"width": {"red": 1}}}]:
        with pytest.raises(ValueError, match="other content"):
            learned(game(), other)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("ed", "bo", ("al bo 3 cy di", [1, 1, 3], "3", [("rest", 1, 2.5), ("rest", 2, 0.0)])),
        ("3", "ed", ("al bo ed cy di", [1, 2, 2], "cy", [("rest", 1, 2.5), ("rest", 3, 0.0)])),
        ("al", "zo", ("bo ed zo 3 cy di", [2, 1, 3], "3", [("rest", 0, 2.5), ("rest", 3, 0.0)])),
    ],
)
def test_a_renamed_member_keeps_its_better_place_and_each_side_its_values(old, new, expected):
    ranker = learned(GAME)
    ranker.rename(old, new)
    (ballot,) = journaled(ranker)
    assert (" ".join(ballot.ordering), ballot.teams, ballot.home, ballot.covariates[1:]) == expected


def test_a_covariate_is_not_an_item_even_if_one_has_its_name():
    ranker = learned(GAME, {"ranking": ["rest", "al"]})
    with pytest.raises(ValueError, match="no item"):
        ranker.rename("new", "x")
    assert not ranker.rename("rest", "new").merged
    assert journaled(ranker)[0] == READ


def test_covariates_keep_their_names_when_the_journal_drops_others():
    ballots = [{"ranking": [f"a{n}", "b"], "covariates": {f"c{n}": {"b": n}}} for n in range(30)]
    journal = learned(*ballots)._consensus.ballots
    journal.drop_before(journal.end * 28 // 30)
    assert len(journal.names) == 5
    run = journal.run_of(journal.stretch(journal.first, journal.end))
    assert [ballot.covariates for ballot in run.ballots()] == [[("c28", 1, 28)], [("c29", 1, 29)]]


def test_the_largest_values_are_cut_so_that_their_difference_is_finite():
    ballot = {"ranking": ["a", "b"], "covariates": {"n": {"a": 1.7e308, "b": -1.7e308}}}
    assert journaled(learned(ballot))[0].covariates == [("n", 0, 1e100), ("n", 1, -1e100)]


@pytest.mark.parametrize(
    ("word", "damage"),
    [
        (3, 2**31),  # the number of values
        (4, words.TEAMMATE),  # the first item
        (9, words.TIED_WITH_NEXT),  # the last item
        (10, 64),  # a covariate's code
        (13, 6),  # a position beyond the ballot
        (13, 2),  # one within a side
        (19, 2),  # one that has a value already
        (15, 0x4000_0000),  # 1.0 becomes infinity
    ],
)
def test_damaged_words_are_refused_before_a_model_reads_them(word, damage):
    journal = learned(GAME)._consensus.ballots
    stored = journal.words.copy()
    BallotJournal(None).load(stored, journal.names, [])
    stored[word] ^= damage
    with pytest.raises(ValueError, match="do not fit"):
        BallotJournal(None).load(stored, journal.names, [])


def test_a_forecast_takes_teams_home_and_covariates():
    rng, ranker, skills = (
        random.Random(0),
        ConsensusRanker(),
        {"a": 1, "b": 0.5, "c": 0, "d": -0.5, "e": -1},
    )
    for _ in range(3000):
        p, q, r, s = rng.sample(sorted(skills), 4)
        rest = {"red": rng.randrange(5), "blue": rng.randrange(5)}
        lead = skills[p] + skills[q] - skills[r] - skills[s] + 0.5 * (rest["red"] - rest["blue"])
        won = rng.random() < expit(lead + 0.5)
        ranking, teams = ["red", "blue"][:: 1 if won else -1], {"red": [p, q], "blue": [r, s]}
        ranker.learn_one(ranking, teams=teams, home="red", covariates={"rest": rest})

    def chance(**given):
        return ranker.win_probability(["a", "d"], ("c", "b"), **given)

    assert ranker.win_probability(["b", "a"], ["c", "e"]) == pytest.approx(expit(2.5), abs=0.04)
    assert chance() == chance(covariates={"rest": {"a": 4}}) == pytest.approx(0.5, abs=0.06)
    assert chance(home="b") == chance(home=["c", "b"]) == pytest.approx(expit(-0.5), abs=0.06)
    assert chance(covariates={"rest": {"b": 1, "d": 4}}) == pytest.approx(expit(1.5), abs=0.06)
    with pytest.raises(ValueError, match="one value for each side"):
        chance(covariates={"rest": {"e": 1}})
    with pytest.raises(ValueError, match="'a' more than once"):
        ranker.win_probability(["a", "b"], "a")
