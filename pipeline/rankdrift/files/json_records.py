"""JSON files as numbered lines of JSON, whether they hold one value a line or one document."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO

import ijson
import msgspec

from rankdrift.errors import UsageError
from rankdrift.files.opening import MAX_LINE, READ_ERRORS, InputFile
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.sampling import take_sample
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.sources import mapping_of
from rankdrift.mapping.text import LONGEST_NAME
from rankdrift.settings.sources import SourceSettings

DOCUMENT = re.compile(r'\s*(\[\s*[{\[]|\{[ \t]*[\r\n]\s*")')
"""An array, or objects that are spread over several lines."""
# An object with one of these is a record itself, whatever lists it holds.
_OWN_FIELDS = ("ranking", "features", "winner")
_LINES_LOOKED_AT = 100


def json_lines_of(
    file: InputFile, options: FileOptions, problems: Problems, source: SourceSettings | None
) -> tuple[str, list[str], Iterator[str]]:
    """What to call the records, the first few to look at, and then all of them."""
    prefix = _wrapped_records(file.head, options.records)
    fields = mapping_of("", source).names if source and not options.records else []
    if prefix and any(field.startswith(prefix.removesuffix("item")) for field in fields):
        prefix = None  # The list is a part of one record.
    if prefix or DOCUMENT.match(file.head):
        problems.unit, lines = "record", _document_lines(file, prefix)
        first = take_sample(lines, len, most=_LINES_LOOKED_AT)
        under = f" under {quoted(prefix.replace('.item', ''))} (see --records)" if prefix else ""
        return f"JSON records{under}", first, chain(first, lines)
    lines = file.lines(problems)
    line = next(lines, "")  # Only the first line is waited for, since the pipe may be live.
    first = [line, *re.split("[\r\n]", file.head, maxsplit=_LINES_LOOKED_AT)]
    return "JSON records", first, chain([line], lines)


def _wrapped_records(head: str, key: str | None) -> str | None:
    """The `ijson` prefix of the records, if the file is one object that holds a list of them.

    They are under `key`, or else in the list with the most fields, of those that no other holds.
    """
    fields: Counter[str] = Counter()
    records: Counter[str] = Counter()
    # The head may end anywhere, and a second value means that this is JSON Lines.
    with suppress(ijson.JSONError, UnicodeError):
        text = head.encode(errors="replace") if head.lstrip().startswith("{") else b""
        for prefix, event, value in ijson.parse(text, multiple_values=True, use_float=True):
            if len(prefix) > LONGEST_NAME:
                break
            if event == "start_map":
                records[prefix] += 1
            elif event == "map_key":
                fields[prefix] += 1
            if not key and (records[""] > 1 or (not prefix and value in _OWN_FIELDS)):
                return None
    lists = [prefix for prefix in records if prefix.endswith(".item")]
    if key:
        named = (prefix for prefix in lists if prefix.replace(".item", "") == key)
        return next(named, f"{key}.item")
    lists = [p for p in lists if ".item." not in p and fields[p] > records[p] > 1]
    return max(lists, key=fields.__getitem__, default=None)


def _document_lines(file: InputFile, prefix: str | None) -> Iterator[str]:
    prefix = prefix or ("item" if file.head.lstrip().startswith("[") else "")
    data, count = _Bounded(file.text()), 0
    try:
        for value in ijson.items(data, prefix, multiple_values=True, use_float=True):
            count += 1
            file.budget.spend("rows", 1)
            data.unfinished = 0
            yield msgspec.json.encode(value).decode()
    except UnicodeError:
        raise UsageError(
            "is JSON with text that does not decode. Pass --encoding with the file's own, such as "
            "cp1252"
        ) from None
    except (ijson.JSONError, ValueError, RecursionError, *READ_ERRORS) as error:
        detail = error.args[0] if error.args and isinstance(error.args[0], str) else "not UTF-8"
        cause = detail.partition("\n")[0]
        raise UsageError(f"is not valid JSON after record {count:,}: {cause}") from None


class _Bounded:
    """The text as UTF-8. It refuses a record that is longer than a line may be."""

    def __init__(self, text: IO[str]) -> None:
        self.unfinished = 0
        self._text = text

    def read(self, size: int) -> bytes:
        self.unfinished += size
        if self.unfinished > MAX_LINE + size:
            raise UsageError(
                f"holds a JSON value of over {MAX_LINE:,} characters. If it wraps the records, "
                "name their key with --records"
            )
        return self._text.read(size).removeprefix("\ufeff").encode()
