"""The commands. The models load only once one runs."""

from pathlib import Path
from typing import Annotated

import typer

from rankdrift.cli.streams import corrections
from rankdrift.cli.streams.flags import (
    Input,
    Name,
    Names,
    PartitionerFlag,
    Yes,
    confirm,
    open_deployment,
)
from rankdrift.errors import RankdriftError
from rankdrift.messages.changes import Delete, Retire
from rankdrift.messages.outputs import Rejected
from rankdrift.terminal.common import (
    Brokers,
    Config,
    Json,
    Prefix,
    counted,
    new_app,
    printable,
    warn,
)

app = new_app("Look at, correct, delete, back up and move one stream at a time.")

Backup = Annotated[Path, typer.Argument(metavar="FILE")]


def _report(refused: list[Rejected] | None, done: str) -> None:
    """Say what the workers made of a change."""
    if refused is None:
        print(f"sent: the workers will have {printable(done)} once they reach it")
        return
    # An import's later pieces only say that its first was refused.
    first = {rejected.stream: rejected for rejected in reversed(refused)}
    for rejected in list(first.values())[:10]:
        warn(f"{rejected.stream!r} was refused ({rejected.reason}): {rejected.detail}")
    if first:
        raise RankdriftError(f"the workers refused the change to {counted(len(first), 'stream')}")
    print(printable(done))


@app.command("list")
def list_streams(
    kind: Input = None,
    as_json: Json = False,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """List the streams, as of the last checkpoint."""
    with open_deployment(config, brokers, prefix, kind) as deployment:
        from rankdrift.cli.streams.listing import print_list
        from rankdrift.kafka.state import facts

        print_list(facts.list_streams(deployment), as_json)


@app.command()
def show(
    name: Name,
    kind: Input = None,
    as_json: Json = False,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Describe one stream, as of the last checkpoint."""
    with open_deployment(config, brokers, prefix, kind) as deployment:
        from rankdrift.cli.streams.listing import print_stream
        from rankdrift.kafka.state import facts

        print_stream(facts.describe_stream(deployment, name), as_json)


@app.command()
def delete(
    name: Name,
    kind: Input = None,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Forget a stream. A later record starts it afresh."""
    with open_deployment(config, brokers, prefix, kind) as deployment:
        found = deployment.find(name)
        if not yes:  # Counting would finish any rewind.
            events = counted(sum(state.model.events for _, state in found), "event")
            confirm(f"Delete {name!r}, and all that it has learned from {events}?", yes)
        _report(deployment.change(found, Delete()), f"deleted {name!r}")


@app.command()
def retire(
    name: Name,
    item: Annotated[str, typer.Argument(help="An item, or a label.")],
    kind: Input = None,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Forget one item of a stream. If it is listed again, it is a newcomer."""
    with open_deployment(config, brokers, prefix, kind) as deployment:
        found = deployment.find_item(name, item)
        confirm(f"Retire {item!r} from {name!r}, and forget its results?", yes)
        _report(deployment.change(found, Retire(item)), f"retired {item!r} from {name!r}")


@app.command()
def export(
    file: Backup,
    names: Names = None,
    kind: Input = None,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Write streams to a file, with all that has been sent to them. No worker need run."""
    with open_deployment(config, brokers, prefix, kind) as deployment:
        count = deployment.export(file, names or [])
    print(f"exported {counted(count, 'stream')} to {printable(str(file))}")


@app.command("import")
def import_streams(
    file: Backup,
    names: Names = None,
    kind: Input = None,
    partitioner: PartitionerFlag = None,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Put an export's streams in place of any with their names."""
    from rankdrift.kafka.state.backup import BackupFile
    from rankdrift.kafka.state.importing import StreamImport

    with BackupFile(file) as backup, open_deployment(config, brokers, prefix, kind) as deployment:
        plan = StreamImport(deployment, backup, names or [], partitioner)
        if plan.replaced:
            examples = ", ".join(repr(name) for _, name in list(plan.replaced)[:3])
            confirm(f"Replace {counted(len(plan.replaced), 'stream')}, such as {examples}?", yes)
        _report(plan.run(), f"imported {counted(len(plan.chosen), 'stream')}")


for command in corrections.COMMANDS:
    app.command()(command)
