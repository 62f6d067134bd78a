"""A file or standard input, unpacked if it is compressed, as lines of text."""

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
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from rankdrift.errors import UsageError
from rankdrift.files.budget import FileBudget
from rankdrift.files.conversion import Conversion
from rankdrift.files.problems import Problems
from rankdrift.mapping.errors import BadRowError

HEAD_BYTES = 1 << 20
MAX_LINE = 1 << 23
MAX_BLANK_LINES = 2_000_000

READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)

_CHUNK_BYTES = 1 << 16
_LINES_PER_CHECK = 1024


class _Observed(io.RawIOBase):
    """Shows each chunk of a stream to `observe`, before its reader gets it."""

    def __init__(self, stream: Any, observe: Callable[[bytes], None]) -> None:
        self._stream, self._observe = stream, observe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(len(buffer))
        self._observe(chunk)
        buffer[: len(chunk)] = chunk
        return len(chunk)


class InputFile:
    """Shows the start of its input without consuming it, and then gives the input once.

    `position` of `size` bytes have been read. A pipe's size is None.
    """

    def __init__(self, path: str | Path, encoding: str | None) -> None:
        self.position = 0
        self.budget = FileBudget(lambda: self.position)
        self._open = ExitStack()
        try:
            stdin = str(path) == "-"
            self._raw = io.FileIO(sys.stdin.fileno(), closefd=False) if stdin else io.FileIO(path)
            self._open.enter_context(self._raw)
            self._bytes = io.BufferedReader(_Observed(self._raw, self._advance), HEAD_BYTES)
            self._gzipped = self._bytes.peek().startswith(b"\x1f\x8b")
            if self._gzipped:
                unpacked = _Observed(gzip.GzipFile(fileobj=self._bytes), self.budget.spend_text)
                self._bytes = io.BufferedReader(unpacked, HEAD_BYTES)
            # This reads only once, since a live pipe must not wait for a megabyte.
            self.start = self._bytes.peek()
            self._encoding = encoding or json.detect_encoding(self.start)
            self.head = self.start.decode(self._encoding, "replace").removeprefix("\ufeff")
        except (*READ_ERRORS, LookupError, ValueError) as error:
            self.close()
            if isinstance(error, LookupError | ValueError):
                raise UsageError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None
            raise UsageError(f"cannot be read: {getattr(error, 'strerror', 0) or error}") from None
        status = os.fstat(self._raw.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None

    def idle(self) -> bool:
        if self.size is not None or self._raw.closed:
            return False
        return sys.platform == "win32" or not select.select([self._raw], [], [], 0)[0]

    def convert(self, file_format: str, sheet: str) -> None:
        """From now on, give this workbook or Parquet file as the lines that `converter` writes."""
        file: IO[bytes] = self._raw
        if self.size is None or self._gzipped:  # These formats keep their index at the end.
            file = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            try:
                shutil.copyfileobj(self._bytes, file)
                file.flush()
            except READ_ERRORS as error:
                raise UsageError(f"cannot be copied to a temporary file: {error}") from None
        self.position = self.size or self.position
        lines = self._open.enter_context(Conversion(file.fileno(), file_format, sheet))
        self._bytes = io.BufferedReader(_Observed(lines, self.budget.spend_text), _CHUNK_BYTES)
        self._encoding = "utf-8"

    def text(self) -> IO[str]:
        """Bytes that do not decode become surrogates, which matter only in a cell that is used."""
        return self._open.enter_context(
            io.TextIOWrapper(self._bytes, self._encoding, "surrogateescape")
        )

    def lines(self, problems: Problems) -> Iterator[str]:
        """Every line. One that is too long is reported, and comes as a blank one."""
        readline, number, last_filled = self.text().readline, 0, 0
        try:
            while line := readline(MAX_LINE):
                number += 1
                if not number % _LINES_PER_CHECK:
                    self.budget.spend("rows", _LINES_PER_CHECK)
                if len(line) == MAX_LINE and line[-1] != "\n":
                    while line and line[-1] != "\n":
                        line = readline(MAX_LINE)
                    problems.skip(number, BadRowError(f"over {MAX_LINE:,} characters"))
                    line = "\n"
                if not line.isspace():
                    last_filled = number
                elif number - last_filled > MAX_BLANK_LINES:
                    raise UsageError(
                        f"is blank from line {last_filled + 1} on, past the limit of "
                        f"{MAX_BLANK_LINES:,} blank lines in a row"
                    )
                # Files that were joined have a byte-order mark in the middle too.
                yield line.removeprefix("\ufeff")
        except READ_ERRORS as error:
            raise UsageError(f"cannot be read past line {number}: {error}") from None

    def close(self) -> None:
        self._open.close()

    def _advance(self, chunk: bytes) -> None:
        self.position += len(chunk)
