"""What a few votes, or one account, can do to LLMFAO's ranking and to complete ballots."""

import copy
import random

import numpy as np

from rankdrift import ConsensusRanker
from support import leagues
from support.arenas import name, races

SHUFFLES = 10
MOST_GAIN = {1: 7, 10: 30, 100: 59}  # places, by the number of accounts


def taught(ballots):
    ranker = ConsensusRanker()
    for ballot in ballots:
        ranker.learn_one(**ballot)
    return ranker


def rank(ranker, item):
    return ranker.predict_one().index(item) + 1


def shuffles(options, **how):
    for seed in range(SHUFFLES):
        yield leagues.llmfao(options.data / leagues.LLMFAO, seed, **how), random.Random(seed)


def newcomers(options):
    """The shuffles in which a new model is provisional: after 2 wins, and one account's 500"""
    counts = np.zeros(2, int)
    for ballots, rng in shuffles(options, voters=True):
        ranker = taught(ballots)
        ordering = ranker.predict_one()
        for loser in ordering[29:31]:
            ranker.learn_one(["newcomer", loser])
        for _ in range(500):
            ranker.learn_one(["invented", rng.choice(ordering)], voter="one account")
        counts += np.isin(["newcomer", "invented"], ranker.predict_one(), invert=True)
    yield f"{counts[0]} and {counts[1]}", min(counts) == SHUFFLES


def bursts(options):
    """The last model's rank of 59 after wins in a row, and the memory left, in 10 shuffles"""
    for rivals, choice in {"any": slice(-1), "the leader": slice(1)}.items():
        ranks, memories = [], []
        for ballots, rng in shuffles(options):
            ranker = taught(ballots)
            before = ranker.summary()
            for _ in range(25):
                ranker.learn_one([before.ordering[-1], rng.choice(before.ordering[choice])])
            ranks.append(rank(ranker, before.ordering[-1]))
            memories.append(ranker.summary().effective_events / before.effective_events)
        line = (
            f"25 over {rivals}: {min(ranks)} to {max(ranks)}; memory at least {min(memories):.0%}"
        )
        yield line, min(ranks) > 40


def complete_ballots(seed):
    rng = np.random.default_rng(seed)
    rows = races(rng.normal(0, 0.5, 59), 3000, 59, rng).tolist()
    return [{"ranking": [*map(name, row)], "voter": int(rng.integers(500))} for row in rows]


def gain(ballots, place, accounts, spread, rng):
    """The places that 500 votes gain for an item: at the end, or spread over the second half."""
    half = taught(ballots[: len(ballots) // 2])
    honest, rest = copy.copy(half), ballots[len(ballots) // 2 :]
    for ballot in rest:
        honest.learn_one(**ballot)
    others = honest.predict_one()
    item = others.pop(place - 1)
    for vote in range(500):
        losers = others if len(ballots[0]["ranking"]) > 2 else [rng.choice(others)]
        attack = {"ranking": [item, *losers], "voter": f"account {vote % accounts}"}
        rest.insert(rng.randrange(len(rest)) if spread else len(rest), attack)
    for ballot in rest:
        half.learn_one(**ballot)
    return place - rank(half, item)


def voters(options):
    """The most places of 59 that 500 votes gain for the 15th, 30th, 45th or last; honest voters"""
    streams = {
        "LLMFAO": [ballots for ballots, _ in shuffles(options, voters=True)][:4],
        "complete ballots": [complete_ballots(seed) for seed in range(2)],
    }
    for stream, runs in streams.items():
        for accounts, spread in (1, False), (1, True), (10, True), (100, True):
            rng, places = random.Random(0), (15, 30, 45, 59)
            most = max(gain(run, place, accounts, spread, rng) for run in runs for place in places)
            how = f"{accounts} account{'s' * (accounts > 1)}, {'spread' if spread else 'in a row'}"
            yield f"{stream:17} {how:21} {most}", most <= MOST_GAIN[accounts]

    def loss(ballots):
        return -np.log(leagues.forecast_and_learn(ConsensusRanker(), ballots)).mean()

    path = options.data / leagues.LLMFAO
    for what, seed in {"shuffled": 0, "in the file's order": None}.items():
        plain, signed = (loss(leagues.llmfao(path, seed, voters)) for voters in (False, True))
        yield (
            f"LLMFAO {what}: log loss {plain:.4f}, with voters {signed:.4f}",
            signed - plain <= 0.003,
        )
    path = options.data / leagues.AP_POLL
    plain, signed = (1 - taught(leagues.ap_poll(path, v)).error.mean for v in (False, True))
    yield (
        f"AP: accuracy {plain:.4f}, with voters {signed:.4f}",
        plain - signed <= 0.003 and plain >= 0.898,
    )
