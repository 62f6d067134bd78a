"""Starts the pipeline, feeds it, and shows what it says."""

import math
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, closing
from typing import Annotated

import msgspec
import typer
from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from rankdrift.cli.demo.children import Children
from rankdrift.cli.demo.scene import BALLOTS, Scene
from rankdrift.cli.demo.stage import Stage
from rankdrift.cli.demo.view import Screen
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.embedded import embedded_broker
from rankdrift.kafka.subscriber import Subscriber
from rankdrift.kafka.topic_creation import ensure_topics
from rankdrift.kafka.topics import check_topics
from rankdrift.messages.outputs import Consensus, Drift, Mixture, Prediction, Rejected
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import VARIABLE_PREFIX, load_settings
from rankdrift.terminal.common import Brokers, Config, Json, MetricsPort, Prefix, print_json

_FRAME_SECONDS = 0.25


def demo(
    duration: Annotated[
        float | None,
        typer.Option(min=0, metavar="S", help="Stop S seconds after it goes live."),
    ] = None,
    as_json: Json = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="For the web page. Default: any.")
    ] = 0,
    metrics_port: MetricsPort = 0,
    config: Config = None,
) -> None:
    """Run the whole pipeline on made-up rankings, on an embedded broker unless given --brokers."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        connection, scene = _set_up_broker(stack, brokers, prefix, config)
        subscriber = stack.enter_context(
            Subscriber(
                Consensus,
                Prediction,
                Drift,
                Mixture,
                Rejected,
                start="latest",
                brokers=connection.brokers,
                prefix=connection.prefix,
            )
        )
        ballots = stack.enter_context(closing(_follow_ballots(connection)))
        children = stack.enter_context(Children())
        stage = Stage(children, connection, metrics_port or 0, port)
        screen = None if as_json else stack.enter_context(Screen())
        if as_json:
            print(scene.broker_note, file=sys.stderr)

        deadline = math.inf
        while not stop.wait(_FRAME_SECONDS) and time.monotonic() < deadline:
            stage.advance(live=scene.consensus is not None)
            for name, label in ("worker", "Metrics"), ("serve", "Page"):
                if label not in scene.urls and (url := children.url(name)):
                    scene.urls[label] = url
                    if as_json:
                        print(f"{label}: {url}", file=sys.stderr)
            for message in subscriber.poll(0):
                scene.note(message)
                if as_json:
                    print_json(message)
            sys.stdout.flush()
            if screen is not None:
                scene.truth = _latest_truth(ballots) or scene.truth
                scene.scrape()
                screen.show(scene)
            if duration is not None and scene.consensus is not None:
                deadline = min(deadline, time.monotonic() + duration)


def _set_up_broker(
    stack: ExitStack, brokers: str | None, prefix: str | None, config: Config
) -> tuple[Connection, Scene]:
    connection = load_settings(config, brokers=brokers, prefix=prefix).connection
    if brokers is not None:
        if config is not None:
            os.environ["RANKDRIFT_CONFIG"] = str(config)
        ensure_topics(connection)
        return connection, Scene(f"Kafka at {brokers}.")
    # Settings meant for a real cluster, such as TLS, must not reach the embedded one.
    for name in [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]:
        del os.environ[name]
    address = stack.enter_context(embedded_broker(connection.prefix))
    scene = Scene(f"Embedded broker at {address}: in memory, it keeps nothing.")
    return Connection(brokers=address, prefix=connection.prefix), scene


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
                pass  # Someone else's record on the demo's stream.
    return None
