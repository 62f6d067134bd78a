"""`rankdrift tail`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Annotated

import typer

from rankdrift.cli.describe import describe
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.follower import Follower, Withdrawn
from rankdrift.kafka.topics import OUTPUTS
from rankdrift.messages.outputs import Consensus, Expired, Mixture, Output, Stay
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, Json, Prefix, print_json, warn


def tail(
    name: Annotated[str, typer.Argument(metavar="TYPE", help=", ".join(OUTPUTS))],
    stream: Annotated[str | None, typer.Option(metavar="S", help="Only this stream.")] = None,
    as_json: Json = False,
    new: Annotated[bool, typer.Option("--new", help="Skip what the topic already holds.")] = False,
    current: Annotated[
        bool, typer.Option("--current", help="Print the state as it stands, and exit.")
    ] = False,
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
    if name not in OUTPUTS:
        raise UsageError(f"unknown type {name!r}: choose from {', '.join(OUTPUTS)}")
    if new and current:
        raise UsageError("pass --new or --current, not both")
    connection, short = (
        load_settings(config, brokers=brokers, prefix=prefix).connection,
        OUTPUTS[name],
    )
    follower = Follower(connection, [short], {short: 0} if new else {}, stream, marks_ends=True)
    unseen = stream and f"{connection.name(short)} holds nothing of a stream {stream!r}"
    with closing(follower), suppress(KeyboardInterrupt):
        held = iter(()) if new else _held(follower, connection.connect_timeout)
        if current:
            messages = _or_else(_standing(held), unseen, stop=True)
        else:
            messages = chain(_or_else(held, None if new else unseen, stop=False), _coming(follower))
        for message in islice(filter(_is_published, messages), count):
            if as_json:
                print_json(message)
            else:
                print(describe(message))
            sys.stdout.flush()


def _is_published(message: Output) -> bool:
    return not isinstance(message, Withdrawn)


def _news(follower: Follower) -> Iterator[Output]:
    return (own.message for record in follower.fetch(0.25) if (own := follower.read(record)))


def _held(follower: Follower, timeout: float) -> Iterator[Output]:
    ends = follower.ends(timeout)
    while not follower.has_reached(ends):
        yield from _news(follower)


def _coming(follower: Follower) -> Iterator[Output]:
    while True:
        yield from _news(follower)


def _standing(messages: Iterator[Output]) -> Iterator[Output]:
    """Of a compacted topic, each live stream's latest. Of another, all."""
    latest: dict[str, dict[int, Output]] = defaultdict(dict)
    stays: dict[str, list[Stay]] = {}
    for message in messages:
        if isinstance(message, Withdrawn):
            latest[message.stream].clear()
        elif isinstance(message, Expired):
            latest[message.stream].pop(message.partition, None)
        elif isinstance(message, Mixture):
            latest[message.stream] = {message.partition: message}
        elif isinstance(message, Consensus):
            latest[message.stream][message.partition] = message
            stays[message.stream] = message.moved_from or stays.get(message.stream, [])
        else:
            yield message
    for name, parts in sorted(latest.items()):
        left = {stay.partition: stay.last for stay in stays.get(name, ())}
        yield from (own for n, own in sorted(parts.items()) if own.offset > left.get(n, -1))


def _or_else(messages: Iterator[Output], words: str | None, *, stop: bool) -> Iterator[Output]:
    """Says the `words` if there are no messages."""
    message = None
    for message in messages:
        yield message
    if message is None and words:
        if stop:
            raise RankdriftError(words)
        warn(f"{words} so far; waiting")
