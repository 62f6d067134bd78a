"""Starts the tests' Kafka commands as forks of a process that has already imported them.

A fresh worker spends about 1.5 CPU-seconds on imports and kernels, and the tests start hundreds of
commands. A fork is still a process of its own, with its own signals, connections and exit status.
It skips Python's start and shutdown, which tests/deploy/test_fresh_processes.py checks instead.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from support import processes

COMMANDS = {"worker", "refit", "serve", "ingest", "streams", "topics", "tail", "replay"}

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["support.forking", "support.preloaded"])


def _library_variables(env):
    return {k: v for k, v in env.items() if not k.startswith(("RANKDRIFT_", "PYTEST_"))}


_VARIABLES_AT_IMPORT = _library_variables(os.environ)


def _can_fork(program, arguments, env):
    """A library may read a variable as it is imported, so changing one takes a fresh process."""
    unchanged = _library_variables(os.environ | (env or {})) == _VARIABLES_AT_IMPORT
    if program == "python":  # a script that patches rankdrift, and then runs one of its commands
        return unchanged and arguments[0] != "-m" and not COMMANDS.isdisjoint(arguments)
    return unchanged and program == "rankdrift" and bool(arguments) and arguments[0] in COMMANDS


def _run_command(argv, env, stdin, stdout, stderr):
    sys.stdin = Path(stdin).open()  # noqa: SIM115
    for number, path in (1, stdout), (2, stderr):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(env)
    from support.preloaded import main

    match argv:
        case ["python", "-c", script, *arguments]:
            sys.argv = ["-c", *arguments]
            exec(script, {"__name__": "__main__"})
        case ["python", path, *arguments]:
            sys.argv = [path, *arguments]
            runpy.run_path(path, run_name="__main__")
        case _:
            sys.argv = argv
            main()


class Fork:
    """A forked `rankdrift`, with the part of `subprocess.Popen`'s interface that the tests use."""

    def __init__(self, program, arguments, env, stdout, stderr, stdin=os.devnull):
        self.args = [program, *map(str, arguments)]
        for path in stdout, stderr:
            path.write_bytes(b"")
        details = self.args, os.environ | (env or {}), stdin, stdout, stderr
        self._process = _context.Process(target=_run_command, args=details, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class ForkedProcess(processes.Process):
    """As `Process`, but forked if the command allows it."""

    def _start(self, program, arguments, env):
        if _can_fork(program, arguments, env):
            return Fork(program, arguments, env, self.log_path, self.log_path)
        return super()._start(program, arguments, env)


def run(program, *arguments, env=None, check=False, **options):
    """As `processes.run`, but forked if the command allows it."""
    if options.keys() - {"input"} or not _can_fork(program, arguments, env):
        return processes.run(program, *arguments, env=env, check=check, **options)
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        (stdin := Path(folder, "stdin")).write_text(options.get("input", ""))
        fork = Fork(program, arguments, env, *outputs, stdin)
        try:
            status = fork.wait(processes.RUN_SECONDS)
        finally:
            fork.send_signal(signal.SIGKILL)
        result = subprocess.CompletedProcess(fork.args, status, *map(Path.read_text, outputs))
    if check:
        result.check_returncode()
    return result
