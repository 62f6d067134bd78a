"""The metrics, against the page that lists them and the rules that read them."""

import re

import yaml

from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.monitoring.api_metrics import ApiMetrics
from rankdrift.monitoring.ingest_metrics import IngestMetrics
from rankdrift.monitoring.refit_metrics import RefitMetrics
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import load_settings
from support.processes import ROOT

PAGE = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
RULES = (ROOT / "deploy/prometheus/rules.yml").read_text(encoding="utf-8")
DAY_MS = 86_400_000


def exported_names():
    worker = WorkerMetrics(load_settings().service)
    worker.observe([], set(), ready=True)
    return {
        family.name + ("_total" if family.type == "counter" else "")
        for registry in (
            worker.registry,
            RefitMetrics({}, 1).registry,
            IngestMetrics().registry,
            ApiMetrics().registry,
        )
        for family in registry.collect()
    }


def test_the_page_lists_exactly_the_metrics_that_exist():
    assert set(re.findall(r"^\| `(rankdrift_\w+)`", PAGE, re.M)) == exported_names()


def test_rules_read_only_metrics_that_exist():
    assert set(re.findall(r"(?<!:)\brankdrift_\w+", RULES)) <= exported_names()


def test_each_alert_has_its_runbook_line_on_the_page_and_is_tested_both_ways():
    rules = [rule for group in yaml.safe_load(RULES)["groups"] for rule in group["rules"]]
    runbooks = {r["alert"]: r["annotations"]["runbook"] for r in rules if "alert" in r}
    assert dict(re.findall(r"^\| `(Rankdrift\w+)` .* \| (.*) \|$", PAGE, re.M)) == runbooks
    cases = yaml.safe_load((ROOT / "deploy/prometheus/rules_test.yml").read_text(encoding="utf-8"))
    tested = {
        (check["alertname"], bool(check["exp_alerts"]))
        for case in cases["tests"]
        for check in case["alert_rule_test"]
    }
    assert tested == {(name, fires) for name in runbooks for fires in (True, False)}


def test_an_expired_stream_takes_all_its_series_with_it():
    settings = load_settings(expire_after="1d")
    metrics, partition = WorkerMetrics(settings.service), Partition("rankings", 0, settings)

    def series_after(stream, day, ballots):
        records = [
            Record(offset, day * DAY_MS, stream, ballot)
            for offset, ballot in enumerate(ballots, start=partition.position)
        ]
        metrics.count_outputs("rankings", partition.apply(records))
        metrics.observe([(partition, 0)], set(), ready=True)
        samples = (sample for family in metrics.registry.collect() for sample in family.samples)
        return {(s.labels["stream"], s.name) for s in samples if "stream" in s.labels}

    before, after = b'{"ranking": ["a", "b"]}', b'{"ranking": ["b", "a"]}'
    series = series_after(b"old", 1, [before] * 200 + [after] * 200)
    assert ("old", "rankdrift_last_drift_timestamp_seconds") in series
    # A leap past `expire_after` is believed only once 100 records have shown it.
    assert {stream for stream, _ in series_after(b"new", 5, [before] * 100)} == {"new"}
