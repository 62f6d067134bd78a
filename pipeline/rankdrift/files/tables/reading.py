"""Turns a table's rows into events, by its mapping."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from rankdrift.errors import UsageError
from rankdrift.files.budget import FileBudget
from rankdrift.files.events import EventWriter, FileEvent, FileReading, copied, stream_key
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.spill import query_on_disk
from rankdrift.files.tables.describing import describe
from rankdrift.files.tables.mirrors import without_mirror_images
from rankdrift.files.tables.planning import plan_table
from rankdrift.files.tables.table import Table
from rankdrift.files.tables.transposing import SUMMARY
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.layouts import Ranks
from rankdrift.mapping.long import Long
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.text import words
from rankdrift.settings.sources import SourceSettings

MAX_BALLOT_ROWS = 200_000
# The messages of this many different choices are kept, which takes a few megabytes.
_MOST_KNOWN, _WIDEST_KNOWN = 20_000, 50


def read_table(
    table: Table,
    options: FileOptions,
    problems: Problems,
    budget: FileBudget,
    source: SourceSettings | None,
) -> FileReading:
    plan = plan_table(table, options, problems, source)
    table, mapping, ordered = plan.table, plan.mapping, plan.ordered
    rows = table.rows(budget)
    if plan.mirrored:
        rows = without_mirror_images(rows, mapping)
    if isinstance(mapping.layout, Ranks) and mapping.read.best and 0 not in mapping.columns:
        rows = _without_totals(rows, problems)
    ballots: Iterator[Sequence[Row]] = zip(rows)
    if isinstance(mapping.layout, Long) and mapping.layout.ballot:
        names = table.names(mapping.layout.ballot)
        in_order = (ordered or options.in_order) and not options.unordered
        ballots = _gather(rows, mapping, names, problems, in_order=in_order)
    watch = not (plan.games or mapping.teams or mapping.features) and mapping.unranked is None
    if isinstance(mapping.layout, Long) and (mapping.layout.rank is None or mapping.read.best):
        watch = False  # Rows of winners, scores or times list all who took part.
    writer = EventWriter(problems, budget, watch=watch, encoding=options.encoding)
    if mapping.is_counted:
        events = copied(_counted_events(ballots, mapping, writer, problems), budget)
    else:
        events = _events(ballots, mapping, writer, problems)
    listed = () if mapping.named else tuple(mapping.names[column] for column in mapping.features)
    return FileReading(describe(plan), events, ordered, listed, plan.games)


def _without_totals(rows: Iterator[Row], problems: Problems) -> Iterator[Row]:
    """A row of totals or averages would pass for one more voter's scores."""
    for line, cells in rows:
        if re.fullmatch(SUMMARY, words(cells[0])):
            problems.skip(line, BadRowError("a summary of other rows", quoted(cells[0])))
        else:
            yield line, cells


def _events(
    ballots: Iterator[Sequence[Row]], mapping: Mapping, writer: EventWriter, problems: Problems
) -> Iterator[FileEvent]:
    keys = [] if mapping.stream_columns else [*map(stream_key, mapping.stream_names([]))]
    only_key = keys[0] if len(keys) == 1 else None
    # Votes that hold nothing but a choice repeat, and need to be mapped only once.
    repeats = only_key and mapping.columns == set(mapping.layout.columns) and not mapping.roles
    repeats = repeats and type(mapping.layout) is not Long and len(mapping.columns) <= _WIDEST_KNOWN
    choice_of, known = itemgetter(*mapping.layout.columns or [0]), dict[object, bytes | None]()
    for rows in ballots:
        line, cells = rows[0]
        if repeats and (value := known.get(choice := choice_of(cells))):
            yield writer.repeat(value, line, only_key)
            continue
        try:
            message = mapping.retraction(cells) or mapping.message(rows)
            if only_key:  # This is the common case, which is kept cheap.
                yield (event := writer.event(message, line, only_key))
                if repeats and len(known) < _MOST_KNOWN and len(event.record.value or b"") < 200:
                    known[choice] = event.record.value
                continue
            for key in keys or map(stream_key, mapping.stream_names(cells)):
                yield writer.event(message, line, key)
        except BadRowError as error:
            problems.skip(line, error)


def _counted_events(
    ballots: Iterator[Sequence[Row]], mapping: Mapping, writer: EventWriter, problems: Problems
) -> Iterator[tuple[FileEvent, int]]:
    for rows in ballots:
        line, cells = rows[0]
        try:
            for name in mapping.stream_names(cells):
                for message, copies in mapping.counted(rows):
                    yield writer.event(message, line, stream_key(name)), copies
        except BadRowError as error:
            problems.skip(line, error)


def _gather(
    rows: Iterator[Row], mapping: Mapping, names: str, problems: Problems, *, in_order: bool
) -> Iterator[list[Row]]:
    """The rows of each ballot, which need not be adjacent, in order of first appearance."""
    layout, streams = mapping.layout, mapping.stream_columns
    assert isinstance(layout, Long)
    # Only these are kept, so that a ballot's memory does not depend on the table's width.
    used = sorted(mapping.columns)

    def keyed() -> Iterator[tuple[str, int, str]]:
        for line, cells in rows:
            try:
                if not all(cells[column] for column in layout.ballot):
                    raise BadRowError("no ballot", f"{names} must be filled in")
                layout.entry((line, cells), mapping.read)
            except BadRowError as error:
                problems.skip(line, error)
            else:
                key = [cells[column] for column in (*layout.ballot, *streams)]
                yield json.dumps(key), line, json.dumps([cells[column] for column in used])

    # A ballot's first row gives its time and weight, so it must not depend on a shuffle.
    gathered = query_on_disk(
        "key, line INTEGER PRIMARY KEY, cells",
        keyed(),
        "SELECT min(line) OVER (PARTITION BY key) AS first, line, cells FROM rows "
        f"ORDER BY first, {'line' if in_order else 'cells'}",
    )
    for first, group in groupby(gathered, itemgetter(0)):
        ballot: list[Any] = [
            (line, dict(zip(used, json.loads(cells), strict=True)))
            for _, line, cells in islice(group, MAX_BALLOT_ROWS)
        ]
        if len(ballot) == MAX_BALLOT_ROWS:
            raise UsageError(
                f"the ballot on {problems.unit} {first} has {MAX_BALLOT_ROWS:,} rows or more; "
                "check --ballot-columns"
            )
        if len(ballot) == 1:
            place = f"{problems.unit} {first}"
            problems.once("lone", f"{place} is a ballot by itself: no other row has its {names}")
        yield ballot
