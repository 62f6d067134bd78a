"""`rankdrift topics`."""

from typing import Annotated

import typer
from rich.table import Table

from rankdrift.cli.streams.flags import PartitionerFlag, Yes, confirm
from rankdrift.errors import UsageError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.topic_configs import replication_warning
from rankdrift.kafka.topic_creation import ensure_topics
from rankdrift.kafka.topics import CONFIGS, DEFAULT_PARTITIONS, check_topics
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import Settings, load_settings
from rankdrift.terminal.common import Brokers, Config, Prefix, console, counted, warn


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
        int | None,
        typer.Option(min=1, metavar="N", help="Default: 3, or fewer if the brokers are."),
    ] = None,
    grow: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Give the inputs N partitions, keeping all state. First pause the producers and "
            "stop the workers.",
        ),
    ] = None,
    partitioner: PartitionerFlag = None,
    reset_state: Annotated[
        InputKind | None,
        typer.Option(help="Discard all that was learned from this input. Stop the workers first."),
    ] = None,
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Create the topics that are missing, and check the others."""
    settings = load_settings(config, brokers=brokers, prefix=prefix, replicas=replicas)
    connection = settings.connection
    if sum(flag is not None for flag in (partitions, grow, reset_state)) > 1:
        raise UsageError("pass only one of --partitions, --grow and --reset-state")
    if partitioner is not None and grow is None:
        raise UsageError("--partitioner goes with --grow")
    if reset_state is not None:
        _reset(settings, reset_state, yes)
    if grow is not None:
        from rankdrift.kafka.state import growing

        moved, partitioners = growing.grow(settings, grow, partitioner, warn)
        by = " or ".join(sorted(partitioners))
        print(f"moved {counted(moved, 'stream')}" + f", as {by} places them" * bool(by))
        print("Now start the workers, and restart the producers and `refit`.")
    created, admin = ensure_topics(connection, partitions, warn), connect(connection)
    found = check_topics(connection, admin, CONFIGS)
    table = Table("topic", "partitions", "replicas", "", box=None)
    for topic in found.values():
        state = "created" if topic.name in created else "ok"
        table.add_row(topic.name, str(topic.partitions), str(topic.replicas), state)
    console().print(table)
    if warning := replication_warning(connection, admin, found):
        warn(warning)
    elif created and any(topic.replicas == 1 for topic in found.values()):
        print("With one broker there is one replica: its disk holds the only copy of the state.")


def _reset(settings: Settings, kind: InputKind, yes: bool) -> None:
    from rankdrift.kafka.state.resetting import reset_loss, reset_state

    streams, gone = reset_loss(settings, kind)
    topic = settings.connection.name(kind)
    what = "every stream" if streams is None else counted(streams, "stream")
    loss = (
        f"{topic} no longer holds {counted(gone, 'record')}, which cannot be learned again."
        if gone
        else f"{topic} still holds every record that the workers had read."
    )
    confirm(f"{loss} Discard the state of {what}?", yes)
    reset_state(settings, kind, warn)
    print(f"discarded the state of {what}. {loss}")
