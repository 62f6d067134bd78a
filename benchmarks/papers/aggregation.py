"""Section 5.1 of the FBorda paper: a consensus of 7 items, one swap every 100 ballots."""

from itertools import islice

import numpy as np

from benchmarks.papers.output import legend_above, new_figure, print_table, save
from rankdrift.models.consensus import ConsensusRanker
from rankdrift_producers.scenarios import mallows_ballots

SEEDS, BALLOTS = 100, 2200
FORGETTING = [0.8, 0.9, 0.93, 0.95, 0.97, 0.99, 1, "auto"]
DRAWN = [0.8, 0.9, 0.95, 1, "auto"]


def errors(forgetting, ballots):
    """The distance from the consensus before each ballot to that ballot's truth."""
    model, totals = ConsensusRanker(forgetting, model="fborda", alerts=False), [0.0]
    for ballot in ballots:
        model.learn_one(ballot.ranking, truth=ballot.truth)
        totals.append(model.truth_error.total)
    return np.diff(totals)


def report(out):
    curves = dict.fromkeys(FORGETTING, 0)
    for seed in range(SEEDS):
        ballots = list(islice(mallows_ballots(7, seed=seed), BALLOTS))
        for forgetting in FORGETTING:
            curves[forgetting] += errors(forgetting, ballots) / SEEDS
    row = ["Error", *(f"{curve[1:].mean():.3f}" for curve in curves.values())]
    print_table(f"Section 5.1, {SEEDS} seeds", ["ρ", *FORGETTING], [row])

    figure, panels = new_figure(3, sharey=True)
    for panel, drift in zip(panels, (3, 10, 20), strict=True):
        for forgetting in DRAWN:
            label = forgetting if forgetting == "auto" else f"ρ = {forgetting}"
            panel.plot(curves[forgetting][100 * drift :][:100], label=label)
        panel.set(title=f"After swap {drift}", xlabel="Ballots since the swap", yscale="log")
    ticks = [0.01, 0.1, 1, 10]
    panels[0].set(ylabel="Distance to the truth", ylim=(0.008, 20))
    panels[0].set_yticks(ticks, map(str, ticks))
    legend_above(figure, panels[0])
    save(figure, out / "paper-aggregation.png")
