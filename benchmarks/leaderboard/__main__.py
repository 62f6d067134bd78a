import argparse
import sys
from pathlib import Path

from benchmarks.leaderboard import __doc__ as description
from benchmarks.leaderboard.abuse import bursts, newcomers, voters
from benchmarks.leaderboard.drift import delays, false_alerts
from benchmarks.leaderboard.forecasts import forecasts
from benchmarks.leaderboard.inactivity import inactivity
from benchmarks.leaderboard.long_ballots import long_ballots
from benchmarks.leaderboard.schedules import costs, moving, still
from benchmarks.leaderboard.truth import coverage
from benchmarks.report import exit_status

PARTS = forecasts, still, moving, coverage, inactivity, newcomers, bursts, voters, delays
PARTS = {part.__name__: part for part in (*PARTS, false_alerts, costs, long_ballots)}

parser = argparse.ArgumentParser(description=description)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
parser.add_argument("--no-peers", dest="peers", action="store_false")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")


def results():
    for part in options.parts or PARTS:
        print(PARTS[part].__doc__)
        for line, within_bound in PARTS[part](options):
            yield f"  {line}", within_bound


sys.exit(exit_status(results()))
