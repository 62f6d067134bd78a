"""The refit worker's Prometheus metrics. Gauges are read from its state at each scrape."""

import collections
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from rankdrift.engine.mixtures.fitting import camps_of
from rankdrift.engine.mixtures.schedule import Schedule, StreamFits
from rankdrift.models.mixture.result import abstained_share

Outcome = Literal["published", "too_few_ballots", "failed"]

_PER_STREAM = {
    "overdue_seconds": "How long a refit has been due. 0 for an unchanged stream.",
    "age_seconds": "Time since the last good mixture was fitted.",
    "fit_seconds": "How long that fit took.",
    "rankings": "Ballots that it used.",
    "components": "Its number of camps.",
    "converged": "1 if it converged.",
    "vacuous": "1 if it asserts no preference.",
    "abstained_ratio": "The share of pairs, over all camps, whose order it leaves open.",
    "held_out_log_likelihood": "The mean log-likelihood of ballots held out of the fit, in nats.",
}


class RefitMetrics(Collector):
    def __init__(self, partitions: Mapping[int, Schedule], most_streams: int) -> None:
        self._partitions = partitions
        self._most_streams = most_streams
        self._shown: dict[tuple[str, int], StreamFits] = {}
        self._scraping = threading.Lock()
        self.registry = CollectorRegistry()
        self.records = Counter(
            "rankdrift_refit_records", "Records read from the rankings.", registry=self.registry
        )
        self._fits = Counter(
            "rankdrift_refit_fits", "Fits, by outcome.", ["outcome"], registry=self.registry
        )
        self._seconds = Histogram(
            "rankdrift_refit_fit_seconds",
            "How long fits take.",
            buckets=(0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300),
            registry=self.registry,
        )
        for outcome in get_args(Outcome):
            self._fits.labels(outcome)
        self.registry.register(self)

    def count_fit(self, outcome: Outcome, seconds: float) -> None:
        self._fits.labels(outcome).inc()
        self._seconds.observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # Each dict is copied in one step, as the worker's main thread keeps changing it.
        partitions, now = dict(self._partitions), time.monotonic()
        streams = {
            (stream, number): fits
            for number, schedule in partitions.items()
            for stream, fits in dict(schedule.fits).items()
        }
        names = [name for s in partitions.values() for name in list(s.engine.streams)]
        budgets = [schedule.engine.source.budget for schedule in partitions.values()]
        totals = {
            "partitions": ("Partitions that this instance holds.", len(partitions)),
            "streams": ("Streams that it holds.", len(names)),
            "window_ballots": (
                "Ballots in the journals, up to window_ballots for each stream.",
                sum(s.window_ballots() for s in partitions.values()),
            ),
            "state_ratio": (
                "The share of its budget that the fullest partition's streams take.",
                max((budget.used / budget.limit for budget in budgets), default=0),
            ),
            "lag_records": (
                "Records on the partitions that have not been read yet.",
                sum(max(s.newest_end - s.position, 0) for s in partitions.values()),
            ),
            "overdue_seconds": (
                "The longest that any stream's refit has been due.",
                max((fits.overdue_seconds(now) for fits in streams.values()), default=0),
            ),
            "failing_streams": (
                "Streams whose last fit failed.",
                sum(fits.failed for fits in streams.values()),
            ),
            "split_streams": (
                "Streams on more than one of this instance's partitions.",
                sum(count > 1 for count in collections.Counter(names).values()),
            ),
        }
        for name, (text, value) in totals.items():
            yield GaugeMetricFamily(f"rankdrift_refit_{name}", text, value)
        yield from _stream_families(self._choose(streams), now)

    def _choose(
        self, streams: dict[tuple[str, int], StreamFits]
    ) -> dict[tuple[str, int], StreamFits]:
        """A stream keeps its place under the cap until it leaves."""
        with self._scraping:
            keys = dict.fromkeys([*(key for key in self._shown if key in streams), *streams])
            self._shown = {key: streams[key] for key in list(keys)[: self._most_streams]}
            return self._shown


def _stream_families(
    streams: Mapping[tuple[str, int], StreamFits], now: float
) -> list[GaugeMetricFamily]:
    labels = ["stream", "partition"]
    gauges = {
        name: GaugeMetricFamily(f"rankdrift_mixture_{name}", text, labels=labels)
        for name, text in _PER_STREAM.items()
    }
    weights = GaugeMetricFamily(
        "rankdrift_mixture_weight",
        "A camp's share of the ballots: its estimate, and its lower and upper bound.",
        labels=[*labels, "component", "bound"],
    )
    for (stream, partition), fits in streams.items():
        place = [stream, str(partition)]
        values: dict[str, float | None] = {"overdue_seconds": fits.overdue_seconds(now)}
        if message := fits.message:
            camps = camps_of(message)
            values |= {
                "age_seconds": max(time.time() - message.fitted_at.timestamp(), 0),
                "fit_seconds": fits.fit_seconds,
                "rankings": message.rankings,
                "components": len(camps),
                "converged": message.converged,
                "vacuous": message.vacuous,
                "abstained_ratio": abstained_share(camps),
                "held_out_log_likelihood": fits.held_out_log_likelihood,
            }
            for camp in camps:
                for bound, weight in camp.weight._asdict().items():
                    weights.add_metric([*place, str(camp.id), bound], weight)
        for name, value in values.items():
            if value is not None:
                gauges[name].add_metric(place, float(value))
    return [*gauges.values(), weights]
