"""The embedded broker answers no admin request, so its metadata stands in for the answers."""

from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata, TopicDescription


def is_embedded(cluster: ClusterMetadata) -> bool:
    return str(cluster.cluster_id).startswith("mockCluster")


class EmbeddedAdmin(AdminClient):
    def describe_topics(self, topics: Any, **options: Any) -> dict[str, Future[Any]]:
        cluster = self.list_topics(timeout=options["request_timeout"])
        answers = {}
        for name in topics.topic_names:
            if (topic := cluster.topics.get(name)) is None:
                answers[name] = _refusal(KafkaError.UNKNOWN_TOPIC_OR_PART)
                continue
            # Its topics last as long as it does, so its own id serves for theirs.
            topic_id: Any = cluster.cluster_id
            partitions: list[Any] = list(topic.partitions.values())
            answers[name] = Future()
            answers[name].set_result(TopicDescription(name, topic_id, False, partitions))
        return answers

    def describe_configs(self, resources: Any, **_: Any) -> dict[Any, Future[Any]]:
        return {resource: _refusal(KafkaError._UNSUPPORTED_FEATURE) for resource in resources}

    def describe_consumer_groups(self, groups: Any, **_: Any) -> dict[str, Future[Any]]:
        return {group: _refusal(KafkaError._UNSUPPORTED_FEATURE) for group in groups}

    def create_topics(self, new_topics: Any, **_: Any) -> dict[str, Future[Any]]:
        return {new.topic: _refusal(KafkaError._UNSUPPORTED_FEATURE) for new in new_topics}


def _refusal(code: int) -> Future[Any]:
    answer: Future[Any] = Future()
    answer.set_exception(KafkaException(KafkaError(code)))
    return answer
