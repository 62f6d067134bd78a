from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift import ConsensusRanker, History
from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.messages.times import LATEST_MS, to_milliseconds
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode

HOUR = 3_600_000


def records_at(times):
    orders = ["abc", "bac", "cab"]
    return [
        Record(n, None, b"s", encode({"ranking": list(orders[n % 7 % 3]), "ts": time}))
        for n, time in enumerate(times)
    ]


def history_of(hours, **settings):
    times = [None if hour is None else int(hour * HOUR) for hour in hours]
    outputs = Partition("rankings", 0, load_settings(**settings)).apply(records_at(times))
    return [(to_milliseconds(own.ts) / HOUR, own.events) for own in outputs]


def test_sixty_days_give_the_ranking_at_the_end_of_each():
    start = datetime(2025, 1, 1, tzinfo=UTC)
    records = records_at([to_milliseconds(start) + 5 * HOUR * n for n in range(290)])
    outputs = Partition("rankings", 0, load_settings(history_every="1d", top=2)).apply(records)
    assert [own.ts for own in outputs] == [start + timedelta(days=day) for day in range(1, 61)]
    for own in outputs[::7]:
        ranker = ConsensusRanker()
        for n in range(290):
            if start + timedelta(hours=5 * n) < own.ts:
                ranker.learn_one(list(["abc", "bac", "cab"][n % 7 % 3]))
        summary = ranker.summary(2)
        assert (own.events, own.offset, own.ranking) == (*[ranker.events] * 2, summary.ordering)
        assert list(own.scores.values()) == summary.scores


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
    ends = [own.ts for own in outputs if isinstance(own, History)]
    assert ends == sorted(set(ends))
