"""Markdown tables and small figures."""

import sys

from matplotlib.figure import Figure
from PIL import Image


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def new_figure(columns, height=2.9, **options):
    figure = Figure(figsize=(9, height), layout="constrained")
    panels = figure.subplots(1, columns, squeeze=False, **options)[0]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def legend_above(figure, panel):
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)


def save(figure, path):
    figure.savefig(path, dpi=90)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)
    print(f"wrote {path}", file=sys.stderr)
