"""Running rankdrift's commands as the separate processes that users run."""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from functools import cached_property
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
RUN_SECONDS = 200


def wait_until(condition, what, seconds=90):
    """Return the condition's first true value."""
    start = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - start) > seconds:
            raise TimeoutError(f"waited {seconds} s for {what}")
        # A look at Kafka or at metrics costs 5 to 25 ms of CPU, so a long wait looks less often.
        time.sleep(min(max(waited / 10, 0.05), 0.25))
    return value


def _command(program, arguments):
    return [str(BIN / program if (BIN / program).exists() else program), *map(str, arguments)]


def run(program, *arguments, env=None, **options):
    return subprocess.run(
        _command(program, arguments),
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=RUN_SECONDS,
        **options,
    )


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def http_get(url):
    """The status and body of a loopback URL, whatever proxy the environment names."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


class Process:
    """A background process whose stdout and stderr go to one log."""

    def __init__(self, log_path, program, *arguments, env=None):
        self.log_path = log_path
        self.popen = self._start(program, arguments, env)

    def _start(self, program, arguments, env):
        with self.log_path.open("wb") as log:
            return subprocess.Popen(
                _command(program, arguments),
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, condition, what, seconds=90):
        """As `wait_until`, but fails at once if the process ends."""

        def check():
            running = self.running
            value = condition()
            assert value or running, f"it ended before {what}:\n{self.log}"
            return value

        return wait_until(check, what, seconds)

    def wait_for_log(self, pattern, seconds=90):
        return self.wait_for(lambda: re.search(pattern, self.log), repr(pattern), seconds)

    @cached_property
    def address(self):
        """Where a process that was given port 0 listens."""
        return self.wait_for_log(r"(?:metrics at|serving) http://([\d.:]+)/")[1]

    def status(self, path):
        return http_get(f"http://{self.address}{path}")[0]

    def wait_until_ready(self):
        self.wait_for(lambda: self.status("/readyz") == 200, "readiness", 150)
        return self

    def samples(self, name, **labels):
        lines = http_get(f"http://{self.address}/metrics")[1].split("\n")
        # Parsing all of them on every poll would take more CPU than the process under test.
        families = text_string_to_metric_families("\n".join(x for x in lines if x.startswith(name)))
        return [
            sample
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name, **labels))

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(90)
