"""The flags of every command that reads a file, and opening one from a command."""

import functools
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from rankdrift.files import EventFile, FileEvent, FileOptions, read_events
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import console, printable, warn

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, xlsx, Parquet, JSON, PrefLib or a kcat -J dump; - is standard input.",
    ),
]

BAR_AFTER_SECONDS = 1.0
_EVENTS_PER_LOOK = 256

# The metavar (None lists the choices) and help of each field of FileOptions.
_FLAGS: dict[str, tuple[str | None, str]] = {
    "unranked": (None, "Items that a ballot leaves out: unknown (default), or below (top-k)."),
    "stream": ("NAME", "The stream of events that name none. Default: default."),
    "format": (None, "Default: by the file's name and content."),
    "encoding": ("NAME", "Such as cp1252. Default: UTF-8 or UTF-16."),
    "unordered": (None, "The rows' order means nothing: all count alike."),
    "sort_by_time": (None, "Learn in time order, not in the order of the rows."),
    "source": ("NAME", "Map the rows as [sources.NAME] of the settings file does."),
    "layout": (
        None,
        "Cells hold items, best first; cells hold each item's rank; a row per ballot and "
        "item; two items and a winner.",
    ),
    "columns": ("COLUMNS", "The ranking or the pair, as a,b,c or first..last or 'Q1_*'."),
    "features": ("COLUMNS", "Features, which make each row an example."),
    "ballot_columns": ("COLUMNS", "Long: rows that agree in these are one ballot."),
    "item_column": ("COLUMN", "Long: the item."),
    "rank_column": ("COLUMN", "Long: its rank; the lowest is best."),
    "winner_column": ("COLUMN", "Pairs: the winning item or side, or tie."),
    "winner_values": ("LEFT,RIGHT[,TIE]", "Pairs: what the winner's column holds, such as 1,0."),
    "score_columns": ("LEFT,RIGHT", "Pairs: the two scores; the higher wins."),
    "stream_column": ("COLUMN", "The stream's name."),
    "time_column": ("COLUMN", "The event's time."),
    "weight_column": ("COLUMN", "The ballot's importance."),
    "count_column": ("COLUMN", "How many equal ballots the row stands for."),
    "id_column": ("COLUMN", "The event's id; repeats are dropped."),
    "voter_column": ("COLUMN", "Who cast the ballot; bounds one account's influence."),
    "home_column": ("COLUMN", "The item that had the side's advantage."),
    "sheet": ("NAME", "Of a spreadsheet. Default: the first with rows."),
    "separator": ("CHAR", "CSV: between cells; one character, tab or space."),
    "item_separator": ("TEXT", "Between the items of a ranking in one cell, such as '>'."),
    "no_header": (None, "The first row is data; columns are called 1, 2, ..."),
    "decimal": (None, "The decimal mark."),
    "time_format": ("FORMAT", "dmy, mdy, s, ms, us, ns, excel, or a strptime pattern."),
    "missing": ("TEXTS", "Cells that mean no answer, such as 0,skipped."),
    "zero_based": (None, "Rank 0 is the best."),
}


def file_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a typer command the file flags in place of its `options: FileOptions` parameter."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != "options"]
    for field in fields(FileOptions):
        metavar, text = _FLAGS[field.name]
        option = typer.Option(f"--{field.name.replace('_', '-')}", metavar=metavar, help=text)
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[field.type, option],
            )
        )

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        options = FileOptions(**{name: arguments.pop(name) for name in _FLAGS})
        command(options=options, **arguments)

    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def open_events(path: str, options: FileOptions, config: Path | None) -> EventFile:
    """Open a file, saying first on stderr how it is read. Its warnings go there too."""
    source = load_settings(config).source(options.source) if options.source else None
    held: list[str] | None = []
    events = read_events(
        path, options, lambda text: warn(text) if held is None else held.append(text), source
    )
    print(printable(f"Reading {events.name} as {events.description}."), file=sys.stderr)
    early, held = held, None
    for text in early or ():
        warn(text)
    return events


@contextmanager
def progress(events: EventFile, *, show: bool = True) -> Iterator[Iterator[FileEvent]]:
    """The file's events, with a bar on a terminal's stderr once they have taken a second.

    Pass `show=False` while results are printed to the same terminal.
    """
    if not (show and sys.stderr.isatty()):
        yield iter(events)
        return

    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    bar = Progress(
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[events]:,} events"),
        TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    task = bar.add_task("", total=events.size, events=0)

    def tracked() -> Iterator[FileEvent]:
        due = time.monotonic() + BAR_AFTER_SECONDS
        for count, event in enumerate(events, 1):
            if count % _EVENTS_PER_LOOK == 0 and time.monotonic() >= due:
                bar.update(task, completed=events.position, events=count)
                bar.start()
            yield event

    try:
        yield tracked()
    finally:
        if bar.live.is_started:
            bar.stop()
