"""Cells as text: typed values written out, and names made comparable."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from unicodedata import normalize

MAX_FIELDS = 2000
# Text that is longer is no name. Normalizing it could take time in the square of its length.
LONGEST_NAME = 500
# No setting allows a longer id, so the rest of a picture or a sound need not be written out.
_LONGEST_BINARY = 4096

_WORD_BREAK = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[a-zA-Z]{3})"
    r"|(?i:(?<=^home|^away)(?=team|club|player|name|score|goal|point|pts|win))"
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def tidy(cell: str) -> str:
    """Spellings that no reader can tell apart must not become different items."""
    if not cell.isascii():
        if len(cell) <= LONGEST_NAME:
            cell = normalize("NFC", cell)
        cell = cell.replace("\xa0", " ").replace("\u200b", "")
    return cell.strip()


def words(name: str) -> str:
    """`raceId`, `Race ID` and `race_id` are all "race id"; `team1name` is "team 1 name"."""
    return _words(name[:LONGEST_NAME])


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    spaced = _WORD_BREAK.sub(" ", normalize("NFKC", name))
    return " ".join(re.sub(r"[\W_]", " ", spaced).casefold().split())


def cell_of(value: object) -> str:
    """A value from JSON, Avro, Parquet or a spreadsheet, as a CSV file would hold it."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    if value is None:
        return ""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bool | list | dict):
        return to_json(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return "0x" + value[:_LONGEST_BINARY].hex()
    return str(value)


def listed_values(cell: str) -> list[object] | None:
    """The elements of a cell that holds a list, as JSON or as pandas writes one into a CSV file."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return list(json.loads(cell))
    except (ValueError, RecursionError):
        return [single or double for single, double in _QUOTED.findall(cell)] or None


def split(cell: str, separator: str | None) -> list[str]:
    """The names in a cell that holds a list, or that has a separator between them."""
    if (values := listed_values(cell)) is not None:
        return [*map(cell_of, values)]
    return [*filter(None, map(str.strip, cell.split(separator) if separator else [cell]))]


def _json_value(value: object) -> object:
    """Stands in for a value of a type that JSON lacks."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return cell_of(value)


to_json = json.JSONEncoder(ensure_ascii=False, default=_json_value, skipkeys=True).encode


def field_reader(path: str) -> Callable[[dict[str, object]], object]:
    """Reads `game.first` from a record; None if it is absent.

    In a list, a number picks one element and a name is looked up in each.
    """
    steps = path.split(".")
    if len(steps) == 1:
        return lambda record: record.get(path)
    return lambda record: record[path] if path in record else _follow(record, steps)


def _follow(value: object, steps: list[str]) -> object:
    for done, step in enumerate(steps):
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            return [_follow(element, steps[done:]) for element in value]
    return value


def paths_of(record: dict[str, object]) -> list[str]:
    """The dotted paths of the first `MAX_FIELDS` values that are no objects."""
    return list(islice(_paths(record, depth=4), MAX_FIELDS))


def _paths(record: dict[str, object], depth: int) -> Iterator[str]:
    for name, value in record.items():
        if isinstance(value, dict) and depth and len(str(name)) <= LONGEST_NAME:
            yield from (f"{name}.{inner}" for inner in _paths(value, depth - 1))
        else:
            yield name
