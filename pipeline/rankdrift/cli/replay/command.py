"""The command: its flags, and the order of its steps."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rankdrift.cli.compile import announcing_compilation, compile_for_games
from rankdrift.cli.output_files import (
    STANDARD_OUTPUT,
    check_output_path,
    check_plot_path,
    save,
    write_csv,
)
from rankdrift.errors import UsageError
from rankdrift.files import FileOptions
from rankdrift.messages.outputs import ItemHistory, Output
from rankdrift.terminal.common import Config, ForgettingFlag, Json, Plot, Prefix, Scale, warn
from rankdrift.terminal.file_options import File, file_flags, open_events, progress

Every = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Also print a stream's consensus every N ballots."),
]
MaxLiveItems = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Past N items, a stream's longest unlisted retire. Default: 10000."
    ),
]

InactiveAfter = Annotated[
    str | None,
    typer.Option(
        metavar="WHEN",
        help="When an unlisted item leaves the ranking: auto, never, or such as 90d.",
    ),
]

_UNORDERED_NOTICE = "All its rows count alike. If later ones should count more, pass --in-order."


@file_flags
@announcing_compilation()
def replay(
    file: File,
    options: FileOptions,
    json: Json = False,
    every: Every = None,
    plot: Plot = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Write the web page for it, as one file.")
    ] = None,
    csv: Annotated[
        Path | None,
        typer.Option(metavar="OUT", help="Write every item's row; - is standard output."),
    ] = None,
    forgetting: ForgettingFlag = None,
    scale: Scale = None,
    max_live_items: MaxLiveItems = None,
    inactive_after: InactiveAfter = None,
    config: Config = None,
    prefix: Prefix = None,
) -> None:
    """Learn from a file exactly as the worker would from a topic."""
    from rankdrift.cli.replay.summary import JsonPrinter, TextPrinter
    from rankdrift.replay.leaderboard import csv_rows
    from rankdrift.replay.run import Replay
    from rankdrift.replay.sampling import Samplers
    from rankdrift.replay.settings import forgets, replay_settings, taken_in_order

    if plot:
        check_plot_path(plot, file)
    if report:
        check_output_path("--report", report, file)
    csv_alone = csv == STANDARD_OUTPUT
    if csv_alone and (json or every):
        raise UsageError("--csv - takes all of standard output: name a file instead")
    if csv and not csv_alone:
        check_output_path("--csv", csv, file)
    if forgets(forgetting):
        options = taken_in_order(options)
    with open_events(file, options, config) as events:
        if not (events.ordered or options.unordered):
            print(_UNORDERED_NOTICE, file=sys.stderr)
        settings = replay_settings(
            events,
            config,
            warn,
            history=bool(json or report),
            forgetting=forgetting,
            scale=scale,
            max_live_items=max_live_items,
            inactive_after=inactive_after,
            prefix=prefix,
        )
        if events.games:
            compile_for_games(settings.streams.default.model, settings.streams.default.forgetting)
        printer = JsonPrinter(live=events.size is None) if json else TextPrinter()
        samplers, page = Samplers() if plot or report else None, None
        if report:
            from rankdrift.replay.report import Report

            page = Report(settings)

        def show(message: Output) -> None:
            if not (csv_alone or isinstance(message, ItemHistory)):
                printer.show(message)
            if page:
                page.add(message)

        run = Replay(events, settings, show, warn, every=every, samplers=samplers)
        with progress(events, show=not ((json or every) and sys.stdout.isatty())) as tracked:
            run.feed(tracked, None if events.size else events.idle)
    run.finish()
    if not csv_alone:
        printer.finish(run, events.skipped)
    if csv:
        if not run.ballot_streams():
            raise UsageError("--csv is for ballots, and these are examples: see --json")
        write_csv(csv, csv_rows(run.ballot_streams()))
    if report and page:
        page.write(report, Path(events.name).name, run, samplers if events.ordered else None)
    if plot and samplers:
        from rankdrift.cli.replay.plot import replay_figure

        save(replay_figure(samplers, Path(events.name).name, ordered=run.ordered), plot)
