"""Events per CPU-second while draining a backlog, beside three peers and across shapes."""

import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.worker.bench import (
    PARTITIONS,
    complete_ballots,
    fill,
    partial_ballots,
    start_worker,
    watch_drain,
)
from tests.processes import BIN, ROOT

PEERS = Path(__file__).with_name("peers")
QUIX = "quixstreams==3.28.1"


def worker_rate(pipeline):
    """From its first checkpoint to its last, which leaves out start-up as the peers do."""
    worker = start_worker(pipeline)
    total = pipeline.uncommitted()
    marks = watch_drain(pipeline, [worker])
    worker.stop()
    left, cpu, _ = next(mark for mark in marks if mark[0] < total)
    assert left > total / 3, "too few events: most were read before the first checkpoint"
    return left / (marks[-1][1] - cpu)


def peer_rate(bench, pipeline, script, count, python=sys.executable):
    arguments = [bench.brokers, pipeline.name("rankings"), count, PARTITIONS]
    command = [python, PEERS / script, *map(str, arguments)]
    result = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, timeout=900)
    assert "RATE " in result.stdout, result.stderr
    return float(result.stdout.split("RATE ")[1])


def quix_python():
    """Quix Streams pins another confluent-kafka, so it gets its own environment."""
    python = ROOT / ".cache" / "quix" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([BIN / "uv", "pip", "install", "-q", "--python", python, QUIX], check=True)
    return python


def peers(bench):
    total = int(2_000_000 * bench.scale)
    with bench.pipeline() as pipeline:
        fill(pipeline, complete_ballots(32, total))
        ours = worker_rate(pipeline)
        bench.report("rankdrift worker, 10 items, 32 streams", f"{ours:,.0f} events/CPU-s")
        for name, script, count, least, python in [
            ("hand-written loop", "plain_loop.py", total, 0.5, sys.executable),
            ("Quix Streams", "quix_app.py", total // 10, 5, quix_python()),
            ("idiomatic Faust agent", "faust_agent.py", total // 100, 50, sys.executable),
        ]:
            theirs = peer_rate(bench, pipeline, script, count, python)
            figure = f"{theirs:,.0f} events/CPU-s; rankdrift is {ours / theirs:.2f}×"
            bench.report(name, figure, f"at least {least}×", ours / theirs >= least)


def shapes(bench):
    total = int(2_000_000 * bench.scale)

    def rate(records, topic="rankings"):
        with bench.pipeline() as pipeline:
            fill(pipeline, records, topic)
            return worker_rate(pipeline)

    def compare(what, small, large):
        figure = f"{small:,.0f} and {large:,.0f} events/CPU-s; {small / large:.2f}× slower"
        bench.report(what, figure, "at most 2×", small / large <= 2)

    compare("32 and 10,000 streams", *(rate(complete_ballots(n, total)) for n in (32, 10_000)))
    for what, unranked in {"top-10 lists": "below", "subsets of 10": "unknown"}.items():
        rates = [rate(partial_ballots(n, total // 2, unranked)) for n in (50, 5000)]
        compare(f"catalogues of 50 and 5,000, {what}", *rates)
    figure = f"{rate(examples(total // 10), 'examples'):,.0f} events/CPU-s"
    bench.report("examples: 24 features, 7 labels, 8 streams", figure)


def examples(total):
    rng = np.random.default_rng(0)
    for n in range(total):
        features = rng.normal(size=24).round(3)
        ranking = [f"label-{i}" for i in np.argsort(features[:7] + rng.normal(0, 0.3, 7))]
        example = {"features": features.tolist(), "ranking": ranking}
        yield f"stream-{n % 8}".encode(), msgspec.json.encode(example)
