"""What each correction does, and says that it did, in the library."""

import pickle

import pytest

from rankdrift import ConsensusRanker, RankdriftError
from rankdrift.models.storage import join, split
from tests.models.consensus.voters import SEVEN, ballots_of, feed, scores, subsets, taught, votes

DUELS = subsets(votes(SEVEN, 300), 2)


def with_ids(rankings, *arguments, **settings):
    ranker = ConsensusRanker(*arguments, **settings)
    ranker.learn_many(
        {"ranking": ranking, "id": n, "ts": 1000 * n, "voter": f"u{n % 50}"}
        for n, ranking in enumerate(rankings)
    )
    return ranker


def contents(ranker):
    """Its answers, and its journal's ballots and edits."""
    return ranker.summary(), split(ranker.snapshot())[1]


def test_a_resent_batch_counts_once():
    ranker = ConsensusRanker()
    batch = [{"ranking": ["a", "b"], "id": f"vote-{n}"} for n in range(5000)]
    for _ in range(2):
        ranker.learn_many(batch)
    assert ranker.events == 5000


@pytest.mark.parametrize(
    "other",
    [
        {"ranking": ["b", "a"]},
        {"ranking": [["a", "b"]]},
        {"ranking": ["a", "new"]},
        {"ranking": ["a", "b", "c"]},
        {"unranked": "below"},
        {"weight": 2},
        {"voter": "other"},
        {"voter": None},
        {"home": "a"},
        {"truth": ["a", "b"]},
        {"ts": 6},
    ],
)
def test_a_known_id_with_other_content_is_refused(other):
    ballot, ranker = {"ranking": ["a", "b"], "id": "x", "voter": "v", "ts": 5}, ConsensusRanker()
    ranker.learn_one(**ballot)
    before = ranker.snapshot()
    with pytest.raises(ValueError, match="other content"):
        ranker.learn_one(**ballot | other)
    ranker.learn_one(**ballot | {"ts": None})
    assert ranker.snapshot() == before


def test_a_repeated_correction_and_a_late_copy_change_nothing():
    ranker = with_ids(DUELS)
    original = {"ranking": DUELS[7], "id": 7, "ts": 7000, "voter": "u7"}
    ranker.learn_one(["a", "new"], replaces=7)
    replaced = contents(ranker)
    ranker.learn_one(["a", "new"], replaces=7)
    ranker.learn_one(["a", "new"], id=7)
    ranker.learn_one(**original)
    assert contents(ranker) == replaced

    assert (ranker.retract(7).ballots, ranker.events) == (1, 299)
    retracted = contents(ranker)
    assert not ranker.retract(7).changed
    ranker.learn_one(["a", "new"], replaces=7)
    ranker.learn_one(**original)
    assert contents(ranker) == retracted


def test_a_retraction_is_undone_by_a_replacement():
    ranker = with_ids(DUELS)
    ranker.retract(7)
    ranker.learn_one(DUELS[7], replaces=7, voter="u7")
    assert ranker.summary() == with_ids(DUELS).summary()


@pytest.mark.parametrize(
    "typo",
    [
        lambda ranker: ranker.retract("7x"),
        lambda ranker: ranker.learn_one(["a", "new"], replaces="7x"),
        lambda ranker: ranker.ban("u7x"),
        lambda ranker: ranker.unban("u7x"),
        lambda ranker: ranker.rename("ax", "b"),
        lambda ranker: ranker.rename("a", "a"),
        lambda ranker: ranker.rename("a", ""),
        lambda ranker: ranker.hide("ax"),
        lambda ranker: ranker.unhide("ax"),
    ],
)
def test_a_typo_is_an_error_and_changes_nothing(typo):
    ranker = with_ids(DUELS)
    with pytest.raises(ValueError, match=r"no ballot|no item|same|not empty"):
        typo(ranker)
    assert ranker.snapshot() == with_ids(DUELS).snapshot()


def test_a_ban_covers_the_past_and_the_future_until_it_is_lifted():
    ranker = with_ids(DUELS)
    ban = ranker.ban("u7")
    assert (ban.ballots, ban.exact, ranker.events) == (6, True, 294)
    assert not ranker.ban("u7").changed
    ranker.learn_one(["a", "b"], voter="u7")
    assert ranker.events == 294
    assert (ranker.unban("u7").ballots, ranker.events) == (7, 301)


def test_a_merge_keeps_the_better_place_and_drops_a_duel_between_the_two():
    ranker = taught([["a", "old", "b", "new"], ["old", "new"], ["new", ["z", "old"], "a"]])
    assert ranker.rename("old", "new").merged
    ranker.learn_one(["old", "a", "b"])
    clean = taught([["a", "new", "b"], ["new", "z", "a"], ["new", "a", "b"]])
    assert ranker.summary() == clean.summary()
    assert not ranker.rename("old", "new").changed


def test_two_items_can_swap_their_names():
    ranker = taught([["a", "b"]] * 5)
    for old, new in ("a", "spare"), ("b", "a"), ("spare", "b"):
        assert not ranker.rename(old, new).merged
    assert scores(ranker) == scores(taught([["b", "a"]] * 5))


def test_a_hidden_item_counts_but_is_in_no_answer():
    ranker, shown = taught(votes(SEVEN, 200)), taught(votes(SEVEN, 200))
    ranker.hide(SEVEN[0])
    (change,) = feed(ranker, [SEVEN[::-1]] * 20)
    feed(shown, [SEVEN[::-1]] * 20)
    assert repr(SEVEN[0]) not in repr([change, change.items, change.after, ranker.summary()])
    assert scores(ranker) == {item: s for item, s in scores(shown).items() if item != SEVEN[0]}
    assert (
        max(line.worst_rank for line in ranker.summary().standings) == ranker.summary().items == 6
    )
    ranker.unhide(SEVEN[0])
    assert ranker.summary() == shown.summary()


@pytest.mark.parametrize("new", [{"forgetting": "1m"}, {"model": "fborda"}, {"max_items": 4}])
def test_a_rebuild_learns_the_journal_under_the_new_settings(new):
    ranker = ConsensusRanker.restore(with_ids(DUELS).snapshot(), **new)
    assert ranker.summary() != with_ids(DUELS, **new).summary()
    assert ranker.rebuild().ballots == 300
    assert ranker.summary() == with_ids(DUELS, **new).summary()


def test_a_full_journal_drops_its_oldest_quarter_and_says_how_far_it_reaches():
    ranker = with_ids(DUELS, journal_ballots=120)
    before = ranker.snapshot()
    with pytest.raises(ValueError, match="older than the 120"):
        ranker.retract(179)
    assert ranker.snapshot() == before
    ban = ranker.ban("u7")
    assert (ban.ballots, ban.exact, ban.since_ts) == (2, False, 180_000)


def test_a_rename_reaches_past_the_journal_and_a_merge_keeps_the_larger_part():
    rankings = [["early", "a"]] * 10 + DUELS
    ranker = with_ids(rankings, journal_ballots=120, inactive_after="never")
    assert ranker.rename("early", "first").exact and ranker.rename("a", "z").exact
    names = {"early": "first", "a": "z"}
    renamed = [[names.get(item, item) for item in ranking] for ranking in rankings]
    clean = with_ids(renamed, journal_ballots=120, inactive_after="never")
    assert ranker.summary() == clean.summary()
    listings = ballots_of(ranker)
    assert not ranker.rename("z", "first").exact
    assert ballots_of(ranker)["first"] == listings["z"]


def test_without_a_journal_nothing_is_kept():
    ranker = with_ids(DUELS, journal_ballots=0)
    assert ranker.predict_one() == with_ids(DUELS).predict_one()
    assert len(ranker.snapshot()) < len(with_ids(DUELS).snapshot()) - 300 * 30
    with pytest.raises(ValueError, match="no ballot"):
        ranker.retract(299)


def test_names_that_only_dropped_ballots_had_are_let_go():
    ranker, sizes = ConsensusRanker(max_items=10, journal_ballots=400), []
    for n in range(4000):
        ranker.learn_one([f"a{n}", f"b{n}"], id=n)
        if n % 10 == 0:
            ranker.learn_one([f"c{n}", f"a{n}"], replaces=n)
        sizes += [len(ranker.snapshot())] * (n % 400 == 399)
    assert sizes[-1] < 1.1 * sizes[2]
    ranker.retract(3999)
    assert "c3990" in pickle.loads(pickle.dumps(ranker))._consensus.ballots.names
    assert "a3999" not in ranker.predict_one() and "a3998" in ranker.predict_one()


def test_a_damaged_journal_is_refused():
    ranker = with_ids(DUELS)
    ranker.retract(3)
    head, blocks = split(ranker.snapshot())
    for name, block in blocks.items():
        others = {other: data for other, data in blocks.items() if other != name}
        for damaged in others, others | {name: b"\xff" * len(block)}, others | {name: block[4:]}:
            with pytest.raises(RankdriftError, match="damaged"):
                ConsensusRanker.restore(join(head, damaged))
