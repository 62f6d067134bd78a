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
from rich.live import Live

from rankdrift.cli.common import Brokers, Config, Json, MetricsPort, Prefix, console, print_json
from rankdrift.cli.demo.children import Children
from rankdrift.cli.demo.scene import BALLOTS, CAMPS, EXAMPLES, Scene
from rankdrift.cli.demo.view import draw
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.embedded import embedded_broker
from rankdrift.kafka.subscriber import Subscriber
from rankdrift.kafka.topics import check_topics, ensure_topics
from rankdrift.messages.outputs import Consensus, Drift, Mixture, Prediction, Rejected
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import VARIABLE_PREFIX, load_settings

_PRODUCERS = {
    "mallows": f"--stream {BALLOTS} --rate 40 --every 200 --items ash,birch,cedar,elm,fir,oak,yew",
    "labels": f"--stream {EXAMPLES} --rate 20 --every 400 --items bike,bus,car,taxi,train,tram",
    "mixture": f"--stream {CAMPS} --rate 60",
}
_SCRAPE_SECONDS = 1.0
_FRAME_SECONDS_IN_A_PIPE = 3.0


def demo(
    duration: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Stop after S seconds.")
    ] = None,
    as_json: Json = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    metrics_port: MetricsPort = 0,
    config: Config = None,
) -> None:
    """Run the whole pipeline on made-up rankings, on an embedded broker unless given --brokers."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    deadline = time.monotonic() + (math.inf if duration is None else duration)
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
        flags = ["--brokers", connection.brokers, "--prefix", connection.prefix]
        children.start(
            "worker",
            "rankdrift.cli.main",
            ["worker", *flags, "--metrics-port", str(metrics_port)],
            log_level="info",
        )
        for name, options in _PRODUCERS.items():
            children.start(name, "rankdrift_producers.cli", [name, *flags, *options.split()])

        screen = (
            None if as_json else stack.enter_context(Live(console=console(), auto_refresh=False))
        )
        if as_json:
            print(scene.broker_note, file=sys.stderr)
        scraped_at = printed_at = 0.0
        while not stop.is_set() and (now := time.monotonic()) < deadline:
            children.check()
            for message in subscriber.poll(0):
                scene.note(message)
                if as_json:
                    print_json(message)
            sys.stdout.flush()
            if scene.consensus and "refit" not in children:
                # Started late, so that on a first run the worker has the processor to compile.
                children.start("refit", "rankdrift.cli.main", ["refit", *flags], refit_seconds="3")
            if scene.metrics_url is None:
                scene.metrics_url = children.metrics_url("worker")
                if scene.metrics_url and as_json:
                    print(f"Metrics: {scene.metrics_url}", file=sys.stderr)
            if screen is not None:
                scene.truth = _latest_truth(ballots) or scene.truth
                if now - scraped_at >= _SCRAPE_SECONDS:
                    scene.scrape()
                    scraped_at = now
                screen.update(draw(scene), refresh=True)
                piped = not screen.console.is_terminal or screen.console.is_dumb_terminal
                if piped and scene.consensus and now - printed_at >= _FRAME_SECONDS_IN_A_PIPE:
                    screen.console.print(draw(scene))
                    printed_at = now
            stop.wait(0.2)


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
