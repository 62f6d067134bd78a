"""Finds streams that arrive on more than one partition, across all workers.

Each worker notes on a small compacted topic where it holds a stream, and follows that topic.
"""

import logging
import time

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from rankdrift.kafka.clients import Publisher, new_consumer
from rankdrift.kafka.topics import CLAIMS
from rankdrift.settings.connection import Connection

logger = logging.getLogger(__name__)

_MOVE_SECONDS = 5.0
_decode_key = msgspec.json.Decoder(tuple[str, str, int]).decode


class Claims:
    def __init__(self, connection: Connection, publisher: Publisher) -> None:
        self.split: set[tuple[str, str]] = set()
        """The input and name of every split stream."""
        self._untold: dict[tuple[str, str], float] = {}
        self._topic = connection.name(CLAIMS)
        self._publisher = publisher
        self._partitions: dict[tuple[str, str], tuple[int, ...]] = {}
        self._consumer = new_consumer(
            connection, CLAIMS, enable_partition_eof=True, fetch_wait_max_ms=250
        )
        self._consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])

    def catch_up(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.follow(0.02) and time.monotonic() < deadline:
            pass

    def follow(self, seconds: float = 0) -> bool:
        """Read other workers' claims. True if the end of the topic was reached."""
        at_end = False
        for message in self._consumer.consume(10_000, seconds):
            if (error := message.error()) is not None:
                at_end = at_end or error.code() == KafkaError._PARTITION_EOF
                continue
            try:
                kind, stream, partition = _decode_key(message.key() or b"")
            except (msgspec.DecodeError, UnicodeDecodeError):
                continue  # Not ours, and no reason to stop.
            self._note(kind, stream, partition, held=message.value() is not None)
        self._tell_of_splits()
        return at_end

    def claim(self, kind: str, stream: str, partition: int) -> None:
        if partition not in self._partitions.get((kind, stream), ()):
            self._write(kind, stream, partition, held=True)

    def release(self, kind: str, stream: str, partition: int) -> None:
        self._write(kind, stream, partition, held=False)

    def close(self) -> None:
        self._consumer.close()

    def _write(self, kind: str, stream: str, partition: int, *, held: bool) -> None:
        key = msgspec.json.encode((kind, stream, partition))
        self._publisher.send(self._topic, key, b'{"v":1}' if held else None, 0)
        self._note(kind, stream, partition, held=held)

    def _note(self, kind: str, stream: str, partition: int, *, held: bool) -> None:
        key = kind, stream
        others = tuple(p for p in self._partitions.pop(key, ()) if p != partition)
        partitions = (*others, partition) if held else others
        if partitions:
            self._partitions[key] = partitions
        if len(partitions) < 2:
            self.split.discard(key)
            self._untold.pop(key, None)
        elif key not in self.split:
            self.split.add(key)
            self._untold[key] = time.monotonic()

    def _tell_of_splits(self) -> None:
        """A stream that moves is on two partitions for a moment."""
        lasting = time.monotonic() - _MOVE_SECONDS
        for key in [key for key, since in self._untold.items() if since < lasting]:
            del self._untold[key]
            logger.error(
                "stream %r is split across partitions %s of %s, and each part is learned apart. "
                "Give all its producers one partitioner (librdkafka: partitioner=murmur2_random)",
                key[1],
                sorted(self._partitions[key]),
                key[0],
            )
