"""Section 3 of the Plackett-Luce paper: two opposed camps of 60% and 40%, over 8 items."""

from itertools import islice

import numpy as np

from benchmarks.papers.output import legend_above, new_figure, print_table, save
from rankdrift.models.mixture import Prior, fit_mixture
from rankdrift_producers.scenarios import item_names, mixture_ballots

SEEDS = 20
ITEMS = item_names(8)
STRENGTHS = np.array([np.arange(8, 0, -1), np.arange(1, 9)]) / 36
ALPHAS = {"α = 0.5": [(0.5, 0.5)] * 2, "α in boxes": [(0.5, 0.7), (0.3, 0.5)]}
ROBUST = "robust"


def shape_boxes(ordering):
    """The paper gives no boxes, only that they follow a precise fit's order.

    These are a - 1 = 10 · (1 for the weakest item, up to 8), give or take 15%.
    """
    return {item: (1 + 8.5 * k, 1 + 11.5 * k) for k, item in enumerate(ordering[::-1], 1)}


def fits(count, seed):
    """For each method, its fit and its camps, the one that favours the first item first."""
    rankings = [ballot.ranking for ballot in islice(mixture_ballots(seed=seed), count)]
    found = {ROBUST: fit_mixture(rankings, 2)}
    shapes = [shape_boxes(camp.ranking) for camp in found[ROBUST].components]
    for name, alpha in ALPHAS.items():
        prior = Prior(item_shapes=shapes, alpha=alpha, concentration=5)
        found[f"interval-em, {name}"] = fit_mixture(
            rankings, 2, method="interval-em", prior=prior, dominance="endpoints"
        )

    def likeness(camp):
        return np.dot([camp.strengths[item].estimate for item in ITEMS], STRENGTHS[1])

    return {name: (fit, sorted(fit.components, key=likeness)) for name, fit in found.items()}


def summary(runs):
    asserted = [
        (a < b) != (number == 0)
        for _, camps in runs
        for number, camp in enumerate(camps)
        for a, b in camp.asserted()
    ]
    _, lower, upper = np.median([camps[0].weight for _, camps in runs], axis=0)
    return [
        f"[{lower:.2f}, {upper:.2f}]",
        sum(fit.vacuous for fit, _ in runs),
        f"{np.mean([fit.abstained for fit, _ in runs]):.0%}",
        f"{sum(asserted)} of {len(asserted):,}",
    ]


def report(out):
    results = {count: [fits(count, seed) for seed in range(SEEDS)] for count in (20, 50, 500, 5000)}
    print_table(
        f"Section 3 of the second paper, {SEEDS} seeds",
        ["Ballots", "Method", "Weight of camp 1", "Vacuous fits", "Abstained", "Asserted wrongly"],
        [
            [f"{count:,}", method, *summary([by_method[method] for by_method in runs])]
            for count, runs in results.items()
            for method in runs[0]
        ],
    )

    figure, panels = new_figure(3, sharey=True)
    drawn = [(20, "interval-em, α = 0.5"), (500, "interval-em, α = 0.5"), (500, ROBUST)]
    for panel, (count, method) in zip(panels, drawn, strict=True):
        for number, camp in enumerate(results[count][0][method][1]):
            _, lower, upper = np.array([camp.strengths[item] for item in ITEMS]).T
            at = np.arange(len(ITEMS)) + 0.3 * number - 0.15
            panel.vlines(at, lower, upper, f"C{number}", linewidth=5, label=f"camp {number + 1}")
            panel.plot(at, STRENGTHS[number], "k.", label="truth" if number else None)
        panel.set_xticks(range(len(ITEMS)), ITEMS)
        panel.set(title=f"{method.partition(',')[0]}, {count} ballots", xlabel="Item")
    panels[0].set(ylabel="Strength", ylim=(0, 0.5))
    legend_above(figure, panels[0])
    save(figure, out / "paper-camps.png")
