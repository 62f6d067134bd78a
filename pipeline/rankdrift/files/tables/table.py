"""Splits text into a header and rows, and finds columns by name."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, islice
from statistics import median_low
from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import BadRowError, Problems, quoted

SAMPLE_LINES = 2000
SAMPLE_CHARACTERS = 1 << 21
MOST_TITLE_ROWS = 30

# On a draw the earlier wins: a comma is the likeliest to turn up inside cells.
_SEPARATORS = "\t;|,"
_QUOTED_CELL = re.compile(r'(?<![^\n\t;|, ])"(?:[^"]|"")*+"(?![^\n\t;|, ])')
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}

Row = tuple[int, list[str]]
"""A line number, and cells without the space around them."""


class Table:
    """`sample` holds the first rows, for detection. `rows` streams all, as wide as `header`."""

    def __init__(self, lines: Iterator[str], options: FileOptions, problems: Problems) -> None:
        head = _take_sample(lines)
        separator = _given_separator(options.separator) or _find_separator(
            head, options.item_separator
        )
        self.separator = separator
        sampled = list(_split(head, separator, Problems("", lambda _: None)))
        if not sampled:
            raise UsageError("holds no rows")
        if options.no_header:
            self.header_line = 0
            self.header = [str(n + 1) for n in range(max(len(cells) for _, cells in sampled))]
        else:
            self.header_line, self.header = _find_header(sampled)
        self._problems = problems
        self._rows = _split(chain(head, lines), separator, problems)
        self.sample = list(self._body(sampled, Problems("", lambda _: None)))
        if not self.sample:
            raise UsageError(f"holds no rows that fit the header on line {self.header_line}")

    def rows(self) -> Iterator[Row]:
        return self._body(self._rows, self._problems)

    def cells(self, column: int) -> list[str]:
        """The sample's cells in a column, without the empty ones."""
        return [cells[column] for _, cells in self.sample if cells[column]]

    def named(self, pattern: str) -> list[int]:
        """The columns whose name, as lower-case `words`, matches a regular expression."""
        return [n for n, name in enumerate(self.header) if re.fullmatch(pattern, words(name))]

    def column(self, name: str, flag: str) -> int:
        found = self._matching(name)
        if len(found) > 1:
            raise UsageError(f"{flag}: {len(found)} columns are called {quoted(name)}; rename one")
        if not found:
            raise UsageError(
                f"{flag}: no column is called {quoted(name)}. The header, on line "
                f"{self.header_line}, has {self.names(range(len(self.header)), most=40)}"
            )
        return found[0]

    def columns(self, selection: str, flag: str) -> list[int]:
        """Comma-separated names, ranges (`first..last`) and globs (`Q1_*`)."""
        chosen: list[int] = []
        for part in [selection] if self._matching(selection) else selection.split(","):
            first, dots, last = part.partition("..")
            globbed = [n for n, name in enumerate(self.header) if fnmatchcase(name, part.strip())]
            if self._matching(part) or not (dots or globbed):
                chosen.append(self.column(part, flag))
            elif dots:
                start, end = self.column(first, flag), self.column(last, flag)
                step = 1 if start <= end else -1
                chosen += range(start, end + step, step)
            else:
                chosen += self.by_number(globbed)
        return list(dict.fromkeys(chosen))

    def choose(self, name: str | None, flag: str, likely: list[int], holding: str) -> int:
        """The column that the user named, or else the only likely one."""
        if name:
            return self.column(name, flag)
        if len(likely) != 1:
            among = self.names(likely or range(len(self.header)), most=40)
            raise UsageError(f"which column holds {holding}? Pass {flag} with one of {among}")
        return likely[0]

    def by_number(self, columns: list[int]) -> list[int]:
        """In the order of the numbers in their names: rank2 comes before rank10."""
        return sorted(columns, key=lambda column: _number_in(self.header[column]))

    def names(self, columns: Iterable[int], most: int = 8) -> str:
        names = [quoted(self.header[column]) for column in columns]
        return ", ".join(names if len(names) <= most else [*names[: most - 2], "...", names[-1]])

    def _matching(self, name: str) -> list[int]:
        exact = [n for n, own in enumerate(self.header) if own == name.strip()]
        return exact or [n for n, own in enumerate(self.header) if words(own) == words(name) != ""]

    def _body(self, rows: Iterable[Row], problems: Problems) -> Iterator[Row]:
        width = len(self.header)
        # Joined files repeat their header. One of numbers is a possible row, and stays.
        repeat = None if all(name.isdigit() for name in self.header) else self.header
        for line, cells in rows:
            if line <= self.header_line or cells == repeat:
                continue
            if len(cells) > width:
                detail = f"{len(cells)} against {width}; is a separator unquoted?"
                problems.skip(line, BadRowError("more cells than the header", detail))
            else:
                yield line, cells + [""] * (width - len(cells))


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`raceId`, `Race ID` and `race_id` are all "race id"; `L12` is "l 12"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", normalize("NFKC", name))
    return " ".join(re.sub(r"[\W_]", " ", spaced).casefold().split())


def _tidy(cell: str) -> str:
    """Spellings that no reader can tell apart must not become different items."""
    return normalize("NFC", cell).replace("\xa0", " ").replace("\u200b", "").strip()


def _number_in(name: str) -> int:
    numbers = re.findall(r"[0-9]{1,9}", name)
    return int(numbers[-1]) if numbers else 0


def _take_sample(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, SAMPLE_LINES):
        head.append(line)
        size += len(line)
        if size > SAMPLE_CHARACTERS:
            break
    return head


def _given_separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    separator = _NAMED_SEPARATORS.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise UsageError("--separator takes one character, tab or space")
    return separator


def _find_separator(head: list[str], item_separator: str | None) -> str:
    """The one that gives the most lines the same number of cells."""
    unquoted = _QUOTED_CELL.sub("", "".join(head[:200])).split("\n")

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    candidates = [separator for separator in _SEPARATORS if separator != item_separator]
    return max(candidates, key=agreement) if any(map(agreement, candidates)) else candidates[-1]


def _find_header(rows: list[Row]) -> Row:
    """The first row that is about as wide and as full as the data. Titles are neither."""
    width = median_low(len(cells) for _, cells in rows[len(rows) // 2 :])
    for line, cells in rows[:MOST_TITLE_ROWS]:
        filled = sum(map(bool, cells))
        if len(cells) >= width and filled >= min(2, width) and 2 * filled > width:
            return line, cells
    return rows[0]


def _split(lines: Iterable[str], separator: str, problems: Problems) -> Iterator[Row]:
    """Rows that hold something, without their trailing empty cells."""
    numbered = enumerate(lines, 1)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while entry := again.popleft() if again else next(numbered, None):
            taken.append(entry)
            yield entry[1]

    def reader(texts: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)

    rows = reader(feed())
    while True:
        taken.clear()
        try:
            cells = next(rows, None)
            if len(taken) > 1:
                next(reader((text for _, text in taken), strict=True))
        except csv.Error:
            # A stray quote has swallowed the lines after it: give them back.
            problems.skip(taken[0][0], BadRowError("a quote is not closed, or a cell is huge"))
            again.extendleft(reversed(taken[1:]))
            rows = reader(feed())
            continue
        if cells is None:
            return
        cells = [cell.strip() if cell.isascii() else _tidy(cell) for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield taken[0][0], cells


def mostly(checks: Iterable[bool]) -> bool:
    """Whether a sample passes, allowing for some bad rows. An empty one does not."""
    counts = Counter(checks)
    return counts[True] > 0 and counts[True] >= 3 * counts[False]
