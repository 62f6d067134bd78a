"""Shares the worker's time among the partitions that have work, one round at a time."""

import time
from operator import attrgetter

from rankdrift.kafka.worker.owned import OwnedPartition

ROUND_SECONDS = 0.8
TURN_SECONDS = 0.2
# A slice costs about 60 µs for each stream in it. With turns of this much for each stream, a
# backlog spends a quarter of its time on that.
_SECONDS_FOR_EACH_STREAM = 240e-6


def plan_round(waiting: list[OwnedPartition]) -> list[tuple[OwnedPartition, float]]:
    """The partitions that get a turn, and for how many seconds.

    One that is not `behind` gets a turn in every round. The others take full turns in rotation, as
    short ones would be wasteful and their new records must wait in any case.
    """
    turns, left = list[tuple[OwnedPartition, float]](), ROUND_SECONDS
    for owned in sorted(waiting, key=attrgetter("behind", "turn_at")):
        if not owned.behind:
            seconds = min(TURN_SECONDS, ROUND_SECONDS / len(waiting))
        else:
            wanted = len(owned.engine.streams) * _SECONDS_FOR_EACH_STREAM
            seconds = min(max(wanted, TURN_SECONDS), max(left, ROUND_SECONDS / 2))
            if left < seconds / 2 and turns[-1][0].behind:
                break
        turns.append((owned, seconds))
        left, owned.turn_at = left - seconds, time.monotonic()
    return turns
