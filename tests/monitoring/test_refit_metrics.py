import time

from rankdrift.monitoring.refit_metrics import RefitMetrics
from tests.engine.test_mixture_windows import filled, fit, record


def test_streams_keep_their_place_under_the_cap_until_they_leave():
    def fitted(*streams):
        schedule = filled(record(n, stream) for n, stream in enumerate(streams))
        for stream in schedule.due(0):
            fit(schedule, stream, 0)
        return schedule

    def shown():
        families = metrics.registry.collect()
        return {s.labels["stream"] for f in families for s in f.samples if "stream" in s.labels}

    partitions = {0: fitted(), 1: fitted("x", "y")}
    metrics = RefitMetrics(partitions, most_streams=2)
    assert shown() == {"x", "y"}
    partitions[0] = fitted("z")
    assert shown() == {"x", "y"}
    del partitions[1]
    assert shown() == {"z"}


def test_a_stream_beyond_the_cap_still_counts_as_overdue():
    schedule = filled([record(0)])
    schedule.due(time.monotonic() - 500)
    registry = RefitMetrics({0: schedule}, most_streams=0).registry
    assert registry.get_sample_value("rankdrift_refit_overdue_seconds") >= 500
    fit(schedule, "s", time.monotonic())
    assert registry.get_sample_value("rankdrift_refit_overdue_seconds") == 0
