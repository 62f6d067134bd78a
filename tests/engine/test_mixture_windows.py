import json
import random
from datetime import UTC, datetime

import pytest

from rankdrift.engine.mixtures.fitting import fit_window
from rankdrift.engine.mixtures.schedule import Schedule
from rankdrift.engine.mixtures.windows import Window
from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import Ban, Hide, Rename, encode_change
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings

NOW = 1_700_000_000_000
HOUR = 3_600_000


def record(offset, stream="s", timestamp=NOW, **fields):
    """A ballot whose weight tells its offset."""
    value = {"ranking": ["a", "b"], "weight": offset + 1} | fields
    return Record(offset, timestamp, stream.encode(), json.dumps(value).encode())


def add(schedule, records):
    schedule.waiting += records
    while schedule.busy:
        schedule.step()


def filled(records, **settings):
    loaded = load_settings(**settings)
    schedule = Schedule(Partition("rankings", 0, loaded), loaded)
    add(schedule, records)
    return schedule


def window(schedule, name="s"):
    return Window.of(schedule.engine.streams[name], schedule._settings.of(name))


def held(schedule):
    weights = {
        name: window(schedule, name).selection.ballots.weights for name in schedule.engine.streams
    }
    return {name: (column - 1).tolist() for name, column in weights.items()}


def spelled(schedule):
    ballots = window(schedule).selection.ballots
    items = [
        "=" * (code < 0) + ballots.names[max(code, ~code)] for code in ballots.entries.tolist()
    ]
    return items, ballots.lengths.tolist(), ballots.weights.tolist(), ballots.voters.tolist()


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
    schedule = filled(messy_records(300), **settings)
    counted = {name: stream.model.events for name, stream in schedule.engine.streams.items()}
    assert {name: len(offsets) for name, offsets in held(schedule).items()} == counted


def test_a_window_follows_corrections_as_if_the_mistakes_had_never_been_made():
    mistaken = [
        record(0, ranking=["b", "a"], id=0),
        record(1, ranking=["a", "b"], id=1),
        record(2, ranking=["b", "a"], voter="spam"),
        record(3, ranking=["old", ["a", "b", "secret"]], voter="ann"),
        record(4, ranking=["a", "b"], replaces=0, weight=1),
        Record(5, NOW, b"s", b'{"retract": 1}'),
    ]
    for change in Ban("spam"), Rename("old", "new"), Hide("secret"):
        mistaken.append(Record(len(mistaken), NOW, *encode_change("s", change)))
    clean = [record(0), record(3, ranking=["new", ["a", "b"]], voter="ann")]
    schedule = filled(mistaken)
    assert spelled(schedule) == spelled(filled(clean))
    assert spelled(schedule)[0] == ["a", "b", "new", "a", "=b"]
    assert (window(schedule).offset, window(schedule).short) == (8, False)


def test_a_window_spans_the_pages_of_a_long_journal():
    records = [record(n, ranking=[f"{n // 20_000}", "x", "y"]) for n in range(80_000)]
    schedule = filled(records, window_ballots=30_000)
    assert held(schedule) == {"s": list(range(50_000, 80_000))}
    assert spelled(schedule)[0][::3] == ["2"] * 10_000 + ["3"] * 20_000


def test_a_fit_says_when_the_journal_is_shorter_than_the_window():
    def notes(**settings):
        schedule = filled(map(record, range(50)), **settings)
        schedule.due(0)
        return " ".join(fit(schedule, "s", 0).notes)

    assert "Only the stream's last 20 ballots" in notes(journal_ballots=20)
    assert "Only" not in notes(journal_ballots=20, window_ballots=10) + notes()


def test_camps_stay_while_an_empty_journal_fills():
    before = filled(map(record, range(100)))
    before.due(0)
    message = fit(before, "s", 0)
    # This is how a state from before the journal opens: with all that it learned, and no ballots.
    bare = filled(map(record, range(100)), journal_ballots=0).engine
    engine = Partition("rankings", 0, settings := load_settings())
    engine.restore(100, bare.shared, [("s", bare.streams["s"].snapshot())])
    schedule = Schedule(engine, settings)
    schedule.recall([message], same_settings=False)
    for offsets, waits in ([], True), (range(100, 149), True), ([149], False):
        add(schedule, map(record, offsets))
        assert schedule.awaits_ballots(schedule.begin("s", 0)) == waits
    assert "Only the stream's last 50 ballots" in fit(schedule, "s", 0).notes[-1]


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
    assert len(held(filled(records, window_age="12h"))["s"]) == 400


def test_a_stream_is_due_when_it_has_changed_and_its_period_has_passed():
    schedule = filled([record(0, id="a")], refit_seconds=60)
    assert schedule.due(0) == ["s"]
    fit(schedule, "s", 0)
    add(schedule, [record(2, ranking=[])])
    assert schedule.due(100) == []
    assert schedule.fits["s"].overdue_seconds(1e6) == 0

    add(schedule, [record(3)])
    assert schedule.due(100) == ["s"]
    fit(schedule, "s", 100)
    add(schedule, [record(4)])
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
    schedule.recall([message], same_settings=True)
    add(schedule, [record(n, "busy", NOW + n * HOUR) for n in range(1, 9)])
    assert schedule.expire() == []
    add(schedule, [record(n, "busy", NOW + n * HOUR) for n in range(9, 14)])
    assert schedule.expire() == ["idle"]
    assert schedule.expire() == []


def test_a_run_of_far_future_times_does_not_empty_the_window():
    times = [NOW + n * 1000 + (200 <= n < 219) * 10**11 for n in range(400)]
    records = [record(n, timestamp=ts) for n, ts in enumerate(times)]
    selection = window(filled(records, window_age="12h")).selection
    assert (len(selection.ballots.lengths), selection.wild_times) == (400, 19)
