"""`rankdrift tail`."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rankdrift.cli.describe import describe
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.kafka.follower import Arrival, Follower, Withdrawn
from rankdrift.kafka.subscriber import WholeStandings, topics_of
from rankdrift.kafka.topics import OUTPUTS
from rankdrift.messages.outputs import Consensus, Expired, Mixture, Rejected, Standings, Stay
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, Json, Prefix, print_json, printable, warn

if TYPE_CHECKING:
    from rankdrift.kafka.originals import Originals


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
    original: Annotated[
        bool, typer.Option("--original", help="Read each rejected record back from its topic.")
    ] = False,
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
    if original and name != "rejected":
        raise UsageError("--original goes with `tail rejected`")
    secrets = ["schema_registry_password"] if original else []
    settings = load_settings(config, secrets=secrets, brokers=brokers, prefix=prefix)
    connection, short = settings.connection, OUTPUTS[name]
    shorts = topics_of([name])
    tails = dict.fromkeys(shorts, 0) if new else {}
    follower = Follower(connection, shorts, tails, stream, marks_ends=True)
    whole = WholeStandings() if name == "standings" else None
    with closing(follower), suppress(KeyboardInterrupt), ExitStack() as stack:
        originals = None
        if original:
            from rankdrift.kafka.originals import Originals

            originals = stack.enter_context(closing(Originals(settings)))
        arrivals: Iterator[Arrival] = iter(())
        if not new:
            ends = follower.ends(connection.connect_timeout)
            arrivals = _arrivals(follower, whole, done=lambda: follower.has_reached(ends))
        if current:
            arrivals = _current(arrivals, name)
        if stream and not new:
            notice = f"{connection.name(short)} holds nothing of a stream {stream!r}"
            arrivals = _report_if_empty(arrivals, notice, fatal=current)
        if not current:
            arrivals = chain(arrivals, _arrivals(follower, whole))
        shown = (arrival for arrival in arrivals if arrival.message.type in (name, "expired"))
        for message, _, source in islice(shown, count):
            if originals and isinstance(message, Rejected):
                _print_with_original(message, source, originals, as_json=as_json)
            elif as_json:
                print_json(message)
            else:
                print(describe(message))
            sys.stdout.flush()


def _print_with_original(
    rejected: Rejected, source: bytes | None, originals: "Originals", *, as_json: bool
) -> None:
    try:
        text = originals.text(rejected, source)
    except RankdriftError as error:
        text = None
        warn(f"no original for offset {rejected.offset}: {error}")
    if as_json:
        # Unlike msgspec, `json` escapes every character that could control a terminal.
        print(json.dumps(msgspec.to_builtins(rejected) | {"original": text}))
    else:
        print(describe(rejected) + ("" if text is None else f"\n  {printable(text)}"))


def _arrivals(
    follower: Follower, whole: WholeStandings | None, done: Callable[[], bool] = lambda: False
) -> Iterator[Arrival]:
    while not done():
        arrivals = filter(None, map(follower.read, follower.fetch(0.25)))
        yield from whole.among(arrivals) if whole else arrivals


def _current(arrivals: Iterator[Arrival], kind: str) -> Iterator[Arrival]:
    """Each live stream's latest message if the topic is compacted, and otherwise every message."""
    latest: dict[str, dict[int, Arrival]] = defaultdict(dict)
    stays: dict[str, list[Stay]] = {}
    for arrival in arrivals:
        match message := arrival.message:
            case Withdrawn():
                if message.of == "mixture":
                    latest[message.stream].clear()
            case Expired():
                held = latest[message.stream].get(message.partition)
                if held and not 0 <= message.offset < held.message.offset:
                    del latest[message.stream][message.partition]
            case Mixture():
                latest[message.stream] = {message.partition: arrival}
            case Consensus() | Standings():
                if message.type == kind:
                    latest[message.stream][message.partition] = arrival
                if isinstance(message, Consensus) and message.moved_from:
                    stays[message.stream] = message.moved_from
            case _:
                yield arrival
    for name, by_partition in sorted(latest.items()):
        left_at = {stay.partition: stay.last for stay in stays.get(name, ())}
        for partition, arrival in sorted(by_partition.items()):
            if arrival.message.offset > left_at.get(partition, -1):
                yield arrival


def _report_if_empty(arrivals: Iterator[Arrival], notice: str, *, fatal: bool) -> Iterator[Arrival]:
    arrival = None
    for arrival in arrivals:
        yield arrival
    if arrival is None:
        if fatal:
            raise RankdriftError(notice)
        warn(f"{notice} so far; waiting")
