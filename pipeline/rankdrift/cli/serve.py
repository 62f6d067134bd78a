"""`rankdrift serve`."""

import gc
import sys
from typing import Annotated

import typer

from rankdrift.cli.signals import on_stop_signals
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, Prefix


def serve(
    port: Annotated[
        int | None, typer.Option(metavar="P", help="Default: 8080. 0 takes a free one.")
    ] = None,
    host: Annotated[str | None, typer.Option(metavar="H", help="Default: 127.0.0.1.")] = None,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Serve the web page and the HTTP API, from the output topics."""
    on_stop_signals(lambda: sys.exit(0))  # There is nothing to clean up yet.
    settings = load_settings(
        config, secrets=["api_token"], api_port=port, api_host=host, brokers=brokers, prefix=prefix
    )

    import asyncio

    from rankdrift.monitoring.logs import configure_logging
    from rankdrift.web.api.server import run_server

    configure_logging(settings.service)
    gc.freeze()  # A full collection would hold up every request.
    asyncio.run(run_server(settings))
