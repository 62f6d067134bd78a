"""How well fits of the paper's two camps cover the truth."""

from collections import Counter

import numpy as np

from rankdrift.models.mixture import fit_mixture
from support.mixtures import PAPER_STRENGTHS, PAPER_WEIGHTS, draw


def score(fit):
    """Judge each fitted camp against the true camp that is nearest in log strengths."""
    tally, missed = Counter(fits=1, two_camps=len(fit.components) == 2), 0
    for camp in fit.components:
        bounds = np.array([camp.strengths[str(item)] for item in range(8)])
        nearest = np.abs(np.log(PAPER_STRENGTHS / bounds[:, 0])).sum(axis=1).argmin()
        strengths = PAPER_STRENGTHS[nearest]
        bounds, truth = np.vstack([bounds, camp.weight]), [*strengths, PAPER_WEIGHTS[nearest]]
        covered = int(((bounds[:, 1] <= truth) & (truth <= bounds[:, 2])).sum())
        missed += len(truth) - covered
        asserted = camp.asserted()
        wrong = sum(int(strengths[int(a)] < strengths[int(b)]) for a, b in asserted)
        tally.update(intervals=len(truth), covered=covered, wrong=wrong)
        tally.update(pairs=28, asserted=len(asserted))
    tally["all_covered"] = not missed
    return tally


def score_fits(count, seeds, cut=None, components=2, **options):
    """The summed scores of one fit for each seed, of `count` ballots."""
    tally = Counter()
    for seed in range(seeds):
        rankings = draw(count, seed)
        tally += score(fit_mixture(cut(rankings) if cut else rankings, components, **options))
    return tally


def shares(tally):
    """The coverage, and the shares of pairs wrong and abstained on."""
    coverage = tally["covered"] / tally["intervals"]
    wrong = tally["wrong"] / max(tally["asserted"], 1)
    return coverage, wrong, 1 - tally["asserted"] / tally["pairs"]
