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


def refuse(reason: Reason, detail: str) -> NoReturn:
    raise BadRecordError(reason, detail) from None


def stream_name(key: bytes | None, limits: Limits) -> str:
    if not key:
        refuse(Reason.NO_KEY, "The record has no key; the key names its stream.")
    record_size("key", key, limits)
    size("The stream name", len(key), limits)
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
        field = _FIELD.search(str(error))
        reason = _FIELD_REASONS.get(field[1] if field else "", Reason.BAD_FIELD)
        refuse(reason, f"{str(error)[-300:]}.")
    except msgspec.DecodeError as error:
        refuse(Reason.NOT_JSON, f"{error}. The value must be strict JSON, without NaN.")


def ranking(
    field: str, listed: WireRanking | None, most: int, too_many: Reason, limits: Limits
) -> None:
    if listed is None:
        return
    groups = [entry if isinstance(entry, list) else [entry] for entry in listed]
    if not groups or not all(groups):
        refuse(Reason.EMPTY_RANKING, f"`{field}` is empty, or holds an empty tie.")
    if (length := sum(map(len, groups))) > most:
        refuse(too_many, f"`{field}` lists {length:,} ids; the limit is {most:,}.")
    items = [_id("An item id", item, limits) for group in groups for item in group]
    for item, following in pairwise(sorted(items)):
        if item == following:
            refuse(Reason.REPEATED_ITEM, f"`{field}` lists {item!r} more than once.")


def event_id(value: ItemId | None, limits: Limits) -> None:
    if value is not None:
        _id("`id`", value, limits)


def event_time(ts: str | float | None) -> None:
    try:
        if ts is not None:
            parse_time(ts)
    except ValueError as error:
        refuse(Reason.BAD_TIME, f"`ts` {str(ts)[:64]!r} {error}.")


def _id(what: str, value: ItemId, limits: Limits) -> str:
    text = str(value)
    if not text:
        refuse(Reason.BAD_FIELD, f"{what} is empty.")
    size(what, len(text.encode()), limits)
    return text


def size(what: str, length: int, limits: Limits) -> None:
    if length > (limit := limits.max_id_bytes):
        refuse(Reason.ID_TOO_LONG, f"{what} takes {length:,} bytes; the limit is {limit:,}.")
