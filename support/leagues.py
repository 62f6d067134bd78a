"""The public streams as the arguments of `learn_one`, from the folder that holds them."""

import csv
import random
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter

import numpy as np


def _rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _time(date):
    return int(datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()) * 1000


def _duel(first, second, first_won, tied):
    return [[first, second]] if tied else [first, second] if first_won else [second, first]


def matches(path):
    return [
        {
            "ranking": _duel(row["a"], row["b"], row["winner"] == "a", row["winner"] == "tie"),
            "ts": _time(row["date"]),
            "home": None if row["neutral"] == "1" else row["a"],
        }
        for row in _rows(path)
    ]


def llmfao(path, seed=0, voters=False):
    """Shuffled, unless the seed is None: the file is sorted by question."""
    ballots = [
        {
            "ranking": _duel(
                row["left"], row["right"], row["winner"] == "left", row["winner"] == "tie"
            ),
            "home": row["left"],
            "voter": row["worker"] if voters else None,
        }
        for row in _rows(path)
    ]
    if seed is not None:
        random.Random(seed).shuffle(ballots)
    return ballots


def formula_1(path):
    """The classified finishers of each race."""
    ballots = []
    for date, rows in groupby(_rows(path), itemgetter("date")):
        finishers = [row["driver"] for row in rows if row["position"].isdigit()]
        ballots.append({"ranking": list(dict.fromkeys(finishers)), "ts": _time(date)})
    return ballots


def ap_poll(path, voters=False):
    ballots = []
    for row in _rows(path):
        teams = [row[str(place)] for place in range(1, 26) if row[str(place)]]
        if 0 < len(teams) == len(set(teams)):
            voter = row["pollster"] if voters else None
            ballots.append({"ranking": teams, "unranked": "below", "voter": voter})
    return ballots


FOOTBALL, NFL = "duels/football.csv", "duels/nfl.csv"
LLMFAO = "streams/llmfao_crowd_pairs_no_time.csv"
FORMULA_1 = "streams/f1_race_results_2000_2025.csv"
AP_POLL = "streams/ap_basketball_ballots_2014_2020.csv"


def untied_pairs(ranking):
    groups = [entry if isinstance(entry, list) else [entry] for entry in ranking]
    for place, group in enumerate(groups):
        for lower in groups[place + 1 :]:
            yield from ((winner, loser) for winner in group for loser in lower)


def forecast_and_learn(ranker, ballots):
    """The probability that each untied pair's winner was given, before its ballot was learned."""
    chances = []
    for ballot in ballots:
        when = {"home": ballot.get("home"), "ts": ballot.get("ts")}
        chances += [
            ranker.win_probability(*pair, **when) for pair in untied_pairs(ballot["ranking"])
        ]
        ranker.learn_one(**ballot)
    return chances


def pair_weights(ballots):
    """For a mean over untied pairs in which each ballot that has any counts the same."""
    counts = np.array([len([*untied_pairs(ballot["ranking"])]) for ballot in ballots])
    return np.repeat(1 / counts.clip(min=1), counts) / np.count_nonzero(counts)
