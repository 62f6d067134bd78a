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
from support.processes import BIN, ROOT

PEERS = Path(__file__).with_name("peers")
ROUNDS = 3  # taken in turns, as a shared machine changes speed by the minute
QUIX = "quixstreams==3.28.1"


def worker_rate(pipeline):
    """From its first checkpoint to its last, which leaves out start-up as the peers do."""
    worker = start_worker(pipeline)
    total = pipeline.uncommitted()
    marks = watch_drain(pipeline, [worker])
    worker.stop()
    left, cpu, _ = marks[0]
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
    total = int(1_500_000 * bench.scale)
    entrants = {
        "hand-written loop": (0.5, "plain_loop.py", total, sys.executable),
        "Quix Streams": (5, "quix_app.py", total // 10, quix_python()),
        "idiomatic Faust agent": (50, "faust_agent.py", total // 150, sys.executable),
    }
    ours, theirs = [], {name: [] for name in entrants}
    for _ in range(ROUNDS):
        with bench.pipeline() as pipeline:
            fill(pipeline, complete_ballots(32, total))
            ours.append(worker_rate(pipeline))
            for name, (_, *how) in entrants.items():
                theirs[name].append(peer_rate(bench, pipeline, *how))
    bench.report("rankdrift worker, 10 items, 32 streams", f"{np.median(ours):,.0f} events/CPU-s")
    for name, (least, *_) in entrants.items():
        ratio, spread = compare(ours, theirs[name])
        figure = f"{np.median(theirs[name]):,.0f} events/CPU-s; rankdrift is {spread}"
        bench.report(name, figure, f"at least {least}×", ratio >= least)


def shapes(bench):
    total = int(1_500_000 * bench.scale)

    def rate(records, topic="rankings"):
        with bench.pipeline() as pipeline:
            fill(pipeline, records, topic)
            return worker_rate(pipeline)

    def slowdown(what, *loads):
        small, large = np.array([[rate(load) for load in loads] for _ in range(ROUNDS)]).T
        ratio, spread = compare(small, large)
        figure = f"{np.median(small):,.0f} and {np.median(large):,.0f} events/CPU-s; {spread}"
        bench.report(what, figure, "at most 2×", ratio <= 2)

    slowdown("32 and 10,000 streams", *(list(complete_ballots(n, total)) for n in (32, 10_000)))
    for what, unranked in {"top-10 lists": "below", "subsets of 10": "unknown"}.items():
        loads = [list(partial_ballots(n, total // 2, unranked)) for n in (50, 5000)]
        slowdown(f"catalogues of 50 and 5,000, {what}", *loads)
    figure = f"{rate(examples(total // 10), 'examples'):,.0f} events/CPU-s"
    bench.report("examples: 24 features, 7 labels, 8 streams", figure)


def compare(first, second):
    """The median of the rounds' ratios, and it in words with their range."""
    ratios = np.divide(first, second)
    return np.median(ratios), f"{np.median(ratios):.2f}× ({ratios.min():.2f} to {ratios.max():.2f})"


def examples(total):
    rng = np.random.default_rng(0)
    for n in range(total):
        features = rng.normal(size=24).round(3)
        ranking = [f"label-{i}" for i in np.argsort(features[:7] + rng.normal(0, 0.3, 7))]
        example = {"features": features.tolist(), "ranking": ranking}
        yield f"stream-{n % 8}".encode(), msgspec.json.encode(example)
