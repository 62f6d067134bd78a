"""The spacing of the worker's periodic work, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from rankdrift.kafka.worker import timers


@pytest.mark.parametrize(
    ("runs", "cpu_share", "next_run"),
    [([0.01], 1, 1), ([0.5], 1, 6), ([30], 1, 60), ([0.5, 0.5], 0, 6), ([0.2, 2], 0, 2.4)],
)
def test_costly_work_waits_twelve_times_its_duration_up_to_a_minute_but_not_after_one_outage(
    monkeypatch, runs, cpu_share, next_run
):
    clock = SimpleNamespace(
        now=0.0, monotonic=lambda: clock.now, thread_time=lambda: clock.now * cpu_share
    )
    monkeypatch.setattr(timers, "time", clock)
    timer = timers.Timer(period=1)
    for number, took in enumerate(runs):
        clock.now = start = 100 * number
        assert timer.start_if_due()
        clock.now += took
        timer.back_off()
    clock.now = start + next_run - 0.01
    assert not timer.start_if_due()
    clock.now = start + next_run + 0.01
    assert timer.start_if_due()
