"""Few records that make much state: its memory, its recovery, and what votes on it write."""

import json
import re
import signal
import time
from pathlib import Path

from benchmarks.worker.bench import fill, megabytes, start_worker

BALLOTS, ITEMS = 10, 1000


def large_state(bench):
    streams = [f"s{n}" for n in range(round(50 * bench.scale))]

    def ballot(stream, number, items):
        return stream, json.dumps({"ranking": [number * ITEMS + n for n in items]})

    with bench.pipeline() as pipeline:
        worker = start_worker(pipeline).wait_until_ready()
        fill(pipeline, [ballot(s, n, range(ITEMS)) for s in streams for n in range(BALLOTS)])
        pipeline.drain(worker, 900)
        running, counted = megabytes(worker), worker.metric("rankdrift_state_bytes") / 1e6
        refused = worker.metric("rankdrift_rejected_total")

        before, started = worker.metric("rankdrift_checkpoint_bytes_total"), time.monotonic()
        fill(pipeline, [ballot(stream, 0, [1, 0]) for stream in streams])
        pipeline.drain(worker, 900)
        written = (worker.metric("rankdrift_checkpoint_bytes_total") - before) / 1e6
        rate = written / (time.monotonic() - started)

        worker.stop(signal.SIGKILL)
        successor = start_worker(pipeline).wait_until_ready()
        status = Path(f"/proc/{successor.popen.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
        seconds = successor.metric("rankdrift_recovery_seconds")

    figure = f"{running:,.0f} MB; {counted:,.0f} MB counted, {refused:.0f} ballots refused"
    bench.report(f"memory with {len(streams)} streams of {BALLOTS * ITEMS:,} items", figure)
    figure = f"{peak:,.0f} MB, {peak / running:.2f}×, in {seconds:.1f} s"
    bench.report("the peak of recovery", figure, peak < 1.25 * running)
    figure = f"{written:,.0f} MB at {rate:.1f} MB/s"
    bench.report("a vote on each writes", figure, rate < 4.4)
