"""From produce to output, and the worker's share of a core, at a live 1,000 events a second."""

import json
import threading
import time
from collections import defaultdict

import numpy as np

from benchmarks.worker.bench import cpu_seconds, start_worker
from benchmarks.worker.loads import complete_ballots, examples
from rankdrift import Consensus, ConsensusRanker, Prediction, Subscriber

RATE = 1000
WARM_UP_SECONDS = 5


def latency(bench):
    for label, program in bench.builds.items():
        share, delays = measure(bench, program)
        for kind, name in {Prediction: "prediction", Consensus: "reordered consensus"}.items():
            median, p99 = np.percentile(delays[kind], [50, 99])
            figure = f"median {median:.0f} ms, p99 {p99:.0f} ms, of {len(delays[kind]):,}"
            bench.report(f"{label}produce to {name}", figure, p99 < 250)
        bench.report(f"{label}worker's share of a core", f"{share:.1%}")


def measure(bench, program):
    """Its share of a core, and the milliseconds until each output, by kind."""
    seconds = WARM_UP_SECONDS + max(int(60 * bench.scale), 5)
    total = RATE * seconds
    ballots = (("rankings", *record) for record in complete_ballots(32, total))
    labelled = (("examples", *record) for record in examples(total))
    # One event in ten is an example, which always has an output.
    events = [next(labelled if n % 10 == 0 else ballots) for n in range(total)]
    with bench.pipeline() as pipeline:
        worker = start_worker(pipeline, program).wait_until_ready()
        pipeline.send("rankings", [("warm-up", {"ranking": ["a", "b"]})])
        pipeline.send("examples", [("warm-up", {"features": [0], "ranking": ["a"]})] * 2)
        pipeline.drain(worker)
        sent, received, done = {}, [], threading.Event()
        listener = threading.Thread(target=listen, args=(pipeline, received, done))
        listener.start()
        try:
            share = produce(pipeline, events, sent, worker)
            pipeline.drain(worker)
        finally:
            done.set()
            listener.join()
        orders = orders_by_ballot(pipeline.read("rankings"))

    delays, published = {Prediction: [], Consensus: []}, {}
    for message, at in received:
        cause = message.offset
        if isinstance(message, Consensus):
            before, published[message.stream] = published.get(message.stream), message.ranking
            # Only a change of order is due at once; the rest waits for a checkpoint.
            if before in (None, message.ranking):
                continue
            for offset, order in reversed(orders[message.stream]):
                if offset <= message.offset:
                    if order == before:
                        break
                    cause = offset
        if (start := sent.get((message.topic, message.partition, cause))) is not None:
            delays[type(message)].append((at - start) * 1000)
    return share, delays


def orders_by_ballot(records):
    """Each stream's offsets, with its order after each: a message may cover many ballots."""
    rankers, orders = defaultdict(ConsensusRanker), defaultdict(list)
    for record in records:
        stream = record.key().decode()
        rankers[stream].learn_one(json.loads(record.value())["ranking"])
        orders[stream].append((record.offset(), rankers[stream].predict_one()))
    return orders


def produce(pipeline, events, sent, worker):
    producer, start, measured_from = pipeline.producer(), time.monotonic(), None
    for n, (topic, key, value) in enumerate(events):
        time.sleep(max(start + n / RATE - time.monotonic(), 0))
        now = time.monotonic()
        if n == WARM_UP_SECONDS * RATE:
            measured_from = now, cpu_seconds(worker)

        def note(error, record, now=now, measured=measured_from is not None):
            if measured and not error:
                sent[record.topic(), record.partition(), record.offset()] = now

        producer.produce(pipeline.name(topic), value, key, on_delivery=note)
        producer.poll(0)
    share = (cpu_seconds(worker) - measured_from[1]) / (time.monotonic() - measured_from[0])
    producer.flush(30)
    return share


def listen(pipeline, received, done):
    connection = pipeline.connection
    with Subscriber(
        Consensus, Prediction, brokers=connection.brokers, prefix=connection.prefix
    ) as subscriber:
        while not done.is_set():
            messages = subscriber.poll(0.1)
            now = time.monotonic()
            received += [(message, now) for message in messages]
