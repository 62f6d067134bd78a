"""The worker on Apache Kafka: `python -m benchmarks.worker [PART ...]`."""
