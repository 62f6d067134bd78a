"""The flags that the commands on streams share."""

from typing import Annotated, Literal

import typer

from rankdrift.messages.records import InputKind

Name = Annotated[str, typer.Argument(help="The stream.")]
Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all.")]
Input = Annotated[InputKind | None, typer.Option("--input", help="Default: both.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")]
PartitionerFlag = Annotated[
    Literal["murmur2", "crc32", "fnv1a"] | None,
    typer.Option(help="The producers'. Default: the one that explains where the streams are."),
]
