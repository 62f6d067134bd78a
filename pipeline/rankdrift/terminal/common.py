"""What every command shares: common flags, safe terminal text, and exit statuses."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from rankdrift.errors import RankdriftError
from rankdrift.messages.outputs import Output, encode_output

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML settings file.")]
Brokers = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Kafka bootstrap servers.")]
Prefix = Annotated[
    str | None, typer.Option(help="Starts every topic and group name. Default: rankdrift.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Plot = Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the result to this file.")]
MetricsPort = Annotated[
    int | None, typer.Option(metavar="P", help="Port for metrics and health; 0 takes a free one.")
]
ForgettingFlag = Annotated[
    str | None,
    typer.Option(metavar="auto|RHO|HALF-LIFE", help="Such as auto, 0.95 or 7d. Default: auto."),
]
Scale = Annotated[
    str | None, typer.Option(metavar="standard|none", help="Feature scaling. Default: standard.")
]


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup or emoji codes in users' text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Escape control characters, so that an item's name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plain(text: str, style: str = "") -> Text:
    """Users' text, safe for a table cell or a title."""
    return Text(printable(text), style=style)


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def print_error(error: RankdriftError) -> None:
    for line in f"error: {error}", *getattr(error, "__notes__", ()):
        print(printable(line), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def print_json(message: Output) -> None:
    sys.stdout.buffer.write(encode_output(message) + b"\n")


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def parameters_of(function: Callable[..., object], without: str) -> list[Parameter]:
    parameters = signature(function, eval_str=True).parameters.values()
    return [p.replace(kind=Parameter.KEYWORD_ONLY) for p in parameters if p.name != without]


def with_parameters(
    command: Callable[..., None], parameters: list[Parameter]
) -> Callable[..., None]:
    """Typer has no groups of flags, so a command that adds shared ones states its signature."""
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in parameters}
    return command


def _collect_once() -> None:
    """At exit Python would otherwise scan numba's objects several times, for up to a second."""
    gc.collect()
    gc.freeze()


def run(app: typer.Typer) -> None:
    """Run a command, turning expected failures into one line and an exit status."""
    gc.set_threshold(50_000)  # Imports and batches make many objects but few cycles.
    atexit.register(_collect_once)
    for output in sys.stdout, sys.stderr:
        if isinstance(output, io.TextIOWrapper):  # A terminal may lack some characters.
            output.reconfigure(errors="backslashreplace")
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except RankdriftError as error:
        print_error(error)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        # The reader (`head`, say) has left. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
