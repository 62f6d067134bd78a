"""How often the robust method's intervals cover the truth, and its assertions are right.

python -m benchmarks.mixture_accuracy [--seeds 100]
"""

import argparse
import sys

from benchmarks.report import exit_status
from rankdrift.models.mixture import fit_mixture
from support.coverage import score_fits, shares
from support.mixtures import PAPER_STRENGTHS, draw, subsets

# The bounds for complete rankings; abstention is by the number of ballots.
LEAST_COVERAGE, MOST_WRONG = 0.99, 0.005
MOST_ABSTAINED = {50: 0.95, 500: 0.35, 5000: 0.05}


def measure(name, count, seeds, cut=None, components=2, **options):
    """A row of the table, then its coverage and its shares of pairs wrong and abstained on."""
    tally = score_fits(count, seeds, cut, components, **options)
    coverage, wrong, abstained = shares(tally)
    if components == "auto":
        name += f" (found 2 in {tally['two_camps'] / seeds:.0%})"
    figures = f"{coverage:.1%} | {tally['all_covered'] / seeds:.0%} | {wrong:.2%} | {abstained:.1%}"
    return f"| {name} | {count:,} | {figures} |", coverage, wrong, abstained


def top_three(rankings):
    return [ranking[:3] for ranking in rankings]


def hide_middle_order(rankings):
    return [[*ranking[:2], ranking[2:5], *ranking[5:]] for ranking in rankings]


def results(seeds):
    print("| Case | Ballots | Coverage | All at once | Asserted wrongly | Abstained |")
    print("|---|---|---|---|---|---|")
    for count, most_abstained in MOST_ABSTAINED.items():
        row, coverage, wrong, abstained = measure("Complete rankings", count, seeds)
        yield (
            row,
            coverage >= LEAST_COVERAGE and wrong <= MOST_WRONG and abstained <= most_abstained,
        )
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
            row, _, wrong, _ = measure(name, count, seeds, **options)
            # One camp cannot be right about two.
            yield row, wrong <= MOST_WRONG or options.get("components") == 1
    for count in MOST_ABSTAINED:
        row, _, wrong, _ = measure("Camps chosen", count, seeds, components="auto")
        yield row, wrong <= MOST_WRONG

    for count in (50, 500):
        one_camp = (draw(count, seed, PAPER_STRENGTHS[:1], [1]) for seed in range(seeds))
        split = sum(len(fit_mixture(rankings).components) > 1 for rankings in one_camp)
        line = f"\nOne true camp, {count} ballots: split in {split} of {seeds} fits."
        yield line, split <= 0.03 * seeds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    return exit_status(results(parser.parse_args().seeds))


if __name__ == "__main__":
    sys.exit(main())
