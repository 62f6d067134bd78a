"""The spacing of the worker's periodic work, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from rankdrift.kafka.worker import timers


@pytest.mark.parametrize(("took", "next_run"), [(0.01, 1), (0.5, 6), (30, 60)])
def test_costly_work_waits_twelve_times_its_duration_up_to_a_minute(monkeypatch, took, next_run):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(timers, "time", clock)
    timer = timers.Timer(period=1)
    assert timer.start_if_due()
    clock.now = took
    timer.back_off()
    clock.now = next_run - 0.01
    assert not timer.start_if_due()
    clock.now = next_run
    assert timer.start_if_due()
