"""The demo's processes: started together, watched, and never left behind."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rankdrift.errors import RankdriftError

STOP_SECONDS = 5.0

# Each child runs its module beside a thread that waits on a pipe from the demo. The pipe closes
# even if the demo is killed outright.
_RUN_UNTIL_PARENT_ENDS = """
import importlib, os, sys, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
importlib.import_module(sys.argv.pop(1)).main()
"""


class ChildProcesses:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="rankdrift-demo-")
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._processes

    def start(self, name: str, module: str, arguments: list[str], **settings: str) -> None:
        variables = {f"RANKDRIFT_{key.upper()}": value for key, value in settings.items()}
        with self._log_path(name).open("wb") as log:
            self._processes[name] = subprocess.Popen(
                [sys.executable, "-P", "-c", _RUN_UNTIL_PARENT_ENDS, module, *arguments],
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C goes to the demo, which stops them itself.
            )

    def finished(self, name: str) -> bool:
        return name in self and self._processes[name].poll() == 0

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll():
                last_line = self._log(name).strip().splitlines()[-1:] or ["no message"]
                raise RankdriftError(f"the demo's {name} process stopped: {last_line[0]}")

    def url(self, name: str) -> str | None:
        """Where it listens, once it does."""
        found = name in self and re.search(r"(?:metrics at|serving) (http://\S+)", self._log(name))
        return found[1] if found else None

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for process in self._processes.values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._folder.cleanup()

    def _log_path(self, name: str) -> Path:
        return Path(self._folder.name, f"{name}.log")

    def _log(self, name: str) -> str:
        return self._log_path(name).read_text(errors="replace")
