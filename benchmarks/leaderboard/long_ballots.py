import time

import numpy as np

from rankdrift import ConsensusRanker
from support.arenas import learn_all, races

# The most that a ballot of each length may cost, in duels. It is twice today's cost, since
# these are single runs and not taken in turns.
MOST_COST = {2: 1, 10: 12, 100: 340, 1000: 4200}


def long_ballots(options):
    """CPU time to learn one subset of 2,000 items, and its ratio to a duel's"""
    rng, costs = np.random.default_rng(0), {}
    strengths = rng.normal(0, 1, 2000)
    for length, most in MOST_COST.items():
        ranker, rows = ConsensusRanker(), races(strengths, 100_000 // length, length, rng)
        learn_all(ranker, rows)
        start = time.process_time()
        learn_all(ranker, rows[::-1])
        costs[length] = (time.process_time() - start) / len(rows)
        line = f"{length:,} items: {costs[length] * 1e6:,.1f} µs, {costs[length] / costs[2]:,.0f}×"
        yield line, costs[length] <= most * costs[2]
