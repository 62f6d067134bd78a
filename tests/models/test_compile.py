"""A change anywhere in the models' source reaches the compiled code."""

import shutil
import sys
from pathlib import Path

import rankdrift
from support.processes import run

CALLEE = """
from rankdrift.models._compile import routine

@routine
def points():
    return {}
"""
CALLER = """
from rankdrift.models._compile import kernel
from rankdrift.models.callee import points

@kernel
def score():
    return points()
"""
PROBE = """
from rankdrift.models.caller import score
print(score(), "cached" if score.stats.cache_hits else "compiled")
"""


def test_a_changed_callee_in_another_file_is_compiled_again(tmp_path):
    source, skipped = Path(rankdrift.__file__).parent, shutil.ignore_patterns("__pycache__")
    models = shutil.copytree(source, tmp_path / "rankdrift", ignore=skipped) / "models"
    (models / "caller.py").write_text(CALLER)

    def score_with(points):
        (models / "callee.py").write_text(CALLEE.format(points))
        return run(sys.executable, "-c", PROBE, cwd=tmp_path).stdout.split()

    assert score_with(1) == ["1", "compiled"]
    assert score_with(1) == ["1", "cached"]
    assert score_with(-999) == ["-999", "compiled"]
