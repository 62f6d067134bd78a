"""Elections in the BLT format, with spaces or, as Scottish councils save it, with commas.

A line of the numbers of candidates and seats comes first, and perhaps one of withdrawn candidates,
as negative numbers. Then `40 1 3=2 0` is 40 equal ballots. The candidates' names come last.
"""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile

from rankdrift.errors import UsageError
from rankdrift.files.budget import MAX_CELLS, FileBudget
from rankdrift.files.events import (
    DEFAULT_STREAM,
    EventWriter,
    FileEvent,
    FileReading,
    copied,
    stream_key,
)
from rankdrift.files.options import FileOptions
from rankdrift.files.preflib import distinct_names
from rankdrift.files.problems import Problems
from rankdrift.files.spill import query_on_disk
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.layouts import wire_ranking
from rankdrift.mapping.text import tidy
from rankdrift.messages.inputs import BallotMessage

_NUMBERS = re.compile(r"(?:\([^()]*\))?([-\d\s,;=.\"]*)(?:#.*)?")
_PREFERENCE = re.compile(r"-|\d{1,9}(?:=\d{1,9})*")
_LABEL = re.compile(r'^"?Candidate 1"?[,;\t]', re.MULTILINE)
_LINES_LOOKED_AT = 200


def is_blt(head: str) -> bool:
    """A table has no rows that are longer than its first."""
    lines = [_numbers(line) for line in head.splitlines()[:_LINES_LOOKED_AT]]
    if _LABEL.search(head):  # This is so sure a sign that a title may come first.
        lines = [*dropwhile(lambda fields: not fields, lines)]
    first, *rest = [fields for fields in lines if fields != []] or [None]
    counts = first is not None and len(first) == 2 and all(map(str.isdecimal, first))
    return counts and bool(rest and rest[0]) and any(len(fields or ()) > 2 for fields in rest)


def read_blt(
    lines: Iterator[str], options: FileOptions, problems: Problems, budget: FileBudget
) -> FileReading:
    writer = EventWriter(problems, budget, watch=False, encoding=options.encoding)
    events = copied(_counted_ballots(lines, writer, options, problems), budget)
    below = ", with unranked candidates below the rest" * (options.unranked != "unknown")
    return FileReading(f"BLT{below}", events, ordered=False)


def _numbers(line: str) -> list[str] | None:
    """The fields of a line that holds only numbers. None for any other."""
    found = _NUMBERS.fullmatch(line.strip())
    return found and re.sub(r'[,;"]|\.0\b', " ", found[1]).split()


def _counted_ballots(
    lines: Iterator[str], writer: EventWriter, options: FileOptions, problems: Problems
) -> Iterator[tuple[FileEvent, int]]:
    numbered = ((n, text) for n, line in enumerate(lines, 1) if _numbers(text := tidy(line)) != [])
    counts = next(filter(None, (_numbers(text) for _, text in numbered)), [])
    if len(counts) != 2 or not (counts[0].isdecimal() and 0 < float(counts[0]) <= MAX_CELLS):
        raise UsageError("is not BLT, which starts with the numbers of candidates and of seats")
    candidates, key = int(counts[0]), stream_key(options.stream or DEFAULT_STREAM)
    named: list[str] = []
    withdrawn: set[str] = set()

    def ballot_lines() -> Iterator[tuple[int, str]]:
        ended = False
        for number, text in numbered:
            fields = _numbers(text)
            if ended or (fields is None and (text[0] == '"' or text[0].isalpha())):
                ended = True
                named.extend([text] * (len(named) <= candidates))
            elif fields == ["0"]:
                ended = True
            elif fields and all(re.fullmatch(r"-\d+", field) for field in fields):
                withdrawn.update(field[1:] for field in fields)
            else:
                # A 0 ends a ballot, and the next may follow on the same line.
                for ballot in re.split("(?<= 0) (?=[1-9])", " ".join(fields or [ascii(text)])):
                    yield number, ballot

    names: dict[int, str] = {}
    # The ballots wait on disk until the names have been read.
    for number, text in query_on_disk("line, text", ballot_lines(), "SELECT * FROM rows"):
        names = names or _names(named, candidates)
        try:
            groups, copies, weight = _ballot(text.split(), names, withdrawn)
            message = BallotMessage(wire_ranking(groups), options.unranked or "below", None, weight)
            if not message.ranking:
                raise BadRowError("empty ballot")
            yield writer.event(message, number, key), copies
        except BadRowError as error:
            problems.skip(number, error)


def _ballot(
    fields: list[str], names: dict[int, str], withdrawn: set[str]
) -> tuple[list[list[str]], int, float | None]:
    """The groups of equals, and the number of copies. A fraction is one ballot's weight."""
    count, *preferences = fields
    if not re.fullmatch(r"\d{1,18}(\.\d+)?", count) or not all(
        map(_PREFERENCE.fullmatch, preferences)
    ):
        raise BadRowError("not of the form '40 1 3 2 0'", quoted(" ".join(fields)))
    groups, seen = [], {"-", "0", *withdrawn}
    for preference in preferences:  # A candidate's first mention counts.
        numbers = [number for number in dict.fromkeys(preference.split("=")) if number not in seen]
        if unknown := [number for number in numbers if int(number) not in names]:
            raise BadRowError("unknown candidate", unknown[0])
        groups.append([names[int(number)] for number in numbers])
        seen.update(numbers)
    weight = float(count)
    return (groups, int(weight), None) if weight.is_integer() else (groups, 1, weight)


def _names(lines: list[str], candidates: int) -> dict[int, str]:
    """A line holds a name, and perhaps a label before it and a party after it."""
    if len(lines) < candidates:  # Some programs write all the names on one line.
        lines = re.findall(r'"[^"]*"', " ".join(lines))
    if len(lines) < candidates:
        raise UsageError(f"is BLT with {candidates} candidates, but names only {len(lines)}")
    names = []
    for line in lines[:candidates]:
        line = line[:1000].replace("\0", "")
        mark = re.match(r'(?:"[^"]*"|Candidate \d+)\s*([,;\t])', line)
        if mark or line.startswith('"'):
            cells = next(
                csv.reader([line], delimiter=mark[1] if mark else " ", skipinitialspace=True)
            )
        else:
            cells = [line.partition('"')[0].rstrip(",;")]
        cells = [*filter(None, map(str.strip, cells))] or [""]
        names.append(cells[len(cells) > 1 and bool(re.fullmatch(r"Candidate \d+", cells[0]))])
    return distinct_names(dict(enumerate(names, 1)))
