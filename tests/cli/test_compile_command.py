import signal
import sys

import numba
import psutil

from rankdrift.cli.compile import announcing_compilation
from support.processes import gone, run, wait_until

UNCOMPILED_IN_THE_JOURNAL = """
import sys
from numba.core.dispatcher import Dispatcher
from rankdrift.engine.rehearsal import StreamSettings, rehearse_ballots

rehearse_ballots(StreamSettings())
modules = [module for name, module in sys.modules.items() if ".consensus.journal." in name]
kernels = [(n, k) for m in modules for n, k in vars(m).items() if isinstance(k, Dispatcher)]
assert kernels
print([name for name, kernel in kernels if not kernel.signatures])
"""

COMPILED_AFTER_THE_HELPERS = """
import os, sys
from rankdrift.cli.compile import compile_for_games
from rankdrift.cli.main import main
from rankdrift.models.compiling import when_compiling

os.cpu_count = lambda: 2
compile_for_games("pairwise", 1)
with when_compiling(lambda: sys.exit("a kernel was left to compile"), print):
    main()
"""


def test_a_first_replay_of_games_has_all_its_kernels_from_two_processes(tmp_path):
    (file := tmp_path / "duels.csv").write_text("winner,loser\n" + "a,b\nb,c\nc,a\na,c\n" * 14)
    empty_cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = run(sys.executable, "-c", COMPILED_AFTER_THE_HELPERS, "replay", file, env=empty_cache)
    assert (result.returncode, "56 ballots" in result.stdout) == (0, True), result.stderr


def test_no_correction_waits_for_a_kernel_that_was_not_rehearsed():
    result = run(sys.executable, "-c", UNCOMPILED_IN_THE_JOURNAL)
    assert result.stdout == "[]\n", result.stderr


def test_a_killed_compile_leaves_no_process(spawn, tmp_path):
    empty_cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = spawn("rankdrift", "compile", "pairwise", env=empty_cache)
    process = psutil.Process(command.popen.pid)

    def busy():
        return [child for child in process.children(recursive=True) if child.cpu_times().user > 1]

    workers = command.wait_for(busy, "compiling")
    command.stop(signal.SIGKILL)

    assert wait_until(lambda: all(map(gone, workers)), "the workers to end", 30)


def test_compiling_is_announced_once_and_only_if_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    for lines in 1, 0:
        with announcing_compilation():
            assert (double(1), double(0.5)) == (2, 1)
        assert capsys.readouterr().err.count("Compiling") == lines


def test_a_terminal_gets_a_line_of_progress_that_is_then_erased(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    double = numba.njit(lambda x: 2 * x)
    with announcing_compilation():
        assert (double(1), double(0.5)) == (2, 1)
    shown = [line.strip() for line in capsys.readouterr().err.split("\r")[1::2]]
    assert [line.partition(",")[0] for line in shown] == ["Function 1", "", "Function 2", ""]
