"""Alerts on Plackett-Luce duels and races, whose strengths have a deviation of one logit."""

import numpy as np

from rankdrift import ConsensusRanker
from support.arenas import learn_all, name, races

RUNS = 30
CALM_LISTINGS = 800
# Items, ballot length, whether ballots are top-k lists, and the most delay for a shift of one logit
SHAPES = {
    "duels of 25": (25, 2, False, 2000),
    "duels of 100": (100, 2, False, 11_000),
    "races of 5 of 25": (25, 5, False, 560),
    "races of 10 of 25": (25, 10, False, 220),
    "races of 10 of 100": (100, 10, False, 1100),
    "complete, 60 items": (60, 60, False, 75),
    "top 10 of 60": (60, 10, True, 260),
}


def ballots(strengths, count, length, below, rng):
    return races(strengths, count, len(strengths) if below else length, rng)[:, :length]


def delay(items, length, below, shift, seed):
    """Until an alert that names the item first, or for a reversal any alert."""
    rng, ranker = np.random.default_rng([seed, items, length]), ConsensusRanker()
    strengths, calm_ballots = rng.normal(0, 1, items), CALM_LISTINGS * items // length
    learn_all(ranker, ballots(strengths, calm_ballots, length, below, rng), below)
    changed = strengths + shift * (-1) ** seed * (np.arange(items) == 0) if shift else -strengths
    alerts = learn_all(ranker, ballots(changed, calm_ballots, length, below, rng), below)
    named = (at for at, change in alerts.items() if not shift or change.items[0].item == name(0))
    return next(named, np.inf) + 1, len(alerts)


def delays(options):
    """Median ballots to an alert, and the runs of 30 that had one, within 800 listings an item"""
    for shape, (items, length, below, most) in SHAPES.items():
        line, within_bounds = f"{shape:19}", True
        for what, shift in {"half a logit": 0.5, "one logit": 1, "reversal": None}.items():
            waits, alerts = np.array([delay(items, length, below, shift, s) for s in range(RUNS)]).T
            median, found = np.median(waits), np.isfinite(waits).sum()
            line += f"  {what} {median:6,.0f} ({found}; {alerts.mean():.1f} alerts)"
            if shift == 1:
                within_bounds &= median <= most and found >= 27
            within_bounds &= bool(shift) or median <= 30
        yield line, within_bounds


def false_alerts(options):
    """Alerts per 100,000 calm ballots, over 2,000,000"""
    shapes = {shape: (*layout, 1) for shape, (*layout, _) in SHAPES.items()}
    shapes |= {"duels of 5": (5, 2, False, 1), "duels of 25, wide": (25, 2, False, 3)}
    for shape, (items, length, below, deviation) in shapes.items():
        count = 0
        for seed in range(40):
            rng = np.random.default_rng([seed, items, length, 1])
            rows = ballots(rng.normal(0, deviation, items), 50_000, length, below, rng)
            count += len(learn_all(ConsensusRanker(), rows, below))
        yield f"{shape:19} {count / 20:.2f}", count / 20 < 1
