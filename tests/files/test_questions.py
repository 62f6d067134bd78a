"""The command that a question gives can be pasted into a shell."""

import json
import shlex

from support.processes import run
from tests.files.test_shapes import PLAYERS, ratings, written


def test_the_pasted_command_gives_the_right_leaderboard(tmp_path):
    names = [f'Rate it, please ($5 = "wow") [{name}\'s]' for name in PLAYERS[:5]]
    rows = ([f"0{n % 9 + 1}/02/2024", *stars] for n, stars in enumerate(ratings(30)))
    (path := tmp_path / "my votes.csv").write_text(written("", [["date", *names], *rows]))
    asked = run("rankdrift", "replay", str(path), "--json")
    assert (asked.returncode, asked.stdout) == (2, "")
    commands = [shlex.split(line) for line in asked.stderr.splitlines() if line.startswith("  ")]
    assert len(commands) == 4  # Either end may be best, and the day or the month may come first.
    assert commands[0][-4:] == ["--best", "highest", "--time-format", "dmy"]
    pasted = run(*commands[0])
    ranking = json.loads(pasted.stdout.splitlines()[-1])["ranking"]
    assert ranking == [f"{name}'s" for name in PLAYERS[:5]]
