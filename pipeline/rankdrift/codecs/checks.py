"""The rules that a key and a JSON value must meet, and the words for each breach.

Every function raises `BadRecordError` on bad input.
"""

import re
from itertools import accumulate, pairwise
from typing import NoReturn, TypeVar

import msgspec

from rankdrift.messages.inputs import ItemId, WireRanking
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import parse_time
from rankdrift.settings.limits import Limits

T = TypeVar("T")

MAX_DEPTH = 100

_STRINGS = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

# The field that msgspec names in its error decides the rejection code.
_FIELD_REASONS = {
    "ts": Reason.BAD_TIME,
    "weight": Reason.BAD_WEIGHT,
    "features": Reason.BAD_FEATURE,
}
_FIELD = re.compile(r"- at `\$\.(\w+)[^`]*`$")
# msgspec's wordings that name only types and our own fields. Others can quote the value.
_SAFE_WORDS = re.compile(r"Expected `[\w |]+`, got `\w+`|Object missing required field `\w+`")


def refuse(reason: Reason, detail: str, field: str | None = None) -> NoReturn:
    raise BadRecordError(reason, detail, field) from None


def stream_name(key: bytes | None, limits: Limits) -> str:
    if not key:
        refuse(Reason.NO_KEY, "The record has no key; the key names its stream.")
    record_size("key", key, limits)
    size("The stream name", len(key), limits, "stream")
    try:
        return key.decode()
    except UnicodeDecodeError:
        refuse(Reason.BAD_KEY, "The key is not UTF-8 text.")


def record_size(part: str, data: bytes | None, limits: Limits) -> None:
    """Its size goes unsaid: a fetch cuts such a record short."""
    if data is not None and len(data) > (limit := limits.record_bytes):
        refuse(Reason.TOO_LARGE, f"The {part} takes over {limit:,} bytes (max_record_bytes).")


def message(decoder: msgspec.json.Decoder[T], value: bytes | None) -> T:
    if value is None:
        refuse(Reason.NULL_VALUE, "The record's value is null.")
    try:
        value.decode()  # msgspec would pass over bad bytes in a field that it ignores.
    except UnicodeDecodeError:
        refuse(Reason.NOT_UTF8, "The value is not UTF-8 text.")
    # Measured, not left to RecursionError: that would depend on the caller's own stack.
    if value.count(b"[") + value.count(b"{") > MAX_DEPTH:
        brackets = _STRINGS.sub(b"", value).translate(None, _NOT_BRACKETS)
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
        if any(depth > MAX_DEPTH for depth in depths):
            refuse(Reason.TOO_DEEP, f"The JSON is nested more than {MAX_DEPTH} levels deep.")
    try:
        return decoder.decode(value)
    except msgspec.ValidationError as error:
        place, words = _FIELD.search(str(error)), _SAFE_WORDS.match(str(error))
        field = place[1] if place else None
        detail = (words[0] if words else "Invalid value") + (f" {place[0]}." if place else ".")
        refuse(_FIELD_REASONS.get(field or "", Reason.BAD_FIELD), detail, field)
    except msgspec.DecodeError as error:
        refuse(Reason.NOT_JSON, f"{error}. The value must be strict JSON, without NaN.")


def ranking(
    field: str, listed: WireRanking | None, most: int, too_many: Reason, limits: Limits
) -> None:
    if listed is None:
        return
    groups = [entry if isinstance(entry, list) else [entry] for entry in listed]
    if not groups or not all(groups):
        refuse(Reason.EMPTY_RANKING, f"`{field}` is empty, or holds an empty tie.", field)
    if (length := sum(map(len, groups))) > most:
        refuse(too_many, f"`{field}` lists {length:,} ids; the limit is {most:,}.", field)
    items = [_id("An item id", item, limits, field) for group in groups for item in group]
    for item, following in pairwise(sorted(items)):
        if item == following:
            refuse(Reason.REPEATED_ITEM, f"`{field}` lists {item!r} more than once.", field)


def event_id(value: ItemId | None, limits: Limits) -> None:
    if value is not None:
        _id("`id`", value, limits, "id")


def event_time(ts: str | float | None) -> None:
    try:
        if ts is not None:
            parse_time(ts)
    except ValueError as error:
        refuse(Reason.BAD_TIME, f"`ts` {error}.", "ts")


def _id(what: str, value: ItemId, limits: Limits, field: str) -> str:
    text = str(value)
    if not text:
        refuse(Reason.BAD_FIELD, f"{what} is empty.", field)
    size(what, len(text.encode()), limits, field)
    return text


def size(what: str, length: int, limits: Limits, field: str | None = None) -> None:
    if length > (limit := limits.max_id_bytes):
        detail = f"{what} takes {length:,} bytes; the limit is {limit:,}."
        refuse(Reason.ID_TOO_LONG, detail, field)
