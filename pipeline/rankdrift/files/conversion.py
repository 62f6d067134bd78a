"""Runs `converter` on a workbook or a Parquet file, and says why it failed."""

import io
import os
import select
import subprocess
import sys
import tempfile
from typing import Any

from rankdrift.errors import UsageError

# Any file may take the least of each. The amounts for each megabyte of a larger file are about
# twice the memory, and ten times the time, that a workbook full of small numbers takes.
LEAST_MEGABYTES, MEGABYTES_PER_MEGABYTE = 700, 60
LEAST_SECONDS, SECONDS_PER_MEGABYTE = 10, 3

_STDERR_BYTES = 100_000


class Conversion(io.RawIOBase):
    """The file as JSON Lines. Reading raises `UsageError` where the converter stopped early."""

    def __init__(self, descriptor: int, file_format: str, sheet: str) -> None:
        size = os.fstat(descriptor).st_size / 1e6
        self._megabytes = max(LEAST_MEGABYTES, round(MEGABYTES_PER_MEGABYTE * size))
        self._seconds = max(LEAST_SECONDS, round(SECONDS_PER_MEGABYTE * size))
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (`close` closes it)
        arguments = [file_format, sheet, str(self._megabytes), str(self._seconds)]
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "rankdrift.files.converter", *arguments],
            bufsize=0,
            stdin=descriptor,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "RUST_BACKTRACE": "0"},
        )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while sys.platform != "win32" and not select.select([self._process.stdout], [], [], 1)[0]:
            # Rust prints this only on its way to an abort, and can deadlock there without memory.
            if "stack backtrace:" in self._stderr():
                self._process.kill()
        count: int = self._process.stdout.readinto(buffer)
        if not count and self._process.wait():
            raise UsageError(self._cause())
        return count

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        self._errors.close()
        super().close()

    def _stderr(self) -> str:
        """The end of what the converter has written there."""
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - _STDERR_BYTES))
        return self._errors.read().decode(errors="replace")

    def _cause(self) -> str:
        last_line = self._stderr().strip().rpartition("\n")[2]
        if self._process.returncode > 0 and "MemoryError" not in last_line:
            return last_line
        return (
            f"cannot be loaded within the limit of {self._megabytes:,} MB of memory and "
            f"{self._seconds:,} seconds. Look for a stray cell far from the table, or a long text "
            "in many cells, or save the columns that are needed as CSV"
        )
