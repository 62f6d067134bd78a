"""The refit worker: keeps windows of recent ballots, and publishes each stream's mixture."""

from rankdrift.kafka.refit.worker import RefitWorker

__all__ = ["RefitWorker"]
