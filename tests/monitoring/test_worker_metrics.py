import logging
import time

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from rankdrift.engine.partition import Partition
from rankdrift.errors import UsageError
from rankdrift.messages.changes import Hide, Rename
from rankdrift.messages.records import Record
from rankdrift.monitoring.logs import configure_logging
from rankdrift.monitoring.service import Health, serve
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import load_settings
from rankdrift.settings.service import ServiceSettings
from support.processes import http_get
from tests.engine.feeding import Feed
from tests.fuzzing import encode


def feed(partition, stream, count=1, ranking="abc"):
    value = encode({"ranking": list(ranking), "truth": list("acb")})
    offsets = range(partition.position, partition.position + count)
    return partition.apply([Record(offset, None, stream.encode(), value) for offset in offsets])


def scrape(metrics, partitions, name):
    metrics.observe([(partition, 0) for partition in partitions], set(), ready=True)
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    return {
        (sample.labels.get("stream"), sample.labels.get("item")): sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"rankdrift_{name}"
    }


def test_series_are_capped_keep_their_place_and_leave_with_their_partition():
    metrics = WorkerMetrics(ServiceSettings(metrics_streams=2, metrics_items=1))
    first, second = (Partition("rankings", number, load_settings()) for number in range(2))
    odd_name = 'say "hi"\n\\'
    feed(first, "big", 9), feed(first, "small", 1), feed(second, odd_name, 5)
    both = [first, second]
    assert scrape(metrics, both, "item_rank") == {("big", "a"): 1, (odd_name, "a"): 1}
    feed(first, "small", 50)
    assert scrape(metrics, both, "consensus_events") == {("big", None): 9, (odd_name, None): 5}
    assert scrape(metrics, [second], "consensus_events") == {(odd_name, None): 5}
    assert scrape(metrics, [second], "consensus_error") == {
        (odd_name, None): pytest.approx(0, abs=0.1)
    }
    assert scrape(metrics, [second], "consensus_truth_error")[odd_name, None] >= 1


def test_a_stream_beyond_the_cap_still_reports_its_drift():
    metrics = WorkerMetrics(ServiceSettings(metrics_streams=1))
    partition = Partition("rankings", 0, load_settings())
    feed(partition, "shown")
    assert scrape(metrics, [partition], "last_drift_timestamp_seconds") == {}
    before = time.time()
    metrics.count_outputs("rankings", feed(partition, "s", 100) + feed(partition, "s", 50, "cba"))
    assert scrape(metrics, [partition], "last_drift_timestamp_seconds")["s", None] >= before


def test_scores_have_bounds_and_a_drift_names_its_item():
    metrics = WorkerMetrics(ServiceSettings())
    partition = Partition("rankings", 0, load_settings())
    metrics.count_outputs("rankings", feed(partition, "s", 100) + feed(partition, "s", 50, "bca"))
    assert list(scrape(metrics, [partition], "last_move_timestamp_seconds")) == [("s", "a")]
    consensus, labels = partition.consensus("s"), {"stream": "s", "partition": "0", "item": "b"}
    exported = [
        metrics.registry.get_sample_value("rankdrift_item_score", labels | {"bound": bound})
        for bound in ("lower", "estimate", "upper")
    ]
    assert exported == [
        consensus.standings[0].lower,
        consensus.scores["b"],
        consensus.standings[0].upper,
    ]


def test_an_inactive_item_loses_its_series_and_an_ignored_field_is_counted():
    metrics = WorkerMetrics(ServiceSettings())
    partition = Partition("rankings", 0, load_settings())
    feed(partition, "s", 50), feed(partition, "s", 50, "bc")
    assert set(scrape(metrics, [partition], "item_rank")) == {("s", "b"), ("s", "c")}
    assert scrape(metrics, [partition], "consensus_inactive_items") == {("s", None): 1}
    partition.apply([Record(100, None, b"s", b'{"ranking": ["b", "c"], "home": "a"}')])
    metrics.count_records(partition)
    counted = metrics.registry.get_sample_value("rankdrift_ignored_fields_total", {"field": "home"})
    assert counted == 1


def test_a_rewinding_stream_keeps_its_last_series_but_for_a_hidden_item():
    metrics, send = WorkerMetrics(ServiceSettings()), Feed("rankings")
    partition = send.partition
    send({"id": 1, "ranking": ["a", "b"]})
    metrics.count_outputs("rankings", feed(partition, "s", 100) + feed(partition, "s", 50, "bca"))
    assert scrape(metrics, [partition], "journal_bytes")[None, None] > 151 * 20
    metrics.count_outputs("rankings", send({"retract": 1}) + send.change(Hide(item="a")))

    assert scrape(metrics, [partition], "consensus_events") == {("s", None): 151}
    assert scrape(WorkerMetrics(ServiceSettings()), [partition], "consensus_events") == {}
    assert scrape(metrics, [partition], "rewinding_streams") == {(None, None): 1}
    assert partition.streams["s"].rewinding
    assert 'item="a"' not in generate_latest(metrics.registry).decode()

    partition.catch_up()
    assert scrape(metrics, [partition], "consensus_events") == {("s", None): 150}
    assert scrape(metrics, [partition], "rewinding_streams") == {(None, None): 0}
    assert 'item="a"' not in generate_latest(metrics.registry).decode()
    count = metrics.registry.get_sample_value
    changes = "retract", "hide", "ban"
    assert [count("rankdrift_corrections_total", {"change": c}) for c in changes] == [1, 1, 0]


def leaders(metrics, partition):
    metrics.observe([(partition, 0)], set(), ready=True)
    (family,) = (own for own in metrics.registry.collect() if own.name == "rankdrift_leader")
    return [(sample.labels["item"], sample.labels["lead"]) for sample in family.samples]


def test_a_lead_is_clear_only_with_evidence_and_a_renamed_leader_is_not_a_new_one():
    metrics, send = WorkerMetrics(ServiceSettings(metrics_items=1)), Feed("rankings")
    partition = send.partition
    for ranking in ["abc", "bac"] * 20 + ["abc"]:
        feed(partition, "s", 1, ranking)
    assert [lead for _, lead in leaders(metrics, partition)] == ["unclear"]
    feed(partition, "s", 200)
    assert leaders(metrics, partition) == [("a", "clear")]
    for change, expected in [
        (Rename("a", "x"), [("x", "renamed")]),
        (Rename("x", "y"), [("y", "renamed")]),
        (Hide("y"), [("b", "clear")]),
    ]:
        send.change(change)
        partition.catch_up()
        assert leaders(metrics, partition) == expected


def test_the_last_event_is_by_the_clock_and_a_restart_is_none(monkeypatch):
    def last_event(at):
        monkeypatch.setattr(time, "time", lambda: at)
        return scrape(metrics, [partition], "last_event_timestamp_seconds")["s", None]

    metrics, send = WorkerMetrics(ServiceSettings()), Feed("rankings")
    partition, ballot = send.partition, {"ranking": ["a", "b"], "ts": 1_500_000_000_000}
    send(ballot)
    assert last_event(2e9) == 2e9
    send({"ranking": []})
    assert last_event(2e9 + 1) == 2e9
    assert scrape(metrics, [partition], "journal_ballots") == {("s", None): 1}
    assert scrape(metrics, [partition], "journal_since_timestamp_seconds") == {("s", None): 1.5e9}

    saved, partition = partition, Partition("rankings", 0, load_settings())
    partition.restore(saved.position, saved.shared, [("s", saved.streams["s"].snapshot())])
    assert last_event(2e9 + 2) == last_event(2e9 + 3) == 1.5e9
    feed(partition, "s")
    assert last_event(2e9 + 4) == 2e9 + 4


def test_unused_features_are_counted_without_their_names(caplog):
    metrics, partition = WorkerMetrics(ServiceSettings()), Partition("examples", 0, load_settings())
    assert scrape(metrics, [partition], "unused_features_total") == {(None, None): 0}
    messages = [{"features": {"age": age}, "ranking": ["a", "b"]} for age in range(5)]
    messages.append({"features": {"Age": 35, "secret": 3}})
    messages.append({"features": {"age": "35"}, "ranking": ["a", "b"]})
    partition.apply([Record(n, None, b"s", encode(message)) for n, message in enumerate(messages)])
    metrics.count_records(partition)
    assert scrape(metrics, [partition], "unused_features_total") == {(None, None): 3}
    assert "secret" not in generate_latest(metrics.registry).decode() + caplog.text


def test_times_in_seconds_are_counted_and_warned_of_once(caplog):
    settings = load_settings()
    metrics, partition = WorkerMetrics(settings.service), Partition("rankings", 0, settings)
    for offset, ts in enumerate([1_700_000_000_000, 1_700_000_000, 1_700_000_001]):
        partition.apply([Record(offset, None, b"s", encode({"ranking": ["a", "b"], "ts": ts}))])
        metrics.count_records(partition)
        assert caplog.text.count("looks like epoch seconds") == min(offset, 1)
    count = metrics.registry.get_sample_value
    assert count("rankdrift_ts_in_seconds_total", {"input": "rankings"}) == 2


def test_health_follows_progress_and_the_port_is_not_shared():
    health = Health(patience_seconds=1000)
    port = serve(CollectorRegistry(), health, ServiceSettings(metrics_port=0))

    def statuses():
        return [http_get(f"http://127.0.0.1:{port}/{path}")[0] for path in ("livez", "readyz")]

    assert statuses() == [200, 503]
    health.ready = True
    assert statuses() == [200, 200]
    health._last_beat -= 1001
    assert statuses() == [503, 503]
    health.beat()
    assert statuses() == [200, 200]
    with pytest.raises(UsageError, match="change --metrics-port"):
        serve(CollectorRegistry(), health, ServiceSettings(metrics_port=port))


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_name_cannot_forge_a_log_line(capsys, monkeypatch, log_format):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging(ServiceSettings(log_format=log_format))
    logging.getLogger("rankdrift.test").warning("stream %s", "a\nERROR \x1b[2J")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.isprintable()
