"""The flags of every command that reads a file, and opening one from a command."""

import functools
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from rankdrift.errors import UsageError
from rankdrift.files import EventFile, FileEvent, FileOptions, read_events
from rankdrift.files.options import flag
from rankdrift.files.questions import AmbiguousError
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import console, parameters_of, printable, warn, with_parameters

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, xlsx, Parquet, JSON, PGN, BLT, PrefLib or a kcat -J dump; - is standard input.",
    ),
]

BAR_AFTER_SECONDS = 1.0
_EVENTS_PER_UPDATE = 256


def file_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a typer command the file flags in place of its `options: FileOptions` parameter."""
    parameters = parameters_of(command, without="options")
    for field in fields(FileOptions):
        annotation = Annotated[field.type, typer.Option(flag(field.name), **field.metadata)]  # type: ignore[name-defined]
        parameters.append(
            Parameter(
                field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
            )
        )

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {field.name: arguments.pop(field.name) for field in fields(FileOptions)}
        command(options=FileOptions(**given), **arguments)

    return with_parameters(with_flags, parameters)


def open_events(path: str, options: FileOptions, config: Path | None) -> EventFile:
    """Open a file, saying first on stderr how it is read. Its warnings go there too."""
    source = load_settings(config).source(options.source) if options.source else None
    held: list[str] | None = []
    try:
        events = read_events(
            path, options, lambda text: warn(text) if held is None else held.append(text), source
        )
    except AmbiguousError as question:
        raise _with_commands(question) from None
    print(printable(f"Reading {events.name} as {events.description}."), file=sys.stderr)
    early, held = held, None
    for text in early or ():
        warn(text)
    return events


def _with_commands(question: AmbiguousError) -> UsageError:
    """Each answer as the user's own command with the flags added, on a line of its own."""
    program, *given = sys.argv
    end = given.index("--") if "--" in given else len(given)
    error = UsageError(question.doubt)
    for answer in question.answers:
        name = "rankdrift" if program.endswith(".py") else Path(program).name
        error.add_note(f"If {answer.meaning}:")
        error.add_note("  " + shlex.join([name, *given[:end], *answer.arguments, *given[end:]]))
    return error


@contextmanager
def progress(events: EventFile, *, show: bool = True) -> Iterator[Iterator[FileEvent]]:
    """The file's events, with a bar on a terminal's stderr once they have taken a second.

    Pass `show=False` while results are printed to the same terminal.
    """
    if not (show and sys.stderr.isatty()):
        yield iter(events)
        return

    import rich.progress

    bar = rich.progress.Progress(
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        "{task.fields[events]:,} events",
        rich.progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    task = bar.add_task("", total=events.size, events=0)

    def tracked() -> Iterator[FileEvent]:
        due = time.monotonic() + BAR_AFTER_SECONDS
        for count, event in enumerate(events, 1):
            if count % _EVENTS_PER_UPDATE == 0 and time.monotonic() >= due:
                bar.update(task, completed=events.position, events=count)
                bar.start()
            yield event

    try:
        yield tracked()
    finally:
        if bar.live.is_started:
            bar.stop()
