"""A file or standard input, unpacked if it is gzip, as lines of text or as bytes."""

import gzip
import io
import json
import os
import select
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from rankdrift.errors import UsageError
from rankdrift.files.problems import Problems
from rankdrift.mapping.errors import BadRowError

HEAD_BYTES = 1 << 20
MAX_LINE = 1 << 23

READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)


class Opened:
    """Shows the start of its input without consuming it, then gives it once."""

    def __init__(self, path: str | Path, encoding: str | None) -> None:
        self._open = ExitStack()
        try:
            stdin = str(path) == "-"
            raw = io.FileIO(sys.stdin.fileno(), closefd=False) if stdin else io.FileIO(path)
            self._packed = self._open.enter_context(io.BufferedReader(raw, HEAD_BYTES))
            self._bytes: io.BufferedReader[Any] = self._packed
            if self._packed.peek().startswith(b"\x1f\x8b"):
                self._bytes = io.BufferedReader(gzip.GzipFile(fileobj=self._packed), HEAD_BYTES)
            # One read only: a live pipe must not wait for a megabyte.
            self.start = self._bytes.peek()
            self.encoding = encoding or json.detect_encoding(self.start)
            self.head = self.start.decode(self.encoding, "replace").removeprefix("\ufeff")
        except (*READ_ERRORS, LookupError, ValueError) as error:
            self.close()
            if isinstance(error, LookupError | ValueError):
                raise UsageError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None
            raise UsageError(f"cannot be read: {getattr(error, 'strerror', 0) or error}") from None
        status = os.fstat(raw.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None

    @property
    def position(self) -> int:
        """Bytes read so far; 0 for a pipe."""
        if self.size is None:
            return 0
        return self.size if self._packed.closed else self._packed.tell()

    def idle(self) -> bool:
        if self.size is not None or self._packed.closed:
            return False
        return sys.platform == "win32" or not select.select([self._packed], [], [], 0)[0]

    def text(self) -> IO[str]:
        """Bytes that do not decode become surrogates."""
        return self._open.enter_context(
            io.TextIOWrapper(self._bytes, self.encoding, "surrogateescape")
        )

    def lines(self, problems: Problems) -> Iterator[str]:
        """Every line, ending in "\\n" at most."""
        readline, number = self.text().readline, 0
        try:
            while line := readline(MAX_LINE):
                number += 1
                if len(line) == MAX_LINE and line[-1] != "\n":
                    while line and line[-1] != "\n":
                        line = readline(MAX_LINE)
                    problems.skip(number, BadRowError(f"over {MAX_LINE:,} characters"))
                    line = "\n"
                # Files that were joined have a byte-order mark in the middle too.
                yield line.removeprefix("\ufeff")
        except READ_ERRORS as error:
            raise UsageError(f"cannot be read past line {number}: {error}") from None

    def seekable(self) -> IO[bytes]:
        """For the formats that keep their index at the end."""
        if self.size is not None and self._bytes is self._packed:
            return self._bytes
        copy = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            shutil.copyfileobj(self._bytes, copy)
        except READ_ERRORS as error:
            raise UsageError(f"cannot be copied to a temporary file: {error}") from None
        copy.seek(0)
        return copy

    def close(self) -> None:
        self._open.close()
