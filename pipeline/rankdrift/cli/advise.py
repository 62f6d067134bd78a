"""`rankdrift advise`: which ρ to use, and how soon it follows a change."""

from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from rich.table import Table

from rankdrift.errors import UsageError
from rankdrift.terminal.common import Json, console

if TYPE_CHECKING:
    from rankdrift.advice import Advice

_USUAL_RHOS = (0.9, 0.95, 0.99, 0.999)


def advise(
    items: Annotated[
        int, typer.Option("--items", "-n", min=2, max=10_000, metavar="N", help="Items ranked.")
    ] = 7,
    theta: Annotated[
        float | None,
        typer.Option(
            metavar="T",
            help="Mallows θ, as a consensus reports it. "
            "Default: a third of a random ranking's mean distance.",
        ),
    ] = None,
    delta: Annotated[
        float, typer.Option(metavar="D", help="The risk that a swapped pair is still wrong.")
    ] = 0.05,
    rho: Annotated[
        list[float] | None, typer.Option(metavar="R", help="A factor to compare; may be repeated.")
    ] = None,
    json: Json = False,
) -> None:
    """Choose a fixed ρ, and see how many ballots it needs to follow a change."""
    if theta is not None and not 1e-4 <= theta <= 100:
        raise UsageError(
            f"--theta must be from 0.0001 to 100, not {theta:g}; at 0 there is no consensus"
        )
    if not 0 < delta < 0.5:
        raise UsageError(f"--delta must be above 0 and below 0.5, not {delta:g}")
    if not all(0 < factor <= 1 for factor in rho or ()):
        raise UsageError("--rho must be above 0 and at most 1")

    from rankdrift.advice import work_out_advice

    advice = work_out_advice(items, theta, delta, rho or list(_USUAL_RHOS))
    if json:
        print(msgspec.json.encode(advice).decode())
    else:
        _show(advice)


def _show(advice: "Advice") -> None:
    table = Table("ρ", box=None, pad_edge=False)
    for title in "on average", "practical", "guaranteed":
        table.add_column(title, justify="right")
    for choice in advice.choices:
        counts = map(_count, (choice.on_average, choice.practical, choice.guaranteed))
        table.add_row(str(choice.rho), *counts, style="bold" if choice.rho == advice.rho else "")
    out = console()
    out.print(f"Use --forgetting {advice.rho}\n", style="bold")
    out.print(
        f"With {advice.items:,} items and θ = {advice.theta:.3g}, two neighbours that swap are "
        f"in their new order from ballot {_count(advice.ballots)} on, at a risk of "
        f"{advice.delta:g}.\n\nBallots needed after a swap:"
    )
    out.print(table)
    out.print(
        "\nPractical is a normal approximation; guaranteed is Hoeffding's bound. If changes are "
        "rare, a higher ρ is steadier, and --forgetting auto finds that out by itself."
    )


def _count(ballots: int | None) -> str:
    return "never" if ballots is None else f"{ballots:,}"
