"""A mixture as text: a table for each camp."""

from rich.console import Group, RenderableType
from rich.text import Text

from rankdrift.cli.describe import text_table
from rankdrift.display.words import camp_cells, camp_title
from rankdrift.engine.mixtures.fitting import camps_of
from rankdrift.messages.outputs import Mixture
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
        parts += [
            Text(),
            Text(title, "bold"),
            text_table(camp_cells(camp), pad_edge=False, header_style="dim"),
        ]
    return Group(*parts, Text())


def headline(message: Mixture) -> str:
    camps, ballots = counted(len(message.components), "camp"), counted(message.rankings, "ballot")
    state = "" if message.converged else ", not converged"
    ballots += f" from {counted(message.voters, 'voter')}" if message.voters else ""
    return f"{message.stream}: {camps} in {ballots} ({message.method}{state})"
