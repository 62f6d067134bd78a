"""What every peer does for an event, and how it reports its speed."""

import os
import sys
import time

RHO = 0.95
BROKERS, TOPIC, COUNT = sys.argv[1], sys.argv[2], int(sys.argv[3])


def learn(scores, ranking):
    for rank, item in enumerate(ranking, 1):
        scores[item] = RHO * scores.get(item, 0.0) + rank
    return scores


class Meter:
    """Prints events per CPU-second, leaving out start-up and the first tenth, and exits."""

    def __init__(self):
        self.seen = 0
        self.start = None

    def add(self, events):
        self.seen += events
        if self.start is None and self.seen >= COUNT // 10:
            self.start = self.seen, time.process_time()
        elif self.seen >= COUNT:
            rate = (self.seen - self.start[0]) / (time.process_time() - self.start[1])
            print(f"RATE {rate}", flush=True)
            os._exit(0)
