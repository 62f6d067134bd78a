"""`rankdrift refit`: the mixture's batch worker."""

import os
import sys
import threading
from typing import Annotated

import typer

from rankdrift.cli.mixture.flags import Components, Method, WindowAge, WindowBallots
from rankdrift.cli.signals import on_stop_signals
from rankdrift.errors import RankdriftError
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, MetricsPort, Prefix, print_error


def refit(
    once: Annotated[
        bool, typer.Option("--once", help="Fit what the topic holds now, then exit.")
    ] = False,
    refit_seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Between a stream's fits. Default: 60.")
    ] = None,
    components: Components = None,
    method: Method = None,
    window_ballots: WindowBallots = None,
    window_age: WindowAge = None,
    metrics_port: MetricsPort = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Keep finding the camps in each stream's recent ballots, and publish them."""
    on_stop_signals(lambda: sys.exit(int(once)))  # nothing is held yet
    settings = load_settings(
        config,
        refit_seconds=refit_seconds,
        components=components,
        method=method,
        window_ballots=window_ballots,
        window_age=window_age,
        metrics_port=metrics_port,
        brokers=brokers,
        prefix=prefix,
    )

    from rankdrift.kafka.refit import RefitWorker
    from rankdrift.kafka.refit.fits import BACKGROUND_THREAD
    from rankdrift.monitoring.logs import configure_logging

    configure_logging(settings.service)
    worker, stop, status = RefitWorker(settings, once=once), threading.Event(), 0
    on_stop_signals(stop.set)
    try:
        worker.run(stop.is_set)
    except RankdriftError as error:
        print_error(error)
        status = error.exit_status
    if any(thread.name == BACKGROUND_THREAD for thread in threading.enumerate()):
        # All is delivered. Python's own shutdown can crash a thread that is in compiled code.
        sys.stderr.flush()
        os._exit(status)
    raise typer.Exit(status)
