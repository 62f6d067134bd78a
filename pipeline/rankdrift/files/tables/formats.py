"""Each format's rows, from the library that reads it."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from rankdrift.errors import UsageError
from rankdrift.files.budget import FileBudget
from rankdrift.files.opening import MAX_LINE, InputFile
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.sampling import take_sample
from rankdrift.files.tables.table import Table
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.sources import mapping_of
from rankdrift.mapping.text import MAX_FIELDS, cell_of, field_reader, paths_of, tidy
from rankdrift.settings.sources import SourceSettings

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
# The sniffer's time grows with the square of a cell's length, so it sees little, and short cells.
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 50_000
_LONG_TEXT = re.compile(r'[^,;\t|"\n]{200,}')
_CLOSE_THE_QUOTES = "Lines are read again after each quote that is not closed: close them"


def delimited(file: InputFile, options: FileOptions, problems: Problems) -> Table:
    lines = file.lines(problems)
    head = take_sample(lines, len, most=_SNIFFED_LINES)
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
    rows = _split(chain(head, lines), separator, problems, file.budget)
    return Table("CSV", rows, problems, no_header=options.no_header, points=separator == ",")


def _split(
    lines: Iterable[str], separator: str, problems: Problems, budget: FileBudget
) -> Iterator[Row]:
    numbered = enumerate(lines, 1)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        size = 0
        while entry := again.popleft() if again else next(numbered, None):
            size = size + len(entry[1]) if taken else len(entry[1])
            taken.append(entry)
            if size > MAX_LINE:
                raise csv.Error
            yield entry[1]

    def reader(texts: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)

    while True:
        try:
            for cells in reader(feed()):
                line, text = taken[0]
                if len(taken) > 1:
                    next(reader((text for _, text in taken), strict=True))
                clean = str.strip if len(taken) == 1 and text.isascii() else tidy
                yield line, [*map(clean, cells)]
                taken.clear()
            return
        except csv.Error:
            # A stray quote made the lines after it a part of one cell, so they are read again.
            problems.skip(taken[0][0], BadRowError("a quote is not closed, or a cell is huge"))
            budget.spend("rows", len(taken), _CLOSE_THE_QUOTES)
            budget.spend_text(
                "".join(text for _, text in taken).encode(errors="replace"), _CLOSE_THE_QUOTES
            )
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def spreadsheet(file: InputFile, options: FileOptions, problems: Problems) -> Table:
    file.convert("xlsx", options.sheet or "")
    problems.unit = "row"
    lines = file.lines(problems)
    kind = json.loads(next(lines))

    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if line == "null\n":
                problems.skip(number, BadRowError("a date or a duration of millions of years"))
            elif not line.isspace():
                yield number, [*map(cell_of, json.loads(line))]

    return Table(kind, rows(), problems, no_header=options.no_header)


def records(
    kind: str,
    lines: Iterator[str],
    options: FileOptions,
    problems: Problems,
    source: SourceSettings | None,
) -> Table:
    """The columns are the fields of the first records, and the fields asked for that they have."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
    head = take_sample(numbered, lambda entry: len(entry[1]))
    asked = mapping_of("", source).names if source else [options.features or ""]
    header = _fields(head, [*filter(None, asked)])
    readers = dict(enumerate(map(field_reader, header)))

    def rows() -> Iterator[Row]:
        for number, record in _objects(chain(head, numbered), problems):
            cells = [""] * len(header)
            try:
                for column, read in readers.items():
                    cells[column] = cell_of(read(record))
            except RecursionError:
                problems.skip(number, BadRowError("a value is nested too deeply"))
            else:
                if any(cells) or any(record.values()):
                    yield number, cells

    def read_only(columns: set[int]) -> None:
        for column in readers.keys() - columns:
            del readers[column]

    table = Table(kind, rows(), problems, header=header)
    table.read_only = read_only
    return table


def _fields(head: list[tuple[int, str]], asked: list[str]) -> list[str]:
    """An object that is asked for by name is one column. Any other gives a column per field."""
    found: dict[str, None] = {}
    present = set()
    for _, record in _objects(head, Problems.silent()):
        found |= dict.fromkeys(paths_of(record))
        present |= {path for path in asked if field_reader(path)(record) is not None}
    inside = tuple(f"{path}." for path in present)
    others = (path for path in found if not path.startswith(inside))
    return [*dict.fromkeys([*filter(present.__contains__, asked), *islice(others, MAX_FIELDS)])]


def _objects(
    lines: Iterable[tuple[int, str]], problems: Problems
) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            problems.skip(number, BadRowError("not JSON", str(error)[:200]))
            continue
        if isinstance(record, dict):
            yield number, record
        else:
            problems.skip(number, BadRowError("not a JSON object"))
