"""How often the robust method's intervals cover the truth, and its assertions are right.

python -m benchmarks.mixture_accuracy [--seeds 100]
"""

import argparse
import sys

from rankdrift.models.mixture import fit_mixture
from support.coverage import score_fits, shares
from support.mixtures import PAPER_STRENGTHS, draw, subsets

MOST_ABSTAINED = {50: 1.0, 500: 0.35, 5000: 0.05}


def measure(name, count, seeds, cut=None, components=2, **options):
    """Print a row. Returns the coverage, and the shares of pairs wrong and abstained on."""
    tally = score_fits(count, seeds, cut, components, **options)
    coverage, wrong, abstained = shares(tally)
    if components == "auto":
        name += f" (found 2 in {tally['two_camps'] / seeds:.0%})"
    figures = f"{coverage:.1%} | {tally['all_covered'] / seeds:.0%} | {wrong:.2%} | {abstained:.1%}"
    print(f"| {name} | {count:,} | {figures} |", flush=True)
    return coverage, wrong, abstained


def top_three(rankings):
    return [ranking[:3] for ranking in rankings]


def hide_middle_order(rankings):
    return [[*ranking[:2], ranking[2:5], *ranking[5:]] for ranking in rankings]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds

    print("| Case | Ballots | Coverage | All at once | Asserted wrongly | Abstained |")
    print("|---|---|---|---|---|---|")
    missed = []
    for count, most_abstained in MOST_ABSTAINED.items():
        coverage, wrong, abstained = measure("Complete rankings", count, seeds)
        if coverage < 0.95 or wrong > 0.005 or abstained > most_abstained:
            missed.append(count)
    cases = {
        "Not simultaneous": {"simultaneous": False},
        "Top-3 lists": {"cut": top_three, "unranked": "below"},
        "Subsets of 4": {"cut": lambda rankings: subsets(rankings, 4), "unranked": "unknown"},
        "Places 3 to 5 tied": {"cut": hide_middle_order},
        "3 camps given": {"components": 3},
        "1 camp given": {"components": 1},
    }
    for name, options in cases.items():
        for count in (500, 5000):
            measure(name, count, seeds, **options)
    for count in MOST_ABSTAINED:
        measure("Camps chosen", count, seeds, components="auto")

    for count in (50, 500):
        one_camp = (draw(count, seed, PAPER_STRENGTHS[:1], [1]) for seed in range(seeds))
        split = sum(len(fit_mixture(rankings).components) > 1 for rankings in one_camp)
        print(f"\nOne true camp, {count} ballots: split in {split} of {seeds} fits.")
    print(f"\nMissed the targets at N = {missed}." if missed else "\nAll targets are met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
