"""Events per CPU-second while draining a backlog: beside other consumers, and across shapes."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.worker import loads
from benchmarks.worker.bench import PARTITIONS, cpu_seconds, fill, start_worker, watch_drain
from support.processes import BIN, ROOT

PEERS = Path(__file__).with_name("peers")
ROUNDS = 3  # taken in turns, as a shared machine changes speed by the minute
QUIX = "quixstreams==3.28.1"


class Shape(NamedTuple):
    """`least` bounds the worker's rate over that of `loop`, a hand-written consumer."""

    load: partial
    events: int
    least: float | None = None
    loop: str = "plain_loop.py"
    topic: str = "rankings"
    batched: bool = True


_complete = partial(loads.complete_ballots, loads.STREAMS)
_pairs = partial(loads.partial_ballots, 50, 2)
_top_lists = partial(loads.partial_ballots, unranked="below")
SHAPES = {
    "complete": Shape(_complete, 3_000_000, 0.46),
    "id-and-ts": Shape(partial(_complete, dress=loads.with_id_and_time), 2_000_000, 0.42),
    "tie": Shape(partial(_complete, dress=loads.with_a_tie), 3_000_000),
    "pairs": Shape(_pairs, 3_000_000, 0.32, "elo_loop.py"),
    "signed-pairs": Shape(partial(_complete, dress=loads.signed_duel), 2_000_000),
    "complete-unbatched": Shape(_complete, 1_000_000, 0.4, batched=False),
    "pairs-unbatched": Shape(_pairs, 1_000_000, 0.21, "elo_loop.py", batched=False),
    "10000-streams": Shape(partial(loads.complete_ballots, 10_000), 1_500_000, 0.14),
    "top-10-of-50": Shape(partial(_top_lists, 50, 10), 1_500_000, 0.22),
    "top-10-of-5000": Shape(partial(_top_lists, 5000, 10), 1_000_000, 0.2),
    "10-of-50": Shape(partial(loads.partial_ballots, 50, 10), 1_000_000, 0.13),
    "10-of-5000": Shape(partial(loads.partial_ballots, 5000, 10), 750_000, 0.065),
    "examples": Shape(partial(loads.examples), 250_000, topic="examples"),
}
# The most that the first shape may cost, as a multiple of the second.
MOST_COST = {
    ("tie", "complete"): 1.5,
    ("examples", "complete"): 15,
    ("10000-streams", "complete"): 4,
    ("10-of-5000", "10-of-50"): 3.5,
}
LEAST_OVER_BASELINE = 0.8


def worker_rate(pipeline, program="rankdrift"):
    """From its first few events to its last checkpoint: start-up is left out, as for the peers."""
    pipeline.forget_state()
    worker = start_worker(pipeline, program)
    total = pipeline.uncommitted()

    def learned_once_warm():
        # Not the committed offsets: with large state they are far behind what has been learned.
        learned = worker.metric("rankdrift_events_total")
        return learned > total / 50 and learned

    left = total - worker.wait_for(learned_once_warm, "its first events")
    before = cpu_seconds(worker)
    assert left > total * 0.75, "too few events: many were read before the first look"
    after = watch_drain(pipeline, worker)
    assert worker.metric("rankdrift_events_total") == total, "some events were not learned"
    worker.stop()
    return left / (after - before)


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


def frameworks(bench):
    total = int(SHAPES["complete"].events * bench.scale)
    entrants = {
        "Quix Streams": (3.6, "quix_app.py", total // 20, quix_python()),
        "Faust agent that writes state for each event": (58, "faust_agent.py", total // 300),
    }
    ours, theirs = [], {name: [] for name in entrants}
    for _ in range(ROUNDS):
        with bench.pipeline() as pipeline:
            fill(pipeline, _complete(total))
            ours.append(worker_rate(pipeline))
            for name, (_, *how) in entrants.items():
                theirs[name].append(peer_rate(bench, pipeline, *how))
    for name, (least, *_) in entrants.items():
        ratio, spread = compare(ours, theirs[name])
        figure = f"{np.median(theirs[name]):,.0f} events/CPU-s; rankdrift is {spread}"
        bench.report(name, figure, ratio >= least)


def shapes(bench):
    rates = {name: measure(bench, name) for name in bench.shapes or SHAPES}
    for (name, peer), most in MOST_COST.items():
        if {name, peer} <= rates.keys():
            ratio, spread = compare(rates[peer], rates[name])
            bench.report(f"cost of {name} over {peer}", spread, ratio <= most)


def measure(bench, name):
    shape, ours, loop, baseline = SHAPES[name], [], [], []
    total = int(shape.events * bench.scale)
    with bench.pipeline() as pipeline:
        fill(pipeline, shape.load(total), shape.topic, batched=shape.batched)
        for _ in range(ROUNDS):
            ours.append(worker_rate(pipeline))
            if shape.least:
                loop.append(peer_rate(bench, pipeline, shape.loop, total))
            if bench.baseline:
                baseline.append(worker_rate(pipeline, bench.baseline))
    bench.report(name, f"{np.median(ours):,.0f} events/CPU-s")
    if loop:
        ratio, spread = compare(ours, loop)
        figure = f"{np.median(loop):,.0f}; rankdrift is {spread}"
        bench.report(f"  {shape.loop}", figure, ratio >= shape.least)
    if baseline:
        ratio, spread = compare(ours, baseline)
        figure = f"{np.median(baseline):,.0f}; this build is {spread}"
        bench.report("  the baseline", figure, ratio >= LEAST_OVER_BASELINE)
    return ours


def compare(first, second):
    """The median of the rounds' ratios, and a text that gives it with their range."""
    ratios = np.divide(first, second)
    return np.median(ratios), f"{np.median(ratios):.2f}× ({ratios.min():.2f} to {ratios.max():.2f})"
