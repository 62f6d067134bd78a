"""Each format's rows, from the library that reads it."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.tables.table import Table, take_sample
from rankdrift.files.western import western_reader
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.sources import mapping_of
from rankdrift.mapping.text import cell_of, field_reader, paths_of, tidy
from rankdrift.settings.sources import Source

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 50_000
_LONG_TEXT = re.compile(r'[^,;\t|"\n]{200,}')  # the sniffer's time grows with its square
_MOST_FIELDS = 2000

Records = Iterator[tuple[int, dict[str, object]]]


def delimited(lines: Iterator[str], options: FileOptions, problems: Problems) -> Table:
    head = list(islice(lines, _SNIFFED_LINES))
    separator = _NAMED_SEPARATORS.get(options.separator or "", options.separator)
    if separator is None:
        import clevercsv

        sample = _LONG_TEXT.sub("x", "".join(head))[:_SNIFFED_CHARACTERS]
        sample = sample.encode(errors="replace").decode()
        choices = [mark for mark in ",;\t|" if mark != options.item_separator]
        dialect = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=choices)
        separator = (dialect and dialect.delimiter) or choices[0]
    if len(separator) != 1 or separator in '"\r\n':
        raise UsageError("--separator takes one character, tab or space")
    rows = _split(chain(head, lines), separator, options, problems)
    return Table("CSV", rows, problems, no_header=options.no_header, points=separator == ",")


def _split(
    lines: Iterable[str], separator: str, options: FileOptions, problems: Problems
) -> Iterator[Row]:
    numbered = enumerate(lines, 1)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    western = western_reader(options, problems)

    def feed() -> Iterator[str]:
        while entry := again.popleft() if again else next(numbered, None):
            taken.append(entry)
            yield entry[1]

    def reader(texts: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)

    while True:
        try:
            for cells in reader(feed()):
                line, text = taken[0]
                if len(taken) > 1:
                    next(reader((text for _, text in taken), strict=True))
                if len(taken) == 1 and text.isascii():
                    yield line, [*map(str.strip, cells)]
                else:
                    yield line, [tidy(western(cell, line)) for cell in cells]
                taken.clear()
            return
        except csv.Error:
            # A stray quote has swallowed the lines after it: give them back.
            problems.skip(taken[0][0], BadRowError("a quote is not closed, or a cell is huge"))
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def spreadsheet(file: IO[bytes], options: FileOptions, problems: Problems) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    problems.unit = "row"
    try:
        book = CalamineWorkbook.from_filelike(file)
        if options.sheet and options.sheet not in book.sheet_names:
            known = ", ".join(map(quoted, book.sheet_names))
            raise UsageError(f"--sheet: none is called {quoted(options.sheet)}; it has {known}")
        sheets = map(book.get_sheet_by_name, [options.sheet] if options.sheet else book.sheet_names)
        sheet = next((sheet for sheet in sheets if sheet.height), None)
    except CalamineError as error:
        raise UsageError(f"is no readable spreadsheet ({error}); unpack a zip archive") from None
    if sheet is None:
        raise UsageError("holds no rows")
    rows = ((line, [*map(cell_of, values)]) for line, values in enumerate(sheet.iter_rows(), 1))
    others = " (see --sheet)" * (len(book.sheet_names) > 1 and not options.sheet)
    kind = f"the sheet {quoted(sheet.name)}{others}"
    return Table(kind, rows, problems, no_header=options.no_header)


def parquet(file: IO[bytes], problems: Problems, source: Source | None) -> Table:
    from arro3.io import read_parquet

    def records() -> Iterator[dict[str, object]]:
        try:
            for batch in read_parquet(file, batch_size=512):
                yield from batch.to_struct_array().to_pylist()
        except (GeneratorExit, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a damaged file makes it panic, which is no Exception
            raise UsageError(f"is no readable Parquet file: {error}") from None

    problems.unit = "record"
    return _of_records("Parquet", enumerate(records(), 1), problems, source)


def json_table(lines: Iterator[str], problems: Problems, source: Source | None) -> Table:
    def records() -> Records:
        for number, line in enumerate(lines, 1):
            try:
                record = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError) as error:
                problems.skip(number, BadRowError("not JSON", str(error)[:200]))
                continue
            if isinstance(record, dict):
                yield number, record
            else:
                problems.skip(number, BadRowError("not a JSON object"))

    return _of_records("JSON records", records(), problems, source)


def _of_records(kind: str, records: Records, problems: Problems, source: Source | None) -> Table:
    """The columns are the fields of the first records, and those of a source that they have."""
    sample = take_sample(records, lambda entry: len(repr(entry[1])))
    found = dict.fromkeys(path for _, record in sample for path in paths_of(record))
    wanted = [] if source is None else mapping_of("", source).names
    reached = [p for p in wanted if any(field_reader(p)(own) is not None for _, own in sample)]
    header = [*dict.fromkeys([*reached, *islice(found, _MOST_FIELDS)])]
    readers = [*map(field_reader, header)]

    def rows() -> Iterator[Row]:
        for line, record in chain(sample, records):
            try:
                yield line, [cell_of(read(record)) for read in readers]
            except RecursionError:
                problems.skip(line, BadRowError("a value is nested too deeply"))

    return Table(kind, rows(), problems, header=header)
