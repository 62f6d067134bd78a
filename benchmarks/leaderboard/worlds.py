"""Schedules of duels whose true strengths are known. Each world is a function of a generator."""

from typing import NamedTuple

import numpy as np

from support.arenas import races, results


class Check(NamedTuple):
    """After so many ballots, these items have these strengths."""

    ballots: int
    items: np.ndarray
    strengths: np.ndarray


class World(NamedTuple):
    """A row of `games` is the winning side and then the losing one.

    `lengths` holds the same sides' values of a covariate.
    """

    games: np.ndarray
    checks: list[Check]
    lengths: np.ndarray | None = None


def unchanging(strengths, games, shares=(0.5, 0.75, 1), lengths=None):
    items = np.arange(len(strengths))
    return World(games, [Check(int(s * len(games)), items, strengths) for s in shares], lengths)


def nearby(strengths, count, reach, rng):
    """Pairs that are at most `reach` apart in an order by a rough guess at their strengths."""
    order = np.argsort(strengths + rng.normal(0, 0.5, len(strengths)))
    low = rng.integers(len(order) - 1, size=count)
    high = (low + rng.integers(1, reach + 1, count)).clip(max=len(order) - 1)
    return np.column_stack([order[low], order[high]])


def arena(rng, items=60, count=20_000, spread=0.7, shares=(0.5, 0.75, 1)):
    """Any two of 60 items may meet"""
    strengths = rng.normal(0, spread, items)
    return unchanging(strengths, races(strengths, count, 2, rng), shares)


def few(rng):
    """8 items and 40 votes"""
    return arena(rng, 8, 40, 1.0, [1])


def ladder(rng, items=60, count=20_000, reach=7, shares=(0.5, 0.75, 1)):
    """60 items meet those within 7 rungs"""
    strengths = rng.normal(0, 1.5, items)
    return unchanging(
        strengths, results(strengths, nearby(strengths, count, reach, rng), rng), shares
    )


def club(rng):
    """A ladder of 20, with 600 games within 3 rungs"""
    return ladder(rng, 20, 600, 3)


def long_ladder(rng):
    """5,000 players meet those within 500 rungs, 80 times each"""
    return ladder(rng, 5000, 200_000, 500, [1])


def divisions(rng, count=10_000):
    """Two divisions of 20, with one game in 100 between them"""
    strengths = rng.normal(0, 0.6, 40) + 1.5 * (np.arange(40) >= 20)
    pairs, division = races(np.zeros(20), count, 2, rng), rng.integers(2, size=count)
    pairs += 20 * np.column_stack([division, division ^ (rng.random(count) < 0.01)])
    return unchanging(strengths, results(strengths, pairs, rng))


def matchmade(rng, items=5000):
    """5,000 players, paired by their Elo in each of 80 rounds"""
    strengths, elo, rounds = rng.normal(0, 1.5, items), np.zeros(items), []
    for _ in range(80):
        pairs = np.argsort(elo + rng.normal(0, 0.2, items)).reshape(-1, 2)
        rounds.append(games := results(strengths, rng.permutation(pairs), rng))
        elo[games] += np.outer(0.2 / (1 + np.exp(elo[games] @ [1, -1])), [1, -1])
    return unchanging(strengths, np.concatenate(rounds), [1])


def churn(rng, retired=False):
    """40 in play on a ladder, where a better newcomer replaces the oldest every 500 votes"""
    strengths, games, checks = rng.normal(0, 0.5, 139) + np.arange(139) * 0.03, [], []
    for oldest in range(100):
        pairs = oldest + nearby(strengths[oldest : oldest + 40], 500, 8, rng)
        games.append(results(strengths, pairs, rng))
        if oldest in (49, 74, 99):
            items = np.arange(0 if retired else oldest, oldest + 40)
            checks.append(Check(500 * len(games), items, strengths[items]))
    return World(np.concatenate(games), checks)


def all_time(rng):
    """The same, judged on all that ever played"""
    return churn(rng, retired=True)


def fives(rng):
    """60 players in random teams of five"""
    strengths, players = rng.normal(0, 0.5, 60), rng.random((20_000, 60)).argsort()[:, :10]
    leads = strengths[players[:, :5]].sum(axis=1) - strengths[players[:, 5:]].sum(axis=1)
    upsets = leads < rng.logistic(size=len(leads))
    players[upsets] = players[upsets, ::-1]
    return unchanging(strengths, players)


def wordy(rng):
    """An arena that favours long answers, which its weak models write"""
    strengths, pairs = rng.normal(0, 0.7, 60), races(np.zeros(60), 20_000, 2, rng)
    lengths = (rng.normal(0, 0.7, 60) - strengths)[pairs] + rng.normal(0, 0.5, pairs.shape)
    upsets = (strengths[pairs] + 0.6 * lengths) @ [1, -1] < rng.logistic(size=len(pairs))
    pairs[upsets], lengths[upsets] = pairs[upsets, ::-1], lengths[upsets, ::-1]
    return unchanging(strengths, pairs, lengths=1000 + 300 * lengths)


def walking(rng, strengths, step, steps, checked, draw=None, before=()):
    """Every strength takes a random step, and then come 100 votes."""
    games, checks, items = [*before], [], np.arange(len(strengths))
    for number in range(1, steps + 1):
        strengths = strengths + rng.normal(0, step, len(items))
        pairs = draw(strengths, number) if draw else races(strengths, 100, 2, rng)
        games.append(results(strengths, pairs, rng))
        if number in checked:
            checks.append(Check(sum(map(len, games)), items, strengths))
    return World(np.concatenate(games), checks)


def drift(rng, distance=0.7):
    """50 items walk by 0.7 over 30,000 votes"""
    return walking(rng, rng.normal(0, 0.7, 50), distance / 300**0.5, 300, (150, 225, 300))


def fast_drift(rng):
    """The same, by 3"""
    return drift(rng, 3.0)


def drifting_ladder(rng):
    """The ladder of 60 walks by 0.7, and its rungs are drawn 10 times"""
    schedule = []

    def draw(strengths, number):
        if not schedule:
            schedule.extend(np.split(nearby(strengths, 2000, 7, rng), 20))
        return schedule.pop()

    return walking(rng, rng.normal(0, 1.5, 60), 0.7 / 200**0.5, 200, (100, 160, 200), draw)


def wake(rng):
    """30 items are still for 12,000 votes, and then all walk fast"""
    strengths = rng.normal(0, 0.7, 30)
    calm = [races(strengths, 12_000, 2, rng)]
    return walking(rng, strengths, 0.15, 40, (5, 10, 20, 40), before=calm)


def fall(rng):
    """The best of 30 loses 2 at once, after 12,000 votes"""
    before = rng.normal(0, 0.7, 30)
    after = before - 2 * (before == before.max())
    games = np.concatenate([races(before, 12_000, 2, rng), races(after, 4000, 2, rng)])
    return World(games, [Check(12_000 + n, np.arange(30), after) for n in (500, 1000, 2000, 4000)])
