"""False alarms and delays of the drift alerts: python -m benchmarks.drift_detection"""

import argparse
import math
import sys
from itertools import chain, combinations, product
from statistics import median

from river.drift import ADWIN

from benchmarks import consensus_streams as streams
from benchmarks.report import exit_status
from rankdrift.models.consensus import ConsensusRanker

CALM = 1000
CALM_FOR_SUBSETS = 10_000  # each pair must be seen often enough to be tested
PATIENCE = 3000
RUN = 20_000
MOST_FALSE_ALARMS = 1.5  # per 100,000 ballots
MOST_REVERSAL_DELAY = 12
MOST_SWAP_DELAY = {"7 items": 55, "25 items": 520, "top 5 of 25": 500}


class PairwiseAdwin:
    """One of river's ADWINs, with its defaults, on the wins of each pair of items."""

    def __init__(self, items):
        self.items = items
        self.detectors = {pair: ADWIN() for pair in combinations(sorted(items), 2)}

    def fires(self, ordering, unranked):
        unlisted = set(self.items).difference(ordering) if unranked == "below" else ()
        fired = False
        for winner, loser in chain(combinations(ordering, 2), product(ordering, unlisted)):
            in_order = winner < loser
            detector = self.detectors[(winner, loser) if in_order else (loser, winner)]
            detector.update(in_order)
            fired |= detector.drift_detected
        return fired


def watch(items, ballots):
    """Yield each ballot's alert, and whether any pair's ADWIN fires on it."""
    ranker, adwin = ConsensusRanker(), PairwiseAdwin(items)
    for ordering, unranked, _ in ballots:
        yield ranker.learn_one(ordering, unranked=unranked), adwin.fires(ordering, unranked)


def false_alarms(options):
    print(f"False alarms per 100,000 ballots, in {options.ballots:,} stationary ones")
    seeds = range(max(options.ballots // RUN, 1))
    for name, (n, show) in streams.SHAPES.items():
        ours = theirs = 0
        for seed in seeds:
            items = streams.shuffled_items(n, seed)
            for change, fired in watch(items, streams.phases([(items, RUN)], seed, show)):
                ours += change is not None
                theirs += fired
        scale = 100_000 / (RUN * len(seeds))
        line = f"  {name:12} {ours * scale:.2f}  ADWIN {theirs * scale:.2f}"
        yield line, ours * scale < MOST_FALSE_ALARMS


def changed(ordering, how, place):
    if how == "reversal":
        return ordering[::-1]
    return [*ordering[:place], ordering[place + 1], ordering[place], *ordering[place + 2 :]]


def trial(n, show, how, seed):
    """The delay and onset error of each alert after one change, and ADWIN's delay."""
    old = streams.shuffled_items(n, seed)
    new = changed(old, how, seed % (4 if show is streams.top_5 else n - 1))
    calm = CALM if show in (streams.complete, streams.top_5) else CALM_FOR_SUBSETS
    ballots = streams.phases([(old, calm), (new, PATIENCE)], seed, show)
    alerts, adwin_delay = [], math.inf
    for delay, (change, fired) in enumerate(watch(old, ballots), 1 - calm):
        if delay > 0 and change:
            alerts.append((delay, abs(change.since_events - calm)))
        if delay > 0 and fired:
            adwin_delay = min(adwin_delay, delay)
    return alerts, adwin_delay


def delays(options):
    print(f"One change, watched for {PATIENCE:,} ballots; {options.seeds} seeds")
    for name, (n, show) in streams.SHAPES.items():
        for how in ("swap", "reversal"):
            trials = [trial(n, show, how, seed) for seed in range(options.seeds)]
            delay = median(alerts[0][0] if alerts else math.inf for alerts, _ in trials)
            found = [alerts for alerts, _ in trials if alerts]
            line = f"  {name:12} {how:9} median delay {delay:6.1f}  found {len(found):3}"
            if found:
                onset = median(alerts[0][1] for alerts in found)
                repeats = sum(len(alerts) > 1 for alerts in found)
                line += f"  onset off by {onset:5.1f}  repeated {repeats}"
            adwin = [delay for _, delay in trials]
            line += f"  ADWIN: delay {median(adwin)}, found {sum(map(math.isfinite, adwin))}"
            most = MOST_SWAP_DELAY.get(name, math.inf) if how == "swap" else MOST_REVERSAL_DELAY
            yield line, delay <= most


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ballots", type=int, default=500_000)
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    return exit_status(chain(false_alarms(options), delays(options)))


if __name__ == "__main__":
    sys.exit(main())
