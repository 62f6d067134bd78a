import numpy as np

from rankdrift import ConsensusRanker
from support import leagues
from support.arenas import name, races


def wrongly_hidden(ballots):
    """The listings of an item that was inactive until then, and the inactive at the end."""
    ranker, seen, returns = ConsensusRanker(alerts=False, min_ballots=0), set(), 0
    for ballot in ballots:
        items = {item for entry in ballot["ranking"] for item in np.ravel(entry).tolist()}
        returns += len(items & seen - set(ranker.predict_one()))
        seen |= items
        ranker.learn_one(**ballot)
    return returns, ranker.summary().inactive


def inactivity(options):
    """Items that leave the ranking, and those that should not have"""
    ballots = leagues.formula_1(options.data / leagues.FORMULA_1)
    ranker, dropped, absent = ConsensusRanker(min_ballots=0), 0, None
    for number, ballot in enumerate(ballots):
        ranker.learn_one(**ballot)
        ranked, last = set(ranker.predict_one()), ballots[number - 1]
        if ballot["ts"] - last["ts"] > 60 * 86_400_000:
            dropped += len(set(last["ranking"]) - ranked)
        absent = 0 if "nico-rosberg" in ballot["ranking"] else absent
        if absent is not None and "nico-rosberg" in ranked:
            absent += 1
    raced = {driver for ballot in ballots[-24:] for driver in ballot["ranking"]}
    gone = len(set(ranker.predict_one()) - raced)
    yield (
        f"F1: {gone} of the final ranking did not finish a race in 2025",
        set(ranker.predict_one(10)) <= raced,
    )
    yield (
        f"F1: {dropped} dropped over a winter; Rosberg left {absent} races after his last",
        not dropped,
    )

    rng = np.random.default_rng(0)
    arena = races(np.zeros(100), 20_000, 2, rng).tolist()
    for what, ballots in {
        "LLMFAO shuffled": leagues.llmfao(options.data / leagues.LLMFAO),
        "LLMFAO in the file's order": leagues.llmfao(options.data / leagues.LLMFAO, None),
        "20,000 even duels of 100": [{"ranking": [*map(name, row)]} for row in arena],
    }.items():
        returns, inactive = wrongly_hidden(ballots)
        line = f"{what}: hidden and back {returns} times; {inactive} inactive at the end"
        yield line, returns <= 8
