"""Tells the user what is wrong with a file's lines, in a bounded number of warnings."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Self

from rankdrift.files.budget import FileBudget
from rankdrift.mapping.errors import BadRowError

SHOWN_IN_FULL = 5
LISTED_BY_NUMBER = 100


class Problems:
    """The first few lines of each cause get a warning each; the rest share one at the end.

    With a `budget`, reporting raises `UsageError` once a small file has had too many bad rows.
    """

    def __init__(
        self,
        file_name: str,
        warn: Callable[[str], None],
        unit: str = "line",
        budget: FileBudget | None = None,
    ) -> None:
        self._budget = budget
        self.unit = unit
        self.counts: Counter[str] = Counter()
        self.lines = array("q")
        self._file_name = file_name
        self._warn = warn
        self._later_lines: defaultdict[str, list[int]] = defaultdict(list)
        self._topics: set[str] = set()

    @classmethod
    def silent(cls) -> Self:
        """For a first look at rows that will be read, and reported, again."""
        return cls("", lambda _: None)

    def report(self, line: int, cause: str, message: str) -> None:
        if self._budget:
            self._budget.spend("bad rows", 1, "See the warnings for what is wrong with them")
        self.counts[cause] += 1
        self.lines.append(line)
        if self.counts[cause] <= SHOWN_IN_FULL:
            self._warn(f"{self._file_name}, {self.unit} {line}: {message}")
        elif len(self._later_lines[cause]) < LISTED_BY_NUMBER:
            self._later_lines[cause].append(line)

    def skip(self, line: int, error: BadRowError) -> None:
        self.report(line, f"skipped ({error.cause})", f"skipped, {error}")

    def once(self, topic: str, message: str) -> None:
        """Warn about the file as a whole, the first time that `topic` comes up."""
        if topic not in self._topics:
            self._topics.add(topic)
            self._warn(f"{self._file_name}: {message}")

    def finish(self) -> None:
        for cause, lines in self._later_lines.items():
            more = self.counts[cause] - SHOWN_IN_FULL
            listed = ", ".join(map(str, lines)) + (", ..." if more > len(lines) else "")
            self._warn(f"{self._file_name}: {more:,} more {cause}, on {self.unit}s {listed}")
        self._later_lines.clear()
