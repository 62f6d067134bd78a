"""The commands. The models load only once one runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rankdrift.cli.streams.flags import Input, Name, Names, PartitionerFlag, Yes
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, Json, Prefix, new_app

if TYPE_CHECKING:
    from rankdrift.cli.streams.deployment import Deployment

app = new_app("Look at, delete, back up and move one stream at a time.")

Backup = Annotated[Path, typer.Argument(metavar="FILE")]


def _open(
    config: Path | None, brokers: str | None, prefix: str | None, kind: Input
) -> "Deployment":
    settings = load_settings(config, brokers=brokers, prefix=prefix)
    from rankdrift.cli.streams.deployment import Deployment

    return Deployment(settings, kind)


@app.command("list")
def list_streams(
    kind: Input = None,
    as_json: Json = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """List the streams, as of the last checkpoint."""
    with _open(config, brokers, prefix, kind) as deployment:
        from rankdrift.cli.streams.listing import print_list

        print_list(deployment, as_json)


@app.command()
def show(
    name: Name,
    kind: Input = None,
    as_json: Json = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Describe one stream, as of the last checkpoint."""
    with _open(config, brokers, prefix, kind) as deployment:
        from rankdrift.cli.streams.listing import print_stream

        print_stream(deployment, name, as_json)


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
    with _open(config, brokers, prefix, kind) as deployment:
        deployment.delete(name, yes)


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
    with _open(config, brokers, prefix, kind) as deployment:
        deployment.retire(name, item, yes)


@app.command()
def export(
    file: Backup,
    names: Names = None,
    kind: Input = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Write streams to a file, with all that has been sent to them. No worker need run."""
    with _open(config, brokers, prefix, kind) as deployment:
        deployment.export(file, names or [])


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
    from rankdrift.cli.streams.backup import BackupFile

    with BackupFile(file) as backup, _open(config, brokers, prefix, kind) as deployment:
        deployment.restore(backup, names or [], partitioner, yes)
