"""Chess games in Portable Game Notation. Only their tags are read, and never their moves."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.sampling import take_sample
from rankdrift.files.tables.table import Table
from rankdrift.mapping.text import MAX_FIELDS, tidy

_TAG = re.compile(r'\[\s*(\w+)\s*"((?:[^"\\]|\\.|"(?!\s*\]))*+)"\s*\]\s*')
# A comment that its line does not close goes on in the next.
_COMMENT = re.compile(r"\{[^}]*\}?|;.*")
_REQUIRED = ["White", "Black", "Result", "Date"]
_DATE = re.compile(r"(\d{4})[./-](\d\d)[./-](\d\d)")


def pgn_table(
    lines: Iterator[str], options: FileOptions, problems: Problems
) -> tuple[Table, FileOptions]:
    """A table with a row for each game and a column for each tag, and the options that read it."""
    games = _games(lines)
    head = take_sample(games, lambda game: sum(map(len, game[1].values())))
    header = [*dict.fromkeys(chain(_REQUIRED, *(tags for _, tags in head)))][:MAX_FIELDS]
    rows = ((line, [tags.get(name, "") for name in header]) for line, tags in chain(head, games))
    dated = 2 * sum(bool(tags.get("Date")) for _, tags in head) > len(head)
    defaults = {
        "columns": "White,Black",
        "winner_column": "Result",
        "time_column": "Date" * dated,
        "no_winner": "skip",
        "rows_per_game": 1,
    }
    unset = {name: value for name, value in defaults.items() if getattr(options, name) is None}
    return Table("PGN", rows, problems, header=header), replace(options, **unset)  # type: ignore[arg-type]


def _games(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each game's first line and its tags. A game ends at its moves, or where a tag comes again."""
    tags: dict[str, str] = {}
    start, moved, in_comment = 0, False, False
    for number, line in enumerate(lines, 1):
        text, position = line.strip(), 0
        # A brace that is never closed must not swallow the games after it.
        in_comment = in_comment and not text.startswith("[Event ")
        while not in_comment and (tag := _TAG.match(text, position)):
            if tags and (moved or tag[1] in tags or len(tags) == MAX_FIELDS):
                yield start, _cleaned(tags)
                tags = {}
            start, moved, position = start if tags else number, False, tag.end()
            tags[tag[1]] = tag[2]
        if (moves := "{" * in_comment + text[position:]) and moves[0] not in "%[":
            last = "".join(_COMMENT.findall(moves)[-1:])
            in_comment = last.startswith("{") and not last.endswith("}")
            moved = moved or bool(_COMMENT.sub("", moves).strip())
    if tags:
        yield start, _cleaned(tags)


def _cleaned(tags: dict[str, str]) -> dict[str, str]:
    """A question mark is an unknown value, and an asterisk the result of an unfinished game."""
    values = {name: tidy(re.sub(r'\\(["\\])', r"\1", value)) for name, value in tags.items()}
    date = _DATE.fullmatch(values.get("UTCDate") or values.get("Date", ""))
    values["Date"] = "-".join(date.groups()) if date else ""
    if date and "UTCDate" in values and "UTCTime" in values:
        values["Date"] += "T" + values["UTCTime"]
    return {name: "" if value in ("?", "*") else value for name, value in values.items()}
