"""The flags that the commands on streams share, and the question that `--yes` answers."""

import sys
from typing import Annotated, Literal

import typer

from rankdrift.errors import UsageError
from rankdrift.messages.records import InputKind
from rankdrift.terminal.common import printable

Name = Annotated[str, typer.Argument(help="The stream.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all.")]
Input = Annotated[InputKind | None, typer.Option("--input", help="Default: both.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")]
PartitionerFlag = Annotated[
    Literal["murmur2", "crc32", "fnv1a"] | None,
    typer.Option(help="The producers'. Needed if the streams' places do not show it."),
]


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UsageError(f"{question} Pass --yes to confirm")
    typer.confirm(printable(question), abort=True)
