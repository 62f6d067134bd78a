"""Synthetic duels and races between items of known strength."""

from itertools import combinations

import numpy as np

from rankdrift.models.runs import ENTRY, HEADER, NO_HOME, NO_TIME, Run


def name(item):
    return f"m{item:03}"


def races(strengths, count, length, rng):
    """Plackett-Luce results among items drawn evenly, as rows of item numbers, best first."""
    items = len(strengths)
    if length == 2:
        first = rng.integers(items, size=count)
        shown = np.column_stack([first, (first + rng.integers(1, items, count)) % items])
    else:
        shown = rng.random((count, items)).argsort(axis=1)[:, :length]
    return results(strengths, shown, rng)


def results(strengths, shown, rng):
    places = np.argsort(-strengths[shown] - rng.gumbel(size=shown.shape), axis=1)
    return np.take_along_axis(shown, places, axis=1)


def learn_all(ranker, rows, below=False):
    """As `learn_one` for each row, in one run. Returns the alerts by the index of their ballot."""
    return learn_run(ranker, run_of(rows, below))


def run_of(rows, below=False):
    count, length = rows.shape
    headers, entries = np.zeros(count, HEADER), np.zeros(rows.size, ENTRY)
    headers["start"] = np.arange(count) * length
    headers["stop"] = headers["truth_stop"] = headers["start"] + length
    headers[["ts", "weight", "home", "below"]] = NO_TIME, 1, NO_HOME, below
    items, entries["item"] = np.unique(rows.ravel(), return_inverse=True)
    entries["end"] = np.tile(np.arange(length) + 1, count)
    return Run([*map(name, items.tolist())], headers, entries, length)


def learn_run(ranker, run):
    changes = {}

    def teach(part, indices):
        changes.update({indices[at]: found for at, found in ranker._learner.learn(part).items()})

    ranker._consensus.take(run, teach)
    return changes


def scores_of(ranker, items):
    summary = ranker.summary(None)
    scores = dict(zip(summary.ordering, summary.scores, strict=True))
    return np.array([scores[name(item)] for item in range(items)])


def misordered(scores, strengths):
    """The share of all pairs."""
    a, b = np.array(list(combinations(range(len(scores)), 2))).T
    return np.mean((scores[a] - scores[b]) * (strengths[a] - strengths[b]) <= 0)


def expected_points(strengths):
    """Each item's mean Borda points on a complete Plackett-Luce ballot."""
    return 0.5 + (1 / (1 + np.exp(strengths - strengths[:, None]))).sum(axis=1)


def covered(summary, truth, centred):
    """For each standing, whether its interval holds the true score, and its range the true rank."""
    true = np.array([truth[int(item[1:])] for item in summary.ordering])
    true = true - true.mean() * centred
    ranks = (-true).argsort().argsort() + 1
    return [
        (
            standing.lower <= score <= standing.upper,
            standing.best_rank <= rank <= standing.worst_rank,
        )
        for standing, score, rank in zip(summary.standings, true, ranks, strict=True)
    ]


def battles(count, start=0, items=12, seed=0):
    """An arena's own events, a minute apart. The order of its models reverses after `count` / 2."""
    rng = np.random.default_rng([seed, start])
    strengths = np.linspace(3, -3, items)
    halves = races(strengths, count // 2, 2, rng), races(-strengths, count - count // 2, 2, rng)
    for n, (winner, loser) in enumerate(np.concatenate(halves).tolist(), start):
        sides = [name(winner), name(loser)][:: 1 if n % 2 else -1]
        yield {
            "battle_id": f"b{n}",
            "model_a": sides[0],
            "model_b": sides[1],
            "winner": "tie (bothbad)" if n % 11 == 0 else "model_a" if n % 2 else "model_b",
            "judge": f"user-{n % 997}",
            "language": ("en", "de", "ja")[n % 3],
            "tstamp": 1_700_000_000.25 + 60 * n,
        }
