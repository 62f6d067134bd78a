"""What the commands on streams share: their flags, their connection and their question."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rankdrift.errors import UsageError
from rankdrift.messages.records import InputKind
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import printable, warn

if TYPE_CHECKING:
    from rankdrift.kafka.state.deployment import Deployment

Name = Annotated[str, typer.Argument(help="The stream.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all.")]
Input = Annotated[InputKind | None, typer.Option("--input", help="Default: both.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")]
PartitionerFlag = Annotated[
    Literal["murmur2", "crc32", "fnv1a"] | None,
    typer.Option(help="The producers'. Needed if the streams' places do not show it."),
]


def open_deployment(
    config: Path | None, brokers: str | None, prefix: str | None, kind: Input
) -> "Deployment":
    settings = load_settings(config, brokers=brokers, prefix=prefix)
    from rankdrift.kafka.state.deployment import Deployment

    return Deployment(settings, kind, warn)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UsageError(f"{question} Pass --yes to confirm")
    typer.confirm(printable(question), abort=True)
