"""Starts the demo's broker and processes, and follows what they publish."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from rankdrift.demo.processes import ChildProcesses
from rankdrift.demo.schedule import Schedule
from rankdrift.demo.state import BALLOTS, DemoState
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.embedded import embedded_broker
from rankdrift.kafka.subscriber import Subscriber
from rankdrift.kafka.topic_creation import ensure_topics
from rankdrift.kafka.topics import check_topics
from rankdrift.messages.outputs import Consensus, Drift, Mixture, Output, Prediction, Rejected
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import VARIABLE_PREFIX, load_settings


@dataclass
class Demo:
    state: DemoState
    _schedule: Schedule
    _subscriber: Subscriber[Output]
    _ballots: Consumer

    def step(self) -> list[Output]:
        """Start the processes that are due, update `state`, and return the new messages."""
        state = self.state
        self._schedule.advance(live=state.consensus is not None)
        state.urls = self._schedule.urls
        messages = self._subscriber.poll(0)
        for message in messages:
            state.note(message)
        state.truth = _latest_truth(self._ballots) or state.truth
        return messages


@contextmanager
def running_demo(
    brokers: str | None, prefix: str | None, config: Path | None, *, metrics_port: int, port: int
) -> Iterator[Demo]:
    """Without `brokers`, it runs on an embedded one. Leaving the block ends every process."""
    with ExitStack() as stack:
        connection, state = _set_up_broker(stack, brokers, prefix, config)
        kinds = Consensus, Prediction, Drift, Mixture, Rejected
        subscriber = Subscriber[Output](
            *kinds, start="latest", brokers=connection.brokers, prefix=connection.prefix
        )
        stack.enter_context(subscriber)
        ballots = stack.enter_context(closing(_follow_ballots(connection)))
        schedule = Schedule(stack.enter_context(ChildProcesses()), connection, metrics_port, port)
        yield Demo(state, schedule, subscriber, ballots)


def _set_up_broker(
    stack: ExitStack, brokers: str | None, prefix: str | None, config: Path | None
) -> tuple[Connection, DemoState]:
    connection = load_settings(config, brokers=brokers, prefix=prefix).connection
    if brokers is not None:
        if config is not None:
            os.environ["RANKDRIFT_CONFIG"] = str(config)
        ensure_topics(connection)
        return connection, DemoState(f"Kafka at {brokers}.")
    # Settings meant for a real cluster, such as TLS, must not reach the embedded one.
    for name in [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]:
        del os.environ[name]
    address = stack.enter_context(embedded_broker(connection.prefix))
    state = DemoState(f"Embedded broker at {address}: in memory, it keeps nothing.")
    return Connection(brokers=address, prefix=connection.prefix), state


def _follow_ballots(connection: Connection) -> Consumer:
    topic = check_topics(connection)["rankings"]
    consumer = new_consumer(connection, "demo")
    consumer.assign([TopicPartition(topic.name, p, OFFSET_END) for p in range(topic.partitions)])
    return consumer


def _latest_truth(ballots: Consumer) -> list[str] | None:
    """The true order travels with the producer's ballots; no model sees it."""
    for record in reversed(ballots.consume(1000, 0)):
        if record.key() == BALLOTS.encode():
            try:
                return [str(item) for item in msgspec.json.decode(record.value() or b"")["truth"]]
            except (msgspec.DecodeError, UnicodeDecodeError, KeyError, TypeError):
                pass  # It is someone else's record on the demo's stream.
    return None
