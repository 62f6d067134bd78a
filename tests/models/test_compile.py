"""A change anywhere in the models' source reaches the compiled code."""

import shutil
import sys
from pathlib import Path

import pytest

import rankdrift
from support.processes import run

CALLEE = """
from rankdrift.models.compiling import routine

@routine
def points():
    return {}
"""
CALLER = """
from rankdrift.models.compiling import kernel
from rankdrift.models.{}callee import points

@kernel
def score():
    return points()
"""
PROBE = """
from rankdrift.models.kfc.caller import score
print(score(), "cached" if score.stats.cache_hits else "compiled")
"""


@pytest.mark.parametrize("folder", ["", "kfc"], ids=["shared", "in its own model"])
def test_a_changed_callee_in_another_file_is_compiled_again(tmp_path, folder):
    source, skipped = Path(rankdrift.__file__).parent, shutil.ignore_patterns("__pycache__")
    models = shutil.copytree(source, tmp_path / "rankdrift", ignore=skipped) / "models"
    (models / "kfc/caller.py").write_text(CALLER.format(folder and f"{folder}."))

    def score_with(points):
        (models / folder / "callee.py").write_text(CALLEE.format(points))
        return run(sys.executable, "-c", PROBE, cwd=tmp_path).stdout.split()

    assert score_with(1) == ["1", "compiled"]
    (models / "mixture/unrelated.py").write_text("")
    assert score_with(1) == ["1", "cached"]
    assert score_with(-999) == ["-999", "compiled"]


@pytest.mark.parametrize("fault", ["unwritable", "unreadable", "cut short", "nowhere"])
def test_a_cache_that_fails_costs_only_the_compiling(tmp_path, fault):
    source = "from rankdrift.models.compiling import kernel\n@kernel\ndef one(): return 1.0"
    (tmp_path / "one_kernel.py").write_text(source)

    def use_a_kernel(setup=""):
        script = f"{setup}\nimport sys\nsys.path[0] = {str(tmp_path)!r}\n"
        script += "from one_kernel import one\nprint(one())"
        done = run(sys.executable, "-B", "-c", script, env={"NUMBA_CACHE_DIR": str(tmp_path)})
        assert (done.stdout, done.stderr) == ("1.0\n", "")

    if fault == "unwritable":  # as a full disk is, even to root
        use_a_kernel("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))")
    elif fault == "nowhere":
        use_a_kernel("from numba.core import caching; caching.CacheImpl._locator_classes = []")
    else:
        use_a_kernel()
        (index,) = tmp_path.rglob("*.nbi")
        index.write_bytes(index.read_bytes()[:30])
        if fault == "unreadable":
            index.unlink()
            index.mkdir()
        use_a_kernel()
