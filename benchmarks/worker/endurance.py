"""The worker under strain: ten million events, recovery, a costly backlog, a second worker."""

import itertools
import signal
import time
from statistics import median

from benchmarks.worker.bench import (
    fill,
    megabytes,
    start_worker,
)
from benchmarks.worker.loads import complete_ballots
from rankdrift import Consensus, Subscriber
from rankdrift.kafka.topics import changelog
from support.backlogs import TIED_BALLOTS, send_tied_ballots
from support.processes import wait_until

STREAMS = 10_000
ROUNDS = 20


def endurance(bench):
    per_round = int(10_000_000 * bench.scale) // ROUNDS
    records = complete_ballots(STREAMS, per_round * ROUNDS)
    memory, on_disk = [], []
    with bench.pipeline() as pipeline:
        worker = start_worker(pipeline).wait_until_ready()
        fill(pipeline, complete_ballots(1, 100))
        pipeline.drain(worker)
        empty = megabytes(worker)
        pattern = f"*/data/{pipeline.name(changelog('rankings'))}-*/*.log"
        for _ in range(ROUNDS):
            fill(pipeline, itertools.islice(records, per_round))
            pipeline.drain(worker, 900)
            journals = worker.metric("rankdrift_journal_bytes") / 1e6
            memory.append(megabytes(worker) - journals)
            on_disk.append(size(bench.folder / "kafka", pattern))
        written = worker.metric("rankdrift_checkpoint_bytes_total") / 1e6

    # The peaks of the second and the last quarter: the first holds the streams' creation.
    quarter = ROUNDS // 4
    measured = [("memory beside journals", memory, 1.1), ("changelog on disk", on_disk, 1.5)]
    for what, series, most in measured:
        early, late = max(series[quarter : 2 * quarter]), max(series[-quarter:])
        figure = f"{early:,.0f} MB, then {late:,.0f} MB"
        name = f"{what} over {per_round * ROUNDS:,} events"
        bench.report(name, figure, late < early * most)
    bench.report("journals at the end", f"{journals:,.0f} MB")
    bench.report("written to the changelog in all", f"{written:,.0f} MB")
    bench.report("memory of a worker with one stream", f"{empty:,.0f} MB")
    bench.report(
        "memory per stream of 10 items", f"{(max(memory) - empty) / STREAMS * 1000:.1f} kB"
    )


def recovery(bench):
    """After `kill -9`, each stream has 100 ballots, and the changelog several versions of it."""
    for label, program in bench.builds.items():
        records, times = complete_ballots(STREAMS, 100 * STREAMS), []
        with bench.pipeline() as pipeline:
            worker = pipeline.start(
                "worker", program=(program,), changelog_megabytes_per_second=100
            )
            for _ in range(4):
                fill(pipeline, itertools.islice(records, 25 * STREAMS))
                pipeline.drain(worker, 900)
            for _ in range(3):
                worker.stop(signal.SIGKILL)
                worker = pipeline.start("worker", program=(program,))
                times.append(float(worker.wait_for_log(rf"recovered {STREAMS} .* in (.*) s")[1]))
        figure = f"{median(times):.1f} s ({min(times):.1f} to {max(times):.1f})"
        bench.report(f"{label}recovery of {STREAMS:,} streams, once assigned", figure)


def size(folder, pattern):
    total = 0
    for path in folder.glob(pattern):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue  # The cleaner got there first.
    return total / 1e6


def backlog(bench):
    """How the worker responds while a fetch holds about 80,000 all-tied ballots of 1,000 items."""
    with bench.pipeline() as pipeline:
        send_tied_ballots(pipeline, partition=0, count=4 * TIED_BALLOTS)  # to outlast the probes
        worker, (first, *_) = start_worker(pipeline), pipeline.partitions("rankings")
        worker.wait_for(lambda: pipeline.committed([first]), "a checkpoint in the backlog")
        connection = pipeline.connection
        with Subscriber(Consensus, brokers=connection.brokers, prefix=connection.prefix) as heard:
            waits = []
            for stream in map(str, range(10)):
                start = time.monotonic()
                pipeline.send("rankings", [(stream, {"ranking": ["a", "b"]})], partition=1)
                while stream not in [message.stream for message in heard.poll(0.01)]:
                    assert worker.running
                waits.append(time.monotonic() - start)
        start = time.monotonic()
        assert worker.stop() == 0
        stopping = time.monotonic() - start
        assert pipeline.uncommitted(), "the backlog ended first"
    slowest = max(waits)
    bench.report("slowest answer on another partition", f"{slowest:.2f} s", slowest < 2)
    bench.report("from SIGTERM to exit", f"{stopping:.2f} s", stopping < 2)


def second_worker(bench):
    total, rates = int(3_000_000 * bench.scale), []
    for count in (1, 2):
        with bench.pipeline() as pipeline:
            workers = [start_worker(pipeline) for _ in range(count)]
            wait_until(lambda w=workers: is_shared(w), "the partitions to be shared out")
            fill(pipeline, complete_ballots(32, 1000))
            pipeline.drain(workers[0])
            # One transaction, so that the whole backlog appears at once.
            producer = pipeline.producer(
                **{
                    "transactional.id": pipeline.name("backlog"),
                    "transaction.timeout.ms": 600_000,
                    "queue.buffering.max.messages": 0,
                }
            )
            producer.init_transactions(60)
            producer.begin_transaction()
            for key, value in complete_ballots(32, total):
                producer.produce(pipeline.name("rankings"), value, key)
            producer.commit_transaction(600)
            partitions = pipeline.partitions("rankings")
            wait_until(lambda p=pipeline, ps=partitions: sum(p.ends(ps)) > total, "the markers")
            start = time.monotonic()
            # Not the committed offsets, which wait for the checkpoints' rate of writing.
            wait_until(lambda w=workers: learned(w) >= total + 1000, "the backlog", 900)
            rates.append(total / (time.monotonic() - start))
    figure = f"{rates[0]:,.0f} and {rates[1]:,.0f} events/s; {rates[1] / rates[0]:.2f}×"
    bench.report("one and two workers, by the clock", figure, rates[1] >= 1.1 * rates[0])


def learned(workers):
    return sum(worker.metric("rankdrift_events_total") for worker in workers)


def is_shared(workers):
    shares = {len(worker.samples("rankdrift_streams")) for worker in workers}
    return len(shares) == 1 and 0 not in shares
