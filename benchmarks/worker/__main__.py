import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.worker import __doc__ as description
from benchmarks.worker.bench import Bench
from benchmarks.worker.endurance import backlog, endurance, recovery, second_worker
from benchmarks.worker.ingest import ingest
from benchmarks.worker.journal import journal
from benchmarks.worker.large_state import large_state
from benchmarks.worker.latency import latency
from benchmarks.worker.serve import serve
from benchmarks.worker.standings import standings
from benchmarks.worker.throughput import SHAPES, frameworks, shapes
from deploy.kafka.local_kafka import Cluster

PARTS = {
    part.__name__: part
    for part in (
        shapes,
        frameworks,
        latency,
        backlog,
        endurance,
        recovery,
        large_state,
        journal,
        second_worker,
        ingest,
        serve,
        standings,
    )
}

parser = argparse.ArgumentParser(description=description)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of events")
parser.add_argument("--shape", action="append", choices=SHAPES, help="default: all")
parser.add_argument(
    "--baseline",
    metavar="PROGRAM",
    help="another build's `rankdrift`, for `shapes`, `latency` and `recovery`",
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

with (
    tempfile.TemporaryDirectory(prefix="rankdrift-bench-") as folder,
    Cluster(Path(folder, "kafka")) as cluster,
):
    bench = Bench(cluster.address, Path(folder), arguments)
    for name in arguments.parts or PARTS:
        PARTS[name](bench)
sys.exit(bench.regressed)
