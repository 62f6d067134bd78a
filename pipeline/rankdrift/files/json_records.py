"""JSON files as numbered lines of JSON, whether they hold one value a line or one document."""

import re
from collections.abc import Iterator
from typing import IO

import ijson
import msgspec

from rankdrift.errors import UsageError
from rankdrift.files.opening import MAX_LINE, READ_ERRORS, InputFile

DOCUMENT = re.compile(r'\s*(\[\s*[{\[]|\{[ \t]*[\r\n]\s*")')
"""An array, or objects that are spread over several lines."""


def document_lines(file: InputFile) -> Iterator[str]:
    prefix = "item" if file.head.lstrip().startswith("[") else ""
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
                "take them out, as with jq '.votes'"
            )
        return self._text.read(size).removeprefix("\ufeff").encode()
