"""What a decoder of a source's records does, and the decoder for JSON.

A decoder cannot know which fields the mapping reads, so an odd value in one field never fails the
record. Its errors are published, so they quote neither the record nor a library's message.
"""

import json
import re
from collections.abc import Callable

from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.messages.rejections import BadRecordError, Reason

Decoder = Callable[[bytes, Fetched], object]
"""Turns a record's value into plain objects. Raises `BadRecordError` if the record is at fault."""

KEEP_BAD_BYTES = "surrogateescape"
"""Bytes that are not UTF-8 become lone surrogates, which fail only if their field is mapped."""
_BAD_BYTE = re.compile("[\udc80-\udcff]")


class RegistryAwayError(RankdriftError):
    """The registry gave no usable schema. If it `refused`, waiting is unlikely to help."""

    def __init__(self, message: str, *, refused: bool) -> None:
        super().__init__(message)
        self.refused = refused


def decode_json(value: bytes) -> object:
    text = value.decode(errors=KEEP_BAD_BYTES).removeprefix("\ufeff")
    try:
        return json.loads(text)  # Unlike msgspec, it allows NaN and lone surrogates.
    except RecursionError:
        raise BadRecordError(Reason.TOO_DEEP, "The JSON is nested too deeply.") from None
    except ValueError:
        reason = Reason.NOT_UTF8 if _BAD_BYTE.search(text) else Reason.NOT_JSON
        hint = ' It starts as a schema id does: set format = "registry".' * (value[:2] == b"\0\0")
        raise BadRecordError(reason, f"The value is not JSON.{hint}") from None
