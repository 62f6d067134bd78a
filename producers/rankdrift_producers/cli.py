"""The `rankdrift-produce` command."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Annotated, Literal

import msgspec
import typer

from rankdrift.errors import UsageError
from rankdrift.files import FileOptions
from rankdrift.messages.records import InputKind
from rankdrift.settings.limits import Limits
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import (
    Brokers,
    Config,
    Prefix,
    new_app,
    parameters_of,
    run,
    warn,
    with_parameters,
)
from rankdrift.terminal.file_options import File, file_flags, open_events, progress
from rankdrift_producers.sending import Event, file_events, send, to_kafka

app = new_app("Send rankings to Kafka, or print them as JSON Lines if no brokers are set.")


def _check_rate(rate: float | None) -> float | None:
    if rate is not None and not 1e-6 <= rate < math.inf:
        raise UsageError(f"--rate is in events a second, from 0.000001 up, not {rate:g}")
    return rate


Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same events.")]
Count = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Events in all. Default: no limit.")
]
Rate = Annotated[
    float | None,
    typer.Option(
        metavar="R", callback=_check_rate, help="Events a second, in all. Default: no limit."
    ),
]
Streams = Annotated[
    int, typer.Option(min=1, max=100_000, metavar="N", help="Independent streams, taking turns.")
]
Stream = Annotated[
    str, typer.Option(metavar="NAME", help="The stream; several are NAME-1, NAME-2 and so on.")
]
Items = Annotated[
    str, typer.Option(metavar="N|A,B,...", help="How many items to rank, or their names.")
]
Drift = Annotated[
    Literal["gradual", "abrupt", "none", "spread"],
    typer.Option(help="A change swaps two neighbours, reverses the order, or halves θ and back."),
]
Every = Annotated[int, typer.Option(min=1, metavar="N", help="A stream's events between changes.")]
Theta = Annotated[
    float | None,
    typer.Option(
        metavar="T", help="Mallows θ. Default: a third of a random ranking's mean distance."
    ),
]


Scenario = Callable[..., Iterator[msgspec.Struct]]
"""Gives one stream's messages for a `seed`."""


def _add_scenario(topic: InputKind, choose: Callable[..., Scenario]) -> None:
    """Add a command with the flags of every scenario, and those that `choose` takes."""

    def command(
        seed: Seed = 0,
        count: Count = None,
        rate: Rate = None,
        streams: Streams = 1,
        stream: Stream = choose.__name__,
        brokers: Brokers = None,
        prefix: Prefix = None,
        config: Config = None,
        **flags: object,
    ) -> None:
        """The streams take turns. Adding streams leaves the earlier ones' events alone."""
        import numpy as np

        settings = load_settings(config, brokers=brokers, prefix=prefix)
        scenario = choose(settings.limits, **flags)
        names = [stream] if streams == 1 else [f"{stream}-{i + 1}" for i in range(streams)]
        _check_name("--stream", stream and names[-1], settings.limits)
        try:
            sources = [scenario(seed=np.random.default_rng([seed, i])) for i in range(streams)]
        except ValueError as error:
            raise UsageError(str(error)) from None
        events = (
            Event(topic, name.encode(), msgspec.json.encode(next(source)))
            for name, source in cycle(zip(names, sources, strict=True))
        )
        send(events, settings, rate, count)

    parameters = parameters_of(choose, without="limits") + parameters_of(command, without="flags")
    app.command(choose.__name__, help=choose.__doc__)(with_parameters(command, parameters))


def mallows(
    limits: Limits,
    items: Items = "7",
    drift: Drift = "gradual",
    every: Every = 100,
    theta: Theta = None,
) -> Scenario:
    """Ballots scattered around a consensus that drifts."""
    from rankdrift_producers.scenarios import mallows_ballots

    names = _parse_items(items, limits.max_ballot_items, limits)
    return partial(mallows_ballots, names, drift=drift, every=every, theta=theta)


def labels(
    limits: Limits,
    items: Items = "7",
    drift: Drift = "gradual",
    every: Every = 100,
    theta: Theta = None,
) -> Scenario:
    """Examples with two features, from two populations that drift."""
    from rankdrift_producers.scenarios import label_examples

    names = _parse_items(items, limits.max_labels, limits)
    return partial(label_examples, names, drift=drift, every=every, theta=theta)


def mixture(limits: Limits, items: Items = "8") -> Scenario:
    """Ballots from two opposed Plackett-Luce camps, 60% and 40%."""
    from rankdrift_producers.scenarios import mixture_ballots

    return partial(mixture_ballots, _parse_items(items, limits.max_ballot_items, limits))


def arena(limits: Limits, every: Every = 2500) -> Scenario:
    """Duels among ten models, with regressions and newcomers."""
    from rankdrift_producers.scenarios import arena_duels

    return partial(arena_duels, every=every)


_add_scenario("rankings", mallows)
_add_scenario("examples", labels)
_add_scenario("rankings", mixture)
_add_scenario("rankings", arena)


@app.command()
@file_flags
def file(
    file: File,
    options: FileOptions,
    count: Count = None,
    rate: Rate = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """The ballots or examples of a file, read as `rankdrift replay` reads it."""
    settings = load_settings(config, brokers=brokers, prefix=prefix)
    with open_events(file, options, config) as events:
        if not events.ordered:
            warn(
                "the order of its ballots means nothing: "
                "give this stream forgetting = 1 and alerts = false in the worker"
            )
        with progress(events, show=not sys.stdout.isatty() or to_kafka(settings)) as tracked:
            send(file_events(tracked, events.unit), settings, rate, count)


def _parse_items(text: str, most: int, limits: Limits) -> int | list[str]:
    names = [name.strip() for name in text.split(",")]
    items = int(text) if text.isdecimal() and len(text) < 20 else names
    if not 2 <= (items if isinstance(items, int) else len(items)) <= most:
        raise UsageError(f"--items takes a number from 2 to {most}, or names joined by commas")
    for name in names:
        _check_name("--items", name, limits)
    return items


def _check_name(flag: str, name: str, limits: Limits) -> None:
    encoded, limit = name.encode(errors="replace"), limits.max_id_bytes
    if not name or len(encoded) > limit or encoded.decode() != name:
        raise UsageError(f"{flag}: a name is 1 to {limit} bytes of UTF-8")


def main() -> None:
    run(app)
