"""Draws the demo's state in 24 lines of a terminal."""

import time

from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from rankdrift.cli.describe import order, pair_change
from rankdrift.demo.state import BALLOTS, CAMPS, EXAMPLES, DemoState
from rankdrift.terminal.common import console, plain

_BARS = "▁▂▃▄▅▆▇█"
_WAITING = Text("starting… (the first run also compiles the models)", style="dim")
_FRAME_SECONDS_IN_A_PIPE = 3.0


class Screen(Live):
    """Redraws in place on a terminal. Elsewhere it prints a frame now and then."""

    def __init__(self) -> None:
        super().__init__(console=console(), auto_refresh=False)
        self._printed_at = 0.0

    def show(self, state: DemoState) -> None:
        self.update(draw(state), refresh=True)
        piped = not self.console.is_terminal or self.console.is_dumb_terminal
        due = time.monotonic() - self._printed_at >= _FRAME_SECONDS_IN_A_PIPE
        if piped and due and state.consensus:
            self.console.print(draw(state))
            self._printed_at = time.monotonic()


def draw(state: DemoState) -> RenderableType:
    return Group(
        _panel(f"Consensus and drift · {BALLOTS}", _consensus(state)),
        _panel(f"Predictions · {EXAMPLES}", _predictions(state)),
        _panel(f"Camps · {CAMPS}", _camps(state)),
        plain(state.broker_note, "dim"),
        plain(f"Metrics: {state.urls.get('Metrics', 'starting…')}   Ctrl-C stops.", "dim"),
        plain(f"Open the page: {state.urls.get('Page', 'starting…')}", "bold"),
    )


def _panel(title: str, rows: list[tuple[str, Text]]) -> Panel:
    grid = Table.grid(padding=(0, 1), expand=True)
    grid.add_column(style="dim", width=9)
    grid.add_column(no_wrap=True, ratio=1)
    for label, text in rows or [("", _WAITING)]:
        grid.add_row(label, text)
    return Panel(grid, title=title, title_align="left")


def _consensus(state: DemoState) -> list[tuple[str, Text]]:
    consensus = state.consensus
    if consensus is None:
        return []
    learned = Text(" > ").join(
        plain(item, "bold green" if state.truth[place : place + 1] == [item] else "bold red")
        for place, item in enumerate(consensus.ranking)
    )
    theta = "" if consensus.theta is None else f", θ {consensus.theta:.2f}"
    memory = f"{consensus.effective_events:,.0f} of {consensus.events:,} ballots{theta}"
    rows = [
        ("true", plain(order(state.truth))),
        ("learned", learned),
        ("error", _trend(state, "consensus_truth_error", "{:.2f} pairs from the truth")),
        ("memory", Text(memory)),
    ]
    for alert in reversed(state.alerts):
        when = f"ballot {alert.events:,}, since {alert.since_events:,}"
        rows.append(("drift", plain(": ".join([when, *pair_change(alert)]), "yellow")))
    return rows


def _predictions(state: DemoState) -> list[tuple[str, Text]]:
    rows = [
        (f"#{message.offset}", plain(f"{order(message.ranking)}  ({message.distance or 0} off)"))
        for message in state.predictions
        if message.ranking  # A stream's first is empty: it knows no label yet.
    ]
    if rows:
        for label, metric in ("KFC", "prediction_error"), ("constant", "prediction_constant_error"):
            rows.append((label, _trend(state, metric, "{:.0%} of pairs wrong")))
    return rows


def _camps(state: DemoState) -> list[tuple[str, Text]]:
    rows = []
    for camp in state.mixture.components[:3] if state.mixture else []:
        weight = camp.weight
        share = f"{weight.estimate:.0%} ({weight.lower:.0%} to {weight.upper:.0%})"
        rows.append((f"camp {camp.id}", plain(f"{share}  {order(camp.ranking)}")))
    return rows


def _trend(state: DemoState, metric: str, wording: str) -> Text:
    values = state.history[metric]
    if not values:
        return _WAITING
    top = max(*values, 0.5)
    bars = "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in values)
    return Text.assemble(f"{wording.format(values[-1]):<27}", (bars, "cyan"))
