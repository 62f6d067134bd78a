import tracemalloc
from itertools import pairwise, permutations

import pytest
from msgspec.structs import replace

from rankdrift.kafka.follower import Arrival
from rankdrift.messages.outputs import encode_output
from rankdrift.web.board import Board
from tests.web.messages import consensus, drift, expired, history


def board_of(messages, budget=1e9, source=b"one", board=None):
    board = board or Board(budget)
    for message in messages:
        board.add(Arrival(message, encode_output(message), source))
    return board


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_stream_that_expired_and_returned_shows_only_its_new_past(order):
    topics = [
        [consensus("s", 5), expired("s", 9), consensus("s", 30, epoch=10)],
        [history("s", 3), history("s", 20)],
        [drift("s", 4), drift("s", 25)],
    ]
    part = board_of(message for n in order for message in topics[n]).find("s").shown()
    assert list(part.past()) == [history("s", 20)]
    assert [bytes(alert) for alert in part.alerts()] == [encode_output(drift("s", 25))]


def test_an_expired_stream_is_dropped_even_once_compaction_has_removed_its_end():
    board = board_of([consensus("a", 5), history("a", 3), expired("a", 9), history("b", 3)])
    assert (board.find("a"), board.find("b"), board.page("", 0, 10).total) == (None, None, 0)


def test_a_split_stream_is_marked_until_a_part_expires():
    board = board_of([consensus("s", 50), consensus("s", 7, "cba", partition=1)])
    (listing,) = board.page("S", 0, 10).streams
    assert (listing.split, listing.leader) == (True, "a")
    (listing,) = board_of([expired("s", 60)], board=board).page("", 0, 10).streams
    assert (listing.split, listing.leader) == (False, "c")


def test_an_input_topic_that_was_created_again_is_no_split():
    board = board_of([history("s", 40), consensus("s", 50)])
    stream = board_of([consensus("s", 2, partition=1)], source=b"two", board=board).find("s")
    assert (stream.split, stream.listing().events, list(stream.shown().past())) == (False, 3, [])


@pytest.mark.parametrize(
    ("hours", "served"),
    [
        ([1, 2, 3, 900_000, 900_001, 4, 5], [(1, 0), (2, 1), (3, 2), (4, 5), (5, 6)]),
        ([500, 501, 1, 2, 501, 502], [(1, 2), (2, 3), (500, 0), (501, 4), (502, 5)]),
    ],
)
def test_history_that_went_back_in_time_is_served_in_order(hours, served):
    points = [replace(history("s", hour), offset=offset) for offset, hour in enumerate(hours)]
    part = board_of([*points, consensus("s", 9)]).find("s").shown()
    assert [(point.events, point.offset) for point in part.past()] == served
    assert [point.events for point in part.points()] == [hour for hour, _ in served]


def test_a_year_is_thinned_evenly_and_keeps_its_start_and_its_newest():
    year = [history("s", hour) for hour in range(1, 8761)]
    kept = list(board_of([*year, consensus("s", 9000)], 50_000).find("s").shown().past())
    assert 200 < len(kept) < 600
    assert (kept[0], kept[-50:]) == (year[0], year[-50:])
    assert max(b.offset - a.offset for a, b in pairwise(kept)) < 80
    assert all(own == year[own.offset - 1] for own in kept)
    month_ends = {point.ts.month for point in kept if (point.ts.day, point.ts.hour) == (1, 0)}
    assert month_ends == set(range(1, 13))


def test_memory_keeps_to_its_budget_as_streams_come():
    messages = [
        make(f"s{stream}", hour)
        for stream in range(100)
        for hour in range(1, 150)
        for make in ([history, drift] if hour % 10 == 0 else [history])
    ]
    tracemalloc.start()
    board = board_of(messages, 400_000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 200_000 < board.size <= 400_000
    assert held < 400_000 + 100 * 2000
