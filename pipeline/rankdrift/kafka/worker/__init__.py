"""The worker: learns from both inputs, publishes, checkpoints, and stops at the first failure."""

from rankdrift.kafka.worker.lifecycle import Worker

__all__ = ["Worker"]
