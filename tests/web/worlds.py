"""Streams whose truth is known, for the page's tests."""

from itertools import islice

import msgspec
import numpy as np

from rankdrift_producers.scenarios import mixture_ballots
from support.arenas import name, races
from tests.web.messages import HOUR

MARKUP = "</script><img src=x onerror=alert(1)>$data"
LONG = [f"laboratory/chat_model_2024_instruct_{size}_quantised_release" for size in ("7b", "70b")]
CLUB = "Sant Julià/.."
START = 1_704_067_200_000  # 2024-01-01
DAY = 24 * HOUR


def arena():
    """Hourly votes for 250 days. On day 150 the best falls far, the worst leaves, and one joins."""
    rng, strengths = np.random.default_rng(0), np.linspace(3, -3, 6)
    names = [MARKUP, "__proto__", *map(name, range(2, 6))]
    rankings = [[names[n] for n in row] for row in races(strengths, 3600, 2, rng)]
    names[5], strengths[[0, 5]] = "newcomer", (-5, 5)
    rankings += [[names[n] for n in row] for row in races(strengths, 2400, 2, rng)]
    return [{"ranking": ranking, "ts": START + n * HOUR} for n, ranking in enumerate(rankings)]


def poll():
    """Complete ballots, in which a falls from 1st to 6th. That is detected before it gets there."""
    rng, strengths = np.random.default_rng(2), np.linspace(4, -4, 8)
    orders = "abcdefgh", "bcdefagh"
    rankings = [
        [order[n] for n in row] for order in orders for row in races(strengths, 200, 8, rng)
    ]
    return [{"ranking": ranking, "ts": START + n * HOUR} for n, ranking in enumerate(rankings)]


def daily():
    """Ballots dated by day alone. The first is a fluke, and the order changes on days 6 and 10."""
    first, second, third = [*LONG, "c"], [*LONG[::-1], "c"], ["c", *LONG[::-1]]
    days = [[first[::-1]], *[[first] * 4] * 4, [second] * 40, *[[second]] * 3, [third] * 300]
    return [{"ranking": r, "ts": START + n * DAY} for n, day in enumerate(days) for r in day]


def survey():
    rejected = [
        {"ranking": [1, 1], "voter": "private-voter", "ip": "private-address"},
        {"ranking": [1, 2], "ts": "private-time"},
    ]
    return [*msgspec.to_builtins([*islice(mixture_ballots(5), 1500)]), *rejected]


def factions():
    """Three camps that agree on their first ten items."""
    tails = ["klmnop", "ponmlk", "nkpmol"]
    return [{"ranking": [*"abcdefghij", *tail]} for tail in tails * 150]


def shop():
    """It learns a rule, and then 300 late labels say the opposite. 200 queries get no label."""

    def label(n):
        return ["a", "b"] if n % 2 else ["b", "a"]

    lessons = [{"features": [n % 2], "ranking": label(n)} for n in range(100)]
    queries = [{"id": n, "features": [n % 2]} for n in range(500)]
    labels = [{"topic": "examples", "id": n, "ranking": label(n + 1)} for n in range(300)]
    return [*lessons, *queries, *labels]


def league(teams=120, games=3000):
    """More teams than a consensus lists, with ties and an advantage at home. The worst is CLUB."""
    rng, strengths = np.random.default_rng(1), np.linspace(3, -3, teams)
    names, strengths[-1] = [*map(name, range(teams - 1)), CLUB], -5
    ballots = []
    for n in range(games):
        sides = rng.choice(teams, 2, replace=False)
        home, away = (names[side] for side in sides)
        margin = np.subtract(*strengths[sides]) + 0.6 + rng.logistic()
        ranking = [[home, away]] if abs(margin) < 0.3 else [home, away][:: int(np.sign(margin))]
        ballots.append({"ranking": ranking, "home": home, "ts": START + n // 100 * DAY})
    return ballots


def islands():
    """Two pairs that never meet, and an item with one ballot."""
    duels = [["a", "b"], ["a", "b"], ["b", "a"], ["y", "z"], ["y", "z"], ["z", "y"]] * 20
    return [{"ranking": duel, "unranked": "unknown"} for duel in [*duels, ["=visitor()", "b"]]]
