"""The per-stream and per-item series, capped in number."""

import heapq
import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.examples import ExampleStream
from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.messages.outputs import Drift, ItemShift
from rankdrift.models.consensus import Summary
from rankdrift.models.tally import Tally
from rankdrift.monitoring.last_events import LastEvents
from rankdrift.monitoring.leaders import Leaders, shows
from rankdrift.settings.service import ServiceSettings

# The partition keeps the two parts of a split stream apart.
_STREAM = ["stream", "partition"]
_GAUGES = {
    "consensus_events": "Ballots counted.",
    "consensus_error": "Recent share of a ballot's pairs that the consensus had wrong.",
    "consensus_truth_error": "Recent Kendall distance from the consensus to `truth`.",
    "consensus_theta": "Mallows spread: higher means more agreement.",
    "consensus_rho": "The forgetting factor in use.",
    "consensus_effective_events": "The memory in use, in ballots.",
    "consensus_inactive_items": "Items left out of the ranking for being long unlisted.",
    "journal_ballots": "Ballots that a correction can still reach.",
    "journal_since_timestamp_seconds": "The time of the oldest of those.",
    "prediction_events": "Labelled examples learned.",
    "prediction_error": "Recent share of a label ranking's pairs that KFC had wrong.",
    "prediction_constant_error": "The same for the best constant ranking.",
    "prediction_truth_error": "Recent Kendall distance from the prediction to `truth`.",
    "prediction_rho": "KFC's forgetting factor in use.",
}


class StreamMetrics(Collector):
    """`refresh` runs beside the engine; scrapes, in other threads, see only its last result."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._most_streams = settings.metrics_streams
        self._most_items = settings.metrics_items
        self._shown: dict[str, list[AnyStream]] = {"rankings": [], "examples": []}
        self._readings: dict[BallotStream, tuple[Summary, dict[str, float | None]]] = {}
        """The last of each shown stream of ballots, which stand in for it while it rewinds."""
        self._alerted_at: dict[tuple[str, int], tuple[float, list[ItemShift]]] = {}
        self._last_events, self._leaders = LastEvents(), Leaders()
        self._families: list[GaugeMetricFamily] = []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        return iter(self._families)

    def note_alert(self, alert: Drift) -> None:
        # Capped apart from the other series, so that a stream without them can still alert.
        self._alerted_at.pop((alert.stream, alert.partition), None)
        self._alerted_at[alert.stream, alert.partition] = time.time(), alert.items[:1]
        if len(self._alerted_at) > self._most_streams:
            del self._alerted_at[next(iter(self._alerted_at))]

    def refresh(self, partitions: list[Partition], split: set[tuple[str, str]]) -> None:
        gauges = {
            name: GaugeMetricFamily(f"rankdrift_{name}", text, labels=_STREAM)
            for name, text in _GAUGES.items()
        }
        ranks = GaugeMetricFamily(
            "rankdrift_item_rank", "A leading item's rank, 1 = best.", labels=[*_STREAM, "item"]
        )
        scores = GaugeMetricFamily(
            "rankdrift_item_score",
            "A leading item's score, and the bounds of its 95% interval.",
            labels=[*_STREAM, "item", "bound"],
        )
        weights = GaugeMetricFamily(
            "rankdrift_feature_weight",
            "A leading feature's weight in KFC's distance. Their mean is 1.",
            labels=[*_STREAM, "feature"],
        )
        earlier, self._readings = self._readings, {}
        for kind in self._shown:
            for stream in self._choose(kind, partitions):
                labels = [stream.name, str(stream.source.partition)]
                if isinstance(stream, BallotStream):
                    reading = earlier.get(stream) if stream.rewinding else self._read(stream)
                    if reading is None:
                        continue
                    summary, values = self._readings[stream] = reading
                    for index, standing in enumerate(summary.standings[: self._most_items]):
                        if stream.rewinding and not shows(stream, standing.item):
                            continue
                        ranks.add_metric([*labels, standing.item], index + 1)
                        bounds = summary.scores[index], standing.lower, standing.upper
                        for bound, score in zip(
                            ("estimate", "lower", "upper"), bounds, strict=True
                        ):
                            scores.add_metric([*labels, standing.item, bound], score)
                else:
                    values = _read_examples(stream)
                    for name, weight in [*stream.model.feature_weights.items()][: self._most_items]:
                        weights.add_metric([*labels, name], weight)
                for name, value in values.items():
                    if value is not None:
                        gauges[name].add_metric(labels, value)
        summaries = {stream: summary for stream, (summary, _) in self._readings.items()}
        shown = [stream for streams in self._shown.values() for stream in streams]
        self._families = [
            *(*gauges.values(), ranks, scores, weights),
            *self._alerts(partitions),
            self._splits(split),
            self._last_events.family(partitions, shown, summaries),
            self._leaders.family(summaries if self._most_items else {}),
        ]

    def _read(self, stream: BallotStream) -> tuple[Summary, dict[str, float | None]]:
        model, (reach, since) = stream.model, stream.journaled.reach()
        summary = model.summary(max(self._most_items, 2))  # A lead takes two.
        return summary, {
            "consensus_events": model.events,
            "consensus_error": _recent(model.error),
            "consensus_truth_error": _recent(model.truth_error),
            "consensus_theta": summary.theta,
            "consensus_rho": summary.rho,
            "consensus_effective_events": summary.effective_events,
            "consensus_inactive_items": summary.inactive,
            "journal_ballots": reach,
            "journal_since_timestamp_seconds": None if since is None else since / 1000,
        }

    def _choose(self, kind: str, partitions: list[Partition]) -> list[AnyStream]:
        """A stream keeps its series while this worker has it. Free places go to the busiest."""
        live = {p.number: p.streams for p in partitions if p.kind == kind}
        shown = [
            stream
            for stream in self._shown[kind]
            if live.get(stream.source.partition, {}).get(stream.name) is stream
        ]
        if free := self._most_streams - len(shown):
            others = {s for streams in live.values() for s in streams.values() if not s.rewinding}
            shown += heapq.nlargest(free, others - set(shown), key=lambda s: s.model.events)
        self._shown[kind] = shown
        return shown

    def _alerts(self, partitions: list[Partition]) -> list[GaugeMetricFamily]:
        times = GaugeMetricFamily(
            "rankdrift_last_drift_timestamp_seconds",
            "When this worker last published a drift alert for the stream.",
            labels=_STREAM,
        )
        moves = GaugeMetricFamily(
            "rankdrift_last_move_timestamp_seconds",
            "The same, with the item that moved most and whether it rose or fell.",
            labels=[*_STREAM, "item", "direction"],
        )
        live = {p.number: p.streams for p in partitions if p.kind == "rankings"}
        for (name, partition), (at, shifts) in self._alerted_at.items():
            if isinstance(stream := live.get(partition, {}).get(name), BallotStream):
                times.add_metric([name, str(partition)], at)
                for shift in [shift for shift in shifts if shows(stream, shift.item)]:
                    direction = "rose" if shift.after >= shift.before else "fell"
                    moves.add_metric([name, str(partition), shift.item, direction], at)
        return [times, moves]

    def _splits(self, split: set[tuple[str, str]]) -> GaugeMetricFamily:
        family = GaugeMetricFamily(
            "rankdrift_split_stream",
            "1 for a stream that arrives on more than one partition.",
            labels=["input", "stream"],
        )
        for labels in heapq.nsmallest(max(self._most_streams, 1), split):
            family.add_metric(labels, 1)
        return family


def _read_examples(stream: ExampleStream) -> dict[str, float | None]:
    model = stream.model
    return {
        "prediction_events": model.events,
        "prediction_error": _recent(model.error),
        "prediction_constant_error": _recent(model.constant_error),
        "prediction_truth_error": _recent(model.truth_error),
        "prediction_rho": model.rho,
    }


def _recent(tally: Tally) -> float | None:
    return tally.recent if tally.scored else None
