"""The refit worker: follows the streams of ballots, and publishes each stream's mixture."""

from rankdrift.kafka.refit.worker import RefitWorker

__all__ = ["RefitWorker"]
