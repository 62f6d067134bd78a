"""A header and rows, and the means to find columns by name."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, compress, count, islice

from rankdrift.errors import UsageError
from rankdrift.files.budget import MAX_CELLS, FileBudget
from rankdrift.files.options import flag as flag_of
from rankdrift.files.problems import Problems
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.sampling import take_sample
from rankdrift.files.tables.headers import Header, find_header
from rankdrift.mapping.cells import Row, is_non_starter, is_unfinished
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.numbers import is_number, to_value
from rankdrift.mapping.text import words

# Detection passes over the sample many times, at about a microsecond a cell each time.
_SAMPLE_CELLS = 600_000
# The sample has room for a title and a survey's header rows, however long they are.
_LEAST_SAMPLE_ROWS = 8
_CELLS_PER_CHECK = 50_000
# A transposed table is held whole, and this many cells take about 300 MB.
_MOST_HELD_CELLS = 5_000_000
# `P1` may be a place, but is more often a player or a precinct.
_SHORT_NAME = re.compile(r"[pt]\d+", re.IGNORECASE)
MOST_CANDIDATES = 100
"""Only so many columns are tried for a role, so that a table of thousands stays quick."""


class Table:
    """`sample` holds the first rows, for detection. `rows` gives all, as wide as `header`.

    A table is `typed` if it comes from records, which bring their `header` with them. `points`
    says that a point is a decimal mark, so that 1.234 is not in doubt.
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
        self.missing = frozenset([""])
        """The cells that mean no answer. Planning sets them before it looks at the sample."""
        self.read_only: Callable[[set[int]], None] = lambda _: None
        """Tells the format that it may leave the other columns of later rows empty."""
        if not self.typed:
            rows = (row for row in rows if any(row[1]))
        head = take_sample(rows, _size, least=_LEAST_SAMPLE_ROWS)
        filled = [(line, _trimmed(cells)) for line, cells in head]
        if not filled:
            raise UsageError("holds no rows")
        if no_header:
            header = [str(n + 1) for n in range(max(len(cells) for _, cells in filled))]
        found = find_header(filled) if header is None else Header(0, 0, header, header)
        self.header_line, end, self.header, self.labels = found
        self._words = [*map(words, self.header)]
        body = [row for row in head if row[0] > end]
        self._rows = _fitted(chain(body, rows), self.header, self.typed, problems)
        self._width = len(self.header)
        fitted = _fitted(body, self.header, self.typed, Problems.silent())
        self.sample = list(islice(fitted, _SAMPLE_CELLS // max(self._width, 1)))
        if not self.sample:
            raise UsageError(f"holds no rows that fit the header on line {self.header_line}")

    def rows(self, budget: FileBudget) -> Iterator[Row]:
        """Each is charged at the header's width, which a sparse file's rows may be far below."""
        advice = "Most of its cells are empty: remove the columns that are not needed"
        step = max(1, _CELLS_PER_CHECK // self._width)
        for first in self._rows:
            yield first
            yield from islice(self._rows, step - 1)
            budget.spend("table cells", step * self._width, advice)

    def without_header(self) -> "Table":
        """The sample as `--no-header` would give it."""
        rows = iter([(self.header_line, self.header), *self.sample])
        return Table(self.kind, rows, Problems.silent(), no_header=True, points=self.points)

    def all_rows(self) -> list[Row]:
        """Every row at once. They can be had again."""
        most = min(MAX_CELLS, _MOST_HELD_CELLS // self._width)
        rows = list(islice(self._rows, most + 1))
        self._rows = chain(rows, self._rows)
        if len(rows) > most:
            raise UsageError(f"has over {most:,} rows, which are too many to transpose")
        return rows

    def select(self, columns: list[int | None], names: list[str]) -> None:
        """Keep these columns, under new names. None is an empty one."""

        def selected(row: Row) -> Row:
            return row[0], ["" if column is None else row[1][column] for column in columns]

        self.read_only({column for column in columns if column is not None})
        self._rows, self.sample = map(selected, self._rows), [*map(selected, self.sample)]
        self.header = self.labels = names
        self._words = [*map(words, names)]

    def cells(self, column: int) -> list[str]:
        """The sample's cells in a column, without the empty ones."""
        return [cells[column] for _, cells in self.sample if cells[column]]

    def answered(self, column: int) -> list[list[str]]:
        """The sample's rows whose cell in this column is not `missing`."""
        return [cells for _, cells in self.sample if cells[column] not in self.missing]

    def values(self, column: int) -> set[str]:
        """The different answers that the sample has in a column."""
        return {cells[column] for _, cells in self.sample} - self.missing

    def distinct(self, columns: list[int]) -> int:
        """How many of the sample's rows differ in these columns."""
        return len({tuple([cells[column] for column in columns]) for _, cells in self.sample})

    def is_key(self, column: int) -> bool:
        """Whether the column is different in each row."""
        return len(self.values(column)) == len(self.cells(column)) > len(self.sample) / 2

    def is_numeric(self, column: int) -> bool:
        return mostly(is_number(cells[column]) for cells in self.answered(column)[:200])

    def holds_values(self, column: int) -> bool:
        """Whether it holds numbers, places or durations, apart from words such as `DNF`."""
        cells = [cells[column] for cells in self.answered(column)[:200]]
        return mostly(
            known
            for cell in cells
            if (known := to_value(cell) is not None and not _SHORT_NAME.fullmatch(cell))
            or not (is_unfinished(cell) or is_non_starter(cell))
        )

    def span(self, column: int) -> tuple[float, float]:
        """The lowest and the highest of a column that `holds_values`."""
        numbers = [value for value in map(to_value, self.values(column)) if value is not None]
        return min(numbers, default=0), max(numbers, default=0)

    def named(self, pattern: str) -> list[int]:
        """The columns whose name, as lower-case `words`, matches a regular expression."""
        matches = re.compile(pattern).fullmatch
        return [column for column, name in enumerate(self._words) if matches(name)]

    def others(self, taken: Container[int] = ()) -> list[int]:
        """The columns that are not `taken`, up to the most that are tried for a role."""
        return [c for c in range(len(self.header)) if c not in taken][:MOST_CANDIDATES]

    def is_named(self, column: int, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, self._words[column]))

    def column(self, name: str, flag: str) -> int:
        found = self.matching(name)
        if len(found) > 1:
            raise UsageError(f"{flag}: {len(found)} columns are called {quoted(name)}; rename one")
        if not found:
            raise UsageError(f"{flag}: no column is called {quoted(name)}. It has {self.choices()}")
        return found[0]

    def columns(self, selection: str, flag: str) -> list[int]:
        """Comma-separated names, places (`#3`), ranges (`first..last`) and globs (`Q1_*`)."""
        parts = [selection] if self._is_name(selection) else selection.split(",")
        return list(dict.fromkeys(c for part in parts for c in self._selected(part, flag)))

    def teams(self, selection: str, flag: str) -> list[list[int]]:
        """As `columns`, with a list for each side. `+` joins the columns of one."""
        sides: list[list[int]] = []
        for part in [selection] if self._is_name(selection) else selection.split(","):
            if "+" in part and not self._is_name(part):
                sides.append([c for one in part.split("+") for c in self._selected(one, flag)])
            else:
                sides += [[column] for column in self._selected(part, flag)]
        return [list(side) for side in dict.fromkeys(map(tuple, sides))]

    def text(self, columns: list[int]) -> str:
        """What a flag takes to mean these columns."""
        if len(columns) > 4 and columns == [*range(columns[0], columns[-1] + 1)]:
            return f"{self.text(columns[:1])}..{self.text(columns[-1:])}"
        names = ((column, self.header[column]) for column in columns)
        return ",".join(
            name if _is_plain(name) and self.header.count(name) == 1 else f"#{column + 1}"
            for column, name in names
        )

    def teams_text(self, sides: list[list[int]]) -> str:
        return ",".join("+".join(self.text([column]) for column in side) for side in sides)

    def choose(self, name: str | None, option: str, likely: list[int], holding: str) -> int:
        """The column that the user named with this option, or else the only likely one."""
        if name:
            return self.column(name, flag_of(option))
        if len(likely) != 1:
            columns = likely[:MOST_CANDIDATES] or self.others()
            raise AmbiguousError(
                f"{flag_of(option)} must say which of {self.choices(likely)} holds {holding}",
                [answer(f"{self.names([c])} does", **{option: self.text([c])}) for c in columns],
            )
        return likely[0]

    def by_number(self, columns: list[int]) -> list[int]:
        """In the order of the numbers in their names: rank2 comes before rank10."""
        return sorted(columns, key=lambda column: _number_in(self.header[column]))

    def names(self, columns: Iterable[int], most: int = 8) -> str:
        return listed([self.header[column] for column in columns], most)

    def choices(self, likely: Sequence[int] = (), most: int = 40) -> str:
        """The names of the likely columns, or else of all, for the user to choose from."""
        return self.names(likely or range(len(self.header)), most)

    def matching(self, name: str) -> list[int]:
        exact = [column for column, other in enumerate(self.header) if other == name.strip()]
        if not exact and (place := re.fullmatch(r"#([1-9][0-9]{0,5})", name.strip())):
            return [int(place[1]) - 1] * (int(place[1]) <= len(self.header))
        spelled = words(name)
        return exact or [
            column for column, other in enumerate(self._words) if other == spelled != ""
        ]

    def _is_name(self, text: str) -> bool:
        """Whether text with a comma or a plus in it is one column's name."""
        return any(re.search("[,+]", self.header[column]) for column in self.matching(text))

    def _selected(self, part: str, flag: str) -> list[int]:
        first, dots, last = part.partition("..")
        globbed = [n for n, name in enumerate(self.header) if fnmatchcase(name, part.strip())]
        if (self.matching(part) and part[:1] != "#") or not (dots or globbed):
            return [self.column(part, flag)]
        if not dots:
            return self.by_number(globbed)
        start, end = self.column(first, flag), self.column(last, flag)
        step = 1 if start <= end else -1
        return [*range(start, end + step, step)]


def _is_plain(name: str) -> bool:
    """Whether the name can stand in a list of columns, and in a command of a fair length."""
    return 0 < len(name) <= 60 and name.isprintable() and not re.search(r"[,+]|\.\.|^\.|\.$", name)


def _fitted(
    rows: Iterable[Row], header: list[str], typed: bool, problems: Problems
) -> Iterator[Row]:
    width = len(header)
    # Joined files repeat their header. One of numbers is a possible row, and stays.
    repeat = None if typed or all(map(str.isdigit, header)) else header
    for row in rows:
        line, cells = row
        if len(cells) != width:
            cells = _trimmed(cells)
            if len(cells) > width:
                detail = f"{len(cells)} against {width}; is a separator unquoted?"
                problems.skip(line, BadRowError("more cells than the header", detail))
                continue
            row = line, (cells := cells + [""] * (width - len(cells)))
        if cells != repeat:
            yield row


def _size(row: Row) -> int:
    """The characters of a row of the sample. Raises `UsageError` for one that is too wide."""
    line, cells = row
    if len(cells) > MAX_CELLS:
        raise UsageError(f"line {line} has {len(cells):,} cells, past the limit of {MAX_CELLS:,}")
    return len(cells) + sum(map(len, cells))


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    empty = next(compress(count(), reversed(cells)), len(cells))
    return cells[: len(cells) - empty]


def _number_in(name: str) -> int:
    numbers = re.findall(r"[0-9]{1,9}", name)
    return int(numbers[-1]) if numbers else 0


def listed(names: list[str], most: int = 8) -> str:
    names = [*map(quoted, names)]
    return ", ".join(names if len(names) <= most else [*names[: most - 2], "...", names[-1]])


def mostly(checks: Iterable[bool]) -> bool:
    """Whether a sample passes, allowing for some bad rows. An empty one does not."""
    counts = Counter(checks)
    return counts[True] > 0 and counts[True] >= 3 * counts[False]
