"""One test's own set of topics on a real broker, and the means to write and read them."""

import json
import uuid
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from rankdrift.kafka.clients import client_config, connect, new_consumer
from rankdrift.kafka.state.resetting import reset_state
from rankdrift.kafka.topic_creation import ensure_topics
from rankdrift.kafka.topics import INPUTS, WORKER_GROUP
from rankdrift.messages.records import Record
from rankdrift.messages.times import usable_time
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import Settings
from support.forking import run
from support.processes import wait_until


def produce(producer, *message, **options):
    """Waits if the producer's queue is full."""
    try:
        producer.produce(*message, **options)
    except BufferError:
        producer.flush()
        producer.produce(*message, **options)


def to_record(message):
    time = usable_time(message.timestamp()[1])
    return Record(message.offset(), time, message.key(), message.value())


class Pipeline:
    def __init__(self, brokers, spawn):
        self.connection = Connection(brokers=brokers, prefix=f"t{uuid.uuid4().hex[:8]}.")
        self.flags = ["--brokers", brokers, "--prefix", self.connection.prefix]
        self.name = self.connection.name
        self.admin = connect(self.connection)
        self._spawn = spawn
        self._observer = new_consumer(self.connection, WORKER_GROUP)

    def close(self):
        self._observer.close()

    def create_topics(self, partitions=2):
        ensure_topics(self.connection, partitions)
        return self

    def forget_state(self):
        """Leave the inputs as they are, as if no worker had read them."""
        for kind in INPUTS:
            reset_state(Settings(self.connection), kind, print)
        group = self.name(WORKER_GROUP)
        with suppress(KafkaException):  # there is none before the first worker
            self.admin.delete_consumer_groups([group])[group].result()
        self.create_topics(len(self.partitions("rankings")))

    def producer(self, **config):
        defaults = {"enable.idempotence": True, "partitioner": "murmur2_random"}
        return Producer(client_config(self.connection) | defaults | config)

    def send(self, topic, records, producer=None, **options):
        """Write (key, value) pairs. A dict value is written as JSON."""
        producer, failures = producer or self.producer(), []

        def note(error, _):
            if error:
                failures.append(error)

        for key, value in records:
            data = json.dumps(value) if isinstance(value, dict) else value
            produce(producer, self.name(topic), data, key, on_delivery=note, **options)
        assert producer.flush(60) == 0
        assert not failures

    def configure(self, topic, config):
        changes = [
            ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
            for key, value in config.items()
        ]
        resource = ConfigResource("topic", self.name(topic), incremental_configs=changes)
        self.admin.incremental_alter_configs([resource])[resource].result()

        def applied():
            now = self.admin.describe_configs([resource])[resource].result()
            return all(now[change.name].value == change.value for change in changes)

        wait_until(applied, "the broker to hear of it")

    def delete_records(self, topic, partition, before):
        place = TopicPartition(self.name(topic), partition, before)
        (answer,) = self.admin.delete_records([place]).values()
        answer.result()

    def partitions(self, topic):
        name = self.name(topic)
        numbers = self._observer.list_topics(name, timeout=30).topics[name].partitions
        return [TopicPartition(name, number, 0) for number in sorted(numbers)]

    def read(self, topic):
        """Every committed record that the topic holds now, in order within each partition."""
        consumer = new_consumer(
            self.connection, "test-reader", enable_partition_eof=True, fetch_wait_max_ms=10
        )
        partitions = self.partitions(topic)
        consumer.assign(partitions)
        records, finished = [], set()

        def read_more():
            while batch := consumer.consume(5000, 0.02):
                for record in batch:
                    if record.error() is None:
                        records.append(record)
                    elif record.error().code() == KafkaError._PARTITION_EOF:
                        finished.add(record.partition())
                if len(finished) == len(partitions):
                    return True
            return False

        try:
            wait_until(read_more, f"the end of {topic}")
        finally:
            consumer.close()
        return records

    def messages(self, topic):
        return [json.loads(record.value()) for record in self.read(topic) if record.value()]

    def input_partitions(self):
        return [partition for kind in INPUTS for partition in self.partitions(kind)]

    def uncommitted(self):
        """How many input records the workers have not yet checkpointed."""
        partitions = self.input_partitions()
        ends = wait_until(lambda: self.ends(partitions), "the partitions' leaders")
        return sum(ends) - self.committed(partitions)

    def committed(self, partitions):
        commits = wait_until(lambda: self._commits(partitions), "the group's coordinator")
        return sum(max(p.offset, 0) for p in commits)

    def _commits(self, partitions):
        """None while the group has no coordinator, as after a broker's restart."""
        try:
            return self._observer.committed(partitions, timeout=30)
        except KafkaException:
            return None

    def ends(self, partitions):
        """None while a partition has no leader."""
        try:
            return [self._observer.get_watermark_offsets(p, timeout=30)[1] for p in partitions]
        except KafkaException:
            return None

    def drain(self, worker, seconds=120):
        worker.wait_for(lambda: self.uncommitted() == 0, "the last checkpoint", seconds)

    def run(self, command, *arguments, **options):
        return run("rankdrift", command, *self.flags, *arguments, **options)

    def start(self, command, *arguments, program=("rankdrift",), **settings):
        """Start `rankdrift worker` or `refit`. Keywords become RANKDRIFT_* variables."""
        settings = {"session_seconds": 3, "metrics_port": 0} | settings
        env = {f"RANKDRIFT_{key.upper()}": str(value) for key, value in settings.items()}
        return self._spawn(*program, command, *self.flags, *arguments, env=env)
