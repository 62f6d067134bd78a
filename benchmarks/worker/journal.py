"""A journal of a million duels: its size, what checkpoints write, and what corrections cost."""

import json
import signal
import time
import tracemalloc

import numpy as np

from benchmarks.worker.bench import PARTITIONS, cpu_seconds, fill, start_worker
from rankdrift import Consensus, Subscriber
from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings

DUELS, VOTERS = 1_000_000, 50_000
STREAM = b"arena"


def duels(count, items=100, first=0):
    """Each has an id, a time and a voter."""
    rng = np.random.default_rng(first)
    left = rng.integers(items, size=count)
    right = (left + rng.integers(1, items, size=count)) % items
    left_wins = 4 * (left - right) / items > rng.logistic(size=count)
    pairs = np.where(left_wins, [left, right], [right, left]).T.tolist()
    voters = rng.integers(VOTERS, size=count).tolist()
    for n, (pair, voter) in enumerate(zip(pairs, voters, strict=True), first):
        ballot = {"ranking": [f"model-{item}" for item in pair], "id": f"vote-{n}"}
        yield STREAM, json.dumps(ballot | {"ts": 1_750_000_000_000 + 100 * n, "voter": f"u{voter}"})


def journal(bench):
    count = int(DUELS * min(bench.scale, 1))
    for items in 100, 1000:
        size = bytes_for_each_duel(count, items)
        bench.report(f"memory for each duel among {items:,} items", f"{size:.1f} bytes", size <= 64)
    with bench.pipeline() as pipeline:
        worker = start_worker(pipeline).wait_until_ready()
        fill(pipeline, duels(10_000))
        early = written_for_a_thousand(pipeline, worker, 10_000)
        fill(pipeline, duels(count - 12_000, first=11_000))
        late = written_for_a_thousand(pipeline, worker, count - 1000)
        figure = f"{late / 1e3:,.0f} kB, and {early / 1e3:,.0f} kB at 10,000"
        bench.report(f"written for 1,000 more duels at {count:,}", figure, late < 2 * early)
        connection = pipeline.connection
        with Subscriber(Consensus, brokers=connection.brokers, prefix=connection.prefix) as reader:
            arena = Arena(pipeline, worker, reader, count)
            corrections(bench, arena, count)
            flood(bench, arena, count)


def bytes_for_each_duel(count, items):
    """All that the process holds with the journal, less what it holds without one."""
    records = [
        Record(n, 0, key, value.encode()) for n, (key, value) in enumerate(duels(count, items))
    ]

    def held(**settings):
        tracemalloc.start()
        partition = Partition("rankings", 0, load_settings(**settings))
        for start in range(0, count, 5000):
            partition.apply(records[start : start + 5000])
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    Partition("rankings", 0, load_settings()).apply(records[:5000])  # loads the kernels
    return (held() - held(journal_ballots=0)) / count


def written_for_a_thousand(pipeline, worker, first):
    pipeline.drain(worker, 600)
    before = worker.metric("rankdrift_checkpoint_bytes_total")
    fill(pipeline, duels(1000, first=first))
    pipeline.drain(worker)
    return worker.metric("rankdrift_checkpoint_bytes_total") - before


class Arena:
    """Sends records, and waits for a consensus to count as many ballots as it should."""

    def __init__(self, pipeline, worker, reader, events):
        self.pipeline, self.worker, self.events = pipeline, worker, events
        self._reader, self._producer = reader, pipeline.producer(**{"linger.ms": 0})
        self.first = self.wait("arena", events)

    def send(self, records, **options):
        self.pipeline.send("rankings", records, self._producer, **options)

    def wait(self, stream, events):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for message in self._reader.poll(0.01):
                if (message.stream, message.events) == (stream, events):
                    return message
        raise TimeoutError(f"no consensus of {stream} with {events} ballots")

    def retract(self, numbers):
        """The seconds until the consensus shows it, and the worker's CPU seconds meanwhile."""
        self.pipeline.drain(self.worker)
        started, cpu = time.monotonic(), cpu_seconds(self.worker)
        self.send([(STREAM, {"retract": f"vote-{number}"}) for number in numbers])
        self.events -= len(numbers)
        self.wait("arena", self.events)
        return time.monotonic() - started, cpu_seconds(self.worker) - cpu


def corrections(bench, arena, count):
    reach = arena.first.journal.ballots
    bench.report("ballots that corrections reach", f"{reach:,}", reach == count)
    seconds = max(arena.retract([count - age])[0] for age in (1, 500, 1000))
    bench.report("a correction among the last 1,000 shows after", f"{seconds:.2f} s", seconds < 1)
    seconds, one = arena.retract([0])
    bench.report("a correction of the oldest shows after", f"{seconds:.1f} s", seconds < 30)
    # Newest first is the worst order, as each one reaches back further than the last.
    _, many = arena.retract(np.linspace(count - 2000, 1, 1000).astype(int).tolist())
    bench.report("1,000 corrections cost, beside that one", f"{many / one:.2f}×", many <= 2 * one)


def flood(bench, arena, count):
    """A new ballot follows each correction of an old one, so each needs a whole rewind."""
    elsewhere = (arena.first.partition + 1) % PARTITIONS
    oldest = count // 4 + 1  # The first new ballot makes the full journal drop a quarter.
    for n, ballot in enumerate(duels(2000, first=count)):
        arena.send(
            [
                (STREAM, {"ranking": ["model-0", "model-1"], "replaces": f"vote-{oldest + n}"}),
                ballot,
            ]
        )
    delays = []
    for n in range(20):
        started = time.monotonic()
        arena.send([(f"other-{n}", {"ranking": ["a", "b"]})], partition=elsewhere)
        arena.wait(f"other-{n}", 1)
        delays.append(time.monotonic() - started)
    assert arena.pipeline.uncommitted() > 1000, "the flood was over too soon"
    assert not arena.pipeline.read("rejected"), "the flood's corrections were refused"
    figure = f"{max(delays):.2f} s at most"
    bench.report("under a flood, another partition is answered in", figure, max(delays) < 2)
    started = time.monotonic()
    assert arena.worker.stop(signal.SIGTERM) == 0
    seconds = time.monotonic() - started
    bench.report("and SIGTERM ends the worker in", f"{seconds:.1f} s", seconds < 5)
