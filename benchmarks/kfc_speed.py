"""Self-tuned KFC, learning included, beside the one-at-a-time predictions of scikit-lr's kNN.

python -m benchmarks.kfc_speed [--python PYTHON3.13]

scikit-lr needs Python 3.13, so it runs in an environment of its own under .cache/.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from rankdrift.engine.partition import Partition
from rankdrift.messages.outputs import encode_output
from rankdrift.messages.records import Record
from rankdrift.models.kfc import KFCLearner, Labelled, Options
from rankdrift.settings.load import Settings

LEAST_RATIO = 4.5
FEATURES, WINDOW, ROUNDS = 24, 1400, 21
OURS_A_ROUND, THEIRS_A_ROUND = 1024, 128
PEER_ENVIRONMENT = Path(__file__).parents[1] / ".cache" / "scikit-lr"

# Fits once, with its defaults, and then only predicts: a round for each line that it reads.
PEER = """
import json, sys, time
import numpy as np
from sklr.neighbors import KNeighborsLabelRanker

features, ranks = map(np.array, json.loads(input()))
model = KNeighborsLabelRanker().fit(features, ranks)
for line in sys.stdin:
    queries = np.array(json.loads(line))[:, None]
    start = time.process_time()
    for query in queries:
        model.predict(query)
    print((time.process_time() - start) / len(queries), flush=True)
"""


def peer_python(interpreter):
    python, ready = PEER_ENVIRONMENT / "bin" / "python", PEER_ENVIRONMENT / "ready"
    if not ready.exists():
        if shutil.which(interpreter) is None:
            sys.exit(f"{interpreter} was not found: name a Python 3.13 with --python")
        try:
            subprocess.run([interpreter, "-m", "venv", "--clear", PEER_ENVIRONMENT], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "scikit-lr==0.3.0"], check=True)
        except subprocess.CalledProcessError:
            sys.exit("could not install scikit-lr: name a Python 3.13 with --python")
        ready.touch()
    return python


def seconds_each(work, items):
    start = time.process_time()
    work(items)
    return (time.process_time() - start) / len(items)


def measure(python, labels):
    """Seconds an example, by round: the peer, the model, and the engine from JSON to JSON."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(WINDOW + ROUNDS * OURS_A_ROUND, FEATURES)).round(4)
    merits = features @ rng.normal(size=(FEATURES, labels))
    orderings = (merits + rng.normal(scale=3, size=merits.shape)).argsort(axis=1)
    examples = list(zip(features.tolist(), orderings.astype(str).tolist(), strict=True))
    records = [
        Record(offset, None, b"stream", json.dumps({"features": x, "ranking": y}).encode())
        for offset, (x, y) in enumerate(examples)
    ]
    model, partition = KFCLearner(Options()), Partition("examples", 0, Settings())

    def through_model(batch):
        for x, ordering in batch:
            model.learn_many([Labelled(x, ordering)])

    def through_engine(batch):
        return [encode_output(output) for output in partition.apply(batch)]

    through_model(examples[:WINDOW])
    through_engine(records[:WINDOW])
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    times = []
    with subprocess.Popen([python, "-c", PEER], env=one_thread, **pipes) as peer:
        ranks = orderings[:WINDOW].argsort(axis=1) + 1
        print(json.dumps([features[:WINDOW].tolist(), ranks.tolist()]), file=peer.stdin)
        for start in range(WINDOW, len(examples), OURS_A_ROUND):
            queries = features[start : start + THEIRS_A_ROUND].tolist()
            print(json.dumps(queries), file=peer.stdin, flush=True)
            theirs, turn = float(peer.stdout.readline()), slice(start, start + OURS_A_ROUND)
            ours = seconds_each(through_model, examples[turn])
            times.append([theirs, ours, seconds_each(through_engine, records[turn])])
    assert partition.streams["stream"].model.snapshot() == model.snapshot()
    return np.array(times), len(model.snapshot())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default="python3.13", help="a Python 3.13 for scikit-lr")
    python = peer_python(parser.parse_args().python)
    print("| Labels | scikit-lr | KFC | Ratio | KFC in the engine | Ratio | Snapshot |")
    print("|---" * 7 + "|")
    slowest = np.inf
    for labels in 4, 7, 11:
        times, size = measure(python, labels)
        theirs, model, engine = np.median(times, axis=0) * 1e6
        ratios = np.median(times[:, :1] / times[:, 1:], axis=0)
        slowest = min(slowest, *ratios)
        print(
            f"| {labels} | {theirs:.0f} µs | {model:.0f} µs | {ratios[0]:.1f}× "
            f"| {engine:.0f} µs | {ratios[1]:.1f}× | {size / 1000:.0f} kB |"
        )
    if slowest < LEAST_RATIO:
        sys.exit(f"regressed: KFC is less than {LEAST_RATIO}× as fast")


if __name__ == "__main__":
    main()
