"""Draws a replay: each stream's leading ranks over time with its alerts, and its errors."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from rankdrift.cli.common import printable, warn
from rankdrift.cli.replay_history import MOST_STREAMS, TOP, Histories, History, Sample
from rankdrift.engine.ballots import BallotStream
from rankdrift.errors import UsageError
from rankdrift.models.tally import Tally

MOST_DRAWN = 4
COLOURS = [f"C{n}" for n in (0, 1, 2, 3, 4, 5, 6, 8, 9)] + ["navy", "gold", "black"]
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}


def draw(histories: Histories, title: str, path: Path) -> None:
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = replay_figure(histories, title)
        suffix = path.suffix[1:].lower()
        try:
            figure.savefig(path, dpi=110, format=suffix if suffix in ("svg", "pdf") else "png")
        except OSError as error:
            raise UsageError(f"cannot write the plot {path}: {error.strerror}") from None


def replay_figure(histories: Histories, title: str) -> Figure:
    drawn = sorted(histories.of.values(), key=lambda history: -history.stream.model.events)
    if len(drawn) > MOST_DRAWN:
        among = "" if histories.complete else f" of the first {MOST_STREAMS}"
        warn(f"the plot shows the {MOST_DRAWN} largest streams{among}")
    drawn = drawn[:MOST_DRAWN]
    heights = [6 if isinstance(history.stream, BallotStream) else 3.5 for history in drawn]
    figure = Figure(figsize=(12, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(drawn), 1, squeeze=False, height_ratios=heights)
    for panel, history in zip(panels.flat, drawn, strict=True):
        panel.suptitle(f"{_label(title, 60)}, stream {_label(history.stream.name)}")
        _draw_stream(panel, history)
    return figure


def _draw_stream(panel: SubFigure, history: History) -> None:
    samples = history.samples()
    times = [sample.time for sample in samples]
    # Dates only where they tell the samples apart, and matplotlib has room for its margins.
    timed = all(time and 1000 < time.year < 9000 for time in times)
    timed = timed and len(set(times)) > min(20, max(1, len(samples) // 2))
    x: Sequence[Any] = times if timed else [sample.events for sample in samples]
    if isinstance(history.stream, BallotStream):
        ranks, errors = panel.subplots(2, 1, sharex=True, height_ratios=[5, 2])
        alerts = [time if timed else events for events, time in history.alerts]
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
    # An item outside the leaders lies just under the frame, so its line enters from below.
    depth = max(len(sample.leaders) for sample in samples)
    ranks: defaultdict[str, list[int]] = defaultdict(lambda: [depth + 2] * len(samples))
    prominence: Counter[str] = Counter()
    for index, sample in enumerate(samples):
        for rank, item in enumerate(sample.leaders, 1):
            ranks[item][index] = rank
            prominence[item] += TOP**2 // rank**2
    chosen = dict.fromkeys([*samples[-1].leaders[:3], *(i for i, _ in prominence.most_common(TOP))])
    named = sorted(list(chosen)[: len(COLOURS)], key=lambda item: ranks[item][-1])
    handles: list[Any] = [
        axes.plot(x, ranks[item], color=colour, linewidth=1.6, marker="o", markevery=[-1])[0]
        for item, colour in zip(named, COLOURS, strict=False)
    ]
    labels = [_label(item) for item in named]
    if alerts:
        marks = axes.get_xaxis_transform()
        axes.vlines(alerts, 0, 1, transform=marks, color="0.6", linewidth=0.6, zorder=1)
        tops = [1] * len(alerts)
        handles += axes.plot(alerts, tops, "kv", markersize=5, transform=marks, clip_on=False)
        labels.append("drift alert")
    axes.set(ylabel="rank", ylim=(depth + 0.5, 0.5), yticks=range(1, depth + 1))
    axes.legend(handles, labels, **_BESIDE)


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


def _label(text: str, most: int = 28) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"
