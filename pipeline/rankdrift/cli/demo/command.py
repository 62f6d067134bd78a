"""The command: its flags, and the loop that shows what the demo says."""

import math
import signal
import sys
import threading
import time
from contextlib import nullcontext
from typing import Annotated

import typer

from rankdrift.cli.demo.view import Screen
from rankdrift.demo.run import running_demo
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
    with (
        running_demo(brokers, prefix, config, metrics_port=metrics_port or 0, port=port) as running,
        nullcontext() if as_json else Screen() as screen,
    ):
        state, deadline, announced = running.state, math.inf, set[str]()
        if as_json:
            print(state.broker_note, file=sys.stderr)
        while not stop.wait(_FRAME_SECONDS) and time.monotonic() < deadline:
            messages = running.step()
            if screen is None:
                for label in state.urls.keys() - announced:
                    print(f"{label}: {state.urls[label]}", file=sys.stderr)
                    announced.add(label)
                for message in messages:
                    print_json(message)
                sys.stdout.flush()
            else:
                state.scrape()
                screen.show(state)
            if duration is not None and state.consensus is not None:
                deadline = min(deadline, time.monotonic() + duration)
