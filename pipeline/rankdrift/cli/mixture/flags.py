"""The flags that `rankdrift mixture` and `rankdrift refit` share."""

from typing import Annotated

import typer

Components = Annotated[
    str | None, typer.Option(metavar="auto|G", help="The number of camps. Default: auto.")
]
Method = Annotated[
    str | None,
    typer.Option(metavar="robust|interval-em", help="How to bound the fit. Default: robust."),
]
WindowBallots = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Fit each stream's last N ballots. Default: 10000 of a topic, all of a file.",
    ),
]
WindowAge = Annotated[
    str | None,
    typer.Option(metavar="AGE", help="Leave out ballots this much older than the newest, as 7d."),
]
