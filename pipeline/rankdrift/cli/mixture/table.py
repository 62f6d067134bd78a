"""A mixture as text: a table for each camp."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rankdrift.engine.mixtures.fitting import camps_of
from rankdrift.messages.outputs import Mixture
from rankdrift.models.mixture import Camp
from rankdrift.models.mixture.result import abstained_share
from rankdrift.terminal.common import counted, plain


def describe_mixture(message: Mixture) -> Group:
    camps = camps_of(message)
    parts: list[RenderableType] = [plain(headline(message), "bold")]
    if message.vacuous:
        parts.append(Text("No preference is certain enough to assert.", "yellow"))
    else:
        parts.append(Text(f"The order of {abstained_share(camps):.0%} of pairs is left open."))
    if gains := [f"{gain.camps}: {gain.gain:+.3f} ±{gain.error:.3f}" for gain in message.evidence]:
        parts.append(
            Text(f"Held-out gain of each further camp, in nats a ballot: {', '.join(gains)}", "dim")
        )
    parts += [plain(note, "yellow") for note in message.notes]
    for camp in camps:
        title = camp_title(camp, by_voter=bool(message.voters))
        parts += [Text(), Text(title, "bold"), _table(camp)]
    return Group(*parts, Text())


def headline(message: Mixture) -> str:
    camps, ballots = counted(len(message.components), "camp"), counted(message.rankings, "ballot")
    state = "" if message.converged else ", not converged"
    ballots += f" from {counted(message.voters, 'voter')}" if message.voters else ""
    return f"{message.stream}: {camps} in {ballots} ({message.method}{state})"


def camp_title(camp: Camp, *, by_voter: bool = False) -> str:
    estimate, lower, upper = camp.weight
    bounds = f" ({lower:.0%} to {upper:.0%})" if lower < upper else ""
    return f"Camp {camp.id}: {estimate:.0%} of {'voters' if by_voter else 'ballots'}{bounds}"


def _table(camp: Camp) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("#", justify="right")
    table.add_column("item", overflow="fold")
    for name in ("strength", "lower", "upper"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("surely above #")
    ranking, asserted = camp.ranking, camp.asserted()
    for place, item in enumerate(ranking, 1):
        below = [number for number, other in enumerate(ranking, 1) if (item, other) in asserted]
        numbers = (
            f"{value:.3f}" if value >= 0.001 or not value else f"{value:.0e}"
            for value in camp.strengths[item]
        )
        table.add_row(str(place), plain(item), *numbers, _runs(below))
    return table


def _runs(numbers: list[int]) -> str:
    """Such as `3, 5-8`."""
    firsts = [n for n in numbers if n - 1 not in numbers]
    lasts = [n for n in numbers if n + 1 not in numbers]
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
