"""Opens a file, finds its format, and hands it to the reader of that format."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from rankdrift.errors import UsageError
from rankdrift.files.events import FileEvent, Reading
from rankdrift.files.json_lines import read_json_lines
from rankdrift.files.kcat import read_dump
from rankdrift.files.options import FileOptions, Format
from rankdrift.files.preflib import read_preflib
from rankdrift.files.problems import Problems
from rankdrift.files.source import Source


def _read_table(lines: Iterator[str], options: FileOptions, problems: Problems) -> Reading:
    from rankdrift.files.tables.reading import read_table  # slow to import, and `--help` waits

    return read_table(lines, options, problems)


_READERS: dict[Format, Callable[[Iterator[str], FileOptions, Problems], Reading]] = {
    "jsonl": read_json_lines,
    "kcat": read_dump,
    "preflib": read_preflib,
    "csv": _read_table,
}
_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".soc", ".soi", ".toc", ".toi"], "preflib"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
}
_JSON_LINE = re.compile(r'^[ \t]*\{[ \t]*"', re.MULTILINE)
_JSON_DOCUMENT = re.compile(r'\s*(\[\s*[{\[]|\{[ \t]*[\r\n]\s*")')
_PREFLIB_HEADER = re.compile(r"#\s*(DATA TYPE|NUMBER ALTERNATIVES|ALTERNATIVE NAME)")
_CONTROL = re.compile(r"[\0-\x08]")
_DUMP_FIELDS = ['"topic"', '"partition"', '"offset"', '"payload"']


class EventFile:
    """A file's events, to be iterated once. It closes itself at their end.

    `description` says how the file was understood. `ordered` is False where equal ballots were
    merged, so that their arrival order is lost. `position` of `size` bytes (None for a pipe) have
    been read, and `skipped` rows could not become a record.
    """

    def __init__(self, path: str | Path, options: FileOptions, warn: Callable[[str], None]) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self._problems = Problems(self.name, warn)
        with self._named_errors():
            self._source = Source(path, options.encoding)
            try:
                self._reading = self._start(Path(path).suffix.lower(), options)
            except BaseException:
                self.close()
                raise
        self.description = self._reading.description
        self.ordered = self._reading.ordered
        self.size = self._source.size

    @property
    def position(self) -> int:
        return self._source.position

    @property
    def skipped(self) -> int:
        return self._problems.counts.total()

    def idle(self) -> bool:
        """Whether this is a pipe whose writer has sent nothing further."""
        return self._source.idle()

    def __iter__(self) -> Iterator[FileEvent]:
        with self, self._named_errors():
            first = next(self._reading.events, None)
            if first is not None:
                yield first
                yield from self._reading.events
            self._problems.finish()
            if first is None:
                raise UsageError(f"holds no ballots or examples, read as {self.description}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    def _start(self, suffix: str, options: FileOptions) -> Reading:
        source = self._source
        if not source.head:
            raise UsageError("is empty")
        file_format = options.format or _format_of(source.head, suffix)
        if file_format != "csv" and (flags := options.csv_flags()):
            raise UsageError(f"is read as {file_format}, and {flags[0]} is for CSV files")
        if options.encoding is None and not source.encoding.startswith("utf"):
            if file_format in ("jsonl", "kcat"):
                # As on a topic: one stray byte costs its own record and garbles no other.
                source.encoding = "utf_8"
            else:
                self._problems.once(
                    "encoding", "is not UTF-8; read as Western European text (see --encoding)"
                )
        return _READERS[file_format](source.lines(self._problems), options, self._problems)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            raise UsageError(f"{self.name}: {error}") from None


def read_events(
    path: str | Path,
    options: FileOptions = FileOptions(),  # noqa: B008 (frozen)
    warn: Callable[[str], None] = warnings.warn,
) -> EventFile:
    """Open a file ("-" is standard input) and stream its events in bounded memory.

    Records are not validated: that is the engine's work, as it is for a topic. Rows that cannot
    become a record go to `warn`. Raises `UsageError` for a file that is missing, unreadable or
    ambiguous, and, at its end, for one that held no events.
    """
    return EventFile(path, options, warn)


def _format_of(head: str, suffix: str) -> Format:
    start = head[:65536]
    if _JSON_DOCUMENT.match(start):
        raise UsageError(
            "is one JSON document, but JSON Lines has one message a line; "
            "convert it with jq -c '.[]' (an array) or jq -c . (objects)"
        )
    by_suffix = _SUFFIXES.get(suffix)
    if by_suffix in (None, "jsonl") and (line := _JSON_LINE.search(start)):
        first = head[line.start() :].partition("\n")[0]
        return "kcat" if all(field in first for field in _DUMP_FIELDS) else "jsonl"
    if len(_CONTROL.findall(start[:256])) > 2:
        raise UsageError(
            "is not text. Save a spreadsheet as CSV, unpack an archive, or name the --encoding"
        )
    if by_suffix:
        return by_suffix
    return "preflib" if _PREFLIB_HEADER.search(start) else "csv"
