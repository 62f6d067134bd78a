"""Opens a file, finds its format, and hands it to the reader of that format."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from rankdrift.errors import UsageError
from rankdrift.files.blt import is_blt, read_blt
from rankdrift.files.events import FileEvent, FileReading
from rankdrift.files.json_lines import holds_plain_records, read_json_lines
from rankdrift.files.json_records import DOCUMENT, json_lines_of
from rankdrift.files.kcat import read_dump
from rankdrift.files.opening import InputFile
from rankdrift.files.options import FileOptions, Format
from rankdrift.files.preflib import read_preflib
from rankdrift.files.problems import Problems
from rankdrift.files.questions import AmbiguousError
from rankdrift.files.top_k import with_unranked_below
from rankdrift.settings.sources import SourceSettings

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"PK\3\4": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",  # the older xls
}
_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".soc", ".soi", ".toc", ".toi"], "preflib"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    ".pgn": "pgn",
    ".blt": "blt",
}
_JSON_LINE = re.compile(r'^[ \t]*\{[ \t]*"', re.MULTILINE)
_PREFLIB_HEADER = re.compile(r"#\s*(DATA TYPE|NUMBER ALTERNATIVES|ALTERNATIVE NAME)")
_PGN_TAG = re.compile(r'^\[(White|Black) +"[^\n]*"\]\s*$', re.MULTILINE)
_CONTROL = re.compile(r"[\0-\x08]")
_DUMP_FIELDS = ['"topic"', '"partition"', '"offset"', '"payload"']


class EventFile:
    """A file's events, to be iterated once. It closes itself at their end.

    `description` says how the file was understood. `ordered` is False where the ballots have no
    arrival order, and they then come in a mixed order that no shuffle of the rows changes.
    `position` of `size` bytes (None for a pipe) have been read, and `skipped` rows could not become
    a record. `unit` is what an event's `line` counts, and `budget` bounds what the file may expand
    to.
    """

    def __init__(
        self,
        path: str | Path,
        options: FileOptions,
        warn: Callable[[str], None],
        source: SourceSettings | None = None,
        name: str | None = None,
    ) -> None:
        self.name = name or ("standard input" if str(path) == "-" else str(path))
        with self._named_errors():
            self._opened = InputFile(path, options.encoding)
            self.budget = self._opened.budget
            self._problems = Problems(self.name, warn, budget=self.budget)
            try:
                suffix = Path(str(path).lower().removesuffix(".gz")).suffix
                reading = self._start(suffix, options, source)
            except BaseException:
                self.close()
                raise
        from rankdrift.files import order  # It imports NumPy, for which `--help` should not wait.

        events = reading.events
        if options.unranked == "below":
            events = with_unranked_below(events, live=self._opened.size is None)
        self.ordered = not options.unordered and (
            reading.ordered or options.in_order or options.sort_by_time
        )
        if not self.ordered:
            events = order.in_canonical_order(events)
        elif options.sort_by_time:
            events = order.in_time_order(events)
        self._events = order.watched(events, self._problems)
        self.description, self.unit = reading.description, self._problems.unit
        self.games = reading.games
        self.size, self.listed_features = self._opened.size, reading.listed_features

    @property
    def position(self) -> int:
        return self._opened.position

    @property
    def skipped(self) -> int:
        return self._problems.counts.total()

    @property
    def skipped_lines(self) -> Sequence[int]:
        return self._problems.lines

    def idle(self) -> bool:
        """Whether this is a pipe whose writer has sent nothing further."""
        return self._opened.idle()

    def __iter__(self) -> Iterator[FileEvent]:
        with self, self._named_errors():
            first = next(self._events, None)
            if first is not None:
                yield first
                yield from self._events
            self._problems.finish()
            if first is None:
                raise UsageError(f"holds no ballots or examples, read as {self.description}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def _start(
        self, suffix: str, options: FileOptions, source: SourceSettings | None
    ) -> FileReading:
        opened, problems = self._opened, self._problems
        if not opened.head:
            raise UsageError("is empty")
        file_format = options.format or _format_of(opened, suffix)
        options.check(file_format)
        if file_format == "preflib":
            return read_preflib(opened.lines(problems), options, problems, opened.budget)
        if file_format == "blt":
            return read_blt(opened.lines(problems), options, problems, opened.budget)
        if file_format == "kcat":
            return read_dump(opened.lines(problems), options, problems)

        # These are slow to import, and `--help` would wait.
        from rankdrift.files.pgn import pgn_table
        from rankdrift.files.tables import formats
        from rankdrift.files.tables.reading import read_table

        if file_format == "csv":
            table = formats.delimited(opened, options, problems)
        elif file_format == "pgn":
            table, options = pgn_table(opened.lines(problems), options, problems)
        elif file_format == "xlsx":
            table = formats.spreadsheet(opened, options, problems)
        elif file_format == "parquet":
            opened.convert(file_format, "")
            problems.unit = "record"
            table = formats.records("Parquet", opened.lines(problems), options, problems, source)
        else:
            kind, first, lines = json_lines_of(opened, options, problems, source)
            if not (set(options.table_flags()) - {"records"} or holds_plain_records(first)):
                return read_json_lines(lines, options, problems)
            table = formats.records(kind, lines, options, problems, source)
        return read_table(table, options, problems, opened.budget, source)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except AmbiguousError as error:
            raise AmbiguousError(f"{self.name}: {error.doubt}", error.answers) from None
        except UsageError as error:
            raise UsageError(f"{self.name}: {error}") from None


def read_events(
    path: str | Path,
    options: FileOptions = FileOptions(),  # noqa: B008 (frozen)
    warn: Callable[[str], None] = warnings.warn,
    source: SourceSettings | None = None,
) -> EventFile:
    """Open a file ("-" is standard input) and stream its events in bounded memory.

    `source` is the one that `options` names. Records are not validated: that is the engine's work,
    as it is for a topic. Rows that cannot become a record go to `warn`. Raises `UsageError` for a
    file that is missing, unreadable or ambiguous, and, at its end, for one that held no events.
    """
    return EventFile(path, options, warn, source)


def _format_of(opened: InputFile, suffix: str) -> Format:
    if signed := _SIGNATURES.get(opened.start[:4]):
        return signed
    head, start, by_suffix = opened.head, opened.head[:65536], _SUFFIXES.get(suffix)
    if DOCUMENT.match(start):
        return "jsonl"
    if by_suffix in (None, "jsonl") and (line := _JSON_LINE.search(start)):
        first = head[line.start() :].partition("\n")[0]
        return "kcat" if all(field in first for field in _DUMP_FIELDS) else "jsonl"
    if len(_CONTROL.findall(start[:256])) > 2:
        raise UsageError(
            "is not text, gzip, Parquet or a spreadsheet. Unpack it, or name the --encoding"
        )
    if by_suffix in (None, "csv") and is_blt(start):
        return "blt"
    if by_suffix:
        return by_suffix
    if _PGN_TAG.search(start):
        return "pgn"
    return "preflib" if _PREFLIB_HEADER.search(start) else "csv"
