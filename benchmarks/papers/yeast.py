"""Section 5.2 of the FBorda paper: five yeast sets, in file order, with simulated drifts."""

import numpy as np

from benchmarks.kfc_accuracy import run, tau
from benchmarks.papers.output import new_figure, print_table, save
from rankdrift.models.kfc import KFC
from rankdrift.models.mallows import reversal_path

SEEDS = 3
FORGETTING = [0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1, "auto"]
SHARES = {"none": 0, "a third": 1 / 3, "two thirds": 2 / 3, "all": 1}


def with_drifts(ranks, share, seed):
    """Permute the labels of equal blocks of rows along `share` of a path to their reversal."""
    path = np.array(list(reversal_path(range(ranks.shape[1]), seed)))
    blocks = round(share * (len(path) - 1)) + 1
    return np.take_along_axis(ranks, path[np.arange(len(ranks)) * blocks // len(ranks)], axis=1)


def taus(features, ranks, share):
    """For each kind of forgetting, and last for the constant ranking."""
    found = []
    for seed in range(SEEDS if share else 1):
        models = [KFC(forgetting, scale="none") for forgetting in FORGETTING]
        for model in models:
            run(model, features, with_drifts(ranks, share, seed))
        found.append([*(tau(model.error) for model in models), tau(models[0].constant_error)])
    return np.mean(found, axis=0)


def report(sets, out):
    results = np.array(
        [[taus(*data, share) for share in SHARES.values()] for data in sets.values()]
    )

    def cells(row):
        best = row[:-2].argmax()
        return [FORGETTING[best], *(f"{value:.3f}" for value in (row[best], *row[-3:]))]

    print_table(
        f"Section 5.2, Kendall's tau, {SEEDS} paths",
        ["Set", "Drifts", "Best ρ", "Its tau", "ρ = 1", "auto", "Constant"],
        [
            [name, drifts, *cells(row)]
            for name, rows in zip(sets, results, strict=True)
            for drifts, row in (("none", rows[0]), ("all", rows[-1]))
        ],
    )

    means = results.mean(axis=0)
    figure, (panel,) = new_figure(1, height=2.6)
    panel.imshow(means, cmap="Blues", aspect="auto", vmax=means.max() + 0.6 * np.ptp(means))
    for (row, column), value in np.ndenumerate(means):
        weight = "bold" if column == means[row, :-2].argmax() else "normal"
        panel.text(column, row, f"{value:.3f}", ha="center", va="center", weight=weight)
    panel.set_xticks(range(means.shape[1]), [*map(str, FORGETTING), "constant"])
    panel.set_yticks(range(len(SHARES)), SHARES)
    panel.set(title="Mean tau over the five sets; the best ρ is bold", xlabel="ρ")
    panel.set_ylabel("Drifts, of n(n-1)/2")
    save(figure, out / "paper-yeast.png")
