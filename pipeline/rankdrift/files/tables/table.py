"""A header and rows, and the means to find columns by name."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import TypeVar

from rankdrift.errors import UsageError
from rankdrift.files.problems import Problems
from rankdrift.files.tables.headers import Header, find_header
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.text import words

T = TypeVar("T")

SAMPLE_LINES = 2000
SAMPLE_CHARACTERS = 1 << 21


class Table:
    """`sample` holds the first rows, for detection. `rows` streams all, as wide as `header`.

    Records bring their own `header`, and their cells had types. Where numbers use `points`,
    1.234 is not in doubt.
    """

    def __init__(
        self,
        kind: str,
        rows: Iterator[Row],
        problems: Problems,
        *,
        header: list[str] | None = None,
        no_header: bool = False,
        points: bool = True,
    ) -> None:
        self.kind, self.typed, self.points = kind, header is not None, points
        head = take_sample(rows, lambda row: sum(map(len, row[1])))
        filled = [(line, own) for line, cells in head if (own := _trimmed(cells))]
        if not filled:
            raise UsageError("holds no rows")
        if no_header:
            header = [str(n + 1) for n in range(max(len(cells) for _, cells in filled))]
        found = find_header(filled) if header is None else Header(0, 0, header, header)
        self.header_line, end, self.header, self.labels = found
        body = [row for row in head if row[0] > end]
        self._rows = self._fitted(chain(body, rows), problems)
        self.sample = list(self._fitted(body, Problems("", lambda _: None)))
        if not self.sample:
            raise UsageError(f"holds no rows that fit the header on line {self.header_line}")

    def rows(self) -> Iterator[Row]:
        return self._rows

    def select(self, columns: list[int | None], names: list[str]) -> None:
        """Keep these columns, under new names. None is an empty one."""

        def selected(row: Row) -> Row:
            return row[0], ["" if column is None else row[1][column] for column in columns]

        self._rows, self.sample = map(selected, self._rows), [*map(selected, self.sample)]
        self.header = self.labels = names

    def cells(self, column: int) -> list[str]:
        """The sample's cells in a column, without the empty ones."""
        return [cells[column] for _, cells in self.sample if cells[column]]

    def named(self, pattern: str) -> list[int]:
        """The columns whose name, as lower-case `words`, matches a regular expression."""
        return [n for n, name in enumerate(self.header) if re.fullmatch(pattern, words(name))]

    def column(self, name: str, flag: str) -> int:
        found = self.matching(name)
        if len(found) > 1:
            raise UsageError(f"{flag}: {len(found)} columns are called {quoted(name)}; rename one")
        if not found:
            raise UsageError(
                f"{flag}: no column is called {quoted(name)}. "
                f"It has {self.names(range(len(self.header)), most=40)}"
            )
        return found[0]

    def columns(self, selection: str, flag: str) -> list[int]:
        """Comma-separated names, ranges (`first..last`) and globs (`Q1_*`)."""
        chosen: list[int] = []
        for part in [selection] if self.matching(selection) else selection.split(","):
            first, dots, last = part.partition("..")
            globbed = [n for n, name in enumerate(self.header) if fnmatchcase(name, part.strip())]
            if self.matching(part) or not (dots or globbed):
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

    def matching(self, name: str) -> list[int]:
        exact = [n for n, own in enumerate(self.header) if own == name.strip()]
        return exact or [n for n, own in enumerate(self.header) if words(own) == words(name) != ""]

    def _fitted(self, rows: Iterable[Row], problems: Problems) -> Iterator[Row]:
        width = len(self.header)
        # Joined files repeat their header. One of numbers is a possible row, and stays.
        repeat = None if self.typed or all(map(str.isdigit, self.header)) else self.header

        def fitted() -> Iterator[Row]:
            for row in rows:
                line, cells = row
                if len(cells) != width:
                    cells = _trimmed(cells)
                    if len(cells) > width:
                        detail = f"{len(cells)} against {width}; is a separator unquoted?"
                        problems.skip(line, BadRowError("more cells than the header", detail))
                        continue
                    row = line, (cells := cells + [""] * (width - len(cells)))
                if cells != repeat and any(cells):
                    yield row

        return fitted()


def take_sample(rows: Iterator[T], size_of: Callable[[T], int]) -> list[T]:
    head, size = [], 0
    for row in islice(rows, SAMPLE_LINES):
        head.append(row)
        size += size_of(row)
        if size > SAMPLE_CHARACTERS:
            break
    return head


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _number_in(name: str) -> int:
    numbers = re.findall(r"[0-9]{1,9}", name)
    return int(numbers[-1]) if numbers else 0


def mostly(checks: Iterable[bool]) -> bool:
    """Whether a sample passes, allowing for some bad rows. An empty one does not."""
    counts = Counter(checks)
    return counts[True] > 0 and counts[True] >= 3 * counts[False]
