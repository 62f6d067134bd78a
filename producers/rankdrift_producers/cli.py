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
from rankdrift.settings.load import Settings, load_settings
from rankdrift.terminal.common import Brokers, Config, Prefix, new_app, run, warn
from rankdrift.terminal.file_options import File, file_flags, open_events, progress
from rankdrift_producers.from_file import file_events
from rankdrift_producers.sending import Event, send, to_kafka

app = new_app("Send rankings to Kafka, or print them as JSON Lines if no brokers are set.")


def _check_rate(rate: float | None) -> float | None:
    if rate is not None and not 1e-6 <= rate < math.inf:
        raise UsageError(f"--rate is in events a second, from 0.000001 up, not {rate:g}")
    return rate


Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same events.")]
Count = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="Events in all. Default: no limit."),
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


@app.command()
def mallows(
    seed: Seed = 0,
    count: Count = None,
    rate: Rate = None,
    streams: Streams = 1,
    stream: Stream = "mallows",
    items: Items = "7",
    drift: Drift = "gradual",
    every: Every = 100,
    theta: Theta = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Ballots scattered around a consensus that drifts."""
    from rankdrift_producers.scenarios import mallows_ballots

    settings = load_settings(config, brokers=brokers, prefix=prefix)
    names = _parse_items(items, settings.limits.max_ballot_items, settings)
    scenario = partial(mallows_ballots, names, drift=drift, every=every, theta=theta)
    events = _interleave("rankings", scenario, stream, streams, seed, settings)
    send(events, settings, rate, count)


@app.command()
def labels(
    seed: Seed = 0,
    count: Count = None,
    rate: Rate = None,
    streams: Streams = 1,
    stream: Stream = "labels",
    items: Items = "7",
    drift: Drift = "gradual",
    every: Every = 100,
    theta: Theta = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Examples with two features, from two populations that drift."""
    from rankdrift_producers.scenarios import label_examples

    settings = load_settings(config, brokers=brokers, prefix=prefix)
    names = _parse_items(items, settings.limits.max_labels, settings)
    scenario = partial(label_examples, names, drift=drift, every=every, theta=theta)
    events = _interleave("examples", scenario, stream, streams, seed, settings)
    send(events, settings, rate, count)


@app.command()
def mixture(
    seed: Seed = 0,
    count: Count = None,
    rate: Rate = None,
    streams: Streams = 1,
    stream: Stream = "mixture",
    items: Items = "8",
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Ballots from two opposed Plackett-Luce camps, 60% and 40%."""
    from rankdrift_producers.scenarios import mixture_ballots

    settings = load_settings(config, brokers=brokers, prefix=prefix)
    scenario = partial(
        mixture_ballots, _parse_items(items, settings.limits.max_ballot_items, settings)
    )
    events = _interleave("rankings", scenario, stream, streams, seed, settings)
    send(events, settings, rate, count)


@app.command()
def arena(
    seed: Seed = 0,
    count: Count = None,
    rate: Rate = None,
    streams: Streams = 1,
    stream: Stream = "arena",
    every: Every = 2500,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Duels among ten models, with regressions and newcomers."""
    from rankdrift_producers.scenarios import arena_duels

    settings = load_settings(config, brokers=brokers, prefix=prefix)
    scenario = partial(arena_duels, every=every)
    send(_interleave("rankings", scenario, stream, streams, seed, settings), settings, rate, count)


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
            send(file_events(tracked), settings, rate, count)


def _parse_items(text: str, limit: int, settings: Settings) -> int | list[str]:
    names = [name.strip() for name in text.split(",")]
    items = int(text) if text.isdecimal() and len(text) < 20 else names
    if not 2 <= (items if isinstance(items, int) else len(items)) <= limit:
        raise UsageError(f"--items takes a number from 2 to {limit}, or names joined by commas")
    for name in names:
        _check_name("--items", name, settings)
    return items


def _check_name(flag: str, name: str, settings: Settings) -> None:
    encoded, limit = name.encode(errors="replace"), settings.limits.max_id_bytes
    if not name or len(encoded) > limit or encoded.decode() != name:
        raise UsageError(f"{flag}: a name is 1 to {limit} bytes of UTF-8")


def _interleave(
    topic: InputKind,
    scenario: Callable[..., Iterator[msgspec.Struct]],
    stem: str,
    streams: int,
    seed: int,
    settings: Settings,
) -> Iterator[Event]:
    """One event of each stream in turn. Adding streams leaves the earlier ones' events alone."""
    import numpy as np

    names = [stem] if streams == 1 else [f"{stem}-{i + 1}" for i in range(streams)]
    _check_name("--stream", stem and names[-1], settings)
    try:
        sources = [scenario(seed=np.random.default_rng([seed, i])) for i in range(streams)]
    except ValueError as error:
        raise UsageError(str(error)) from None
    return (
        Event(topic, name.encode(), msgspec.json.encode(next(source)))
        for name, source in cycle(zip(names, sources, strict=True))
    )


def main() -> None:
    run(app)
