import json
import random
from datetime import UTC, datetime

import pytest

from rankdrift.engine.mixtures.fitting import fit_window
from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.mixtures.windows import Windows
from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings

NOW = 1_700_000_000_000
HOUR = 3_600_000


def record(offset, stream="s", timestamp=NOW, **fields):
    """A ballot whose weight tells its offset."""
    value = {"ranking": ["a", "b"], "weight": offset + 1} | fields
    return Record(offset, timestamp, stream.encode(), json.dumps(value).encode())


def filled(records, **settings):
    schedule = Schedule(Windows("rankings", 0, load_settings(**settings)), 0, 0, True)
    schedule.add(records)
    return schedule


def held(schedule):
    streams = schedule.windows.streams
    return {name: (window.freeze()().weights - 1).tolist() for name, window in streams.items()}


def messy_records(count):
    rng = random.Random(0)
    for offset in range(count):
        fields = {"id": rng.randrange(40)} if rng.random() < 0.7 else {}
        if rng.random() < 0.1:
            fields["ranking"] = rng.choice([[], ["a", "a"], None])
        time = None if rng.random() < 0.1 else NOW + offset * HOUR
        yield record(offset, rng.choices("wxyz", [10, 10, 3, 1])[0], time, **fields)


def fit(schedule, stream, now):
    fitted = fit_window(schedule.begin(stream, now), datetime.now(UTC))
    schedule.finish(stream, fitted, 0.1)
    return fitted.message


@pytest.mark.parametrize(
    "settings",
    [{}, {"recent_ids": 5}, {"forgetting": "1d"}, {"max_streams": 2}, {"expire_after": "12h"}],
)
def test_windows_take_just_the_ballots_that_the_worker_counts(settings):
    loaded = load_settings(**settings)
    worker, windows = Partition("rankings", 0, loaded), Windows("rankings", 0, loaded)
    for one in messy_records(300):
        worker.apply([one])
        windows.apply([one])
        counted = {name: worker.consensus(name).events for name in worker.streams}
        assert {name: len(window) for name, window in windows.streams.items()} == counted


def test_a_window_keeps_the_last_ballots():
    assert held(filled(map(record, range(500)), window_ballots=3)) == {"s": [497, 498, 499]}


def test_age_is_measured_from_the_newest_ballot_and_a_wild_date_does_not_empty_the_window():
    hours_ago = [30, 20, 9, 40, 5, -100_000, 1]
    records = [record(n, ts=NOW - hours * HOUR) for n, hours in enumerate(hours_ago)]
    # The leap to 9 hours ago counts once a later ballot bears it out.
    assert held(filled(records[:4], window_age="12h")) == {"s": [0, 1, 2]}
    assert held(filled(records[:5], window_age="12h")) == {"s": [2, 4]}
    assert held(filled(records, window_age="12h")) == {"s": [2, 4, 5, 6]}


@pytest.mark.parametrize("wrong", [0, 200, 399])
def test_one_mistyped_time_in_a_file_does_not_empty_the_window(wrong):
    times = [NOW + n * 1000 + (n == wrong) * 10**11 for n in range(400)]
    lines = [json.dumps({"ranking": ["a", "b"], "ts": ts}).encode() for ts in times]
    records = [Record(n, None, b"s", line) for n, line in enumerate(lines)]
    assert len(filled(records, window_age="12h").windows.streams["s"]) == 400


def test_reading_again_from_the_committed_offset_restores_windows_without_their_repeats():
    # From offset 600 on, every third record repeats the id of one that has left the window.
    ids = [n - 40 if n >= 600 and n % 3 == 0 else n for n in range(700)]
    records = [record(n, "xy"[n % 2], id=event) for n, event in enumerate(ids)]
    settings = {"window_ballots": 10, "recent_ids": 30}
    first = filled(records, **settings)
    expected, start = held(first), first.rebuild_from()
    assert start > 500
    assert held(filled(records[start:], **settings)) == expected


def test_a_refused_stream_cannot_take_anothers_place_after_a_restart():
    records = [record(n, stream) for n, stream in enumerate("xyxzy")]
    first = filled(records, max_streams=2, window_ballots=1)
    expected = held(first)
    assert (
        held(filled(records[first.rebuild_from() :], max_streams=2, window_ballots=1)) == expected
    )


def test_a_stream_is_due_when_it_has_changed_and_its_period_has_passed():
    schedule = filled([record(0, id="a")], refit_seconds=60)
    assert schedule.due(0) == ["s"]
    fit(schedule, "s", 0)
    schedule.add([record(1, id="a"), record(2, ranking=[])])
    assert schedule.due(100) == []
    assert schedule.fits["s"].overdue_seconds(1e6) == 0

    schedule.add([record(3)])
    assert schedule.due(100) == ["s"]
    fit(schedule, "s", 100)
    schedule.add([record(4)])
    assert schedule.due(159) == []
    assert schedule.fits["s"].overdue_seconds(159) == 0
    assert schedule.due(170) == ["s"]
    assert schedule.fits["s"].overdue_seconds(170) == 10


@pytest.mark.parametrize("window_survives", [True, False])
def test_a_mixture_is_withdrawn_only_when_its_stream_has_expired(window_survives):
    before = filled([record(0, "idle")])
    before.due(0)
    message = fit(before, "idle", 0)
    schedule = filled([record(0, "idle")] * window_survives, expire_after="10h")
    schedule.recall({"idle": message})
    schedule.add(record(n, "busy", NOW + n * HOUR) for n in range(1, 9))
    assert schedule.expire() == []
    schedule.add(record(n, "busy", NOW + n * HOUR) for n in range(9, 14))
    assert schedule.expire() == ["idle"]
    assert schedule.expire() == []


def test_a_run_of_far_future_times_does_not_empty_the_window():
    times = [NOW + n * 1000 + (200 <= n < 219) * 10**11 for n in range(400)]
    records = [record(n, timestamp=ts) for n, ts in enumerate(times)]
    window = filled(records, window_age="12h").windows.streams["s"]
    assert (len(window), window.wild_times) == (400, 19)
