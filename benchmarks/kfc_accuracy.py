"""Self-tuned KFC on two drifting populations, and on public data beside the best plain kNN.

python -m benchmarks.kfc_accuracy [--data DIR]
"""

import argparse
import math
import sys
from itertools import islice
from pathlib import Path

import numpy as np

from rankdrift.models.kfc import KFC
from rankdrift_producers.scenarios import label_examples

DRIFT_TARGETS = {7: 0.80, 10: 1.45, 15: 2.9}
SEEDS = {7: 100, 10: 40, 15: 20}
TAU_MARGIN = 0.015
MOST_CHANGED = 0.001
SHUFFLES = 5
KS = np.array([1, 2, 3, 5, 7, 10, 15, 25, 50, 100, 200, 400])
YEAST = ["spo", "heat", "dtt", "cold", "diau"]
OTHERS = ["iris", "wine", "glass", "vowel", "vehicle", "segment", "stock"]


def read_set(path):
    """A file's features (columns A1, A2, ...) and its labels' ranks (L1, L2, ...; 1 is best)."""
    with path.open() as lines:
        is_label = np.char.startswith(next(lines).split(","), "L")
        cells = np.loadtxt(lines, delimiter=",", ndmin=2)
    features, ranks = cells[:, ~is_label], cells[:, is_label].astype(int)
    complete = np.sort(ranks) == np.arange(1, ranks.shape[1] + 1)
    if not (features.size and ranks.size and complete.all()):
        raise ValueError("it needs features A1, A2, ... and complete ranks L1, L2, ... from 1")
    return features, ranks


def one_reversal(labels, seed):
    """Section 9.1's stream: 100 examples at each consensus, until both are reversed."""
    return list(islice(label_examples(labels, seed=seed), 100 * (math.comb(labels, 2) + 1)))


def truth_errors(model, examples):
    """The distance from each prediction to its truth, after the first example."""
    totals = []
    for example in examples:
        model.update(example.features, example.ranking, None, None, example.truth)
        totals.append(model.truth_error.total)
    return np.diff(totals)


def run(model, features, ranks):
    """Test-then-train. Returns the predictions."""
    orderings = np.char.zfill(ranks.argsort(axis=1).astype(str), 3).tolist()
    return [
        model.update(x, ordering, None, None, None)[0]
        for x, ordering in zip(features.tolist(), orderings, strict=True)
    ]


def tau(tally):
    return 1 - 2 * tally.mean


def knn_taus(features, ranks):
    """Test-then-train tau, for each k, of Borda over the k nearest of all earlier rows."""
    first, second = np.triu_indices(ranks.shape[1], 1)
    agreement = np.zeros(len(KS))
    for row in range(1, len(ranks)):
        distances = ((features[:row] - features[row]) ** 2).sum(axis=1)
        sums = ranks[distances.argsort()[: KS[-1]]].cumsum(axis=0)[np.minimum(KS, row) - 1]
        right = (sums[:, first] <= sums[:, second]) == (ranks[row, first] < ranks[row, second])
        agreement += right.mean(axis=1)
    return 2 * agreement / (len(ranks) - 1) - 1


def drifting_populations():
    print("| Labels | Seeds | Error | Target |\n|---|---|---|---|")
    for labels, target in DRIFT_TARGETS.items():
        errors = [
            truth_errors(KFC(scale="none"), one_reversal(labels, seed)).mean()
            for seed in range(SEEDS[labels])
        ]
        mean, spread = np.mean(errors), np.std(errors, ddof=1) / math.sqrt(len(errors))
        print(f"| {labels} | {len(errors)} | {mean:.3f} ± {spread:.3f} | {target:.2f} |")
        if mean > target:
            yield f"the error at {labels} labels"


def public_sets(paths):
    print("\n| Set | Constant | Best kNN (k) | KFC, unscaled | KFC, scaled | Changed by ×1,000 |")
    print("|---" * 6 + "|")
    for path in paths:
        features, ranks = read_set(path)
        ours, theirs = [], []
        for seed in range(SHUFFLES):
            rows = np.random.default_rng(seed).permutation(len(ranks))
            x, y = features[rows], ranks[rows]
            unscaled, scaled = KFC(scale="none"), KFC()
            run(unscaled, x, y)
            before = run(scaled, x, y)
            theirs.append(knn_taus(x, y))
            x[:, seed % x.shape[1]] *= 1000
            changed = sum(a != b for a, b in zip(before, run(KFC(), x, y), strict=True))
            tallies = unscaled.constant_error, unscaled.error, scaled.error
            ours.append([*map(tau, tallies), changed])
        (constant, plain, standard, changed), knn = np.mean(ours, axis=0), np.mean(theirs, axis=0)
        print(
            f"| {path.stem} | {constant:.3f} | {knn.max():.3f} ({KS[knn.argmax()]}) | {plain:.3f} "
            f"| {standard:.3f} | {changed * SHUFFLES:.0f} of {len(ranks) * SHUFFLES:,} |"
        )
        if plain < knn.max() - TAU_MARGIN:
            yield f"tau on {path.stem}"
        if changed / len(ranks) > MOST_CHANGED:
            yield f"scaling on {path.stem}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    folder = parser.parse_args().data / "label_ranking"
    paths = [folder / f"{name}.csv" for name in [*OTHERS, *(f"yeast/{name}" for name in YEAST)]]
    if absent := [path for path in paths if not path.exists()]:
        parser.error(f"{absent[0]} is absent: name the public data's folder with --data")
    if missed := [*drifting_populations(), *public_sets(paths)]:
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
