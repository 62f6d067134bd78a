"""Sends changes to the input topics, and waits for what the workers make of them."""

import time
from contextlib import closing

from confluent_kafka import KafkaException, TopicPartition

from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.clients import Publisher, connect, new_consumer
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.follower import Follower
from rankdrift.kafka.groups import workers_run
from rankdrift.kafka.topic_configs import largest_batch
from rankdrift.kafka.topics import INPUTS, WORKER_GROUP
from rankdrift.messages.changes import Change, encode_change
from rankdrift.messages.outputs import Rejected
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings

_MOST_PIECE_BYTES = 256 * 1024
WAIT_SECONDS = 180.0


class ChangeSender:
    def __init__(self, settings: Settings, reader: Reader) -> None:
        self._connection = connection = settings.connection
        self._reader, self._admin = reader, connect(connection)
        batch_bytes = largest_batch(connection, INPUTS, self._admin)
        self.piece_bytes = min(batch_bytes // 2, _MOST_PIECE_BYTES)  # base64 adds a third
        self._publisher = Publisher(
            connection, settings.service.delivery_seconds, batch_bytes=batch_bytes
        )
        self._sent: set[tuple[str, int, str]] = set()
        """The topic, the partition and the type of each change."""
        self._refused: list[Rejected] = []
        self._rejections = Follower(connection, ["rejected"], {"rejected": 0}, marks_ends=True)

    def send(self, kind: InputKind, partition: int, stream: str, change: Change) -> None:
        topic = self._connection.name(kind)
        self._publisher.send(topic, *encode_change(stream, change), partition)
        self._sent.add((topic, partition, str(change.__struct_config__.tag)))

    def flush(self) -> None:
        self._publisher.flush()

    def outcome(self) -> list[Rejected] | None:
        """The changes that the workers refused; or None if they have not yet saved them all."""
        self.flush()
        if not (workers_run(self._connection, self._admin) and self._await_checkpoints()):
            return None
        follower, refused = self._rejections, self._refused
        ends = follower.ends(self._connection.connect_timeout)
        while not follower.has_reached(ends):
            for arrival in filter(None, map(follower.read, follower.fetch(0.1))):
                if isinstance(message := arrival.message, Rejected) and self._is_ours(message):
                    refused.append(message)
        return refused

    def close(self) -> None:
        self._rejections.close()

    def _is_ours(self, rejected: Rejected) -> bool:
        return (rejected.topic, rejected.partition, rejected.change) in self._sent

    def _await_checkpoints(self) -> bool:
        spans = self._reader.spans({(topic, partition) for topic, partition, _ in self._sent})
        ends = {place: end for place, (_, end) in spans.items()}
        deadline, timeout = time.monotonic() + WAIT_SECONDS, self._connection.connect_timeout
        with closing(new_consumer(self._connection, WORKER_GROUP)) as group:
            while ends and time.monotonic() < deadline:
                try:
                    commits = group.committed([TopicPartition(*place) for place in ends], timeout)
                except KafkaException as error:
                    raise BrokerAwayError(
                        f"the change was sent, but the workers' progress is unknown: "
                        f"{error.args[0].str()}"
                    ) from None
                for commit in commits:
                    if commit.offset >= ends[commit.topic, commit.partition]:
                        del ends[commit.topic, commit.partition]
                time.sleep(0.1 * bool(ends))
        return not ends
