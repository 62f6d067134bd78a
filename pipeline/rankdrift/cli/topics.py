"""`rankdrift topics`."""

from enum import StrEnum
from typing import Annotated

import typer
from rich.table import Table

from rankdrift.errors import UsageError
from rankdrift.kafka.topics import DEFAULT_PARTITIONS, check_topics, delete_state, ensure_topics
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, Prefix, console


class Input(StrEnum):
    rankings = "rankings"
    examples = "examples"


def topics(
    brokers: Brokers = None,
    prefix: Prefix = None,
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help=f"The most workers that can share. Default: {DEFAULT_PARTITIONS}.",
        ),
    ] = None,
    replicas: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: the broker's own.")
    ] = None,
    reset_state: Annotated[
        Input | None,
        typer.Option(help="Discard all that was learned from this input. Stop the workers first."),
    ] = None,
    config: Config = None,
) -> None:
    """Create the topics that are missing, and check the others."""
    connection = load_settings(config, brokers=brokers, prefix=prefix).connection
    if reset_state is not None:
        if partitions is not None:
            raise UsageError("a reset keeps the input's partition count: leave out --partitions")
        delete_state(connection, reset_state.value)
    created = ensure_topics(connection, partitions, replicas)
    table = Table("topic", "partitions", "", box=None)
    for topic in check_topics(connection).values():
        table.add_row(
            topic.name, str(topic.partitions), "created" if topic.name in created else "ok"
        )
    console().print(table)
