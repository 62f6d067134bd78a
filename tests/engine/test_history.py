from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift import ConsensusRanker
from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import Hide
from rankdrift.messages.records import Record
from rankdrift.messages.times import LATEST_MS, to_milliseconds
from rankdrift.settings.load import load_settings
from tests.engine.feeding import Feed, restored
from tests.fuzzing import encode

HOUR = 3_600_000


def records_at(times):
    orders = ["abc", "bac", "cab"]
    return [
        Record(n, None, b"s", encode({"ranking": list(orders[n % 7 % 3]), "ts": time}))
        for n, time in enumerate(times)
    ]


def history_of(hours, **settings):
    times = [None if hour is None else round(hour * HOUR) for hour in hours]
    outputs = Partition("rankings", 0, load_settings(**settings)).apply(records_at(times))
    return [(to_milliseconds(point.ts) / HOUR, point.events) for point in outputs]


def test_sixty_days_give_the_ranking_at_the_end_of_each():
    start = datetime(2025, 1, 1, tzinfo=UTC)
    records = records_at([to_milliseconds(start) + 5 * HOUR * n for n in range(290)])
    outputs = Partition("rankings", 0, load_settings(history_every="1d", top=2)).apply(records)
    outputs = [output for output in outputs if output.type == "history"]
    assert [point.ts for point in outputs] == [start + timedelta(days=day) for day in range(1, 61)]
    for point in outputs[::7]:
        ranker = ConsensusRanker()
        for n in range(290):
            if start + timedelta(hours=5 * n) < point.ts:
                ranker.learn_one(list(["abc", "bac", "cab"][n % 7 % 3]))
        summary = ranker.summary(2)
        assert (point.events, point.offset, point.ranking) == (
            *[ranker.events] * 2,
            summary.ordering,
        )
        assert list(point.scores.values()) == summary.scores


@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        ([0, 0.9, 1, 5.5, 6], [(1, 2), (2, 3), (6, 4)]),
        ([None, 0.5, None, 1], [(1, 3)]),
        ([0.9, 1.1, 0.9, 0.9, 0.9, 1.2, 2], [(1, 1), (2, 6)]),  # late ballots
        ([0, 9999, 0.5, 0.6, 1, 2, 3], [(1, 1), (2, 5), (3, 6)]),  # a wild time
        ([9999, 0, 0, 1], [(1, 3)]),
        ([0, 1, 9999, 99999, 1.5, 1.6, 2, 3], [(1, 1), (2, 2), (10000, 3), (3, 7)]),
    ],
)
def test_periods_end_once_and_in_order(hours, expected):
    assert history_of(hours) == expected


def test_it_can_be_turned_off():
    assert history_of([0, 1, 2], history_every="never") == []


times = st.none() | st.integers(-5 * HOUR, 9 * HOUR) | st.just(LATEST_MS)


@given(st.lists(times, min_size=1, max_size=40), st.sets(st.integers(0, 40)))
def test_batch_borders_and_restarts_change_nothing(times, borders):
    settings, records = load_settings(), records_at(times)
    whole = Partition("rankings", 0, settings)
    expected, outputs = whole.apply(records), []
    partition = Partition("rankings", 0, settings)
    for border in [*sorted(borders), len(records)]:
        outputs += partition.apply(records[:border])
        snapshots = {name: stream.snapshot() for name, stream in partition.streams.items()}
        stored, partition = partition, Partition("rankings", 0, settings)
        partition.restore(stored.position, stored.shared, snapshots.items())
    assert (outputs, snapshots["s"]) == (expected, whole.streams["s"].snapshot())


@given(st.lists(st.integers(0, 400 * HOUR), min_size=1, max_size=40).map(sorted))
def test_times_in_order_end_each_of_their_periods_once(times):
    periods = sorted({time // HOUR + 1 for time in times})
    assert [end for end, _ in history_of([time / HOUR for time in times])] == periods[:-1]


YEAR = 365 * 24


@pytest.mark.parametrize("place", [0, 1, 240])
@pytest.mark.parametrize("spacing", [0, 0.3, 5, 1000])
@pytest.mark.parametrize("count", [1, 2, 50])
@pytest.mark.parametrize("hours_ahead", [30, 31 * 24, 74 * YEAR])
def test_history_goes_on_soon_after_any_run_of_future_times(hours_ahead, count, spacing, place):
    right = [n / 2 for n in range(600)]
    wrong = [place / 2 + hours_ahead + n * spacing for n in range(count)]
    ends = {end for end, _ in history_of(right[:place] + wrong + right[place:])}
    # At the start the right times have little behind them, and must outnumber the wrong ones.
    lost = 5 if place > 1 else count // 2 + 2
    assert len(set(range(1, 300)) - ends) <= lost


def test_one_device_with_a_wrong_clock_costs_no_point():
    hours = [n / 10 + 31 * 24 * (n % 10 == 3) for n in range(1000)]
    assert [end for end, _ in history_of(hours)] == list(range(1, 101))


@pytest.mark.parametrize("spacing", [0.1, 50])
def test_a_run_of_old_times_makes_no_point_in_the_past(spacing):
    hours = [50 * YEAR + n * spacing for n in range(200)]
    ends = [end for end, _ in history_of(hours[:100] + [1, 2, 3] * 20 + hours[100:])]
    assert ends == [end for end, _ in history_of(hours)]


def test_the_other_items_have_a_point_for_each_period_in_which_they_played():
    settings = {"top": 2, "min_ballots": 4, "inactive_after": "never"}
    feed, rng, played, ranks = Feed("rankings", **settings), np.random.default_rng(0), set(), set()
    for hour in range(40):
        for game in range(3):
            pair = [f"p{n}" for n in sorted(rng.choice(12, 2, replace=False))]
            late = 5 * HOUR * (game == 2)  # A late ballot counts in the open period.
            stream = feed.partition.streams.get("s")
            ids, lines = stream.model.table() if stream else ([], [])
            outputs = feed({"ranking": pair, "ts": (hour + 10) * HOUR - late})
            if hour and not game:
                expected = {
                    ids[line["row"]]: (pytest.approx(line["score"]), None if line["status"] else n)
                    for n, line in enumerate(lines, 1)
                    if ids[line["row"]] in played - {*outputs[0].ranking}
                }
                (others,) = [output for output in outputs if output.type == "item_history"]
                points = zip(others.scores, others.ranks, strict=True)
                assert dict(zip(others.items, points, strict=True)) == expected
                played, ranks = set(), ranks | {*others.ranks}
            played.update(pair)
            if (hour, game) == (20, 1):
                feed.change(Hide(item="p7"))
                feed.partition = restored(feed.partition, load_settings(**settings))
    assert {None, 3, 11} <= ranks
