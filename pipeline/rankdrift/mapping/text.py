"""Cells as text: typed values written out, and names made comparable."""

import json
import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from unicodedata import normalize

_to_json = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).encode
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)")


def tidy(cell: str) -> str:
    """Spellings that no reader can tell apart must not become different items."""
    if not cell.isascii():
        cell = normalize("NFC", cell).replace("\xa0", " ").replace("\u200b", "")
    return cell.strip()


def words(name: str) -> str:
    """`raceId`, `Race ID` and `race_id` are all "race id"; `L12` is "l 12"."""
    return _words(name[:500])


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
        return _to_json(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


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


def paths_of(record: dict[str, object], depth: int = 4) -> list[str]:
    """The dotted path of each value that is no object."""
    paths = []
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            paths += [f"{name}.{inner}" for inner in paths_of(value, depth - 1)]
        else:
            paths.append(name)
    return paths
