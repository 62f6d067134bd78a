from itertools import count
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift.kafka.fetching import slices
from rankdrift.kafka.fetching.slices import Backlog, Slicer
from rankdrift.kafka.worker.turns import ROUND_SECONDS, plan_round
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from support.backlogs import ALL_TIED

SMALL = b"x" * 100


def backlog_of(values, chunk=128):
    records = [Record(offset, None, b"s", value) for offset, value in enumerate(values)]
    return Backlog(records[at : at + chunk] for at in range(0, len(records), chunk))


@pytest.fixture
def work(monkeypatch):
    """Works through (value, seconds) pairs on a made-up clock: each slice's length and time."""
    now = [0.0]
    monkeypatch.setattr(slices, "perf_counter", lambda: now[0])

    def run(load, kind="rankings", streams=1, **settings):
        backlog = backlog_of(value for value, _ in load)
        slicer, done = Slicer(kind, load_settings(**settings)), []
        while backlog:
            with slicer.slice(backlog, 0.05, streams) as records:
                seconds = 1e-4 + sum(load[record.offset][1] for record in records)
                now[0] += seconds
            done.append((len(records), seconds))
        return zip(*done, strict=True)

    return run


@given(
    st.lists(st.sampled_from([None, b"", SMALL, ALL_TIED])),
    st.integers(1, 9),
    st.floats(0, 1000),
)
def test_slices_hold_each_record_once_and_in_order(values, chunk, limit):
    backlog, offsets = backlog_of(values, chunk), []
    while backlog:
        records, weight = backlog.take(limit)
        assert len(records) == 1 or (records and weight <= limit)
        offsets += [record.offset for record in records]
    assert offsets == list(range(len(values)))


def test_a_backlog_is_unpacked_only_as_far_as_needed():
    numbers = count()
    backlog = Backlog([Record(number, None, b"s", None)] for number in numbers)
    assert len(backlog.take(10)[0]) == 10
    assert next(numbers) == 11


def test_cheap_ballots_come_in_thousands(work):
    lengths, _ = work([(SMALL, 1.5e-6)] * 50_000)
    assert min(lengths[1:-1]) > 5000


def test_a_jump_to_long_ballots_is_foreseen(work):
    _, seconds = work([(SMALL, 1.5e-6)] * 30_000 + [(ALL_TIED, 5e-3)] * 2000)
    assert max(seconds) < 0.5


def test_a_jump_to_a_huge_window_is_foreseen(work):
    load = [(SMALL, 2e-5)] * 5000 + [(SMALL, 5e-3)] * 2000
    _, seconds = work(load, "examples", kfc_window=100_000)
    assert max(seconds) < 0.5


def test_slices_shrink_for_a_cost_that_nothing_foretold(work):
    _, seconds = work([(SMALL, 2e-3)] * 5000)
    assert max(seconds[1:]) < 0.06


def test_many_streams_get_more_short_ballots_at_once_but_no_more_long_ones(work):
    load = [(SMALL, 1e-6)] * 100_000 + [(ALL_TIED, 5e-3)] * 2000
    (few, _), (many, seconds) = work(load, streams=8), work(load, streams=2500)
    assert max(few) < 12_000 < 30_000 < max(many)
    assert max(seconds) < 0.5


def partition(lag, streams=1):
    engine = SimpleNamespace(streams=range(streams))
    return SimpleNamespace(behind=lag > 0, engine=engine, turn_at=0, turns=0)


@pytest.mark.parametrize("streams", [1, 10_000])
@pytest.mark.parametrize("quiet_count", [1, 200])
def test_backlogs_take_turns_in_rotation_and_delay_no_other_partition(streams, quiet_count):
    behind = [partition(1, streams) for _ in range(12)]
    quiet = [partition(0) for _ in range(quiet_count)]
    for _ in range(12):
        turns = plan_round(behind + quiet)
        assert not any(owned.behind for owned, _ in turns[:quiet_count])
        assert sum(seconds for _, seconds in turns) <= 1.5 * ROUND_SECONDS
        for owned, _ in turns:
            owned.turns += 1
    assert {owned.turns for owned in quiet} == {12}
    counts = [owned.turns for owned in behind]
    assert 0 < max(counts) <= min(counts) + 1


def test_the_short_end_of_a_fetch_does_not_shrink_the_next_fetchs_slices(monkeypatch):
    now, slicer, firsts = [0.0], Slicer("rankings", load_settings()), []
    monkeypatch.setattr(slices, "perf_counter", lambda: now[0])
    for total in 50_000, 10, 50_000:
        backlog, lengths = backlog_of([b""] * total), []
        while backlog:
            with slicer.slice(backlog, 0.05) as records:
                now[0] += 0.02 + 3e-6 * len(records)
            lengths.append(len(records))
        firsts.append(lengths[0])
    assert firsts[-1] > 7000
