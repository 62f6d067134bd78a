"""Draws a replay: each stream's leaderboard, its leading ranks over time, and its errors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from rankdrift.display.figures import Picture, label, literal_text
from rankdrift.display.leaderboard import draw_leaderboard, drawn_text, inches_high
from rankdrift.engine.ballots import BallotStream
from rankdrift.models.tally import Tally
from rankdrift.replay.leaderboard import Leaderboard
from rankdrift.replay.sampling import MOST_STREAMS, TOP, Sample, Sampler, Samplers
from rankdrift.terminal.common import warn

MOST_DRAWN = 4
MOST_ROWS = 24
PRESENT = 10
MOST_ALERT_LINES = 40
COLOURS = [f"C{n}" for n in (0, 1, 2, 3, 4, 5, 6, 8, 9)] + ["navy", "gold", "black"]
_BANDS = [1, 2, 3, 4, 7, TOP + 1]
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}

Legend = list[tuple[Artist, str]]
ByItem = dict[str, np.ndarray]
"""A value for each item at each sample."""


class _Part(NamedTuple):
    heading: str
    inches: float
    draw: Callable[[SubFigure], None]


def replay_figure(samplers: Samplers, title: str, *, ordered: bool = True) -> Picture:
    """Ballots that are not `ordered` have no history, so they get a longer leaderboard alone."""
    drawn = sorted(samplers.of.values(), key=lambda sampler: -sampler.stream.model.events)
    if len(drawn) > MOST_DRAWN:
        among = "" if samplers.complete else f" of the first {MOST_STREAMS}"
        warn(f"the plot shows the {MOST_DRAWN} largest streams{among}")
    parts: list[_Part] = []
    for sampler in drawn[:MOST_DRAWN]:
        stream = sampler.stream
        heading = f"{label(title, 60)}, stream {label(stream.name)}"
        if not isinstance(stream, BallotStream):
            parts.append(_Part(heading, 3.5, partial(_draw_history, sampler=sampler)))
            continue
        text = drawn_text(Leaderboard.of(stream), PRESENT if ordered else MOST_ROWS)
        parts.append(_Part(heading, inches_high(text) + 0.3, partial(draw_leaderboard, text=text)))
        if ordered:
            parts.append(_Part("", 5.7, partial(_draw_history, sampler=sampler)))
    heights = [part.inches for part in parts]
    with literal_text():
        figure = Picture(12 if ordered else 9, sum(heights))
        panels = figure.subfigures(len(parts), 1, squeeze=False, height_ratios=heights)
        for panel, part in zip(panels.flat, parts, strict=True):
            if part.heading:
                panel.suptitle(part.heading)
            part.draw(panel)
    return figure


def _draw_history(panel: SubFigure, sampler: Sampler) -> None:
    samples = sampler.samples()
    times = [sample.time for sample in samples]
    # Dates only where they tell the samples apart, and matplotlib has room for its margins.
    timed = all(time and 1000 < time.year < 9000 for time in times)
    timed = timed and len(set(times)) > min(20, max(1, len(samples) // 2))
    x: Sequence[Any] = times if timed else [sample.events for sample in samples]
    if isinstance(sampler.stream, BallotStream):
        ranks, errors = panel.subplots(2, 1, sharex=True, height_ratios=[5, 2])
        alerts = [time if timed else events for events, time in sampler.alerts]
        _draw_ranks(ranks, x, samples, [alert for alert in alerts if alert is not None])
        _draw_errors(errors, x, samples, "consensus")
        errors.set_xlabel("time (UTC)" if timed else "ballots")
    else:
        errors = panel.subplots()
        _draw_errors(errors, x, samples, "KFC")
        errors.set_xlabel("labelled examples")
    if timed:
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        formatter = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        errors.xaxis.set(major_locator=locator, major_formatter=formatter)
    else:
        errors.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        errors.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _draw_ranks(axes: Axes, x: Sequence[Any], samples: list[Sample], alerts: list[Any]) -> None:
    ranks: defaultdict[str, np.ndarray] = defaultdict(lambda: np.full(len(samples), np.nan))
    for index, sample in enumerate(samples):
        for rank, item in enumerate(sample.leaders, 1):
            ranks[item][index] = rank
    # Many items that come and go would tangle as lines, so each gets a row instead.
    draw_items = _draw_lines if len(ranks) <= TOP else _draw_rows
    legend = draw_items(axes, x, ranks)
    if alerts:
        frame = axes.get_xaxis_transform()
        if len(alerts) <= MOST_ALERT_LINES:
            axes.vlines(alerts, 0, 1, transform=frame, color="0.6", linewidth=0.6, zorder=1.5)
        marks = axes.plot(alerts, [1] * len(alerts), "kv", ms=5, transform=frame, clip_on=False)
        legend.append((marks[0], "drift alert"))
    axes.legend(*zip(*legend, strict=True), **_BESIDE)


def _draw_lines(axes: Axes, x: Sequence[Any], ranks: ByItem) -> Legend:
    legend: Legend = []
    items = sorted(ranks, key=lambda item: np.nan_to_num(ranks[item][-1], nan=TOP + 1))
    for item, colour in zip(items, COLOURS, strict=False):
        (line,) = axes.plot(x, ranks[item], color=colour, marker="o", markevery=[-1])
        legend.append((line, label(item)))
    axes.set(ylabel="rank", ylim=(len(ranks) + 0.5, 0.5), yticks=range(1, len(ranks) + 1))
    return legend


def _draw_rows(axes: Axes, x: Sequence[Any], ranks: ByItem) -> Legend:
    """The present leaders in order, then those who led longest, the most recent first."""
    lead = {item: np.nan_to_num(path**-2) for item, path in ranks.items()}
    present = sorted(
        (item for item in ranks if ranks[item][-1] <= PRESENT), key=lambda i: ranks[i][-1]
    )
    past = sorted((item for item in ranks if item not in present), key=lambda i: -lead[i].sum())
    past = past[: MOST_ROWS - len(present)]
    items = present + sorted(past, key=lambda item: -np.average(range(len(x)), weights=lead[item]))
    colours = matplotlib.colormaps["YlGnBu_r"](np.linspace(0, 0.85, len(_BANDS) - 1))
    edges = [x[0], *x], np.arange(len(items) + 1) - 0.5
    axes.pcolormesh(
        *edges,
        np.array([ranks[item] for item in items]),
        cmap=ListedColormap(colours),
        norm=BoundaryNorm(_BANDS, len(colours)),
    )
    names = [f"{rank}. {label(item)}" for rank, item in enumerate(present, 1)]
    names += map(label, items[len(present) :])
    axes.set_yticks(range(len(items)), names, fontsize=8)
    axes.axhline(len(present) - 0.5, color="0.4", linewidth=0.6)
    axes.invert_yaxis()
    return [
        (Patch(color=colour), f"rank {low}" + (f" to {high - 1}" if high > low + 1 else ""))
        for colour, (low, high) in zip(colours, pairwise(_BANDS), strict=True)
    ]


def _draw_errors(axes: Axes, x: Sequence[Any], samples: list[Sample], name: str) -> None:
    lines = axes.plot(x, moving_mean([sample.error for sample in samples]), label=name)
    constant = [sample.constant_error for sample in samples if sample.constant_error]
    if constant:
        lines += axes.plot(x, moving_mean(constant), color="0.5", label="constant ranking")
    axes.set_ylabel("pairs wrong")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    beside = _BESIDE
    if samples[-1].truth_error.scored:
        right = axes.twinx()
        to_truth = moving_mean([sample.truth_error for sample in samples])
        lines += right.plot(x, to_truth, color="C1", linewidth=1, label="to truth (right axis)")
        right.set_ylabel("pairs from truth")
        right.set_ylim(bottom=0)
        beside = beside | {"bbox_to_anchor": (1.07, 1)}
    axes.legend(handles=lines, **beside)


def moving_mean(tallies: list[Tally]) -> np.ndarray:
    """The mean error over the last fiftieth of the run, or at least its last 20 events."""
    totals = np.array([0.0, *(tally.total for tally in tallies)])
    counts = np.array([0, *(tally.scored for tally in tallies)])
    window = max(20, counts[-1] // 50)
    starts = np.maximum(np.searchsorted(counts, counts[1:] - window, side="right") - 1, 0)
    scored = counts[1:] - counts[starts]
    means: np.ndarray = (totals[1:] - totals[starts]) / np.where(scored > 0, scored, np.nan)
    return means
