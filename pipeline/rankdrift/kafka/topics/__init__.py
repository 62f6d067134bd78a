"""The topics that rankdrift uses."""

from rankdrift.kafka.topics.advice import grow_advice, lost_records_advice, reset_advice
from rankdrift.kafka.topics.lookup import (
    NO_TOPIC_ID,
    Topic,
    check_topics,
    count_partitions,
    describe_topics,
    existing_topics,
    require_topics,
)
from rankdrift.kafka.topics.names import (
    CLAIMS,
    CONFIGS,
    DEFAULT_PARTITIONS,
    EXPIRED_HEADER,
    INGEST_POSITIONS,
    INPUTS,
    OUTPUTS,
    REQUIRED,
    SOURCE_HEADER,
    WORKER_GROUP,
    changelog,
)

__all__ = [
    "CLAIMS",
    "CONFIGS",
    "DEFAULT_PARTITIONS",
    "EXPIRED_HEADER",
    "INGEST_POSITIONS",
    "INPUTS",
    "NO_TOPIC_ID",
    "OUTPUTS",
    "REQUIRED",
    "SOURCE_HEADER",
    "WORKER_GROUP",
    "Topic",
    "changelog",
    "check_topics",
    "count_partitions",
    "describe_topics",
    "existing_topics",
    "grow_advice",
    "lost_records_advice",
    "require_topics",
    "reset_advice",
]
