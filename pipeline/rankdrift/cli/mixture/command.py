"""The command: reads the ballots, fits each stream, and prints the fits."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from rankdrift.cli.compile import announcing_compilation
from rankdrift.cli.mixture.flags import Components, Method, WindowAge, WindowBallots
from rankdrift.cli.output_files import check_output_path, check_plot_path, save
from rankdrift.errors import UsageError
from rankdrift.files import FileOptions
from rankdrift.messages.outputs import Mixture
from rankdrift.settings.load import load_settings
from rankdrift.settings.mixture import MAX_WINDOW_BALLOTS
from rankdrift.terminal.common import Config, Json, Plot, console, counted, print_json, warn
from rankdrift.terminal.file_options import File, file_flags, open_events, progress

_MOST_DRAWN = 6


@file_flags
@announcing_compilation()
def mixture(
    file: File,
    options: FileOptions,
    components: Components = None,
    method: Method = None,
    confidence: Annotated[
        float | None, typer.Option(metavar="P", help="Of the robust intervals. Default: 0.95.")
    ] = None,
    dominance: Annotated[
        str | None,
        typer.Option(metavar="interval|endpoints", help="interval-em's rule. Default: interval."),
    ] = None,
    window_ballots: WindowBallots = None,
    window_age: WindowAge = None,
    json: Json = False,
    plot: Plot = None,
    assign: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write each ballot's camp to this file.")
    ] = None,
    config: Config = None,
) -> None:
    """Find the camps in a file's ballots, and the preferences that each surely holds."""
    settings = load_settings(
        config,
        # The consensus is not shown, so it is learned in the cheapest way.
        defaults={
            "window_ballots": MAX_WINDOW_BALLOTS,
            "forgetting": 1,
            "alerts": False,
            "history_every": "never",
        },
        components=components,
        method=method,
        mixture_confidence=confidence,
        dominance=dominance,
        window_ballots=window_ballots,
        window_age=window_age,
    )
    if plot is not None:
        check_plot_path(plot, file)
    if assign is not None:
        check_output_path("--assign", assign, file)

    from rankdrift.cli.mixture.table import describe_mixture
    from rankdrift.engine.mixtures.fitting import check_settings, fit_window
    from rankdrift.engine.mixtures.windows import Window
    from rankdrift.models.mixture import MixtureError
    from rankdrift.replay.settings import taken_in_order
    from rankdrift.replay.windows import WindowReader

    check_settings(settings.mixtures)
    if "window_ballots" in settings.given:
        options = taken_in_order(options)
    with open_events(file, options, config) as events:
        reader = WindowReader(events, settings, warn, keep=assign is not None)
        with progress(events) as tracked:
            reader.feed(tracked)
        streams = reader.finish()
    if reader.examples:
        skipped = counted(reader.examples, "example")
        warn(f"{events.name}: skipped {skipped}; a mixture is fitted to ballots")
    messages, failures, fits = [], [], {}
    homes, fitted_at = Counter(stream.name for stream in streams), datetime.now(UTC)
    for stream in streams:
        name, window = stream.name, Window.of(stream, settings.mixtures.of(stream.name))
        try:
            fitted = fit_window(window, fitted_at)
        except MixtureError as error:
            failures.append(f"cannot fit stream {name!r}: {error}")
            continue
        if homes[name] > 1:
            fitted.message.notes.append(
                f"The stream is split; this is partition {window.partition}."
            )
        if fitted.fit:
            fits[stream] = fitted.fit
        if window.selection.lacks_times:
            warn(f"stream {name!r} has no times, so window_age leaves no ballot out")
        if wild := window.selection.wild_times:
            warn(f"stream {name!r}: window_age passed over {counted(wild, 'time')} far ahead")
        messages.append(fitted.message)
        if json:
            print_json(fitted.message)
        else:
            console().print(describe_mixture(fitted.message))
    if assign is not None and fits:
        from rankdrift.cli.mixture.assignments import write_assignments

        write_assignments(assign, reader.kept, fits, settings.limits)
    if plot is not None and messages:
        _plot(messages, plot)
    if failures:
        for failure in failures[:-1]:
            warn(failure)
        raise UsageError(failures[-1])


def _plot(messages: list[Mixture], path: Path) -> None:
    from rankdrift.cli.mixture.table import headline
    from rankdrift.display.camps import DrawnFit, camps_figure
    from rankdrift.engine.mixtures.fitting import camps_of

    if len(messages) > _MOST_DRAWN:
        warn(f"the plot shows the {_MOST_DRAWN} largest of {len(messages):,} streams")
        messages = sorted(messages, key=lambda message: -message.rankings)[:_MOST_DRAWN]
    save(camps_figure([DrawnFit(headline(m), camps_of(m), bool(m.voters)) for m in messages]), path)
