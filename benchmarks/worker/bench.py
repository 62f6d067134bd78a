"""What the parts of the worker benchmark share: topics, processes, and checked results."""

import signal
import time
from contextlib import contextmanager

import psutil

from benchmarks.report import show
from support.pipeline import Pipeline, produce
from support.processes import Process

PARTITIONS = 4


class Bench:
    def __init__(self, brokers, folder, options):
        self.brokers, self.folder = brokers, folder
        self.scale, self.shapes, self.baseline = options.scale, options.shape, options.baseline
        self.builds = {"": "rankdrift"}
        """The programs to measure, by the label that their figures begin with."""
        if self.baseline:
            self.builds["  the baseline: "] = self.baseline
        self.regressed = False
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

    def report(self, what, figure, within_bound=True):
        self.regressed |= not show(f"{what:<58} {figure}", bool(within_bound))


def start_worker(pipeline, program="rankdrift"):
    """Every setting is at its default, except that metrics are served on a free port."""
    return pipeline.start("worker", program=(program,), session_seconds=15)


def cpu_seconds(process):
    times = psutil.Process(process.popen.pid).cpu_times()
    return times.user + times.system


def megabytes(process):
    return psutil.Process(process.popen.pid).memory_info().rss / 1e6


def fill(pipeline, records, topic="rankings", batched=True):
    """A live producer, with an event now and then, sends each in a batch of its own."""
    config = {"queue.buffering.max.messages": 0, "delivery.report.only.error": True}
    if not batched:
        config |= {"batch.num.messages": 1, "enable.idempotence": False, "acks": 1}
    producer, name = pipeline.producer(**config), pipeline.name(topic)
    for key, value in records:
        produce(producer, name, value, key)
    assert producer.flush(900) == 0


def watch_drain(pipeline, worker, seconds=1800):
    """The worker's CPU seconds once it has committed every event."""
    deadline = time.monotonic() + seconds
    # One small request a look: a busy observer would slow the worker that it measures.
    partitions = pipeline.input_partitions()
    total = sum(pipeline.ends(partitions))
    while pipeline.committed(partitions) != total:
        assert worker.running, worker.log
        assert time.monotonic() < deadline, "the backlog was not drained"
        time.sleep(0.03)
    return cpu_seconds(worker)
