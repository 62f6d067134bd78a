"""`rankdrift ingest` on a backlog of an arena's JSON events."""

import time

import msgspec
import numpy as np
from confluent_kafka.admin import NewTopic

from benchmarks.worker.bench import cpu_seconds, fill, megabytes
from benchmarks.worker.throughput import ROUNDS
from support.arenas import battles

EVENTS, PARTITIONS = 1_500_000, 6
STREAMS = {"one stream": ["arena"], "two streams": ["arena", "arena-{language}"]}
TABLE = """
[sources.{name}]
topic = "{topic}"
pair = ["model_a", "model_b"]
winner = "winner"
time = "tstamp"
id = "battle_id"
voter = "judge"
streams = {streams}
"""


def ingest(bench):
    total = int(EVENTS * bench.scale)
    with bench.pipeline() as pipeline:
        topic = pipeline.name("votes")
        pipeline.admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result()
        fill(pipeline, ((None, msgspec.json.encode(event)) for event in battles(total)), "votes")
        for what, streams in STREAMS.items():
            rounds = []
            for turn in range(ROUNDS):
                config, name = bench.folder / "ingest.toml", f"s{len(streams)}-{turn}"
                config.write_text(TABLE.format(name=name, topic=topic, streams=streams))
                rounds.append(copy(pipeline.start("ingest", "--config", config), total))
            rate, pace, memory = np.median(rounds, axis=0)
            figure = f"{rate:,.0f} events/CPU-s, {pace:,.0f} a second, in {memory:.0f} MB"
            bench.report(f"ingest into {what}", figure)


def copy(process, total):
    """From its first commit to its last."""

    def done():
        return process.metric("rankdrift_ingest_events_total")

    first = process.wait_for(done, "a commit")
    cpu, started, memory = cpu_seconds(process), time.monotonic(), 0
    while done() < total:
        memory = max(memory, megabytes(process))
        time.sleep(0.25)
    spent = cpu_seconds(process) - cpu, time.monotonic() - started
    assert process.stop() == 0
    return *((total - first) / seconds for seconds in spent), memory
