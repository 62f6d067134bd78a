"""`rankdrift compile`, and what other commands say when they must compile."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from functools import cache
from subprocess import DEVNULL, Popen
from typing import Annotated, cast, get_args

import typer

from rankdrift.model_names import ModelChoice, ModelName

Model = StrEnum("Model", [*get_args(ModelName), "kfc", "mixture"])  # type: ignore[misc]
_ANNOUNCEMENT = "Compiling the model for this machine. Only a first run waits for this."
_LOAD_DRIVER = "import sys, rankdrift.engine.rehearsal as r; r.load_driver(*sys.argv[1:])"


def compile_models(
    models: Annotated[
        list[Model] | None, typer.Argument(metavar="[MODEL]...", help="Default: all.")
    ] = None,
) -> None:
    """Compile the models now, so that the first run after an install does not wait for it."""
    from concurrent.futures import ProcessPoolExecutor

    names = [str(model) for model in models or Model]
    # Fixed forgetting, by ρ or by half-life, has other kernels than `auto`. Most streams never
    # use them, so they are compiled only when no model is named.
    jobs = [(name, "auto") for name in names]
    jobs += [(name, "1d") for name in get_args(ModelName) if not models]
    workers = min(len(jobs), os.cpu_count() or 1)
    with ProcessPoolExecutor(workers, initializer=_end_with_parent) as pool:
        list(pool.map(_compile_model, *zip(*jobs, strict=True)))


def compile_for_games(model: ModelChoice, forgetting: str | float) -> None:
    """Load what a file of games needs. On a first run, other processes compile its drivers."""
    from rankdrift.engine.rehearsal import rehearse_all_but_the_driver
    from rankdrift.models.compiling import when_compiling

    if model == "fborda" or os.cpu_count() == 1:
        return
    with ExitStack() as helpers:
        # If one fails, this process compiles that driver when it is needed.
        @cache
        def start_helpers() -> None:
            for name in get_args(ModelName) if model == "auto" else [model]:
                command = [sys.executable, "-P", "-c", _LOAD_DRIVER, name, str(forgetting)]
                helpers.enter_context(Popen(command, stdin=DEVNULL, stderr=DEVNULL))

        with when_compiling(start_helpers, lambda: None):
            rehearse_all_but_the_driver(forgetting)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Inside this, the user is told why a first run takes so long."""
    from rankdrift.models.compiling import when_compiling

    progress = _Progress()
    with when_compiling(progress.begin, progress.end):
        yield


class _Progress:
    """On a terminal, a line counts the functions. It is erased whenever other output may come."""

    def __init__(self) -> None:
        self._count = self._depth = 0
        self._started = time.monotonic()

    def begin(self) -> None:
        if not self._count:
            print(_ANNOUNCEMENT, file=sys.stderr, flush=True)
        self._count, self._depth = self._count + 1, self._depth + 1
        self._show(f"Function {self._count}, after {time.monotonic() - self._started:.0f} s")

    def end(self) -> None:
        self._depth -= 1
        if not self._depth:
            self._show("")

    def _show(self, text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text:30}\r", end="", file=sys.stderr, flush=True)


def _end_with_parent() -> None:
    """End this process of the pool if the command is killed, or it would wait for ever."""
    import multiprocessing

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _compile_model(model: str, forgetting: str) -> None:
    """Run the model once: numba compiles a kernel at its first call, and keeps it on disk."""
    from rankdrift import fit_mixture
    from rankdrift.engine.rehearsal import rehearse_ballots, rehearse_examples
    from rankdrift.settings.stream import StreamSettings

    if model == "mixture":
        fit_mixture([list("abcd")] * 60 + [list("dcba")] * 60)
    elif model == "kfc":
        rehearse_examples(StreamSettings())
    else:
        rehearse_ballots(StreamSettings(model=cast(ModelName, model), forgetting=forgetting))
