"""The entry point of `rankdrift`."""

from importlib.metadata import version
from typing import Annotated

import typer

from rankdrift.cli.advise import advise
from rankdrift.cli.compile import compile_models
from rankdrift.cli.demo import demo
from rankdrift.cli.ingest import ingest
from rankdrift.cli.mixture import mixture
from rankdrift.cli.refit import refit
from rankdrift.cli.replay import replay
from rankdrift.cli.serve import serve
from rankdrift.cli.streams import app as streams
from rankdrift.cli.tail import tail
from rankdrift.cli.topics import topics
from rankdrift.cli.worker import worker
from rankdrift.terminal.common import new_app, run

app = new_app("Consensus, predictions and drift alerts from streams of rankings.")
for command in (demo, topics, ingest, worker, refit, serve, tail, replay, mixture, advise):
    app.command()(command)
app.command("compile")(compile_models)
app.add_typer(streams, name="streams")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rankdrift {version('rankdrift')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run(app)
