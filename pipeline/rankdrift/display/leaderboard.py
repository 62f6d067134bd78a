"""A leaderboard as a picture: each leader's score with its interval, beside its record."""

import textwrap
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from rankdrift.display.figures import Picture, label, literal_text
from rankdrift.display.results import ShownBoard
from rankdrift.display.words import BoardText, board_text

_NOTE_CHARACTERS = 110


def leaderboard_figure(board: ShownBoard, top: int) -> Picture:
    if top < 1:
        raise ValueError(f"top must be at least 1, not {top!r}")
    text = drawn_text(board, top)
    with literal_text():
        draw_leaderboard(figure := Picture(9, inches_high(text)), text)
    return figure


def drawn_text(board: ShownBoard, top: int) -> BoardText:
    return board_text(board, top, partial(label, most=36))


def inches_high(text: BoardText) -> float:
    return 1.1 + 0.25 * len(text.records) + 0.17 * len(_notes(text))


def draw_leaderboard(panel: FigureBase, text: BoardText) -> None:
    _draw_scores(panel.add_subplot(), text)
    panel.supxlabel("\n".join(_notes(text)), x=0.01, ha="left", fontsize=9, color="0.25")


def _notes(text: BoardText) -> list[str]:
    notes = [f"... and {text.more:,} more"] if text.more else []
    notes += [f"{name}: {remark}" for name, remark in text.remarks.items()]
    return [line for note in notes for line in textwrap.wrap(note, _NOTE_CHARACTERS)]


def _draw_scores(axes: Axes, text: BoardText) -> None:
    places = range(len(text.records))
    scores, lower, upper = ([r[key] for r in text.records] for key in ("score", "lower", "upper"))
    colours = [f"C{(int(cells.get('Group', 1)) - 1) % 10}" for cells in text.cells]
    axes.hlines(places, lower, upper, colors=colours, linewidth=4, alpha=0.45)
    axes.scatter(scores, places, s=16, c=colours, zorder=3)
    axes.set_yticks(places, [f"{cells['Item']}  {cells['#']}" for cells in text.cells], fontsize=9)
    axes.set(xlabel="score, with its 95% interval", ylim=(len(places) - 0.4, -0.6))
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    records = axes.secondary_yaxis("right")
    records.set_ticks(places, [cells["W-T-L"] for cells in text.cells], fontsize=8, color="0.35")
    records.tick_params(length=0)
    records.spines[:].set_visible(False)
    axes.annotate("wins-ties-losses", (1, 1), xycoords="axes fraction", fontsize=8, color="0.35")
