"""What the server makes of pages of standings, items' histories and times, without Kafka."""

import math
from itertools import permutations, product

import pytest
from msgspec.structs import replace

from rankdrift import Corrected, ItemHistory, Standings
from rankdrift.kafka.follower import Arrival, Withdrawn
from rankdrift.messages.outputs import InactiveItem, ItemColumns, Standing
from rankdrift.messages.standings import standings_in
from rankdrift.messages.times import to_datetime, to_milliseconds
from rankdrift.web.api.spans import TimeSpan
from rankdrift.web.comparing import compare
from rankdrift.web.items import ItemBoard
from tests.engine.feeding import Feed
from tests.web.messages import HOUR, consensus, expired, history, place
from tests.web.test_board import board_of

DAY = 24 * HOUR


def page(offset, items, number=0, pages=1, **columns):
    count = len(items)
    scores = [-float(number * count + n) for n in range(count)]
    usual = dict.fromkeys(ItemColumns.__struct_fields__, [1] * count) | {
        "item": [*items],
        "status": ["ranked"] * count,
        "score": scores,
        "lower": [score - 1.96 for score in scores],
        "upper": [score + 1.96 for score in scores],
        "confidence": [0.6] * count,
    }
    fields = {"model": "pairwise", "events": offset, "page": number, "pages": pages}
    return Standings(**place("s", offset, 0), **fields, columns=ItemColumns(**usual | columns))


def played(offset, items):
    ranks = [*range(10, 10 + len(items))]
    fields = {"items": [*items], "scores": [-rank / 2 for rank in ranks], "ranks": ranks}
    return ItemHistory(**place("s", offset, 0), ts=to_datetime(offset * HOUR), **fields)


def corrected(offset, change, item, to=None):
    facts = {"changed": True, "ballots": 1, "exact": True, "since": None}
    return Corrected(**place("s", offset, 0), change=change, item=item, to=to, **facts)


def served(board):
    found = board.find("s").shown().standings()
    return found and "".join(found.items)


def past(board, item):
    part = board.find("s").shown()
    found = part.standings(item)
    points = part.item_pasts([found.row(found.position(item))])[item]
    return [(to_milliseconds(point.ts) // HOUR, point.rank) for point in points]


def test_pages_of_different_offsets_are_never_mixed():
    board = board_of([consensus("s", 9), page(5, "cd", 1, 2)])
    steps = [
        (page(7, "ab", 0, 2), None),  # Compaction has left half of an older set.
        (page(7, "dc", 1, 2), "abdc"),
        (page(9, "da", 0, 2), "abdc"),
        (page(6, "ca", 0, 2), "abdc"),  # A worker has died, and its successor is behind.
        (page(6, "bd", 1, 2), "abdc"),
        (page(9, "bc", 1, 2), "dabc"),
    ]
    for message, expected in steps:
        assert served(board_of([message], board=board)) == expected
    board.add(Arrival(Withdrawn(stream="s", of="standings", partition=0), b"", b"one"))
    assert served(board_of([page(2, "xy")], board=board)) == "xy"  # as after a reset
    assert served(board_of([expired("s", 10), consensus("s", 20, epoch=11)], board=board)) is None


def test_a_consensus_that_lists_every_item_is_served_until_pages_come():
    def absent(item, score):
        return InactiveItem(item, 1, None, score, score - 1, score + 1)

    small = replace(
        consensus("s", 3, "ab"),
        items=5,
        standings=[Standing(item, -2, 1, 1, 2, 4, None) for item in "ab"],
        provisional_items=[absent("p", 1), absent("q", 2)],
        inactive_items=[absent("i", 9)],
    )
    board = board_of([small, corrected(4, "hide", "p")])
    rows = board.find("s").shown().standings().rows(range(4))
    assert [(row.item, row.rank, row.status, row.rating) for row in rows] == [
        ("a", 1, "ranked", None),
        ("b", 2, "ranked", None),
        ("q", None, "provisional", None),
        ("i", None, "inactive", None),
    ]
    assert b'"p"' not in board.find("s").shown().served_consensus()
    board_of([page(8, "ba", 0, 2), replace(small, offset=8, items=6)], board=board)
    assert served(board) == "abqi"
    assert served(board_of([page(8, "qz", 1, 2)], board=board)) == "baqz"


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_an_items_history_follows_it_through_the_leaders_and_through_renames(order):
    topics = [
        [
            history("s", 1, "ax"),
            history("s", 2, "ab"),
            history("s", 3, "ab"),
            history("s", 8, "ab"),
        ],
        [played(1, "y"), played(3, "yx"), played(8, "x")],
        # x and y swap their names.
        [corrected(n, "rename", *pair) for n, pair in enumerate(["xt", "yx", "ty"], 4)],
    ]
    rest = [consensus("s", 9, "ab"), page(9, "abyxz"), corrected(10, "hide", "b")]
    board = board_of([*(message for n in order for message in topics[n]), *rest])
    assert served(board) == "ayxz"
    assert past(board, "y") == [(1, 2), (3, 11), (9, 2)]
    assert past(board, "x") == [(1, 10), (3, 10), (8, 10), (9, 3)]
    assert past(board, "z") == [(9, 4)]


def test_items_histories_keep_to_their_budget_and_are_freed_with_their_stream():
    busy = [f"b{n}" for n in range(20)]
    periods = [played(hour, busy + ["rare"] * (hour % 100 == 0)) for hour in range(1, 1000)]
    board = board_of([*periods, consensus("s", 1000), page(1000, [*busy, "rare"])], 100_000)
    assert 30_000 < board.item_size <= 100_000
    assert [hour for hour, _ in past(board, "rare")] == [*range(100, 1001, 100)]
    hours = [hour for hour, _ in past(board, "b0")]
    assert (hours[0], hours[-3:], 40 < len(hours) < 100) == (1, [998, 999, 1000], True)
    board_of(
        [played(hour, [f"{hour}-{n}" for n in range(9)]) for hour in range(1001, 1100)], board=board
    )
    assert 90_000 < board.item_size <= 100_000
    assert board_of([expired("s", 2000)], board=board).item_size == 0


def test_chances_within_a_group_do_not_suffer_from_a_second_group():
    def chances(*groups):
        feed = Feed("rankings", model="pairwise")
        for n, (a, b, c) in product(range(60), groups):
            for pair in [a, b], [b, c], [a, c]:
                feed({"ranking": pair[:: -1 if n % 4 == 0 else 1]})
        board = ItemBoard.of(standings_in(feed.partition.consensus("s")))
        assert board.row(0).group == 1
        result = compare(board, board.position("a"), board.position("c"), 0)
        return result.win, result.confidence

    assert chances("xyz", "abc") == pytest.approx(chances("abc"), abs=0.02)


def test_chances_allow_for_ties_for_errors_and_for_groups():
    board = ItemBoard.of(
        page(1, "abcde", group=[1, 1, 1, 1, 2], confidence=[0.7, 0.7, 0.6, 0.5, None])
    )
    result = compare(board, 0, 3, tie_odds=0.5)
    odds = math.exp(3 / math.sqrt(1 + math.pi * 2 / 8) / 2)
    total = odds + 0.5 + 1 / odds
    assert (result.win, result.tie, result.loss) == pytest.approx(
        (odds / total, 0.5 / total, 1 / odds / total)
    )
    assert result.confidence == pytest.approx(0.983, abs=1e-3)  # Φ(3 / √2)
    confidences = [compare(board, a, b, 0).confidence for a, b in [(2, 3), (3, 2), (0, 2), (0, 4)]]
    assert confidences == pytest.approx([0.6, 0.4, 0.921, 0.5], abs=1e-3)


@pytest.mark.parametrize(
    ("until", "whole_day"),
    [
        *((date, True) for date in ("2025-01-02", "20250102", "2 Jan 2025")),
        *((time, False) for time in ("2025-01-02T00:00:00Z", "2025-01-02T00", "1735776000")),
    ],
)
def test_a_date_includes_its_whole_day(until, whole_day):
    start = 1_735_776_000_000
    ends = (start + DAY - 1, start + DAY) if whole_day else (start, start)
    assert TimeSpan.of(None, until)[1:] == ends


def test_a_young_stream_has_a_chart_and_equals_have_no_leader():
    level = replace(consensus("s", 3), scores=dict.fromkeys("abc", 0.0))
    stream = board_of([consensus("s", 1), consensus("s", 2, "cba"), level]).find("s")
    assert [point.ranking[0] for point in stream.shown().points()] == ["a", "c"]
    assert (stream.listing().leader, stream.listing().level) == (None, True)
