"""The metrics, against the page that lists them and the rules that read them."""

import re

import yaml

from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.monitoring.refit_metrics import RefitMetrics
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import load_settings
from tests.processes import ROOT

PAGE = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
RULES = (ROOT / "deploy/prometheus/rules.yml").read_text(encoding="utf-8")
DAY_MS = 86_400_000


def exported_names():
    worker = WorkerMetrics(load_settings().service)
    worker.observe([], set(), ready=True)
    return {
        family.name + ("_total" if family.type == "counter" else "")
        for registry in (worker.registry, RefitMetrics({}, 1).registry)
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


def test_series_are_capped_and_leave_with_their_stream():
    settings = load_settings(metrics_streams=2, metrics_items=2, expire_after="1d")
    metrics, partition = WorkerMetrics(settings.service), Partition("rankings", 0, settings)

    def apply(stream, count, day, ballot=b'{"ranking": ["a", "b", "c"]}'):
        start = partition.position
        records = [Record(start + n, day * DAY_MS, stream.encode(), ballot) for n in range(count)]
        metrics.count_outputs("rankings", partition.apply(records))

    def shown(name, owned=(partition,)):
        metrics.observe([(each, 0) for each in owned], set(), ready=True)
        samples = (sample for family in metrics.registry.collect() for sample in family.samples)
        return sorted(
            s.labels["stream"] for s in samples if name in s.name and "stream" in s.labels
        )

    for stream, count in {"quiet": 1, "busy": 20, "busiest": 30}.items():
        apply(stream, count, day=1)
    assert shown("item_rank") == ["busiest", "busiest", "busy", "busy"]

    apply("quiet", 200, day=1)
    apply("quiet", 200, day=1, ballot=b'{"ranking": ["c", "b", "a"]}')
    assert shown("consensus_events") == ["busiest", "busy"]
    assert shown("last_drift") == ["quiet"]

    apply("new", 3, day=5)
    assert set(shown("")) == {"new"}
    assert shown("", owned=()) == []
