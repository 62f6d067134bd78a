"""A file or standard input, as lines of text."""

import io
import math
import os
import re
import select
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from rankdrift.errors import UsageError
from rankdrift.files.problems import BadRowError, Problems

HEAD_BYTES = 1 << 20
MAX_LINE = 1 << 23

# In order of preference. UTF-16 needs its byte-order mark; Latin-1 fits any bytes.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
# The longest start of a sample that does not end inside a character, in any of those.
_WHOLE_CHARACTERS = re.compile(rb"\A(?:..)*[\0-\x7f]{2}", re.DOTALL)


class Source:
    """Shows the start of its input without consuming it, then streams it once."""

    def __init__(self, path: str | Path, encoding: str | None) -> None:
        try:
            raw = (
                io.FileIO(sys.stdin.fileno(), closefd=False)
                if str(path) == "-"
                else io.FileIO(path)
            )
            self._bytes = io.BufferedReader(raw, HEAD_BYTES)
            # One read only: a live pipe must not wait for a megabyte.
            head = self._bytes.peek()
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
        status = os.fstat(raw.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.encoding = encoding or _encoding_of(head, whole=len(head) == self.size)
        try:
            self.head = head.decode(self.encoding, "replace").removeprefix("\ufeff")
        except (LookupError, ValueError):
            self.close()
            raise UsageError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None

    @property
    def position(self) -> int:
        """Bytes read so far; 0 for a pipe."""
        if self.size is None:
            return 0
        return self.size if self._bytes.closed else self._bytes.tell()

    def idle(self) -> bool:
        if self.size is not None or self._bytes.closed:
            return False
        return sys.platform == "win32" or not select.select([self._bytes], [], [], 0)[0]

    def lines(self, problems: Problems) -> Iterator[str]:
        """Every line, ending in "\\n" at most. Bytes that do not decode become surrogates."""
        with io.TextIOWrapper(self._bytes, self.encoding, "surrogateescape") as text:
            number = 0
            try:
                while line := text.readline(MAX_LINE):
                    number += 1
                    if len(line) == MAX_LINE and line[-1] != "\n":
                        while line and line[-1] != "\n":
                            line = text.readline(MAX_LINE)
                        problems.skip(number, BadRowError(f"over {MAX_LINE:,} characters"))
                        line = "\n"
                    # Files that were joined have a byte-order mark in the middle too.
                    yield line.removeprefix("\ufeff")
            except (OSError, UnicodeError) as error:
                raise UsageError(f"cannot be read past line {number}: {error}") from None

    def close(self) -> None:
        self._bytes.close()


def _encoding_of(head: bytes, *, whole: bool) -> str:
    from charset_normalizer import from_bytes  # slow to import, and `--help` loads this module

    sample = head if whole else b"".join(_WHOLE_CHARACTERS.findall(head))
    # Not `best()`: it scores text as prose, and so takes some lists of names in UTF-8 for cp1252.
    fitting = from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    return min((match.encoding for match in fitting), key=_ENCODINGS.index)
