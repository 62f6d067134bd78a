"""What the parts of the worker benchmark share: input, processes, and checked results."""

import itertools
import signal
import time
from contextlib import contextmanager

import msgspec
import numpy as np
import psutil

from rankdrift.kafka.clients import Publisher
from rankdrift_producers.scenarios import mallows_ballots
from support.pipeline import Pipeline
from support.processes import Process

PARTITIONS = 4


class Bench:
    def __init__(self, brokers, folder, scale):
        self.brokers, self.folder, self.scale = brokers, folder, scale
        self.missed = []
        self._processes = []

    def spawn(self, program, *arguments, env=None):
        log = self.folder / f"process-{len(self._processes)}.log"
        self._processes.append(Process(log, program, *arguments, env=env))
        return self._processes[-1]

    @contextmanager
    def pipeline(self):
        """Fresh topics. They go at the end, and so do the processes started meanwhile."""
        pipeline = Pipeline(self.brokers, self.spawn).create_topics(PARTITIONS)
        try:
            yield pipeline
        finally:
            for process in self._processes:
                process.stop(signal.SIGKILL)
            names = pipeline.admin.list_topics(timeout=30).topics
            ours = [name for name in names if pipeline.connection.prefix in name]
            for answer in pipeline.admin.delete_topics(ours).values():
                answer.result()
            pipeline.close()

    def report(self, what, figure, target="", met=True):
        verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
        print(f"{what:<58} {figure}{verdict}", flush=True)
        if not met:
            self.missed.append(what)


def start_worker(pipeline):
    """With every default, but for the listener that tells us when it is ready."""
    return pipeline.start("worker", session_seconds=15)


def cpu_seconds(process):
    times = psutil.Process(process.popen.pid).cpu_times()
    return times.user + times.system


def megabytes(process):
    return psutil.Process(process.popen.pid).memory_info().rss / 1e6


def complete_ballots(streams, total):
    """Ten items. Two neighbours swap after every 1,000 of a stream's ballots."""
    scenario = mallows_ballots([f"item-{n}" for n in range(10)], every=1000)
    pool = [
        msgspec.json.encode({"ranking": ballot.ranking})
        for ballot in itertools.islice(scenario, 90_000)  # there and back: it repeats seamlessly
    ]
    keys = [f"stream-{n}".encode() for n in range(streams)]
    for n in range(total):
        turn, stream = divmod(n, streams)
        yield keys[stream], pool[(turn + stream * 2801) % len(pool)]


def partial_ballots(catalogue, total, unranked):
    """Ten items each, drawn evenly from the catalogue, for 32 streams."""
    rng = np.random.default_rng(0)
    for n in range(total):
        shown = rng.choice(catalogue, 10, replace=False)
        ordering = shown[np.argsort(shown / catalogue + rng.normal(0, 0.2, 10))].tolist()
        ballot = {"ranking": [f"item-{item:04}" for item in ordering], "unranked": unranked}
        yield f"stream-{n % 32}".encode(), msgspec.json.encode(ballot)


def fill(pipeline, records, topic="rankings"):
    publisher, name = Publisher(pipeline.connection), pipeline.name(topic)
    for key, value in records:
        publisher.send(name, key, value)
    publisher.flush()


def watch_drain(pipeline, workers, seconds=1800):
    """(events left, CPU seconds, time) after each commit, until none are left."""
    marks, deadline = [], time.monotonic() + seconds
    # One small request a look: a busy observer would slow the worker that it measures.
    partitions = pipeline.input_partitions()
    left = total = sum(pipeline.ends(partitions))
    while left:
        assert all(worker.running for worker in workers), [worker.log for worker in workers]
        assert time.monotonic() < deadline, "the backlog was not drained"
        if (now := total - pipeline.committed(partitions)) != left:
            left = now
            marks.append((left, sum(map(cpu_seconds, workers)), time.monotonic()))
        time.sleep(0.03)
    return marks
