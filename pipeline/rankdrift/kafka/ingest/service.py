"""Runs a thread for each source, so that one that must wait holds up no other."""

import logging
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from rankdrift.kafka.ingest.copier import Copier
from rankdrift.kafka.topics import INGEST_POSITIONS, count_partitions
from rankdrift.monitoring.ingest_metrics import IngestMetrics
from rankdrift.monitoring.service import Health, serve
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)


def run_ingest(settings: Settings, names: list[str], stop: threading.Event, *, check: bool) -> None:
    """Runs until `stop` is set, or a source fails."""
    metrics, health = IngestMetrics(), Health()
    copiers = [Copier(name, settings, metrics.of(name), stop) for name in names]
    inputs = {copier.kind for copier in copiers}
    count_partitions(settings.connection, *sorted(inputs), "rejected", INGEST_POSITIONS)
    serve(metrics.registry, health, settings.service)
    with ThreadPoolExecutor(len(copiers), "source") as threads:
        runs = [threads.submit(copier.run, check=check) for copier in copiers]
        try:
            while not wait(runs, 0.1, FIRST_EXCEPTION).done:
                health.ready = all(copier.health.ready for copier in copiers)
                if all(copier.health.alive for copier in copiers):
                    health.beat()
        finally:
            stop.set()
    for run in runs:
        run.result()
    logger.info("stopped")
