"""The worker's Prometheus metrics. Their names and labels are a contract."""

import collections
import logging
import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from rankdrift.codecs.columns import IN_SECONDS, IN_SECONDS_ADVICE
from rankdrift.codecs.optional import IGNORED
from rankdrift.engine.examples import UNUSED_FEATURES
from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import Correction
from rankdrift.messages.outputs import Corrected, Drift, Output, Rejected
from rankdrift.messages.records import InputKind
from rankdrift.messages.rejections import Reason
from rankdrift.monitoring.stream_metrics import StreamMetrics
from rankdrift.settings.service import ServiceSettings

logger = logging.getLogger(__name__)

_OUTPUT_TYPES = (
    "consensus",
    "standings",
    "history",
    "item_history",
    "prediction",
    "checked",
    "drift",
    "corrected",
    "rejected",
    "expired",
)
_CORRECTIONS = ("retract", "replace", *(c.__struct_config__.tag for c in get_args(Correction)))
_PARTITION_GAUGES = {
    "lag_records": "Offsets not yet read.",
    "streams": "Live streams.",
    "state_bytes": "State, as counted, without the journals.",
    "state_budget_bytes": "Its limit.",
    "journal_bytes": "The streams' journals, with their saved states.",
    "rewinding_streams": "Streams that are learning their journal again after a correction.",
}


class WorkerMetrics(Collector):
    def __init__(self, settings: ServiceSettings) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"rankdrift_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"rankdrift_{name}", text, registry=registry)

        self._by_input = {
            "accepted": counter("events", "Valid input records, repeats included.", "input"),
            "repeats": counter("repeats", "Records dropped for a repeated id.", "input"),
            "lost": counter("lost_records", "Offsets deleted before they were read.", "input"),
            "model_switches": counter("model_switches", "Streams that changed model.", "input"),
            "journal_cuts": counter("journal_cuts", "Journals shortened for room.", "input"),
            "forgotten_items": counter("forgotten_items", "Items dropped for room.", "input"),
            IN_SECONDS: counter(IN_SECONDS, "Records whose `ts` looks like seconds.", "input"),
        }
        self._warned_of_seconds: set[str] = set()
        self._rejected = counter("rejected", "Records rejected.", "input", "reason")
        self._corrections = counter("corrections", "Corrections accepted.", "change")
        ignored = counter("ignored_fields", "Ballots with an unusable optional field.", "field")
        self._by_name = {name: ignored.labels(field) for name, field in IGNORED.items()}
        self._by_name[UNUSED_FEATURES] = counter(
            UNUSED_FEATURES, "Features that were sent and that a prediction could not use."
        )
        self._outputs = counter("outputs", "Messages published.", "type")
        self._checkpoint_bytes = counter("checkpoint_bytes", "Bytes written to the changelogs.")
        self._checkpoint_seconds = counter("checkpoint_seconds", "Time spent on checkpoints.")
        self.standings_seconds = counter("standings_seconds", "Time spent publishing standings.")
        self.recovery_seconds = gauge("recovery_seconds", "How long the last recovery took.")
        self._ready = gauge("ready", "1 when state is recovered and a broker answers.")
        self._checkpoint_at = time.monotonic()
        gauge("checkpoint_age_seconds", "Time since all state was last saved.").set_function(
            lambda: time.monotonic() - self._checkpoint_at
        )
        # A series that starts at its first event would hide that event from rate().
        for kind in get_args(InputKind):
            for by_input in self._by_input.values():
                by_input.labels(kind)
            for reason in Reason:
                self._rejected.labels(kind, reason.value)
        for change in _CORRECTIONS:
            self._corrections.labels(change)
        self._by_type = {name: self._outputs.labels(name) for name in _OUTPUT_TYPES}

        self._partition_families: list[GaugeMetricFamily] = []
        self._streams = StreamMetrics(settings)
        registry.register(self)
        registry.register(self._streams)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        return iter(self._partition_families)

    def count_records(self, partition: Partition) -> None:
        counts = partition.source.counts
        if counts[IN_SECONDS] and partition.kind not in self._warned_of_seconds:
            self._warned_of_seconds.add(partition.kind)
            place = f"partition {partition.number} of {partition.source.topic}"
            logger.warning("on %s, %s", place, IN_SECONDS_ADVICE)
        while counts:
            name, count = counts.popitem()
            (self._by_name.get(name) or self._by_input[name].labels(partition.kind)).inc(count)

    def count_outputs(self, kind: InputKind, outputs: list[Output]) -> None:
        counts = collections.Counter[type[Output]](map(type, outputs))
        for output_type, count in counts.items():
            self._by_type[str(output_type.__struct_config__.tag)].inc(count)
        if not (counts[Rejected] or counts[Drift] or counts[Corrected]):
            return
        for output in outputs:
            if isinstance(output, Rejected):
                self._rejected.labels(kind, output.reason).inc()
            elif isinstance(output, Drift):
                self._streams.note_alert(output)
            elif isinstance(output, Corrected):
                self._corrections.labels(output.change).inc()

    def count_consensus(self) -> None:
        self._by_type["consensus"].inc()

    def count_checkpoint(self, seconds: float, bytes_written: int, saved_at: float) -> None:
        self._checkpoint_at = saved_at
        self._checkpoint_seconds.inc(seconds)
        self._checkpoint_bytes.inc(bytes_written)

    def observe(
        self, lags: list[tuple[Partition, int]], split: set[tuple[str, str]], *, ready: bool
    ) -> None:
        """Refresh the series of the owned partitions, and drop those of any other."""
        families = {
            name: GaugeMetricFamily(f"rankdrift_{name}", text, labels=["input", "partition"])
            for name, text in _PARTITION_GAUGES.items()
        }
        for partition, lag in lags:
            values = {
                "lag_records": lag,
                "streams": len(partition.streams),
                "state_bytes": partition.source.budget.used,
                "state_budget_bytes": partition.source.budget.limit,
                "journal_bytes": sum([s.journal_size for s in partition.streams.values()]),
                "rewinding_streams": len(partition.rewinding),
            }
            for name, value in values.items():
                families[name].add_metric([partition.kind, str(partition.number)], value)
        self._partition_families = list(families.values())
        self._streams.refresh([partition for partition, _ in lags], split)
        self._ready.set(ready)
