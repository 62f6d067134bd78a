"""Section 9.1 of the FBorda paper: label ranking over two drifting populations."""

import numpy as np

from benchmarks.kfc_accuracy import one_reversal, truth_errors
from benchmarks.papers.output import legend_above, new_figure, print_table, save
from rankdrift.models.kfc import KFC

SEEDS, LABELS = 10, (7, 10, 15)
MODELS = {
    "budget 3, ρ = 0.9": {"forgetting": 0.9, "rule": "budget", "size": 3},
    "budget 25, ρ = 0.99": {"forgetting": 0.99, "rule": "budget", "size": 25},
    "budget 25, ρ = 1": {"forgetting": 1, "rule": "budget", "size": 25, "window": 20_000},
    "self-tuned": {},
    "budget 25, ρ = 0.9": {"forgetting": 0.9, "rule": "budget", "size": 25},
    "count 25, ρ = 0.99": {"forgetting": 0.99, "rule": "count", "size": 25},
}
DRAWN = list(MODELS)[:4]


def mean_curves(labels):
    curves = dict.fromkeys(MODELS, 0)
    for seed in range(SEEDS):
        examples = one_reversal(labels, seed)
        for name, options in MODELS.items():
            curves[name] += truth_errors(KFC(scale="none", **options), examples) / SEEDS
    return curves


def report(out):
    results = [mean_curves(labels) for labels in LABELS]
    print_table(
        f"Section 9.1, distance to the truth, {SEEDS} seeds",
        ["KFC", *(f"{labels} labels" for labels in LABELS)],
        [[name, *(f"{curves[name].mean():.2f}" for curves in results)] for name in MODELS],
    )

    figure, panels = new_figure(len(LABELS), sharey=True)
    for panel, labels, curves in zip(panels, LABELS, results, strict=True):
        for name in DRAWN:
            by_twenty = curves[name][-1000:].reshape(-1, 20).mean(axis=1)
            end = len(curves[name]) + 1
            panel.plot(np.arange(end - 990, end, 20), by_twenty, label=name)
        panel.set(title=f"{labels} labels, the last ten drifts", xlabel="Examples", yscale="log")
    ticks = [0.3, 1, 3, 10, 30]
    panels[0].set_ylabel("Distance to the truth")
    panels[0].set_yticks(ticks, map(str, ticks))
    legend_above(figure, panels[0])
    save(figure, out / "paper-populations.png")
