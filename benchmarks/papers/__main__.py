"""Run the papers' experiments. Tables go to stdout as Markdown, and figures to a folder."""

import argparse
from pathlib import Path

from benchmarks.kfc_accuracy import YEAST, read_set
from benchmarks.papers import aggregation, camps, populations, yeast


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    files = ", ".join(f"{name}.csv" for name in YEAST)
    parser.add_argument("--yeast", type=Path, metavar="DIR", help=f"a folder with {files}")
    parser.add_argument("--out", type=Path, metavar="DIR", default=Path("build/papers"))
    arguments = parser.parse_args()
    sets = {}
    for name in YEAST if arguments.yeast else []:
        path = arguments.yeast / f"{name}.csv"
        try:
            sets[name] = read_set(path)
        except (OSError, ValueError) as error:
            parser.error(f"cannot read {path}: {error}")
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {arguments.out}: {error.strerror}")

    aggregation.report(arguments.out)
    if sets:
        yeast.report(sets, arguments.out)
    else:
        print("\nSection 5.2 is skipped: name a folder of yeast files with --yeast.")
    populations.report(arguments.out)
    camps.report(arguments.out)


if __name__ == "__main__":
    main()
