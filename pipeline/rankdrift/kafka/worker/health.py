"""Judges whether the worker is alive and ready, and refreshes the metrics of what it owns."""

import asyncio
import time

from rankdrift.errors import RankdriftError
from rankdrift.kafka.progress import REPORT_SECONDS
from rankdrift.kafka.worker.claims import Claims
from rankdrift.kafka.worker.runtime import Runtime
from rankdrift.monitoring.service import Health
from rankdrift.monitoring.worker_metrics import WorkerMetrics

OBSERVE_SECONDS = 1.0
UNHEARD_SECONDS = 10.0
# The gauges of many or large streams are refreshed less often, but still for each usual scrape.
_METRICS_SHARE, _STALEST_SECONDS = 1 / 250, 10.0


async def report_progress(runtime: Runtime) -> None:
    """Tell `serve` that each partition has a worker, and how far it is between checkpoints."""
    while True:
        if live := [owned for owned in runtime.partitions if owned.recovered]:
            await runtime.commit({owned.reading: owned.to_commit() for owned in live})
        await asyncio.sleep(REPORT_SECONDS)


async def watch_health(
    runtime: Runtime, claims: Claims, health: Health, metrics: WorkerMetrics
) -> None:
    """Never waits for a pause, so that health is still judged while a checkpoint is stuck."""
    last_progress, refresh_at, costs = 0, 0.0, (0.0, 0.0)
    shown: object = None
    while True:
        owned = runtime.partitions
        live = [partition for partition in owned if partition.recovered]
        settled = runtime.settled and len(live) == len(owned)
        progress = sum(partition.cursor.position + partition.rewind_steps for partition in owned)
        if progress != last_progress or (settled and not any(o.cursor.lag for o in live)):
            health.beat()
        last_progress = progress
        if not health.alive:
            raise RankdriftError("no progress for too long; check the brokers and the group")
        health.ready = settled and (not live or runtime.seconds_unheard < UNHEARD_SECONDS)
        if time.monotonic() >= refresh_at or shown != (health.ready, live):
            started, shown = time.thread_time(), (health.ready, live)
            lags = [(partition.engine, partition.cursor.lag) for partition in live]
            metrics.observe(lags, claims.split, ready=health.ready)
            costs = costs[1], time.thread_time() - started  # A single one may have loaded a kernel.
            refresh_at = time.monotonic() + min(min(costs) / _METRICS_SHARE, _STALEST_SECONDS)
        await asyncio.sleep(OBSERVE_SECONDS if health.ready else 0.2)
