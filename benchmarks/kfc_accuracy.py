"""Self-tuned KFC on two drifting populations, and on public data beside the best plain kNN.

python -m benchmarks.kfc_accuracy [--data DIR]
"""

import argparse
import math
import sys
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from rankdrift.models.kfc import KFC
from rankdrift_producers.scenarios import label_examples

MOST_ERROR = {7: 0.83, 10: 1.45, 15: 2.9}
SEEDS = {7: 100, 10: 40, 15: 20}
LEAST_NOISY_TAU = {"vowel": 0.82, "stock": 0.87, "vehicle": 0.82, "segment": 0.93}
# The best of six methods in Gkrinias's thesis, which docs/benchmarks/label-ranking.md cites
PUBLISHED = {"iris": 0.968, "wine": 0.956, "glass": 0.906, "vowel": 0.908, "vehicle": 0.886}
PUBLISHED |= {"segment": 0.977, "stock": 0.924}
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
        model.learn_one(example.features, example.ranking, truth=example.truth)
        totals.append(model.truth_error.total)
    return np.diff(totals)


def run(model, features, ranks):
    """Test-then-train. Returns the predictions."""
    orderings = np.char.zfill(ranks.argsort(axis=1).astype(str), 3).tolist()
    predictions = []
    for x, ordering in zip(features, orderings, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, ordering)
    return predictions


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
    print("| Labels | Seeds | Error |\n|---|---|---|")
    for labels, most in MOST_ERROR.items():
        errors = [
            truth_errors(KFC(), one_reversal(labels, seed)).mean() for seed in range(SEEDS[labels])
        ]
        mean, spread = np.mean(errors), np.std(errors, ddof=1) / math.sqrt(len(errors))
        print(f"| {labels} | {len(errors)} | {mean:.3f} ± {spread:.3f} |")
        if mean > most:
            yield f"the error at {labels} labels"


def learned(features, ranks, **options):
    model = KFC(**options)
    model.learn_many(features, ranks.argsort(axis=1))
    return model


def calibration_error(features, ranks):
    """Of adjacent pairs, before each example is learned, in bins of a tenth."""
    model, stated, right = KFC(), [], []
    for x, rank_of in zip(features, ranks, strict=True):
        forecast = model.forecast_one(x)
        stated += forecast.confidence
        right += [rank_of[int(a)] < rank_of[int(b)] for a, b in pairwise(forecast.ranking)]
        model.learn_one(x, rank_of.argsort())
    bins = (np.array(stated) * 10).astype(int).clip(max=9)
    return np.abs(np.bincount(bins, np.subtract(stated, right))).sum() / len(stated)


def cross_validated(features, ranks):
    """Ten folds of the rows as they are ordered."""
    first, second = np.triu_indices(ranks.shape[1], 1)
    agreements = []
    for test in np.array_split(np.arange(len(ranks)), 10):
        model = learned(np.delete(features, test, 0), np.delete(ranks, test, 0))
        places = np.array([model.predict_one(x) for x in features[test]], int).argsort(axis=1)
        order, truth = (np.sign(r[:, first] - r[:, second]) for r in (places, ranks[test]))
        agreements += [*(order * truth).mean(axis=1)]
    return np.mean(agreements)


def one_shuffle(features, ranks, seed):
    rng = np.random.default_rng(seed)
    rows, half = rng.permutation(len(ranks)), len(ranks) // 2
    x, y = features[rows], ranks[rows]
    noisy, moving = np.column_stack([x, rng.normal(size=(len(x), 20))]), np.tile(x, 2)
    moving[:half, x.shape[1] :], moving[half:, : x.shape[1]] = np.split(rng.permutation(x), [half])
    plain, default = learned(x, y, relevance=False), learned(x, y)
    models = [
        plain,
        default,
        learned(noisy, y, relevance=False),
        learned(noisy, y),
        learned(moving, y),
    ]
    taus = [tau(plain.constant_error), *(tau(model.error) for model in models)]
    return [*taus, calibration_error(x, y), cross_validated(x, y)], knn_taus(x, y)


def public_sets(paths):
    print(
        "\n| Set | Constant | Best kNN | Unweighted | **KFC** | Noise: unweighted | **KFC** "
        "| Moving | Calibration | Ten folds | Published |\n" + "|---" * 11 + "|"
    )
    for path in paths:
        name, data = path.stem, read_set(path)
        ours, theirs = zip(*(one_shuffle(*data, seed) for seed in range(SHUFFLES)), strict=True)
        constant, plain, default, *rest = np.mean(ours, axis=0)
        _, noisy, _, miscalibrated, folds = rest
        figures = [constant, np.mean(theirs, axis=0).max(), plain, default, *rest]
        published = PUBLISHED.get(name)
        print(
            f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} | {published or ''} |"
        )
        checks = {
            "tau": default >= plain - 0.005,
            "tau with noise": noisy >= LEAST_NOISY_TAU.get(name, 0),
            "calibration": miscalibrated <= 0.05,
            "cross-validation": folds >= (published or 0) - 0.025,
        }
        yield from (f"{what} on {name}" for what, met in checks.items() if not met)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    folder = parser.parse_args().data / "label_ranking"
    paths = [folder / f"{name}.csv" for name in [*OTHERS, *(f"yeast/{name}" for name in YEAST)]]
    if absent := [path for path in paths if not path.exists()]:
        parser.error(f"{absent[0]} is absent: name the public data's folder with --data")
    if regressed := [*drifting_populations(), *public_sets(paths)]:
        sys.exit(f"regressed: {', '.join(regressed)}")


if __name__ == "__main__":
    main()
