"""`rankdrift ingest`."""

import sys
import threading
from typing import Annotated

import msgspec
import typer

from rankdrift.cli.describe import describe
from rankdrift.cli.signals import on_stop_signals
from rankdrift.errors import UsageError
from rankdrift.settings.load import Settings, load_settings
from rankdrift.terminal.common import (
    Brokers,
    Config,
    Json,
    MetricsPort,
    Prefix,
    print_json,
    printable,
    warn,
)

_SHOWN = 10


def ingest(
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one. Default: all.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what the newest records would become, and exit.")
    ] = False,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Start even if no sampled record fits its mapping.")
    ] = False,
    json: Json = False,
    metrics_port: MetricsPort = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Copy your own topics into the input topics, as the settings' [sources] map them."""
    stop = threading.Event()
    on_stop_signals(lambda: sys.exit(0))  # There is nothing to clean up yet.
    settings = load_settings(
        config,
        secrets=["schema_registry_password"],
        metrics_port=metrics_port,
        brokers=brokers,
        prefix=prefix,
    )
    names = list(dict.fromkeys(source or settings.sources))
    if not names:
        raise UsageError("no source to copy: add a table [sources.NAME] to the --config file")
    if json and not dry_run:
        raise UsageError("--json goes with --dry-run")

    from rankdrift.kafka.ingest.service import run_ingest
    from rankdrift.monitoring.logs import configure_logging

    configure_logging(settings.service)
    if dry_run:
        for name in names:
            _show(settings, name, json=json)
        return
    on_stop_signals(stop.set)
    run_ingest(settings, names, stop, check=not no_check)


def _show(settings: Settings, name: str, *, json: bool) -> None:
    from rankdrift.kafka.fetching.reader import Reader
    from rankdrift.kafka.ingest import survey
    from rankdrift.kafka.ingest.translation import Translator

    translator = Translator(name, settings)
    topic = survey.find_topic(settings.connection, translator)
    with Reader(settings) as reader:
        records = survey.sample(reader, topic)
    if not records:
        warn(f"{topic.name} holds no record to try [sources.{name}] on")
    # All are translated, as a tombstone is understood by the record before it.
    translations = [(number, translator.translate(number, record)) for number, record in records]
    for partition, translation in translations[-_SHOWN:]:
        if translation.rejected:
            print_json(translation.rejected) if json else print(describe(translation.rejected))
        for key, value in translation.messages:
            if json:  # as `rankdrift replay` reads it
                line = {"stream": key.decode(), **msgspec.json.decode(value)}
                sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
            else:
                place = f"{topic.name}[{partition}] offset {translation.offset}"
                print(printable(f"{place} → {key.decode()}: {value.decode()}"))
    sys.stdout.flush()
    survey.check_mapping(translator, records)
