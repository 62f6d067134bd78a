"""`rankdrift tail`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from rankdrift.cli.describe import describe
from rankdrift.errors import UsageError
from rankdrift.kafka.subscriber import Subscriber
from rankdrift.kafka.topics import OUTPUTS
from rankdrift.messages.outputs import (
    Consensus,
    Drift,
    Expired,
    Mixture,
    Output,
    Prediction,
    Rejected,
)
from rankdrift.terminal.common import Brokers, Config, Json, Prefix, print_json

_TYPES: dict[str, tuple[type[Output], ...]] = {
    "consensus": (Consensus, Expired),
    "prediction": (Prediction,),
    "drift": (Drift,),
    "mixture": (Mixture,),
    "rejected": (Rejected,),
}


def tail(
    name: Annotated[str, typer.Argument(metavar="TYPE", help=", ".join(_TYPES))],
    stream: Annotated[str | None, typer.Option(metavar="S", help="Only this stream.")] = None,
    as_json: Json = False,
    new: Annotated[bool, typer.Option("--new", help="Skip what the topic already holds.")] = False,
    count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after N messages.")
    ] = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Follow an output topic from its start, without repeats."""
    # A topic's name will do for its type.
    name = {topic: kind for kind, topic in OUTPUTS.items()}.get(name, name)
    if name not in _TYPES:
        raise UsageError(f"unknown type {name!r}: choose from {', '.join(_TYPES)}")
    subscriber = Subscriber(
        *_TYPES[name],
        stream=stream,
        start="latest" if new else "earliest",
        brokers=brokers,
        prefix=prefix,
        config=config,
    )
    with subscriber, suppress(KeyboardInterrupt):
        for number, message in enumerate(subscriber, start=1):
            if as_json:
                print_json(message)
            else:
                print(describe(message))
            sys.stdout.flush()
            if number == count:
                break
