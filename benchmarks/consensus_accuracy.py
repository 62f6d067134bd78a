"""How right the consensus is with its default settings: python -m benchmarks.consensus_accuracy"""

import argparse
import json
import random
import sys
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from benchmarks import consensus_streams as streams
from benchmarks.consensus_peers import Elo, OpenSkill, pair_accuracy
from benchmarks.report import exit_status
from rankdrift.files import FileOptions, read_events
from rankdrift.models.consensus import ConsensusRanker

FIXED_RHOS = (0.8, 0.9, 0.93, 0.95, 0.97, 0.99, 1)
ELO_KS = (4, 8, 16, 32, 64, 128, 256, 512)
OPENSKILL_TAUS = (25 / 300, 0.3, 1, 3, 10)  # the first is its default
CONFIDENT = 0.95

# Each with the most that the error of `auto` may be, over that of the best fixed ρ
DRIFTS = {
    "stationary": (streams.stationary, 1.25),
    "Section 5.1": (streams.section_5_1, 1.2),
    "reversal every 500": (streams.reversals, 0.65),
    "calm, then a swap every 25": (streams.calm_then_fast, 0.72),
}
# Each with its file, what its ballots say of unlisted items, and the least accuracy
DATA_SETS = {
    "F1": ("f1_race_results_2000_2025.csv", "unknown", 0.774),
    "AP": ("ap_basketball_ballots_2014_2020.csv", "below", 0.898),
    "LLMFAO": ("llmfao_crowd_pairs_no_time.csv", "unknown", 0.686),
}


def truth_error(ballots, forgetting):
    ranker = ConsensusRanker(forgetting, alerts=False)
    for ordering, unranked, truth in ballots:
        ranker.learn_one(ordering, unranked=unranked, truth=truth)
    return ranker.truth_error.mean


def forgetting(options):
    print(f"Mean Kendall distance to the truth, 7 items, {options.seeds} seeds")
    for name, (stream, most) in DRIFTS.items():
        runs = [list(stream(seed)) for seed in range(options.seeds)]
        errors = {rho: fmean(truth_error(run, rho) for run in runs) for rho in FIXED_RHOS}
        auto, best = fmean(truth_error(run, "auto") for run in runs), min(errors, key=errors.get)
        ratio = auto / errors[best]
        yield (
            f"  {name:28} auto {auto:.3f}  best fixed {errors[best]:.3f} (ρ={best})  "
            f"ratio {ratio:.2f}",
            ratio <= most,
        )


def read_rankings(path):
    events = read_events(path, FileOptions(in_order=True, unfinished="out"), len)
    rankings = [json.loads(event.record.value)["ranking"] for event in events]
    return [ranking for ranking in rankings if len(set(map(str, ranking))) == len(ranking)]


def accuracy(rankings, unranked, forgetting):
    ranker = ConsensusRanker(forgetting)
    for ranking in rankings:
        ranker.learn_one(ranking, unranked=unranked)
    return 1 - ranker.error.mean


def public(options):
    print("Share of the next ballot's untied pairs predicted right")
    for name, (file, unranked, least) in DATA_SETS.items():
        if not (path := options.data / "streams" / file).exists():
            sys.exit(f"{path} is absent: give its folder with --data")
        rankings = read_rankings(path)
        if "no_time" in file:  # it is sorted by question, so equal pairs would come in a row
            random.Random(0).shuffle(rankings)
        auto = accuracy(rankings, unranked, "auto")
        line = f"  {name:7} auto {auto:.4f}  no forgetting {accuracy(rankings, unranked, 1):.4f}"
        if options.peers:
            elo, k = max((pair_accuracy(Elo(k), rankings), k) for k in ELO_KS)
            tuned, tau = max((pair_accuracy(OpenSkill(tau=t), rankings), t) for t in OPENSKILL_TAUS)
            default = pair_accuracy(OpenSkill(), rankings)
            line += f"  best Elo {elo:.4f} (K={k})"
            line += f"  openskill {default:.4f}, best {tuned:.4f} (tau={tau})"
        yield line, auto >= least


def confident_pairs(runs):
    """Of the adjacent pairs published every 10 ballots: the share confident, and right if so."""
    pairs = confident = right = 0
    for ballots in runs:
        ranker = ConsensusRanker(alerts=False)
        for ordering, unranked, truth in ballots:
            ranker.learn_one(ordering, unranked=unranked)
            if ranker.events % 10 == 0:
                summary = ranker.summary()
                for (a, b), level in zip(
                    pairwise(summary.ordering), summary.confidence, strict=True
                ):
                    pairs += 1
                    if level >= CONFIDENT:
                        confident += 1
                        right += truth.index(a) < truth.index(b)
    return confident / pairs, right / confident if confident else None


def confidence(options):
    print(f"Adjacent pairs given confidence {CONFIDENT} or more, and how many of those are right")
    seeds = range(options.seeds)
    cases = {name: map(stream, seeds) for name, (stream, _) in DRIFTS.items()}
    shapes = {name: (*shape, None) for name, shape in streams.SHAPES.items() if shape[0] > 7}
    shapes["7 items, θ=0.1"] = 7, streams.complete, 0.1
    shapes["pairs of 7"] = 7, streams.subset_of(2), None
    for name, (n, show, theta) in shapes.items():
        cases[f"stationary, {name}"] = [
            streams.phases([(streams.shuffled_items(n, seed), 3000)], seed, show, theta)
            for seed in seeds
        ]
    for name, runs in cases.items():
        share, right = confident_pairs(runs)
        shown = "n/a" if right is None else f"{right:.2%}"
        yield (
            f"  {name:28} confident {share:6.1%}  right {shown}",
            right is None or right >= CONFIDENT,
        )


def main():
    parts = {part.__name__: part for part in (forgetting, public, confidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    chosen = [parts[options.only]] if options.only else parts.values()
    return exit_status(result for part in chosen for result in part(options))


if __name__ == "__main__":
    sys.exit(main())
