"""librdkafka's in-memory cluster, which lets the demo run without Java or Docker.

It keeps 5 MiB a partition, never compacts, and is gone with its process.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from rankdrift.kafka.topics import CONFIGS


@contextmanager
def embedded_broker(prefix: str) -> Iterator[str]:
    """Start the broker with rankdrift's topics, and yield its loopback address."""
    host = Producer({"test.mock.num.brokers": 1, "logger": logging.getLogger("librdkafka")})
    try:
        for short in CONFIGS:
            # The mock has no CreateTopics; asking about a topic creates it.
            host.list_topics(prefix + short, timeout=10)
        (broker,) = host.list_topics(timeout=10).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        host.close()
