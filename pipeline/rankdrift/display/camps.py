"""A mixture as a picture: each camp's strength intervals, beside its partial order.

Both share one row for each item, so the order needs no labels of its own however many there are.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from rankdrift.display.figures import Picture, label, literal_text
from rankdrift.display.results import ShownCamp
from rankdrift.display.words import camp_title

_COLUMNS = 2
_MOST_ITEMS_WITH_ARROWS = 12


class DrawnFit(NamedTuple):
    title: str
    camps: Sequence[ShownCamp]
    by_voter: bool


def camps_figure(fits: list[DrawnFit]) -> Picture:
    columns = min(max(len(fit.camps) for fit in fits), _COLUMNS)
    heights = [0.4 + _rows(fit) * (1.1 + 0.22 * len(fit.camps[0].strengths)) for fit in fits]
    with literal_text():
        figure = Picture(7.5 * columns, sum(heights))
        panels = figure.subfigures(len(fits), squeeze=False, height_ratios=heights)
        for fit, panel in zip(fits, panels.flat, strict=True):
            _draw_fit(panel, fit, columns)
    return figure


def _rows(fit: DrawnFit) -> int:
    return -(-len(fit.camps) // _COLUMNS)


def _draw_fit(panel: SubFigure, fit: DrawnFit, columns: int) -> None:
    panel.suptitle(label(fit.title[-100:], 100), fontweight="bold")
    grid = panel.add_gridspec(_rows(fit), 2 * columns, width_ratios=[2, 1] * columns)
    for number, camp in enumerate(fit.camps):
        row, column = divmod(number, columns)
        strengths = panel.add_subplot(grid[row, 2 * column])
        order = panel.add_subplot(grid[row, 2 * column + 1], sharey=strengths)
        _draw_strengths(strengths, camp, f"C{number % 10}")
        strengths.set_title(camp_title(camp, by_voter=fit.by_voter), loc="left", fontsize=11)
        draw = _draw_arrows if len(camp.strengths) <= _MOST_ITEMS_WITH_ARROWS else _draw_matrix
        draw(order, camp, f"C{number % 10}")
        order.tick_params(left=False, labelleft=False)
        order.grid(axis="y", color="0.92")
        order.set_axisbelow(True)
        order.spines[:].set_visible(False)


def _draw_strengths(axes: Axes, camp: ShownCamp, colour: str) -> None:
    ranking = camp.ranking
    estimate, lower, upper = np.array([camp.strengths[item] for item in ranking]).T
    # In logs, where equal ratios look equal. A bound near 0 runs off the left edge.
    left = max(lower.min(), estimate.min() / 30) / 1.2
    places = np.arange(len(ranking))
    axes.hlines(places, np.maximum(lower, left), upper, color=colour, linewidth=4, alpha=0.45)
    axes.plot(estimate, places, "o", color=colour, markersize=4)
    axes.set(xscale="log", xlim=(left, upper.max() * 1.2), ylim=(len(ranking) - 0.4, -0.6))
    if upper.max() / left < 100:
        steps = (1, 2, 5) if upper.max() / left > 5 else (1, 1.5, 2, 3, 4, 5, 6, 8)
        axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.2g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    # Numbered, since a long order is drawn as a matrix whose columns go by number.
    names = [f"{label(item)}  {place}" for place, item in enumerate(ranking, 1)]
    axes.set_yticks(places, names, fontsize=9)
    axes.set_xlabel("strength, with its interval")
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_arrows(axes: Axes, camp: ShownCamp, colour: str) -> None:
    """A Hasse diagram. Each column is a chain, so items whose order is open stand apart."""
    ranking, asserted = camp.ranking, camp.asserted()
    ends: list[str] = []
    spots = {}
    for place, item in enumerate(ranking):
        chain = next((n for n, end in enumerate(ends) if (end, item) in asserted), len(ends))
        ends[chain : chain + 1] = [item]
        spots[item] = (chain, place)
    for first, second in camp.preferred:
        arrow = FancyArrowPatch(
            spots[first],
            spots[second],
            arrowstyle="-|>",
            mutation_scale=7,
            color="0.35",
            linewidth=0.7,
            shrinkA=3,
            shrinkB=3,
        )
        axes.add_patch(arrow)
    axes.plot(*zip(*spots.values(), strict=True), "o", color=colour, markersize=5)
    axes.set(xlim=(-0.6, len(ends) - 0.4), xticks=[])
    axes.set_xlabel("arrows: surely above" if camp.preferred else "no order is asserted")


def _draw_matrix(axes: Axes, camp: ShownCamp, colour: str) -> None:
    """For orders whose arrows would tangle: a mark where the row's item is above the column's."""
    place = {item: number for number, item in enumerate(camp.ranking)}
    pairs = sorted((place[first], place[second]) for first, second in camp.asserted())
    for row, marks in groupby(pairs, key=itemgetter(0)):
        axes.broken_barh([(column + 0.5, 1) for _, column in marks], (row - 0.4, 0.8), color=colour)
    axes.plot([1, len(place)], [0, len(place) - 1], color="0.7", linewidth=0.7)
    axes.set(xlim=(0.5, len(place) + 0.5), xlabel="surely above #")
