"""Starts the demo's broker and processes, and follows what they publish."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec
from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from rankdrift.demo.processes import ChildProcesses
from rankdrift.demo.state import ARENA, BALLOTS, CAMPS, EXAMPLES, DemoState
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.embedded import embedded_broker
from rankdrift.kafka.subscriber import Subscriber
from rankdrift.kafka.topic_creation import ensure_topics
from rankdrift.kafka.topics import check_topics
from rankdrift.messages.outputs import Consensus, Drift, Mixture, Output, Prediction, Rejected
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import VARIABLE_PREFIX, load_settings

_MAIN, _PRODUCE = "rankdrift.cli.main", "rankdrift_producers.cli"
_PRODUCERS = {
    "mallows": f"--stream {BALLOTS} --rate 40 --every 200 --items ash,birch,cedar,elm,fir,oak,yew",
    "labels": f"--stream {EXAMPLES} --rate 20 --every 400 --items bike,bus,car,taxi,train,tram",
    "mixture": f"--stream {CAMPS} --rate 60",
    "arena": f"--stream {ARENA} --rate 150",
}


class Demo:
    """On a first run each model must be compiled. The order here shows the consensus soonest."""

    def __init__(
        self, stack: ExitStack, connection: Connection, note: str, metrics_port: int, port: int
    ) -> None:
        self.state, self._port = DemoState(note), port
        kinds = Consensus, Prediction, Drift, Mixture, Rejected
        subscriber = Subscriber[Output](
            *kinds, start="latest", brokers=connection.brokers, prefix=connection.prefix
        )
        self._subscriber = stack.enter_context(subscriber)
        self._ballots = stack.enter_context(closing(_follow_ballots(connection)))
        self._children = stack.enter_context(closing(ChildProcesses()))
        self._flags = ["--brokers", connection.brokers, "--prefix", connection.prefix]
        worker = ["worker", *self._flags, "--metrics-port", str(metrics_port)]
        self._children.start("worker", _MAIN, worker, log_level="info", history_every="1s")
        self._children.start("compile", _MAIN, ["compile", "kfc"])
        self._produce("mallows")
        self._produce("mixture")

    def step(self) -> list[Output]:
        """Start the processes that are due, update `state`, and return the new messages."""
        self._children.check()
        for name, label in ("worker", "Metrics"), ("serve", "Page"):
            if label not in self.state.urls and (url := self._children.url(name)):
                self.state.urls[label] = url
        self._start_due()
        messages = self._subscriber.poll(0)
        for message in messages:
            self.state.note(message)
        self.state.truth = _latest_truth(self._ballots) or self.state.truth
        return messages

    def _start_due(self) -> None:
        children = self._children
        if self.state.consensus is not None and "serve" not in children:
            serve = ["serve", *self._flags, "--port", str(self._port)]
            children.start("serve", _MAIN, serve, log_level="info")
            children.start("refit", _MAIN, ["refit", *self._flags], refit_seconds="3")
        # Earlier, examples would make the worker compile KFC itself and hold up the ballots.
        if "labels" not in children and children.finished("compile"):
            self._produce("labels")
            children.start("compile pairs", _MAIN, ["compile", "pairwise"])
        if "arena" not in children and children.finished("compile pairs"):
            self._produce("arena")

    def _produce(self, name: str) -> None:
        self._children.start(name, _PRODUCE, [name, *self._flags, *_PRODUCERS[name].split()])


@contextmanager
def running_demo(
    brokers: str | None, prefix: str | None, config: Path | None, *, metrics_port: int, port: int
) -> Iterator[Demo]:
    """Without `brokers`, it runs on an embedded one. Leaving the block ends every process."""
    connection = load_settings(config, brokers=brokers, prefix=prefix).connection
    with ExitStack() as stack:
        if brokers is None:
            # Settings meant for a real cluster, such as TLS, must not reach the embedded one.
            for name in [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]:
                del os.environ[name]
            # It answers a fetch with one batch a partition. Were each record a batch of its own,
            # the worker would fall behind for good on a busy machine.
            os.environ["RANKDRIFT_CLIENT_PROPERTIES"] = "linger.ms=200"
            address = stack.enter_context(embedded_broker(connection.prefix))
            connection = Connection(brokers=address, prefix=connection.prefix)
            note = f"Embedded broker at {address}: in memory, it keeps nothing."
        else:
            if config is not None:
                os.environ["RANKDRIFT_CONFIG"] = str(config)
            ensure_topics(connection)
            note = f"Kafka at {brokers}."
        yield Demo(stack, connection, note, metrics_port, port)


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
