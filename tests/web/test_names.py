"""Renames and hidden items, in all that the board serves."""

import json
from datetime import UTC, datetime
from itertools import pairwise, permutations

import msgspec
import pytest
from msgspec.structs import replace

from rankdrift import Corrected, Mixture, Rejected
from rankdrift.messages.outputs import Component, Interval, ItemShift, PairShift, Stay
from tests.web.messages import consensus, drift, expired, history, place
from tests.web.test_board import board_of


def corrected(offset, change, item, to=None, *, merged=False, partition=0):
    done = {"changed": True, "ballots": 1, "exact": True, "since": None, "merged": merged}
    return Corrected(**place("s", offset, partition), change=change, item=item, to=to, **done)


def rejected(offset, item, stream="s"):
    detail, value = f"`ranking` lists {item!r} twice.", json.dumps({"ranking": [[item], item]})
    return Rejected(**place(stream, offset, 0), reason="repeated_item", detail=detail, value=value)


def past(offset):
    """One message of each kind, all of which put A first, B second and C third."""
    share = Interval(1, 1, 1)
    camp = Component(0, share, dict.fromkeys("ABC", share), [*"ABC"], [*pairwise("ABC")])
    fit = {"method": "", "converged": True, "vacuous": False, "log_likelihood": None}
    moves = {"items": [ItemShift("B", 0, 1)], "pairs": [PairShift("A", "B", 0, 1)]}
    return [
        history("s", offset, "ABC"),
        replace(drift("s", offset), before=[*"ABC"], after=[*"ABC"], **moves),
        Mixture(
            **place("s", offset, 0),
            rankings=1,
            fitted_at=datetime(2025, 1, 1, tzinfo=UTC),
            components=[camp],
            **fit,
        ),
    ]


def served(board):
    return json.loads(msgspec.json.encode(board.view(board.find("s"))))


def orders(view):
    camp, alert = view["mixture"]["components"][0], view["drift"][0]
    assert camp["preferred"] == [[*pair] for pair in pairwise(camp["ranking"])]
    lists = view["history"][0]["ranking"], alert["before"], alert["after"], camp["ranking"]
    return {"".join(ranking) for ranking in (*lists, camp["strengths"])}


@pytest.mark.parametrize(
    ("changes", "order"),
    [
        ([("rename", "A", "X"), ("rename", "X", "Y")], "YBC"),
        ([("rename", "A", "T"), ("rename", "B", "A"), ("rename", "T", "B")], "BAC"),
        ([("merge", "A", "C")], "BC"),
        ([("rename", "C", "X"), ("merge", "A", "X")], "BX"),
        ([("hide", "B")], "AC"),
        ([("hide", "A"), ("rename", "A", "X")], "BC"),
        ([("hide", "A"), ("rename", "A", "X"), ("unhide", "X")], "XBC"),
        ([("hide", "C"), ("merge", "A", "C")], "B"),
        ([("unhide", "A")], "ABC"),
    ],
)
def test_all_results_take_the_present_names_whichever_topic_is_read_first(changes, order):
    corrections = [
        corrected(10 + n, kind.replace("merge", "rename"), *names, merged=kind == "merge")
        for n, (kind, *names) in enumerate(changes)
    ]
    rest = [*past(5), history("s", 20, order), rejected(6, "A"), rejected(21, "B")]
    for topics in permutations([corrections, rest, [consensus("s", 9, "ABC")]]):
        board = board_of(message for topic in topics for message in topic)
        view = served(board)
        assert orders(view) == {order}
        assert view["consensus"]["ranking"] == view["history"][1]["ranking"] == [*order]
        assert board.find("s").listing().leader == order[0]
        assert not any(gone in json.dumps(view).replace("T0", "") for gone in {*"ABCXY"} - {*order})


def test_a_rejection_names_items_as_a_worker_would_or_withholds_them():
    cut = replace(rejected(14, "C"), value='{"ranking":["C","A')
    rejections = [rejected(12, "A"), rejected(13, "B"), cut, rejected(1, "A", stream=None)]
    changes = [corrected(10, "rename", "A", "X"), corrected(11, "hide", "B")]
    board = board_of([consensus("s", 20, "XC"), *changes, *rejections])
    assert [(entry.detail.split()[2], entry.value) for entry in board.rejections(None)] == [
        ("'X'", '{"ranking":[["X"],"X"]}'),
        ("'(hidden)'", '{"ranking":[["(hidden)"],"(hidden)"]}'),
        ("'C'", None),
        ("'(hidden)'", '{"ranking":[["(hidden)"],"(hidden)"]}'),
    ]


@pytest.mark.parametrize("end", [[expired("s", 12)], []], ids=["deleted", "imported"])
def test_a_stream_that_starts_again_is_free_of_its_earlier_corrections(end):
    before = [consensus("s", 9, "ABC"), corrected(10, "rename", "A", "X"), rejected(3, "C")]
    before += [corrected(11, "hide", "C"), *end]
    board = board_of([*before, consensus("s", 30, "AB", epoch=13), *past(20)])
    assert orders(served(board)) == {"ABC"}
    assert "C" not in board.rejections("s")[0].detail


@pytest.mark.parametrize(("stay", "points"), [(Stay(0, 0, 15), 1), (Stay(0, 16, 15), 0)])
def test_corrections_from_before_and_after_a_move_or_an_import_apply(stay, points):
    moved = replace(consensus("s", 3, "YC", partition=1, epoch=1), moved_from=[stay])
    later = [corrected(2, "rename", "X", "Y", partition=1), corrected(3, "hide", "B", partition=1)]
    view = served(board_of([*past(5), *later, moved, corrected(10, "rename", "A", "X")]))
    assert [point["ranking"] for point in view["history"]] == [["Y", "C"]] * points
    assert view["mixture"]["components"][0]["ranking"] == ["Y", "C"]
