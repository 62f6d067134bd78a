"""The Prometheus metrics of `rankdrift ingest`. Their names and labels are a contract."""

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics

from rankdrift.messages.rejections import Reason


class IngestMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"rankdrift_ingest_{name}", text, ["source", *labels], registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"rankdrift_ingest_{name}", text, ["source"], registry=registry)

        self.events = counter("events", "Source records committed, rejected ones included.")
        self.outputs = counter("outputs", "Ballots, corrections and examples written.")
        self.rejected = counter("rejected", "Source records rejected.", "reason")
        self.lost = counter("lost_records", "Source offsets deleted before they were copied.")
        self.restarts = counter("restarts", "Failures after which it resumed from its last commit.")
        self.lag = gauge("lag_records", "Source records not yet copied.")
        self.ready = gauge("ready", "1 when it is in its group and waits for nobody.")
        self.registry_away = gauge("registry_away", "1 while it waits for the Schema Registry.")

    def of(self, source: str) -> "SourceMetrics":
        return SourceMetrics(self, source)


class SourceMetrics:
    def __init__(self, metrics: IngestMetrics, source: str) -> None:
        self.restarts, self.lag = metrics.restarts.labels(source), metrics.lag.labels(source)
        self.ready, self.lost = metrics.ready.labels(source), metrics.lost.labels(source)
        self.registry_away = metrics.registry_away.labels(source)
        self._events, self._outputs = metrics.events.labels(source), metrics.outputs.labels(source)
        # A series that starts at its first event would hide that event from rate().
        self._rejected = {r.value: metrics.rejected.labels(source, r.value) for r in Reason}

    def count(self, events: int, outputs: int, rejections: list[str]) -> None:
        self._outputs.inc(outputs)
        for reason in rejections:
            self._rejected[reason].inc()
        self._events.inc(events)
