"""PrefLib's ordinal files: soc, soi, toc and toi. `13: 1,{4,3},2` is 13 equal ballots."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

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
from rankdrift.files.opening import MAX_LINE
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.layouts import wire_ranking
from rankdrift.mapping.text import tidy
from rankdrift.messages.inputs import BallotMessage

_TYPES = ("soc", "soi", "toc", "toi")
_FACT = re.compile(r"#\s*(DATA TYPE|NUMBER VOTERS|NUMBER ALTERNATIVES)\s*:(.*)")
_NAME = re.compile(r"#\s*ALTERNATIVE NAME\s+([0-9]{1,9})\s*:(.*)")
_ENTRY = r"(?:[0-9]{1,9}|\{\s*[0-9]{1,9}(?:\s*,\s*[0-9]{1,9})*+\s*\})"
_BALLOTS = re.compile(rf"([0-9]{{1,18}})\s*:\s*({_ENTRY}(?:\s*,\s*{_ENTRY})*+)?")
_GROUPS = re.compile(r"\{[^}]*\}|[0-9]+")


def read_preflib(
    lines: Iterator[str], options: FileOptions, problems: Problems, budget: FileBudget
) -> FileReading:
    numbered = ((n, text) for n, line in enumerate(lines, 1) if (text := tidy(line)))
    facts: dict[str, str] = {}
    names: dict[int, str] = {}
    for number, text in numbered:
        if fact := _FACT.match(text):
            facts[fact[1]] = fact[2].strip()
        elif name := _NAME.match(text):
            names[int(name[1])] = name[2].strip()
        elif text[0].isdigit():
            if not (facts or names or ":" in text):
                raise UsageError(
                    f"line {number}, {quoted(text)}, is not PrefLib's current format, which has "
                    "a header of # lines and ballots such as '13: 1,{4,3},2'"
                )
            body = chain([(number, text)], numbered)
            break
        elif not text.startswith("#"):
            problems.skip(number, BadRowError("not a PrefLib header line", quoted(text)))
    else:
        body = chain()
    data_type = facts.get("DATA TYPE", "").lower()
    if data_type and data_type not in _TYPES:
        raise UsageError(
            f"holds PrefLib {quoted(data_type)} data; rankings are {', '.join(_TYPES)}"
        )
    writer = EventWriter(
        problems, budget, watch=options.unranked is None, encoding=options.encoding
    )
    ballots = _counted_ballots(body, distinct_names(names), facts, writer, options, problems)
    return FileReading(f"PrefLib {data_type}".strip(), copied(ballots, budget), ordered=False)


def distinct_names(names: dict[int, str]) -> dict[int, str]:
    """Alternatives that share a name, or have none, are told apart by their number."""
    uses = Counter(names.values())
    return {
        number: name if name and uses[name] == 1 else f"{name} #{number}".strip()
        for number, name in names.items()
    }


def _counted_ballots(
    body: Iterator[tuple[int, str]],
    names: dict[int, str],
    facts: dict[str, str],
    writer: EventWriter,
    options: FileOptions,
    problems: Problems,
) -> Iterator[tuple[FileEvent, int]]:
    key = stream_key(options.stream or DEFAULT_STREAM)
    total = 0
    for number, text in body:
        if _NAME.match(text):
            raise UsageError(
                f"line {number} starts a second header: give one PrefLib file at a time"
            )
        if text.startswith("#"):
            continue
        try:
            if text.count(",") >= MAX_CELLS:
                raise BadRowError(f"over {MAX_CELLS:,} items")
            ballots = _BALLOTS.fullmatch(text)
            if ballots is None:
                raise BadRowError("not of the form '13: 1,{4,3},2'", quoted(text))
            groups = [_items(group, names) for group in _GROUPS.findall(ballots[2] or "")]
            if sum(len(item) for group in groups for item in group) > MAX_LINE:
                raise BadRowError(f"over {MAX_LINE:,} characters")
            if not groups:
                raise BadRowError("empty ballot")
            message, copies = BallotMessage(wire_ranking(groups), options.unranked), int(ballots[1])
            yield writer.event(message, number, key), copies
            total += copies
        except BadRowError as error:
            problems.skip(number, error)
    if total and (voters := facts.get("NUMBER VOTERS")) and voters != str(total):
        problems.once("voters", f"the header counts {voters} voters, but {total} ballots were read")


def _items(group: str, names: dict[int, str]) -> list[str]:
    numbers = [int(number) for number in group.strip("{}").replace(",", " ").split()]
    try:
        return [names[number] if names else str(number) for number in numbers]
    except KeyError as error:
        raise BadRowError("unknown alternative", f"the header names no {error}") from None
