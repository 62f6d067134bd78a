"""The Prometheus metrics of `rankdrift serve`. Their names and labels are a contract."""

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics


class ApiMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"rankdrift_api_{name}", text, registry=registry)

        labels = ["route", "status"]
        self.requests = Counter("rankdrift_api_requests", "Requests.", labels, registry=registry)
        self.age = gauge("age_seconds", "How long ago it last knew all that the topics held.")
        self.results_age = gauge("results_age_seconds", "The Age header, for all streams.")
        self.waiting = gauge("waiting_records", "Input records that no worker has yet learned.")
        self.streams = gauge("streams", "Streams held.")
        self.history = gauge("history_bytes", "History and drift alerts held.")
        self.live = gauge("live_connections", "Clients of server-sent events.")
