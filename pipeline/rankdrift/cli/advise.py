"""`rankdrift advise`: which ρ to use, and how soon it follows a change."""

from typing import Annotated

import msgspec
import typer
from rich.table import Table

from rankdrift.errors import UsageError
from rankdrift.terminal.common import Json, console

_USUAL_RHOS = (0.9, 0.95, 0.99, 0.999)


class Choice(msgspec.Struct):
    """The ballots that a factor needs after a swap. None: no number is enough."""

    rho: float
    on_average: int | None
    practical: int | None
    guaranteed: int | None


class Advice(msgspec.Struct):
    items: int
    theta: float
    delta: float
    rho: float
    ballots: int | None
    guaranteed_rho: float
    guaranteed_ballots: int | None
    choices: list[Choice]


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
    advice = _work_out(items, theta, delta, rho or list(_USUAL_RHOS))
    if json:
        print(msgspec.json.encode(advice).decode())
    else:
        _show(advice)


def _work_out(n: int, theta: float | None, delta: float, rhos: list[float]) -> Advice:
    from rankdrift.models import bounds
    from rankdrift.models.mallows import paper_theta

    theta = paper_theta(n) if theta is None else theta
    means, variances = bounds.adjacent_gaps(n, theta)
    # Each difficulty is that of the hardest pair, so that the advice holds for any swap.
    practical = max(
        bounds.practical_difficulty(mean, variance, delta)
        for mean, variance in zip(means.tolist(), variances.tolist(), strict=True)
    )
    guaranteed = bounds.guaranteed_difficulty(n, float(means.min()), delta)
    best, surest = bounds.best_rho(practical), bounds.best_rho(guaranteed)
    choices = [
        Choice(rho, *(bounds.ballots_needed(rho, k) for k in (0, practical, guaranteed)))
        for rho in sorted({*rhos, best, surest})
    ]
    ballots = bounds.ballots_needed(best, practical), bounds.ballots_needed(surest, guaranteed)
    return Advice(n, theta, delta, best, ballots[0], surest, ballots[1], choices)


def _show(advice: Advice) -> None:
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
