"""Replay of 200,000 pairwise votes from CSV after start-up, and a first run on a few."""

import argparse
import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.report import exit_status
from support.arenas import battles, name, races
from support.processes import run

VOTES, FEW_VOTES, ROUNDS = 200_000, 56, 7
MOST_OVER_BASELINE = 1.25


def plain(count):
    yield "winner", "loser"
    for row in races(np.linspace(2, -2, 50), count, 2, np.random.default_rng(0)).tolist():
        yield map(name, row)


def sided(count):
    yield "left", "right", "winner"
    for battle in battles(count, items=50):
        side = {"model_a": "left", "model_b": "right"}.get(battle["winner"], "tie")
        yield battle["model_a"], battle["model_b"], side


def dated(count):
    yield "model_a", "model_b", "winner", "timestamp"
    for battle in battles(count, items=50):
        yield (
            battle["model_a"],
            battle["model_b"],
            battle["winner"].split()[0],
            int(battle["tstamp"]),
        )


def write(file, rows):
    with file.open("w", newline="") as text:
        csv.writer(text).writerows(rows)


def seconds(program, file, **options):
    started = time.perf_counter()
    run(program, "replay", file, check=True, **options)
    return time.perf_counter() - started


def first_run(programs, folder):
    write(file := Path(folder, "few.csv"), plain(FEW_VOTES))
    caches = [{"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)} for _ in programs]
    times = [seconds(p, file, env=cache) for p, cache in zip(programs, caches, strict=True)]
    return compared(f"first run, on {FEW_VOTES} votes", np.array([times]))


def compared(label, times):
    """`times` are by round and program."""
    line = f"{label:<36} {np.median(times[:, 0]):.2f} s"
    ratio = np.median(times[:, 0] / times[:, -1])
    if times.shape[1] == 2:
        line += f", {ratio:.2f}× the baseline's {np.median(times[:, 1]):.2f} s"
    return line, ratio <= MOST_OVER_BASELINE


def results(programs):
    with tempfile.TemporaryDirectory() as folder:
        for rows in plain, sided, dated:
            small, large = files = Path(folder, "small.csv"), Path(folder, "large.csv")
            for file, count in zip(files, (200, VOTES), strict=True):
                write(file, rows(count))
            times = np.array(
                [[seconds(p, large) - seconds(p, small) for p in programs] for _ in range(ROUNDS)]
            )
            yield compared(",".join(next(rows(1))), times)
        yield first_run(programs, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", metavar="PROGRAM", help="another build's `rankdrift`")
    return exit_status(results(["rankdrift", *filter(None, [parser.parse_args().baseline])]))


if __name__ == "__main__":
    sys.exit(main())
